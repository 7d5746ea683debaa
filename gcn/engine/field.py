"""Receptive fields: the part of a graph that some nodes' outputs depend on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from .sparse import Sparse, corner

Nodes = NDArray[np.intp]


@dataclass(frozen=True)
class Field:
    """Slices of the whole graph's matrix, one for each hop.

    Nodes are ordered by their distance from the targets, so the nodes that a hop writes are always the
    first of those that it reads, and the targets are the first of all.

    Attributes:
        nodes: The nodes whose features are read; None for all, in their own order.
        blocks: The outermost hop first.
    """

    nodes: Nodes | None
    blocks: tuple[Sparse, ...]


def whole_graph(matrix: csr_array, hops: int, device: torch.device, symmetric: bool) -> Field:
    return Field(None, (Sparse(matrix, device, symmetric=symmetric),) * hops if hops else ())


def receptive_field(
    rows_of: Callable[[Nodes], csr_array], num_nodes: int, targets: Nodes, hops: int, device: torch.device
) -> Field:
    """The field of distinct `targets`. `rows_of` gives a matrix's rows for some nodes, whole or sampled."""
    if not hops:
        return Field(targets, ())
    position = np.full(num_nodes, -1, np.int32)
    position[targets] = np.arange(len(targets))
    rings, rows, sizes = [targets], [], [len(targets)]
    for _ in range(hops):
        rows.append(rows_of(rings[-1]))
        reached = np.zeros(num_nodes, bool)
        reached[rows[-1].indices] = True
        rings.append(np.flatnonzero(reached & (position < 0)))
        sizes.append(sizes[-1] + len(rings[-1]))
        position[rings[-1]] = np.arange(sizes[-2], sizes[-1])
    stacked = vstack(rows, format="csr")
    stacked.indices = position[stacked.indices]
    shapes = [(sizes[hop], sizes[hop + 1]) for hop in reversed(range(hops))]
    blocks = {shape: Sparse(corner(stacked, *shape), device) for shape in set(shapes)}
    return Field(np.concatenate(rings), tuple(blocks[shape] for shape in shapes))
