"""What `fit` and `Fitted` ask of a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..engine.field import Nodes
from ..graph import Graph, Split
from ..network import Weights
from ..recipes import Recipe
from ..training.plan import Footprint
from ..training.session import Session, Stage

MODELS: dict[type[Recipe], type["Model"]] = {}


@dataclass(frozen=True)
class Inference:
    """[seeds, nodes, …] tensors. `networks` holds the logits of those that do not answer alone."""

    logits: Tensor
    embedding: Tensor
    networks: dict[str, Tensor] = field(default_factory=dict)


class Model(ABC):
    """A recipe with the constants that were frozen at training. Weights stay outside, stacked by seed."""

    def __init_subclass__(cls, kind: type[Recipe]) -> None:
        """A subclass names the kind of recipe that it trains."""
        MODELS[kind] = cls

    def __init__(self, recipe: Any, constants: Weights, classes: tuple[str, ...]) -> None:
        self.recipe, self.constants, self.classes = recipe, constants, classes

    @staticmethod
    @abstractmethod
    def freeze(recipe: Any, graph: Graph) -> Weights:
        """What the model takes from its training graph, once, for all seeds."""

    @property
    @abstractmethod
    def hops(self) -> int | None:
        """How far from a node its answer reads; None if the model is tied to its graph."""

    @abstractmethod
    def footprint(self, graph: Graph) -> Footprint: ...

    @abstractmethod
    def train(self, session: Session) -> Weights: ...

    @abstractmethod
    def infer(self, weights: Weights, stage: Stage, nodes: Nodes | None) -> Inference:
        """The outputs for distinct `nodes`, or for all."""

    def known_labels(self, graph: Graph, device: torch.device) -> tuple[Tensor, Tensor]:
        """The training nodes and their one-hot labels, matched to this model's classes by name."""
        position = {name: at for at, name in enumerate(self.classes)}
        translation = np.array([position.get(name, -1) for name in graph.classes], np.int64)
        nodes = graph.nodes_in(Split.TRAIN)
        labels = torch.from_numpy(translation[graph.labels[nodes]])
        one_hot = torch.zeros(len(nodes), len(self.classes)).scatter_(1, labels.clamp(min=0)[:, None], 1)
        return torch.from_numpy(nodes)[labels >= 0].to(device), one_hot[labels >= 0].to(device)
