"""Generated tables that are awkward in one way each, as users' files are."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

NEW_NODES = 1000
_EDGES_PER_NODE, _LABELLED, _VOCABULARY = 5, 0.1, 50_000


@dataclass(frozen=True)
class Shape:
    """
    Attributes:
        numbers: Numeric columns, besides a category and a date.
        words: In a text column, for each node.
        files: That each table is cut into.
        hubs: Nodes that are each joined to half of all nodes.
    """

    numbers: int = 12
    words: int = 0
    classes: int = 8
    files: int = 1
    hubs: int = 0


SHAPES = {
    "small": Shape(numbers=300, words=60, classes=20, files=100, hubs=4),
    "wide": Shape(numbers=300),
    "text": Shape(words=60),
    "classes": Shape(classes=300),
    "files": Shape(files=2000),
    "hubs": Shape(hubs=4),
}


def write(folder: Path, shape: Shape, nodes: int) -> None:
    """The folders nodes/ and edges/, and the nodes that arrive later as new-nodes.csv and new-edges.csv."""
    rng, count = np.random.default_rng(0), nodes + NEW_NODES
    kind = rng.integers(shape.classes, size=count)
    ids = _named("n", rng.permutation(count))
    table, (source, target) = _nodes(rng, shape, ids, kind), _edges(rng, shape, kind, nodes)
    edges, old = pa.table({"source": ids.take(source), "target": ids.take(target)}), source < nodes
    for name, rows in {"nodes": table[:nodes], "edges": edges.filter(old)}.items():
        (folder / name).mkdir()
        step = -(-len(rows) // shape.files)
        for number, first in enumerate(range(0, len(rows), step)):
            csv.write_csv(rows.slice(first, step), folder / name / f"part-{number}.csv")
    csv.write_csv(table[nodes:], folder / "new-nodes.csv")
    csv.write_csv(edges.filter(~old), folder / "new-edges.csv")


def _nodes(rng: np.random.Generator, shape: Shape, ids: pa.Array, kind: np.ndarray) -> pa.Table:
    count = len(ids)
    columns = {
        "id": ids,
        "kind": pc.if_else(rng.random(count) < _LABELLED, _named("kind ", kind), None),
        "city": _named("city ", rng.zipf(1.5, count) % 40),
        "joined": pa.array(np.datetime64("2020-01-01") + rng.integers(2000, size=count)),
    }
    for number in range(shape.numbers):
        hint = rng.standard_normal(shape.classes)[kind] * (2 / shape.numbers**0.5)
        columns[f"x{number}"] = pa.array((hint + rng.standard_normal(count)).round(2))
    if shape.words:
        drawn = rng.zipf(1.1, (count, shape.words)) % _VOCABULARY
        drawn[:, :3] = drawn[:, :3] // shape.classes * shape.classes + kind[:, None]
        words = _named("w", np.arange(_VOCABULARY + shape.classes)).take(drawn.ravel())
        starts = np.arange(count + 1, dtype=np.int32) * shape.words
        columns["about"] = pc.binary_join(pa.ListArray.from_arrays(starts, words), " ")
    return pa.table(columns)


def _edges(
    rng: np.random.Generator, shape: Shape, kind: np.ndarray, old: int
) -> tuple[np.ndarray, np.ndarray]:
    """Targets are among the `old` nodes, with skewed degrees. Three in five are of their source's class."""
    source = np.repeat(np.arange(len(kind)), _EDGES_PER_NODE)
    order, sizes = np.argsort(kind[:old], kind="stable"), np.bincount(kind[:old], minlength=shape.classes)
    alike = np.where(rng.random(len(source)) < 0.6, kind[source], rng.choice(kind[:old], len(source)))
    target = order[
        (np.cumsum(sizes) - sizes)[alike] + (rng.random(len(source)) ** 2 * sizes[alike]).astype(int)
    ]
    hub, follower = np.nonzero(rng.random((shape.hubs, len(kind))) < 0.5)
    return np.concatenate([source, follower]), np.concatenate([target, hub])


def _named(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.utf8_replace_slice(pa.array(numbers).cast(pa.string()), 0, 0, prefix)
