"""The graph as one immutable value."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

UNLABELLED = -1


class Split(IntEnum):
    """The part that a node plays. A node in any part but NONE has a label."""

    NONE = 0
    TRAIN = 1
    VALIDATION = 2
    TEST = 3


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Nodes, their features and labels, and the normalised adjacency.

    Attributes:
        adjacency: Â = D̃^-1/2 (A + I) D̃^-1/2, or D̃⁻¹ (A + I) where directed. Float32 CSR with sorted
            columns and every diagonal entry; a row is an edge's target.
        weight: The entry of A behind each entry of `adjacency.data`; 0 on a loop that normalisation added.
        degree: The row sums of A + I.
        features: Float32 [nodes, features], dense or CSR. A graph without features has no columns.
        labels: Each node's position in `classes`, or UNLABELLED.
        classes: The labels' names.
        split: Each node's `Split`.
        ids: Each node's id, as text.
        directed: Whether edges pass messages from source to target only.
        name: The dataset's or the snapshot's name, where it has one.
    """

    adjacency: csr_array
    weight: NDArray[np.float32]
    degree: NDArray[np.float32]
    features: NDArray[np.float32] | csr_array
    labels: NDArray[np.int64]
    classes: tuple[str, ...]
    split: NDArray[np.int8]
    ids: pa.Array
    directed: bool = False
    name: str = ""

    @staticmethod
    def from_edges(
        source: ArrayLike,
        target: ArrayLike,
        *,
        num_nodes: int | None = None,
        weight: ArrayLike | None = None,
        directed: bool = False,
        features: Any = None,
        labels: ArrayLike | None = None,
        classes: Sequence[str] | None = None,
        split: ArrayLike | None = None,
        ids: Any = None,
    ) -> "Graph":
        """A graph from edges between node positions, merged and normalised as the store does it.

        Args:
            features: An array or a scipy matrix, [nodes, features]; kept sparse where mostly zero.
            labels: Positions in `classes`; negative or NaN where unknown.
            split: Each node's `Split`. Without it, the split follows from a hash of the ids.
            ids: Each node's id. Without them, its position is its id.
        """
        from .arrays import from_edges

        nodes = {"features": features, "labels": labels, "classes": classes, "split": split, "ids": ids}
        return from_edges(source, target, weight, directed, num_nodes, **nodes)

    @staticmethod
    def from_tables(edges: Any, nodes: Any = None, **options: Any) -> "Graph":
        """A graph from pandas or Arrow tables, or files, with the options of `gcn.prepare`."""
        from .tables.building import from_tables

        return from_tables(edges, nodes, **options)

    @staticmethod
    def from_scipy(matrix: Any, **options: Any) -> "Graph":
        """A graph whose edge from i to j has the weight matrix[i, j]. Options are those of `from_edges`."""
        from .arrays import from_scipy

        return from_scipy(matrix, **options)

    @staticmethod
    def from_pyg(data: Any, directed: bool | None = None) -> "Graph":
        """A graph from a torch_geometric Data object. Of several splits in its masks, the first is taken."""
        from .arrays import from_pyg

        return from_pyg(data, directed)

    def to_pyg(self) -> Any:
        """A torch_geometric Data object with the edges of A, before loops were added and entries scaled."""
        from .arrays import to_pyg

        return to_pyg(self)

    @property
    def num_nodes(self) -> int:
        return len(self.labels)

    @property
    def num_features(self) -> int:
        return int(self.features.shape[1])

    @property
    def weighted(self) -> bool:
        return bool(((self.weight != 0) & (self.weight != 1)).any())

    @property
    def num_classes(self) -> int:
        return len(self.classes)

    def nodes_in(self, part: Split) -> NDArray[np.intp]:
        """The indices of one part's nodes, in order."""
        return np.flatnonzero(self.split == part)

    def __repr__(self) -> str:
        return f"Graph(nodes={self.num_nodes}, features={self.num_features}, classes={self.num_classes})"
