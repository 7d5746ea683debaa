"""A recipe's layers, put together."""

import math
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from .. import recipes
from ..engine import ops
from ..engine.field import Nodes
from ..engine.hashing import Mask, Noise
from ..engine.sparse import Sparse
from ..graph import Graph
from ..matrices import Matrix
from .batch import Batch
from .borrowed import BorrowedLayer
from .filters import diffuse, filter_of
from .inputs import Dropped, Input, Joined, Streamed
from .layers import Layer
from .layers import Weights as Weights
from .scaling import scale


class Network:
    """The shape of a network. It holds no weights, so any number of seeds and threads can share it.

    Args:
        signal: The width of the per-seed input that comes before the features.
        features: Whether it reads the features. A graph without any gives each node a learned vector.
    """

    def __init__(
        self,
        recipe: recipes.Network,
        constants: Weights,
        classes: int,
        signal: int = 0,
        features: bool = True,
    ) -> None:
        self.recipe, self.constants, self.reads_features = recipe, constants, features
        self.filter = filter_of(recipe)
        width = int(constants.get("node_vectors", constants["features"]))
        self.layers = self._layers(signal + (width if features else 0), classes)
        self.hops = sum(layer.hops for layer in self.layers) + recipe.diffusion
        # Whether each activation is a product's own output, and its gradient goes nowhere else.
        self._consumes = recipe.norm == "none" and recipe.skip != "residual" and recipe.diffuse == "logits"
        self.local = recipe.filter != "spectral"

    def _layers(self, width: int, classes: int) -> list[Layer]:
        recipe, layers = self.recipe, []
        if recipe.stem or recipe.borrows_layer:  # those layers cannot read sparse features
            layers.append(Layer("stem", width, recipe.hidden, bias=recipe.bias))
            width = recipe.hidden
        for depth in range(recipe.layers):
            hidden = recipe.head or depth < recipe.layers - 1
            outputs = recipe.hidden if hidden else classes
            addable = hidden and bool(layers) and width == outputs
            layer = Layer(
                f"layer{depth}",
                width,
                outputs,
                recipe.filter,
                self.filter.powers(recipe.order),
                bias=recipe.bias,
                skip=recipe.skip if recipe.skip == "linear" or addable else "none",
                norm=recipe.norm if hidden else "none",
                rectify=hidden,
                borrowed=BorrowedLayer(recipe.filter, width, outputs, recipe.heads)
                if recipe.borrows_layer
                else None,
                basis=self.constants["basis"] if recipe.filter == "spectral" else None,
            )
            layers.append(layer)
            width = outputs
        return [*layers, Layer("head", width, classes, bias=recipe.bias)] if recipe.head else layers

    @property
    def reach(self) -> int | None:
        """How far from a node its answer reads; None if the network is tied to its graph."""
        tied = not self.local or "node_vectors" in self.constants
        return None if tied else self.hops + self.filter.margin

    def __call__(self, weights: Weights, batch: Batch, noise: Noise | None = None) -> tuple[Tensor, Tensor]:
        """The targets' logits and last hidden layer. With `noise`, it is a training pass."""
        recipe, blocks = self.recipe, iter(batch.field.blocks)

        def mask(rate: float) -> Mask | None:
            return noise.mask(rate) if noise else None

        x = hidden = self._input(batch, mask(recipe.input_dropout), mask(recipe.input_dropout))
        diffused = self.layers[-1 if recipe.diffusion and recipe.diffuse == "logits" else 0]
        for layer in self.layers:
            constant = batch.reused and x is batch.dense_input and layer.hops == 1
            hops = list(islice(blocks, layer.hops))
            spread = None
            if layer is diffused:
                spread = partial(
                    self._spread, batch, list(islice(blocks, recipe.diffusion)), mask(recipe.node_dropout)
                )
            if spread and layer is self.layers[-1] and layer.widens and isinstance(x, Tensor):
                h = layer.widen_after(weights, x, hops, spread)
            else:
                h = layer.convolve(weights, x, hops, batch.propagated_input if constant else None)
                h = spread(h) if spread else h
            if layer is not self.layers[-1]:
                h = layer.normalise(weights, h, training=noise is not None)
                h = ops.dropout(
                    h,
                    batch.ids,
                    mask(recipe.dropout),
                    rectify=layer.rectify,
                    consume=self._consumes or not h.requires_grad,
                )
                if layer.skip == "residual" and isinstance(x, Tensor):
                    h = h + ops.first_rows(x, h.shape[1])
                x = hidden = h
        return h, hidden[:, : h.shape[1]] if len(self.layers) > 1 and isinstance(hidden, Tensor) else h

    def _spread(self, batch: Batch, blocks: list[Sparse], dropped: Mask | None, h: Tensor) -> Tensor:
        return diffuse(blocks, ops.drop_rows(h, batch.ids, dropped), self.recipe.teleport)

    def _input(self, batch: Batch, signal_mask: Mask | None, feature_mask: Mask | None) -> Input:
        signal = None if batch.signal is None else ops.dropout(batch.signal, batch.ids, signal_mask)
        features: Tensor | Dropped | Streamed
        match batch.features:
            case None:
                assert signal is not None
                return signal
            case Sparse():
                features = Dropped(batch.features, feature_mask)
            case Streamed():
                features = batch.features
            case _:
                features = ops.dropout(batch.features, batch.ids, feature_mask)
        return features if signal is None else Joined(signal, features)

    def features(self, graph: Graph, nodes: Nodes | None) -> Matrix:
        """The scaled features of some nodes, or of all."""
        if "node_vectors" in self.constants:
            columns = (np.arange(graph.num_nodes) if nodes is None else nodes).astype(np.int32)
            starts = np.arange(len(columns) + 1, dtype=np.int32)
            return csr_array(
                (np.ones(len(columns), np.float32), columns, starts), (len(columns), graph.num_nodes)
            )
        return scale(
            self.recipe.scaling, self.constants, graph.features if nodes is None else graph.features[nodes]
        )

    def initial(self, rng: np.random.Generator) -> dict[str, NDArray[np.float32]]:
        """One seed's weights before training."""
        shapes = {name: shape for layer in self.layers for name, shape in layer.shapes.items()}
        return {name: self._initial(name, shape, rng) for name, shape in shapes.items()}

    def _initial(self, name: str, shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.float32]:
        if name.endswith(("bias", "shift", "running_mean")):
            return np.zeros(shape, np.float32)
        if name.endswith(("gain", "running_variance")):
            return np.ones(shape, np.float32)
        if name.endswith("response"):  # a low-pass filter
            return np.asarray(1 - self.constants["frequencies"].numpy()[:, None] / 2)
        bound = math.sqrt(6 / sum(shape[-2:]) if self.recipe.init == "glorot" else 1 / shape[-1])
        return (2 * rng.random(shape, np.float32) - 1) * np.float32(bound)
