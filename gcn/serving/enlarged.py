"""A model's graph with new nodes and edges laid over it. Only the rows that they touch are rebuilt."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..blocks import ROW_SHIFT, Run, merge_runs, normalise, sort_edges
from ..graph import UNLABELLED, Graph, Split
from ..matrices import Matrix, csr, stack_rows
from .folder import Folder

Nodes = NDArray[np.integer[Any]]


class Edges(NamedTuple):
    """Between nodes, of which the new ones are numbered after the graph's own."""

    source: Nodes
    target: Nodes
    weight: NDArray[Any] | None = None


@dataclass(frozen=True)
class Enlarged:
    """
    Attributes:
        features: Those of the new nodes.
        touched: The new nodes and the ends of the new edges, in order.
        weights: Their rows of A.
        degree: Their degrees.
    """

    folder: Folder
    features: Matrix
    touched: Nodes
    weights: csr_array
    degree: NDArray[np.float32]

    @classmethod
    def of(cls, folder: Folder, features: Matrix | None = None, edges: Edges | None = None) -> "Enlarged":
        """New edges merge as in the store. One that the graph has already keeps the larger weight."""
        features = folder.features[:0] if features is None else features
        source, target, weight = edges or Edges(np.empty(0, np.int32), np.empty(0, np.int32))
        known, total = folder.num_nodes, folder.num_nodes + features.shape[0]
        touched = np.unique(np.concatenate([source, target, np.arange(known, total)])).astype(np.int32)
        count = len(touched)
        if weight is None and folder.facts["weighted"]:
            weight = np.ones(len(source))
        # Merging works on a range of rows, so the touched nodes take the first numbers for its length.
        ends = touched.searchsorted(source), touched.searchsorted(target)
        new = merge_runs([sort_edges(*ends, weight, folder.directed)], 0, count, weight is not None)
        old = folder.weights[touched[touched < known]]
        at, is_touched = _among(touched, old.indices)
        old_rows = np.repeat(np.arange(old.shape[0]), np.diff(old.indptr))
        runs = [
            _run(new.rows, new.cols, new.weight, mark=0),
            _run(old_rows, np.where(is_touched, at, old.indices + count), old.data, mark=1),
        ]
        block = merge_runs(runs, 0, count, weighted=True)
        cols = np.where(block.cols < count, touched.take(block.cols, mode="clip"), block.cols - count)
        return cls(folder, features, touched, csr(block.weight, cols, block.indptr, total), block.degree)

    def around(self, centres: Nodes) -> tuple[Graph, Nodes]:
        """The part of the graph that the model reads for some nodes, and their places in it.

        Entries are those of the whole graph. The outermost nodes only send, so their rows stay empty.
        """
        total, hops = self.weights.shape[1], self.folder.hops
        if hops is None:
            return self._graph(np.arange(total, dtype=np.int32), [self.folder.weights], None), centres
        # Zero stands for "not reached", as the system hands out zeros without touching their memory.
        place = np.zeros(total, np.int32)
        reached, size, rings, rows = centres, 0, [], []
        for hop in range(hops + 1):
            ring = np.sort(_distinct(reached[place[reached] == 0], place))
            is_touched = _among(self.touched, ring)[1]
            rings.append(np.concatenate([ring[~is_touched], ring[is_touched]]))
            place[rings[-1]] = np.arange(size + 1, size + len(ring) + 1)
            size += len(ring)
            if hop == hops or not len(ring):
                break
            rows += [
                self.folder.weights[ring[~is_touched]],
                self.weights[self.touched.searchsorted(ring[is_touched])],
            ]
            reached = np.concatenate([part.indices for part in rows[-2:]])
        return self._graph(np.concatenate(rings), rows, place), place[centres] - 1

    def _graph(self, nodes: Nodes, rows: list[csr_array], place: Nodes | None) -> Graph:
        """`rows` are those of the first `nodes`, and `place` is each node's position among them, from 1."""
        folder, is_new = self.folder, nodes >= self.folder.num_nodes
        cols = np.concatenate([np.empty(0, np.int32), *(part.indices for part in rows)])
        cols = cols if place is None else place[cols] - 1
        weight = np.concatenate([np.empty(0, np.float32), *(part.data for part in rows)])
        lengths = np.concatenate([[0], *(np.diff(part.indptr) for part in rows)])
        lengths = np.pad(lengths, (0, len(nodes) + 1 - len(lengths)))

        degree = folder.arrays["degree"].take(nodes, mode="clip")
        at, is_touched = _among(self.touched, nodes)
        degree[is_touched] = self.degree[at[is_touched]]
        values = normalise(weight, degree.repeat(lengths[1:]), degree[cols], folder.directed)
        labels = np.where(is_new, UNLABELLED, folder.arrays["labels"].take(nodes, mode="clip")).astype(
            np.int64
        )
        return Graph(
            adjacency=csr(values, cols, lengths.cumsum(), len(nodes)),
            weight=weight,
            degree=degree,
            features=self._features(nodes, is_new),
            labels=labels,
            classes=tuple(folder.facts["graph_classes"]),
            split=np.where(labels == UNLABELLED, Split.NONE, Split.TRAIN).astype(np.int8),
            ids=pa.nulls(len(nodes)),
            directed=folder.directed,
        )

    def _features(self, nodes: Nodes, is_new: NDArray[np.bool_]) -> Matrix:
        stored, new = self.folder.features, self.features[nodes[is_new] - self.folder.num_nodes]
        if isinstance(stored, np.ndarray):
            features = stored.take(nodes, axis=0, mode="clip")
            features[is_new] = new
            return features
        return stack_rows([stored[nodes[~is_new]], new])[np.argsort(np.argsort(is_new, kind="stable"))]


def _run(rows: Nodes, cols: Nodes, weight: NDArray[Any], mark: int) -> Run:
    return Run(
        rows.astype(np.int64) << ROW_SHIFT | cols.astype(np.int64) << 1 | mark, weight.astype(np.float64)
    )


def _among(ordered: Nodes, nodes: Nodes) -> tuple[Nodes, NDArray[np.bool_]]:
    """Each node's place in `ordered`, and whether it is there."""
    at = ordered.searchsorted(nodes)
    return at, np.append(ordered, -1)[at] == nodes


def _distinct(nodes: Nodes, scratch: Nodes) -> Nodes:
    """Without sorting the repeats: one of each node's writes to `scratch` stands."""
    order = np.arange(len(nodes), dtype=np.int32)
    scratch[nodes] = order
    return nodes.compress(scratch[nodes] == order)
