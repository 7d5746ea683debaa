"""Logins for the local servers, as `user:password`. Every user of a machine can reach its loopback ports."""

import secrets
import shlex
from pathlib import Path

from . import workspace


def new() -> str:
    return f"admin:{secrets.token_hex(16)}"


def file() -> Path:
    return workspace.home() / "login"


def of_workspace() -> str:
    """The UIs' login. It lasts, so that a browser stays logged in, unless others could have read it."""
    path = file()
    if not path.exists() or path.stat().st_mode & 0o077 or not path.read_text().strip():
        path.unlink(missing_ok=True)
        path.touch(0o600, exist_ok=False)
        path.write_text(f"{new()}\n")
    return path.read_text().strip()


def instructions() -> str:
    """They name the file, since under a supervisor whatever a command prints goes to a log."""
    return (
        f"To log in, run: cat {shlex.quote(str(file()))}\n"
        "Prefect asks for that whole line. MLflow asks for the user and password on either side of its colon."
    )
