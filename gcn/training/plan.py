"""Deciding before training what fits: full or sampled batches, and how many seeds at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array

from .. import recipes
from ..errors import InputError
from ..graph import Graph
from ..memory import capacity
from ..network import Network

_USABLE = 0.6  # of a device's memory; the rest is for the libraries, and for what the estimate misses
_CACHE = 96 * 2**20  # bytes of estimated footprint per group; what one operation touches is far less
_GIB = 2**30


@dataclass(frozen=True)
class Footprint:
    """The bytes that full-batch training needs once and for each seed, and what even sampling needs."""

    shared: int
    per_seed: int
    weights: int = 0


@dataclass(frozen=True)
class Plan:
    """
    Attributes:
        lanes: How many groups of seeds train at a time.
        small: Whether a step's tensors are too small for torch's own threads.
        note: The reason for sampling.
    """

    sampled: bool
    groups: list[list[int]]
    lanes: int = 1
    small: bool = True
    note: str | None = None


def footprint(network: Network, graph: Graph) -> Footprint:
    """An upper estimate: it takes the receptive fields to be the whole graph."""
    recipe, features, entries = network.recipe, graph.features, graph.adjacency.nnz
    stored = features.nnz if isinstance(features, csr_array) else features.size
    stored = stored if network.reads_features else 0
    # The graph itself, then copies for the training and the validation field, some of them transposed.
    shared = (
        12 * entries
        + 32 * entries * bool(network.hops)
        + (40 if isinstance(features, csr_array) else 20) * stored
    )
    kept = sum(layer.outputs * (2 + layer.hops + 2 * (layer.norm != "none")) for layer in network.layers)
    passing = 2 * max(layer.outputs for layer in network.layers) + 6 * network.layers[-1].outputs
    floats = graph.num_nodes * (kept + passing) + stored * bool(recipe.input_dropout)
    floats += 6 * entries * recipe.hidden * recipe.layers * recipe.borrows_layer  # a message for each edge
    weights = 28 * sum(math.prod(shape) for layer in network.layers for shape in layer.shapes.values())
    return Footprint(shared, 4 * floats * (recipe.views if recipe.consistency else 1) + weights, weights)


def plan(recipe: recipes.Recipe, needs: Footprint, seeds: Sequence[int], device: torch.device) -> Plan:
    network = recipe if isinstance(recipe, recipes.Network) else recipes.Network(name=recipe.name)
    total = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else capacity()
    budget = _USABLE * (network.memory * _GIB if network.memory else total)
    needed = needs.shared + needs.per_seed
    sizes = (
        f"about {needed / _GIB:.1f} GiB, and {budget / _GIB:.1f} GiB of {device.type} memory can be spared"
    )
    if needs.weights > budget:
        raise InputError(
            f"{recipe.name}'s weights and optimiser alone need {needs.weights / _GIB:.1f} GiB, and "
            f"{budget / _GIB:.1f} GiB can be spared. Lower hidden, or give the nodes fewer features."
        )
    if not needs.per_seed:  # nothing is trained, so there is nothing to do for each seed
        return Plan(needed > budget, [list(seeds)])
    if network.batching == "sampled" or needed > budget:
        if network.batching == "full" or network.filter == "spectral":
            raise InputError(f"{recipe.name} cannot sample here. Full batches need {sizes}.")
        why = "as asked" if network.batching == "sampled" else f"since full batches need {sizes}"
        return Plan(True, [[seed] for seed in seeds], note=f"Trained on sampled mini-batches, {why}.")

    small = needs.per_seed < 4 * _CACHE  # otherwise one seed keeps all threads busy
    room = int((budget - needs.shared) // needs.per_seed)
    lanes = min(torch.get_num_threads(), len(seeds), room) if device.type == "cpu" and small else 1
    widest = max(1, min(room // lanes, _CACHE // needs.per_seed)) if device.type == "cpu" else room
    count = min(len(seeds), lanes * math.ceil(len(seeds) / (widest * lanes)))
    return Plan(False, [group.tolist() for group in np.array_split(np.array(seeds), count)], lanes, small)
