"""Files in a folder or behind an fsspec URL, treated alike."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from fsspec import url_to_fs
from xxhash import xxh3_128

from .errors import InputError


def is_local(uri: str) -> bool:
    return "://" not in uri


def absolute(location: str | os.PathLike[str]) -> str:
    """A URL as it is, or a path that means the same in any working folder."""
    uri = os.fspath(location).removeprefix("file://")
    return str(Path(uri).expanduser().absolute()) if is_local(uri) else uri.rstrip("/")


def without_secrets(uri: str) -> str:
    """A URL without the password or signed query that it may carry, fit for messages and manifests."""
    uri = re.sub(r"(?<=://)[^/]*@", "", uri)
    return uri.partition("?")[0] if uri.startswith("http") else uri


def locate(uri: str) -> tuple[Any, str]:
    """The fsspec file system of a URI, and the path in it."""
    try:
        # Other processes write to the store too, so a remembered listing would be wrong.
        filesystem, path = url_to_fs(uri, **({"use_listings_cache": False} if uri.startswith("s3") else {}))
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot open {without_secrets(uri)}: {error}") from error
    return filesystem, path


def reading(uri: str, in_order: bool = True) -> Any:
    """A binary file that can seek. Arrow reads its own local files without holding the GIL."""
    if is_local(uri):
        return pa.OSFile(uri)
    filesystem, path = locate(uri)
    return filesystem.open(path, "rb", block_size=1 << 23, cache_type="readahead" if in_order else "none")


@contextmanager
def writing(uri: str) -> Iterator[Any]:
    """A binary file that appears whole or not at all, also when a repeated task writes it again."""
    if is_local(uri):
        path = Path(uri)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}")
        try:
            with pa.OSFile(str(partial), "wb") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    else:
        buffer = pa.BufferOutputStream()
        yield buffer
        filesystem, key = locate(uri)
        filesystem.pipe_file(key, buffer.getvalue().to_pybytes())


def remove(uri: str) -> None:
    """Removes a file or a folder, if it is there."""
    filesystem, path = locate(uri)
    with suppress(OSError):
        filesystem.rm(path, recursive=True)


def content_digest(uri: str) -> str:
    digest = xxh3_128()
    with reading(uri) as file:
        while chunk := file.read(1 << 20 if is_local(uri) else 1 << 24):
            digest.update(chunk)
    return digest.hexdigest()
