"""A trained model: its seeds' weights, its answers on the training graph, and its files."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor

from . import recipes
from .engine import buffers, ops
from .errors import InputError
from .graph import Graph
from .memory import capacity
from .models import MODELS
from .models.contract import Inference, Model
from .network import Weights
from .training.session import Stage

FORMAT_VERSION = 1
Curves = dict[str, NDArray[np.float32]]
_GROUP_BYTES = 2**28
_WORTH_SPILLING = 2**27  # probabilities
_WORTH_COMPILING = 2**21  # entries of the adjacency


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """
    Attributes:
        weights: Stacked by seed, on the CPU.
        constants: What was frozen at training, such as λmax and the features' scale.
        probabilities: [seeds, nodes, classes] on the training graph; no nodes if it was saved without them.
        kept: The nodes that `probabilities` covers, in rising order, if not all.
        networks: The same for GMNN's q and p, except one that is the predictor.
        history: Each phase's name and curves.
        notes: Sentences for the user on how the training went.
    """

    recipe: recipes.Recipe
    seeds: tuple[int, ...]
    classes: tuple[str, ...]
    weights: Weights
    constants: Weights
    probabilities: Tensor
    networks: dict[str, Tensor]
    history: list[tuple[str, Curves]]
    notes: tuple[str, ...]
    kept: Tensor | None = None

    @cached_property
    def _model(self) -> Model:
        return MODELS[type(self.recipe)](self.recipe, self.constants, self.classes)

    @property
    def hops(self) -> int | None:
        """How far from a node its answer reads; None if the model is tied to its graph."""
        return self._model.hops

    @property
    def requirements(self) -> list[str]:
        """The packages that scoring with the weights imports."""
        borrowed = isinstance(self.recipe, recipes.Network) and self.recipe.borrows_layer
        names = ["fsspec", "numba", "numpy", "psutil", "pyarrow", "safetensors", "scipy", "torch"]
        return [*names, "torch_geometric"] if borrowed else names

    @cached_property
    def _trimmed(self) -> list[tuple[str, Curves]]:
        """The history without the epochs that no seed ran."""
        ends = [max(1, int(np.isfinite(curves["loss"]).sum(1).max())) for _, curves in self.history]
        return [
            (name, {key: curve[:, :end] for key, curve in curves.items()})
            for (name, curves), end in zip(self.history, ends, strict=True)
        ]

    @property
    def curves(self) -> Curves:
        """[seeds, epochs] over all phases, NaN where a seed had stopped."""
        phases = [curves for _, curves in self._trimmed]
        return {key: np.hstack([curves[key] for curves in phases]) for key in (phases[0] if phases else ())}

    @property
    def phases(self) -> list[tuple[str, int]]:
        """Each phase's name and its first epoch in `curves`."""
        firsts = np.cumsum([0, *(curves["loss"].shape[1] for _, curves in self._trimmed)])
        return [(name, int(first)) for (name, _), first in zip(self._trimmed, firsts, strict=False)]

    def by_seed(self, nodes: ArrayLike | None = None, network: str = "") -> Tensor:
        """[seeds, nodes, classes] on the training graph: the model's answers, or those of GMNN's q or p."""
        answers = self.networks.get(network, self.probabilities)
        rows = None if nodes is None else np.asarray(nodes)
        if not answers.shape[1] or (
            self.kept is not None and (rows is None or not np.isin(rows, self.kept).all())
        ):
            raise InputError("This model has not kept those answers. Pass the graph to score.")
        if rows is None:
            return answers
        return answers[:, rows if self.kept is None else np.searchsorted(self.kept.numpy(), rows)]

    def predict_proba(self, graph: Graph | None = None, nodes: ArrayLike | None = None) -> Tensor:
        """[nodes, classes], the mean over the seeds, on the training graph or on the one given."""
        if graph is None:
            return self.by_seed(nodes).mean(0)
        # Seeds with no weights but their temperature are all alike.
        distinct = len(self.seeds) if len(self.weights) > 1 else 1
        together = max(1, _GROUP_BYTES // max(1, self._model.footprint(graph).per_seed))
        groups = [
            list(range(first, min(first + together, distinct))) for first in range(0, distinct, together)
        ]
        shape = graph.num_nodes if nodes is None else np.size(nodes), len(self.classes)
        with buffers.spilling(math.prod(shape) > _WORTH_SPILLING):
            mean = buffers.empty(*shape).zero_()
            for group, inference in zip(groups, self._infer(graph, nodes, groups), strict=True):
                for each in tempered(inference.logits, self.weights["temperature"][group]):
                    mean.add_(each, alpha=1 / distinct)
        return mean

    def embed(self, graph: Graph, nodes: ArrayLike | None = None) -> Tensor:
        """[nodes, width], the first seed's last hidden layer. Different seeds' units have no mean."""
        return next(self._infer(graph, nodes, [[0]])).embedding[0]

    @torch.no_grad()
    def _infer(self, graph: Graph, nodes: ArrayLike | None, groups: list[list[int]]) -> Iterator[Inference]:
        self._check(graph)
        distinct, back = (
            (None, slice(None))
            if nodes is None
            else np.unique(np.asarray(nodes, np.intp), return_inverse=True)
        )
        if distinct is not None and len(distinct) and not 0 <= distinct[0] <= distinct[-1] < graph.num_nodes:
            raise InputError(f"Nodes are indices from 0 to {graph.num_nodes - 1}.")
        large, needs = graph.adjacency.nnz > _WORTH_COMPILING, self._model.footprint(graph)
        tight = needs.shared + needs.per_seed > capacity() / 2
        stage = Stage(graph, torch.device("cpu"), sampled=tight, keep=len(groups) > 1)
        for group in groups:
            with ops.kernels(large):
                weights = {name: weight[group] for name, weight in self.weights.items()}
                inference = self._model.infer(weights, stage, distinct)
            yield Inference(inference.logits[:, back], inference.embedding[:, back])

    def _check(self, graph: Graph) -> None:
        if self.hops is None and not torch.equal(fingerprint(graph), self.constants["fingerprint"]):
            raise InputError(
                f"This {self.recipe.name} model is tied to the graph that it was trained on. "
                "Train it again on the new one."
            )
        if (features := int(self.constants.get("features", graph.num_features))) != graph.num_features:
            raise InputError(f"The model reads {features} features, and the graph has {graph.num_features}.")

    @staticmethod
    def concat(groups: Sequence["Fitted"]) -> "Fitted":
        """Groups of seeds of one recipe on one graph, as one model."""
        first = groups[0]
        if len(groups) == 1:
            return first
        return replace(
            first,
            seeds=tuple(seed for group in groups for seed in group.seeds),
            weights={name: torch.cat([group.weights[name] for group in groups]) for name in first.weights},
            probabilities=_stacked([group.probabilities for group in groups]),
            networks={name: _stacked([group.networks[name] for group in groups]) for name in first.networks},
            history=[
                (name, {key: np.vstack([group.history[at][1][key] for group in groups]) for key in curves})
                for at, (name, curves) in enumerate(first.history)
            ],
            notes=tuple(dict.fromkeys(note for group in groups for note in group.notes)),
        )

    def save(self, folder: str | Path, probabilities: bool = True) -> None:
        """Write JSON and safetensors, which load on any device and run no code."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        curves = {
            f"{at}.{key}": torch.tensor(curve)
            for at, (_, own) in enumerate(self.history)
            for key, curve in own.items()
        }
        answers = {"model": self.probabilities, **self.networks} if probabilities else {}
        files = {
            "weights": self.weights,
            "constants": self.constants,
            "curves": curves,
            "probabilities": answers | ({"kept": self.kept} if answers and self.kept is not None else {}),
        }
        for name, tensors in files.items():
            # Seeds that share one answer, as label propagation's do, are written once.
            once = {
                key: value[:1] if name == "probabilities" and not value.stride(0) else value
                for key, value in tensors.items()
            }
            save_file(
                {key: value.contiguous() for key, value in once.items()}, folder / f"{name}.safetensors"
            )
        description = {
            "format": FORMAT_VERSION,
            "recipe": asdict(self.recipe),
            "seeds": self.seeds,
            "classes": self.classes,
            "phases": [name for name, _ in self.history],
            "notes": self.notes,
        }
        (folder / "fitted.json").write_text(json.dumps(description, indent=1))

    @staticmethod
    def load(folder: str | Path) -> "Fitted":
        folder = Path(folder)
        described = json.loads((folder / "fitted.json").read_text())
        if described["format"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} was saved by a newer gcnflow (format {described['format']}). Upgrade."
            )
        weights, constants, curves, answers = (
            load_file(folder / f"{name}.safetensors")
            for name in ("weights", "constants", "curves", "probabilities")
        )
        seeds, classes = tuple(described["seeds"]), tuple(described["classes"])
        history = [
            (
                name,
                {
                    key.split(".")[1]: curve.numpy()
                    for key, curve in curves.items()
                    if key.startswith(f"{at}.")
                },
            )
            for at, name in enumerate(described["phases"])
        ]
        probabilities = answers.pop("model", torch.empty(1, 0, len(classes))).expand(len(seeds), -1, -1)
        recipe, notes = recipes.from_dict(described["recipe"]), tuple(described["notes"])
        kept = answers.pop("kept", None)
        return Fitted(
            recipe, seeds, classes, weights, constants, probabilities, answers, history, notes, kept
        )

    def __repr__(self) -> str:
        return f"Fitted({self.recipe.name}, seeds={len(self.seeds)}, classes={len(self.classes)})"


def tempered(logits: Tensor, temperature: Tensor) -> Tensor:
    """Calibrated probabilities on the CPU, made a slice at a time since the logits may not fit twice."""
    out = buffers.empty(*logits.shape)
    rows = max(1, 2**20 // (logits.shape[0] * logits.shape[2]))
    for piece, place in zip(logits.split(rows, 1), out.split(rows, 1), strict=True):
        place.copy_((piece / temperature[:, None, None]).mT.softmax(1).mT)
    return out


def fingerprint(graph: Graph) -> Tensor:
    """Enough of a graph's structure to tell it from its later snapshots."""
    adjacency = graph.adjacency
    sums = adjacency.indptr.sum(dtype=np.int64), adjacency.indices.sum(dtype=np.int64)
    return torch.tensor([graph.num_nodes, adjacency.nnz, *map(int, sums)])


def _stacked(groups: list[Tensor]) -> Tensor:
    shape = sum(map(len, groups)), *groups[0].shape[1:]
    with buffers.spilling(math.prod(shape) > _WORTH_SPILLING):
        return torch.cat(groups, out=buffers.empty(*shape))
