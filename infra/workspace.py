"""Where things are kept. Every path is absolute, since workers run in other folders."""

import os
from pathlib import Path

from gcn.errors import InputError


def home() -> Path:
    """The local workspace."""
    return Path(os.environ.get("GCNFLOW_HOME") or "~/.gcnflow").expanduser().resolve()


def folder(name: str) -> Path:
    """A folder of the workspace, created on first use."""
    path = home() / name
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {path}: {error.strerror}. Point GCNFLOW_HOME elsewhere.") from None
    return path


def store() -> str:
    """The folder or fsspec URL that holds graphs/ and fits/: all that the flow and its workers share."""
    return _location("GCNFLOW_STORE") or str(folder("store"))


def downloads() -> Path:
    """The cache of the publishers' files."""
    return folder("downloads")


def mirror() -> str | None:
    """The folder or URL that replaces the publishers' addresses, if any."""
    return _location("GCNFLOW_MIRROR")


def _location(variable: str) -> str | None:
    value = os.environ.get(variable)
    if not value:
        return None
    return value.rstrip("/") if "://" in value else str(Path(value).expanduser().resolve())
