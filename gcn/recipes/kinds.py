"""The kinds of recipe, and their fields."""

from dataclasses import dataclass
from typing import Annotated, Literal

from ..errors import InputError
from .values import Range, check_fields

Metric = Literal["accuracy", "roc_auc", "macro_f1"]
Filter = Literal[
    "renormalised", "none", "chebyshev", "spectral", "polynomial", "first-order", "single-parameter",
    "first-order-only", "adjacency", "laplacian",
    "GATConv", "GATv2Conv", "GraphConv", "ResGatedGraphConv", "SAGEConv", "TransformerConv",
]  # fmt: skip
Count = Annotated[int, Range(1)]
Natural = Annotated[int, Range(0)]
Rate = Annotated[float, Range(0, 1)]
Weight = Annotated[float, Range(0)]
Positive = Annotated[float, Range(0, open_below=True)]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A model and the way to train it, as a value. docs/models.md describes every field.

    Attributes:
        metric: What stopping and selection maximise; None chooses by the labels' balance.
        adaptive: The fields that `fit` sets from the graph. Overriding one takes it off this list.
    """

    name: str
    metric: Metric | None = None
    adaptive: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_fields(self)

    @property
    def needs_features(self) -> bool:
        return False

    @property
    def needs_symmetry(self) -> bool:
        return False


@dataclass(frozen=True, kw_only=True)
class Network(Recipe):
    """Layers of graph convolution, trained on the labelled nodes."""

    filter: Filter = "renormalised"
    order: Count = 2
    lambda_max: Positive | None = None
    eigenvectors: Count = 128
    heads: Count = 1

    layers: Count = 2
    hidden: Count = 64
    bias: bool = True
    stem: bool = False
    head: bool = False
    skip: Literal["none", "linear", "residual"] = "none"
    norm: Literal["none", "layer", "batch"] = "none"
    diffusion: Natural = 0
    teleport: Rate = 0.1
    diffuse: Literal["logits", "hidden"] = "logits"

    scaling: Literal["auto", "presence", "none", "rows", "binary-rows", "unit-length", "standard"] = "auto"
    init: Literal["glorot", "fan-out"] = "glorot"
    dropout: Rate = 0.5
    input_dropout: Rate = 0.0
    node_dropout: Rate = 0.0

    consistency: Weight = 0.0
    views: Count = 2
    sharpening: Positive = 0.5
    confidence: Rate = 0.0
    warmup: Natural = 0

    optimizer: Literal["adam", "rmsprop"] = "adam"
    lr: Positive = 0.01
    weight_decay: Weight = 5e-4
    decay: Literal["all", "first"] = "all"
    epochs: Count = 200
    patience: Count | None = 50
    stopping: Literal["best", "rising-loss"] = "best"

    batching: Literal["auto", "full", "sampled"] = "auto"
    memory: Positive | None = None
    batch_size: Count = 1024
    batches: Count = 8
    fanout: Count = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.diffusion and self.needs_symmetry and "diffusion" not in self.adaptive:
            raise InputError(f"Diffusion cannot follow the {self.filter} filter. Set diffusion=0.")

    @property
    def needs_features(self) -> bool:
        return self.filter == "none" and not self.diffusion

    @property
    def needs_symmetry(self) -> bool:
        return not (self.filter in ("renormalised", "none", "adjacency") or self.borrows_layer)

    @property
    def borrows_layer(self) -> bool:
        """Whether the filter is one of torch_geometric's layers."""
        return self.filter.endswith("Conv")


@dataclass(frozen=True, kw_only=True)
class GMNN(Network):
    """Variational EM between q, which the fields of `Network` describe, and p, which reads labels.

    `epochs` is the length of each M-step and E-step; `patience` applies to pre-training alone.
    """

    pretrain_epochs: Count = 200
    rounds: Count = 1
    draw: Literal["sample", "max", "expectation"] = "sample"
    tau: Positive = 0.1
    keep_pretrained: bool = False
    predictor: Literal["q", "p", "both"] = "q"
    p_layers: Count = 2
    p_hidden: Count = 16
    p_input_dropout: Rate = 0.5
    p_features: bool = False


@dataclass(frozen=True, kw_only=True)
class LabelPropagation(Recipe):
    """The training labels, diffused over the graph."""

    steps: Count = 30
    restart: Rate = 0.1


@dataclass(frozen=True, kw_only=True)
class Search(Recipe):
    """The best of other recipes that `budget` seconds find, the winner's own training included."""

    budget: Positive = 300.0
    trials: Count | None = None
