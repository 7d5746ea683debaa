"""Folders as single files in the store, which is all that workers and the flow share.

One file appears whole or not at all on every file system, also when two workers write it at once.
"""

import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gcn import files


def exists(uri: str) -> bool:
    filesystem, path = files.locate(uri)
    return bool(filesystem.exists(path))


def remove(uri: str) -> None:
    filesystem, path = files.locate(uri)
    with suppress(FileNotFoundError):
        filesystem.rm_file(path)


@contextmanager
def writing(uri: str) -> Iterator[Path]:
    """An empty local folder, published at `uri` when the block has succeeded."""
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(scratch)
        with files.writing(uri) as target, zipfile.ZipFile(target, "w") as archive:
            for file in Path(scratch).rglob("*"):
                archive.write(file, file.relative_to(scratch))


@contextmanager
def reading(uri: str) -> Iterator[Path]:
    """A local copy of the folder at `uri`, for the length of the block."""
    with tempfile.TemporaryDirectory() as scratch:
        with files.reading(uri) as source, zipfile.ZipFile(source) as archive:
            archive.extractall(scratch)
        yield Path(scratch)
