"""Scoring in bulk with one version from the registry."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gcn import files
from gcn.errors import InputError
from gcn.listing import listed
from gcn.serving import Model, batches, output
from gcn.store import Snapshot
from gcn.store.snapshot import MANIFEST

from . import registry, running, workspace


@dataclass(frozen=True)
class Query:
    """What to score. `options` say how to read the tables."""

    ids: Sequence[str] = ()
    nodes: str | None = None
    edges: str | None = None
    graph: str | None = None
    top_k: int = 0
    embedding: bool = False
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Scored:
    model: str
    version: int
    rows: int
    out: str


@contextmanager
def answers(name: str, version: int, query: Query) -> Iterator[Iterator[pd.DataFrame]]:
    """Batches of answers, in which every row names the version that gave it."""
    with registry.opened(name, version) as folder:
        model, wishes = Model(folder), (query.ids, query.top_k, query.embedding)
        if query.graph:
            snapshot = _snapshot(query.graph)
            running.claim(snapshot.digest)
            frames = batches.of_snapshot(model, snapshot, *wishes)
        elif query.nodes:
            frames = batches.of_files(model, query.nodes, query.edges, *wishes, **query.options)
        else:
            frames = batches.of_known(model, *wishes)
        yield (frame.assign(model=name, model_version=version) for frame in frames)


def score(name: str, version: int, query: Query, out: str) -> Scored:
    """The file appears whole, or an earlier one stays as it is."""
    out = files.absolute(out)
    with answers(name, version, query) as frames:
        try:
            with files.writing(out) as file:
                rows = output.write(frames, file, csv=out.lower().endswith(".csv"))
        except (PermissionError, NotADirectoryError, IsADirectoryError, FileExistsError) as error:
            raise InputError(f"Cannot write {files.without_secrets(out)}: {error.strerror}.") from None
    return Scored(name, version, rows, files.without_secrets(out))


def _snapshot(graph: str) -> Snapshot:
    """The snapshot at a URI, or the newest under a name in the store."""
    if "/" in graph:
        return Snapshot.open(graph)
    folder = f"{workspace.store()}/graphs/{graph}"
    filesystem, path = files.locate(folder)
    manifests = filesystem.glob(f"{path}/*/{MANIFEST}")
    if not manifests:
        stored = filesystem.glob(f"{path.rpartition('/')[0]}/*/*/{MANIFEST}")
        names = sorted({manifest.split("/")[-3] for manifest in stored})
        others = f"It has {listed(names)}." if names else "`gcnflow prepare` stores one."
        raise InputError(f"The store has no graph named {graph!r}. {others}")
    return Snapshot.open(f"{folder}/{max(manifests, key=filesystem.modified).split('/')[-2]}")
