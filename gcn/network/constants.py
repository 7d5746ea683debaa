"""What a network takes from its training graph, and keeps whatever graph it meets later."""

import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from .. import recipes, spectral
from ..graph import Graph
from .scaling import freeze_scaling

_WHOLE_BASIS = 1000  # nodes


def freeze(recipe: recipes.Network, graph: Graph) -> dict[str, Tensor]:
    constants = {"features": torch.tensor(graph.num_features)}
    if graph.num_features:
        constants |= freeze_scaling(recipe.scaling, graph.features)
    else:
        constants["node_vectors"] = torch.tensor(graph.num_nodes)
    if recipe.filter == "chebyshev":
        constants["lambda_max"] = torch.tensor(
            recipe.lambda_max or spectral.lambda_max(spectral.laplacian(graph))
        )
    if recipe.filter == "spectral":
        # Each component spends an eigenvector on a constant, which says nothing about its inside.
        components = min(connected_components(graph.adjacency)[0], 4 * recipe.eigenvectors)
        size = None if graph.num_nodes <= _WHOLE_BASIS else recipe.eigenvectors + components
        values, vectors = spectral.eigenpairs(spectral.laplacian(graph), size)
        constants |= {"frequencies": torch.tensor(values).float(), "basis": torch.tensor(vectors).float()}
    return constants
