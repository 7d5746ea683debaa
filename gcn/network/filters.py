"""The graph filters. Most are a polynomial Σₖ Pₖ(M) X Wₖ in one matrix M."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scipy.sparse import csr_array, eye_array
from torch import Tensor

from .. import recipes
from ..engine import ops
from ..engine.sparse import Sparse
from ..graph import Graph
from ..spectral.laplacians import edge_weights, laplacian, rescaled
from ..spectral.recurrences import horner


@dataclass(frozen=True)
class Filter:
    """
    Attributes:
        matrix: M, from the graph and the frozen constants.
        powers: The k that have weights, from the recipe's order.
        margin: Hops read beyond the powers: 1 where M needs the neighbours' own degrees in A.
    """

    matrix: Callable[[Graph, dict[str, Tensor]], csr_array]
    powers: Callable[[int], Sequence[int]] = lambda order: [1]
    margin: int = 1


def _identity_times(factor: int, graph: Graph) -> csr_array:
    return csr_array(factor * eye_array(graph.num_nodes))


FILTERS = {
    # Third generation: Â = D̃^-1/2 (A + I) D̃^-1/2, and the steps towards it.
    "renormalised": Filter(lambda graph, _: graph.adjacency, margin=0),
    "first-order": Filter(
        lambda graph, _: _identity_times(1, graph) - laplacian(graph), lambda order: [0, 1]
    ),
    "first-order-only": Filter(lambda graph, _: _identity_times(1, graph) - laplacian(graph)),
    "single-parameter": Filter(lambda graph, _: _identity_times(2, graph) - laplacian(graph)),
    "adjacency": Filter(lambda graph, _: edge_weights(graph), margin=0),
    "laplacian": Filter(lambda graph, _: laplacian(graph)),
    # Second generation.
    "polynomial": Filter(lambda graph, _: laplacian(graph), lambda order: range(order + 1)),
    "chebyshev": Filter(
        lambda graph, constants: rescaled(laplacian(graph), float(constants["lambda_max"])),
        lambda order: range(order + 1),
    ),
    # The first generation works in the Fourier basis, and takes no hops.
    "spectral": Filter(lambda graph, _: graph.adjacency, lambda order: [0], margin=0),
    "none": Filter(lambda graph, _: graph.adjacency, lambda order: [0], margin=0),
}
# torch_geometric's layers read the edges off Â, so that they can be followed by diffusion.
_BORROWED = FILTERS["renormalised"]


def filter_of(recipe: recipes.Network) -> Filter:
    return _BORROWED if recipe.borrows_layer else FILTERS[recipe.filter]


def diffuse(blocks: Sequence[Sparse], x: Tensor, teleport: float) -> Tensor:
    """The weighted mean of x, Âx, Â²x, …, each hop weighing 1 − teleport times the one before.

    That is personalised PageRank cut off at the last block, or with no teleport GRAND's plain mean.
    """
    if not blocks:
        return x
    seeds, nodes, width = x.shape
    if seeds > 1 and width < 16:  # a row of a few classes costs as much as a row of several seeds' classes
        wide = diffuse(blocks, x.transpose(0, 1).reshape(1, nodes, -1), teleport)
        return wide.view(-1, seeds, width).transpose(0, 1).contiguous()
    shares = [(1 - teleport) ** hop for hop in range(len(blocks) + 1)]
    shares = [share / sum(shares) for share in shares]
    total: Tensor = horner(
        blocks,
        nodes,
        lambda k, rows: x * shares[k] if k == len(blocks) else (ops.first_rows(x, rows), shares[k]),
        lambda block, z, plus: ops.sparse_product(block, z, *plus),
    )
    return total
