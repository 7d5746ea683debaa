"""Downloads that are checked before they enter the cache, and enter it whole."""

import hashlib
import time
import uuid
import zipfile
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import urlopen

from .errors import InputError
from .files import locate, without_secrets

Progress = Callable[[str, int, int | None], None]
"""Called with a file's name, the bytes received, and its size where the server gives one."""

RETRY_DELAYS = (0.5, 2.0)
TIMEOUT = 30
_WORTH_RETRYING = {408, 425, 429}


def download(
    url: str, path: Path, sha256: str | None = None, progress: Progress | None = None, way_out: str = ""
) -> None:
    if path.exists() and (sha256 is None or _sha256(path) == sha256):
        return
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    for delay in (*RETRY_DELAYS, None):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            _copy(url, partial, path.name, progress)
            _check(partial, path.suffix, sha256)
            partial.replace(path)
            return
        except (OSError, HTTPException) as error:
            refused = isinstance(error, HTTPError) and error.code < 500 and error.code not in _WORTH_RETRYING
            if delay is None or refused or "://" not in url:
                message = f"Could not download {without_secrets(url)}: {error}. {way_out}"
                raise InputError(message.strip()) from None
            time.sleep(delay)
        finally:
            if partial.exists():
                partial.unlink()


def _open(url: str) -> tuple[Any, int | None]:
    if url.startswith(("http://", "https://")):
        response = urlopen(url, timeout=TIMEOUT)
        return response, response.length
    filesystem, path = locate(url)
    return filesystem.open(path), filesystem.size(path)


def _copy(url: str, path: Path, name: str, progress: Progress | None) -> None:
    source, size = _open(url)
    with source, path.open("wb") as target:
        while chunk := source.read(1 << 18):
            target.write(chunk)
            if progress:
                progress(name, target.tell(), size)
        if size is not None and target.tell() != size:
            raise OSError(f"it stopped after {target.tell():,} of {size:,} bytes")


def _check(path: Path, suffix: str, sha256: str | None) -> None:
    with path.open("rb") as file:
        start = file.read(256).lstrip().lower()
    if not start or start.startswith((b"<!", b"<html", b"<?xml", b"<head", b"<body")):
        raise OSError("the answer is a web page, not the data" if start else "the answer is empty")
    if sha256 and _sha256(path) != sha256:
        raise OSError("its SHA-256 is not that of the published file")
    if suffix in (".npz", ".zip"):
        try:
            with zipfile.ZipFile(path) as archive:
                if damaged := archive.testzip():
                    raise OSError(f"{damaged} in the archive is damaged")
        except Exception as error:  # zipfile passes on whatever its decompressors raise
            raise OSError(f"it is not a whole archive ({error})") from error


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
