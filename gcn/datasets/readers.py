"""From a publisher's files to a graph, by torch_geometric's own readers wherever it has one."""

import gzip
import tempfile
import warnings
import zipfile
from contextlib import redirect_stderr
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph import UNLABELLED, Graph, Split
from ..splits import id_fractions


def planetoid(name: str, folder: Path) -> Graph:
    from torch_geometric.io import read_planetoid_data

    with warnings.catch_warnings(action="ignore"):  # the pickles name modules that numpy and scipy have moved
        data = read_planetoid_data(str(folder), name)
    # The reader fills gaps among CiteSeer's test nodes with empty nodes, and puts them in class 0.
    listed = np.loadtxt(folder / f"ind.{name}.test.index", dtype=np.int64)
    data.y[np.setdiff1d(np.arange(listed.min(), listed.max()), listed)] = UNLABELLED
    return Graph.from_pyg(data)


def npz(file: str, folder: Path) -> Graph:
    from torch_geometric.io import read_npz

    return Graph.from_pyg(read_npz(str(folder / file)))


def pyg_class(name: str, options: dict[str, Any], folder: Path) -> Graph:
    """Reads with a dataset class, which is shown the checked files so that it downloads nothing."""
    from torch_geometric import datasets

    with tempfile.TemporaryDirectory() as root:
        reader = type(name, (getattr(datasets, name),), {"raw_dir": str(folder)})
        with redirect_stderr(StringIO()):  # it prints "Processing..."
            return Graph.from_pyg(reader(root, **options)[0])


def ogbn_arxiv(folder: Path) -> Graph:
    with zipfile.ZipFile(folder / "arxiv.zip") as archive:

        def table(name: str, kind: type) -> NDArray[Any]:
            with gzip.open(archive.open(f"arxiv/{name}.csv.gz")) as file:
                return np.loadtxt(file, delimiter=",", dtype=kind, ndmin=2)

        labels, edges = table("raw/node-label", np.int64)[:, 0], table("raw/edge", np.int64)
        split = np.zeros(len(labels), np.int8)
        for name, part in {"train": Split.TRAIN, "valid": Split.VALIDATION, "test": Split.TEST}.items():
            split[table(f"split/time/{name}", np.int64)] = part
        return Graph.from_edges(
            *edges.T, features=table("raw/node-feat", np.float32), labels=labels, split=split
        )


def digits(_: Path) -> Graph:
    """Each image joined to its 10 nearest, with 5 training labels per class and 500 validation nodes."""
    from sklearn.datasets import load_digits

    pixels, labels = load_digits(return_X_y=True)
    # The distances are whole numbers and ties go to the lower index, so every machine finds the same edges.
    distance = (pixels**2).sum(axis=1) - 2 * pixels @ pixels.T
    np.fill_diagonal(distance, np.inf)
    nearest = np.argpartition(distance * len(labels) + np.arange(len(labels)), 10, axis=1)[:, :10]
    graph = Graph.from_edges(
        nearest.ravel(), np.arange(len(labels)).repeat(10), features=pixels, labels=labels
    )
    shuffled = np.argsort(id_fractions(graph.ids))
    split = np.full(len(labels), Split.TEST, np.int8)
    for digit in range(10):
        split[shuffled[labels[shuffled] == digit][:5]] = Split.TRAIN
    split[shuffled[split[shuffled] == Split.TEST][:500]] = Split.VALIDATION
    return replace(graph, split=split)
