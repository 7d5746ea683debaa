"""Where things are kept. Every path is absolute, since workers run in other folders."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gcn.errors import InputError

from .redaction import without_credentials


def home() -> Path:
    """The local workspace."""
    return Path(os.environ.get("GCNFLOW_HOME") or "~/.gcnflow").expanduser().resolve()


def folder(name: str) -> Path:
    """A folder of the workspace, created on first use."""
    path = home() / name
    try:
        home().mkdir(0o700, parents=True, exist_ok=True)  # It holds the runs and copies of the tables.
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {path}: {error.strerror}. Point GCNFLOW_HOME elsewhere.") from None
    return path


def store() -> str:
    """The folder or fsspec URL that holds graphs/ and fits/: all that the flow and its workers share."""
    location = _location("GCNFLOW_STORE") or str(folder("store"))
    if without_credentials(location) != location:  # It is part of every graph's URI, which runs record.
        raise InputError(
            "GCNFLOW_STORE must not hold credentials. Put them in variables such as AWS_ACCESS_KEY_ID."
        )
    return location


def unusable_store(error: Exception) -> InputError:
    if isinstance(error, InputError):
        return error
    return InputError(
        f"Cannot write to the store at {store()}: {error}. Check GCNFLOW_STORE, and its credentials if any."
    )


def downloads() -> Path:
    """The cache of the publishers' files."""
    return folder("downloads")


def mirror() -> str | None:
    """The folder or URL that replaces the publishers' addresses, if any."""
    return _location("GCNFLOW_MIRROR")


@contextmanager
def opening(database: Path) -> Iterator[None]:
    """Guard the block that creates or migrates a SQLite file.

    Prefect and MLflow both crash when two processes migrate at once, and cannot finish an interrupted
    first migration. So processes take turns, and a database that was never completed is started again.
    """
    from filelock import FileLock

    unfinished = database.with_suffix(".unfinished")
    with FileLock(database.with_suffix(".lock")):
        if unfinished.exists():
            for file in database.parent.glob(f"{database.name}*"):
                file.unlink()
        if not database.exists():
            unfinished.touch()
        yield
        unfinished.unlink(missing_ok=True)


def _location(variable: str) -> str | None:
    value = os.environ.get(variable)
    if not value:
        return None
    return value.rstrip("/") if "://" in value else str(Path(value).expanduser().resolve())
