"""From what the user named (a file, folder, glob, URL or table in memory) to a list of files."""

import bz2
import lzma
import os
import re
import shutil
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from glob import has_magic
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..download import download
from ..errors import InputError
from ..files import absolute, is_local, locate, reading, without_secrets

_NOT_DATA = re.compile(r"(?i)(readme|licen[sc]e)(\.md|\.txt)?")
_TEXT_OR_PARQUET = "Save it as CSV or Parquet."


@dataclass(frozen=True)
class File:
    """`name` is for messages: `uri` may be that of a copy.

    `partition` holds key=value folders' columns, and `size` the bytes of a file that was found in a folder.
    """

    uri: str
    name: str
    partition: tuple[tuple[str, str], ...] = ()
    size: int = 0

    def is_parquet(self) -> bool:
        with self.blamed(), reading(self.uri) as file:
            return bool(file.read(4) == b"PAR1")

    @contextmanager
    def stream(self) -> Iterator[Any]:
        """The file's bytes, decompressed where they begin as a compressed file does."""
        with self.blamed(), reading(self.uri) as file:
            start = file.read(10)
            file.seek(0)
            opener = next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)
            yield opener(file) if opener else file

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turns a failure to read this file into a message that names it."""
        try:
            yield
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not {getattr(error, 'encoding', 'readable')} text. "
                "Save it as UTF-8, or pass --encoding (such as cp1252 or utf-16)."
            ) from None
        except (OSError, EOFError, pa.ArrowException, lzma.LZMAError, zipfile.BadZipFile) as error:
            # A full disk or a lost connection is not the file's fault.
            if isinstance(error, MemoryError) or (
                getattr(error, "errno", None) and not isinstance(error, PermissionError | FileNotFoundError)
            ):
                raise
            raise InputError(f"Cannot read {self.name}: {error}") from None

    def copied_to(self, folder: str) -> "File":
        filesystem, path = locate(uri := f"{folder}/{uuid.uuid4().hex}")
        filesystem.makedirs(path.rpartition("/")[0], exist_ok=True)
        with reading(self.uri) as source, filesystem.open(path, "wb") as target:
            shutil.copyfileobj(source, target, 1 << 23)
        return replace(self, uri=uri)


def find_files(table: Any, role: str, temporary: Path) -> list[File]:
    """The files of the `role` table, in order. A download or a table in memory goes to `temporary`."""
    if not isinstance(table, str | os.PathLike):
        pq.write_table(_arrow_table(table, role), temporary / role)
        return [File(str(temporary / role), f"the {role} table")]
    uri, name = absolute(table), without_secrets(absolute(table))
    if uri.startswith(("http://", "https://")):
        download(uri, temporary / role)
        return [File(str(temporary / role), name)]
    filesystem, root = locate(uri)
    with File(uri, name).blamed():
        if filesystem.isfile(root):
            return [File(uri, name)]
        if is_local(uri) and Path(uri).exists() and not Path(uri).is_dir():  # a pipe can be read only once
            with Path(uri).open("rb") as source, (temporary / role).open("wb") as target:
                shutil.copyfileobj(source, target)
            return [File(str(temporary / role), uri)]
        matches = filesystem.glob(root) if has_magic(root) and not filesystem.exists(root) else [root]
        sizes = {
            path: info["size"]
            for match in matches
            for path, info in filesystem.find(match, detail=True).items()
        }
    fixed = next((i for i, folder in enumerate(root.split("/")) if has_magic(folder)), root.count("/") + 1)
    files = []
    for path in sorted(sizes):
        below = path.split("/")[fixed:]
        if not any(part.startswith((".", "_")) and "=" not in part for part in below) and not (
            _NOT_DATA.fullmatch(path.rpartition("/")[2])
        ):
            found = path if is_local(uri) else uri.rpartition(root)[0] + path
            pairs = [folder.partition("=") for folder in below[:-1]]
            partition = tuple((key, value) for key, equals, value in pairs if equals)
            files.append(File(found, without_secrets(found), partition, sizes[path]))
    if not files:
        raise InputError(f"The {role} table was not found: there is no file at {name}.")
    return files


def _arrow_table(table: Any, role: str) -> pa.Table:
    try:
        if hasattr(table, "iloc"):  # pandas: a named index is a column, and any other is only row numbers
            table = table.reset_index(drop=not any(table.index.names)).rename(columns=str)
        return pa.table(table).replace_schema_metadata()
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(f"Cannot read the {role} table from a {type(table).__name__}: {error}") from None


def _only_member(file: Any) -> Any:
    archive = zipfile.ZipFile(file)
    names = [
        name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")
    ]
    if {"[Content_Types].xml", "mimetype"} & set(names):
        raise OSError(f"it is a spreadsheet. {_TEXT_OR_PARQUET}")
    if len(names) != 1:
        raise OSError(f"the archive holds {len(names)} files. Unpack it, and name the one you mean.")
    return archive.open(names[0])


def _refused(kind: str) -> Callable[[Any], Any]:
    def refuse(_: Any) -> None:
        raise OSError(f"it is {kind}. {_TEXT_OR_PARQUET}")

    return refuse


_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": lambda file: pa.CompressedInputStream(file, "gzip"),
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
    b"\x04\x22\x4d\x18": lambda file: pa.CompressedInputStream(file, "lz4"),
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"PK\x03\x04": _only_member,
    b"\xd0\xcf\x11\xe0": _refused("a spreadsheet"),
    b"ARROW1": _refused("an Arrow file"),
    b'{"': _refused("JSON"),
    b"[{": _refused("JSON"),
}
