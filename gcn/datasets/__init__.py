"""Public datasets by name."""

import os
from dataclasses import replace
from pathlib import Path

from ..download import Progress, download
from ..files import content_digest
from ..graph import Graph
from ..store import Snapshot, digest_of, save
from .catalogue import CATALOGUE, Dataset, find

__all__ = ["CATALOGUE", "Dataset", "fetch", "find", "load", "store", "stored"]


def fetch(
    name: str, cache_folder: str | Path, mirror: str | Path | None = None, progress: Progress | None = None
) -> Path:
    """The folder that holds a dataset's files as published. Only what the cache lacks is downloaded."""
    folder = Path(cache_folder).expanduser().absolute() / name
    mirror = mirror or os.environ.get("GCNFLOW_MIRROR")
    for file in find(name).files:
        url = f"{str(mirror).rstrip('/')}/{name}/{file.name}" if mirror else file.url
        way_out = f"Try again, or set GCNFLOW_MIRROR to a folder or URL that holds {name}/{file.name}."
        download(url, folder / file.name, file.sha256, progress, way_out)
    return folder


def load(name: str, cache_folder: str | Path, mirror: str | Path | None = None) -> Graph:
    """A dataset's graph. `mirror`, or else GCNFLOW_MIRROR, holds <name>/<publisher's file name>."""
    return replace(find(name).read(fetch(name, cache_folder, mirror)), name=name)


def stored(name: str, folder: Path, store: str) -> Snapshot | None:
    """The snapshot of these fetched files, if the store has it. Nothing is parsed to find out."""
    return Snapshot.find(store, name, digest_of(_sources(name, folder), {}))


def store(name: str, folder: Path, store: str) -> Snapshot:
    return save(find(name).read(folder), store, name, _sources(name, folder))


def _sources(name: str, folder: Path) -> dict[str, str]:
    digests = {file.name: content_digest(str(folder / file.name)) for file in find(name).files}
    return digests or {name: "bundled"}
