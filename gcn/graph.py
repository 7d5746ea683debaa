"""The graph as one immutable value."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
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

    @property
    def num_nodes(self) -> int:
        return len(self.labels)

    @property
    def num_features(self) -> int:
        return int(self.features.shape[1])

    @property
    def num_classes(self) -> int:
        return len(self.classes)

    def nodes_in(self, part: Split) -> NDArray[np.intp]:
        """The indices of one part's nodes, in order."""
        return np.flatnonzero(self.split == part)

    def __repr__(self) -> str:
        return f"Graph(nodes={self.num_nodes}, features={self.num_features}, classes={self.num_classes})"
