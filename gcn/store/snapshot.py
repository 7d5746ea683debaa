"""A stored graph, as its manifest describes it."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from ..files import absolute, locate

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
ENCODERS = "features/encoders.json"


@dataclass(frozen=True)
class Snapshot:
    """Where a stored graph is, and its counts. `edges` leaves out loops; `label` is the label column."""

    uri: str
    name: str
    digest: str
    nodes: int
    edges: int
    features: int
    classes: int
    label: str | None
    directed: bool
    weighted: bool

    @classmethod
    def open(cls, uri: str | os.PathLike[str]) -> "Snapshot":
        uri = absolute(uri).removesuffix(f"/{MANIFEST}")
        manifest = _manifest(uri)
        return cls(uri, **{field: manifest[field] for field in cls.__dataclass_fields__ if field != "uri"})

    @classmethod
    def find(cls, store: str | os.PathLike[str], name: str, digest: str) -> "Snapshot | None":
        uri = snapshot_uri(store, name, digest)
        filesystem, path = locate(f"{uri}/{MANIFEST}")
        return cls.open(uri) if filesystem.exists(path) else None

    def manifest(self) -> dict[str, Any]:
        """All that is recorded: also class_names, options, sources, files and the data report."""
        return _manifest(self.uri)


def digest_of(sources: Any, options: dict[str, Any]) -> str:
    described = json.dumps([FORMAT_VERSION, sources, options], sort_keys=True)
    return hashlib.sha256(described.encode()).hexdigest()[:20]


def snapshot_uri(store: str | os.PathLike[str], name: str, digest: str) -> str:
    if not re.fullmatch(r"\w[\w. -]*", name) or len(name.encode()) > 200:
        raise InputError(f"{name!r} cannot name a graph. Use up to 200 letters, digits, '.', '-' and '_'.")
    return f"{absolute(store)}/graphs/{name}/{digest}"


def read_file(uri: str) -> bytes:
    filesystem, path = locate(uri)
    content: bytes = filesystem.cat_file(path)
    return content


def _manifest(uri: str) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(read_file(f"{uri}/{MANIFEST}"))
        version = manifest["format_version"]
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"There is no stored graph at {uri}: it has no {MANIFEST}.") from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read {uri}/{MANIFEST} as a graph's manifest: {error}.") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{uri} has format {version}, from a newer gcnflow. Upgrade gcnflow to read it.")
    return manifest
