"""The three Laplacians."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, eye_array

from ..errors import InputError
from ..graph import Graph

Signal = NDArray[np.floating]
Kind = Literal["combinatorial", "symmetric", "random-walk"]


def edge_weights(graph: Graph) -> csr_array:
    """A itself, in float64, without loops."""
    pattern = graph.adjacency
    weights = csr_array((graph.weight.astype(np.float64), pattern.indices, pattern.indptr), pattern.shape)
    return csr_array(weights - diags_array(weights.diagonal()))


def laplacian(graph: Graph, kind: Kind = "symmetric") -> csr_array:
    """D − A, I − D^-1/2 A D^-1/2 or I − D⁻¹A.

    As in torch_geometric, loops are left out and an isolated node has 1 on the normalised diagonals.
    """
    if graph.directed:
        raise InputError("A Laplacian needs an undirected graph. Prepare this one without --directed.")
    weights = edge_weights(graph)
    degree = weights.sum(axis=1)
    inverse = np.divide(1, degree, out=np.zeros_like(degree), where=degree > 0)
    if kind == "combinatorial":
        return csr_array(diags_array(degree) - weights)
    if kind == "symmetric":
        root = diags_array(np.sqrt(inverse))
        return csr_array(eye_array(graph.num_nodes) - root @ weights @ root)
    if kind == "random-walk":
        return csr_array(eye_array(graph.num_nodes) - diags_array(inverse) @ weights)
    raise InputError(f"Unknown Laplacian {kind!r}. Choose combinatorial, symmetric or random-walk.")


def rescaled(laplacian: csr_array, lambda_max: float) -> csr_array:
    """L̃ = 2L/λmax − I, whose spectrum lies in [−1, 1]."""
    return csr_array(laplacian * (2 / lambda_max) - eye_array(laplacian.shape[0]))


def total_variation(laplacian: csr_array, signal: Signal) -> Signal:
    """xᵀLx for each channel: how much the signal differs across edges."""
    return np.asarray((signal * (laplacian @ signal)).sum(axis=0))
