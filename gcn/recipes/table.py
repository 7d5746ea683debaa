"""The named recipes, and how the adaptive ones follow the graph."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .kinds import GMNN, LabelPropagation, Network, Recipe, Search
from .shelf import Shelf

if TYPE_CHECKING:
    from ..traits import Traits

# Kipf and Welling 2017, arXiv 1609.02907.
_GCN_PAPER = Network(
    name="gcn-paper",
    hidden=16,
    bias=False,
    scaling="rows",
    input_dropout=0.5,
    decay="first",
    patience=10,
    stopping="rising-loss",
)

# Qu, Bengio and Tang 2019, arXiv 1905.06214, with the settings of the authors' code.
_GMNN_PAPER = GMNN(
    name="gmnn-paper",
    adaptive=("optimizer", "lr", "pretrain_epochs"),
    hidden=16,
    bias=False,
    scaling="binary-rows",
    init="fan-out",
    dropout=0.0,
    input_dropout=0.5,
    optimizer="rmsprop",
    lr=0.05,
    pretrain_epochs=100,
    epochs=100,
    patience=None,
)
_GMNN_PAPER_BY_DATASET: dict[str, dict[str, Any]] = {
    "citeseer": {"pretrain_epochs": 200},
    "pubmed": {"pretrain_epochs": 200, "optimizer": "adam", "lr": 0.01},
}

# Few labels have to be carried far, and many can pay for a larger network. Where neighbours mostly differ,
# a node's own features must be kept apart from theirs, and the pattern may take several hops to show.
_GCN = Network(name="gcn", input_dropout=0.5, weight_decay=3e-3, diffusion=4, teleport=0.2, epochs=300)
_SKIPS: dict[str, Any] = {
    "skip": "linear",
    "norm": "layer",
    "head": True,
    "diffusion": 0,
    "weight_decay": 5e-5,
}
_MANY_LABELS = _SKIPS | {"input_dropout": 0.4, "dropout": 0.3, "weight_decay": 3e-4}
# Under layer norm some seeds sit on a plateau for longer than their patience.
_NEIGHBOURS_DIFFER = _SKIPS | {
    "norm": "batch",
    "layers": 4,
    "stem": True,
    "input_dropout": 0.0,
    "dropout": 0.3,
}
_LARGE = {"layers": 2, "hidden": 64, "input_dropout": 0.0, "patience": 20}
_NO_FEATURES = {"hidden": 32, "weight_decay": 5e-5, "diffusion": 8}


def _gcn_for(graph: "Traits") -> dict[str, Any]:
    if not graph.features:
        settings = _NO_FEATURES if graph.homophilous else _NEIGHBOURS_DIFFER
    elif graph.homophilous:
        settings = {} if graph.few_labels else _MANY_LABELS
    else:
        settings = _NEIGHBOURS_DIFFER
    return settings | _LARGE if graph.large else settings


# The restraint that few labels need would underfit many, and p can then afford to read the features.
_GMNN_MANY_LABELS = {
    "scaling": "auto",
    "hidden": 64,
    "bias": True,
    "diffusion": 4,
    "teleport": 0.4,
    "node_dropout": 0.2,
    "weight_decay": 1e-4,
    "patience": 50,
    "p_features": True,
    "p_hidden": 32,
}
# Diffusion blurs neighbours that differ, and costs too much on a large graph: there q convolves instead.
_CONVOLVING = {"filter": "renormalised", "diffusion": 0, "consistency": 0.0, "node_dropout": 0.0}
_GMNN_LARGE = _CONVOLVING | {"input_dropout": 0.0, "dropout": 0.2, "weight_decay": 5e-5, "patience": 20}
# Where neighbours differ EM adds little, so q is deeper than gcn: a run then has two different candidates.
_DEEPER = {"layers": 8, "hidden": 32, "dropout": 0.2, "lr": 0.02, "patience": 100}
_GMNN_NEIGHBOURS_DIFFER = _GMNN_MANY_LABELS | _CONVOLVING | _NEIGHBOURS_DIFFER | _DEEPER


def _gmnn_for(graph: "Traits") -> dict[str, Any]:
    if graph.large:
        return _GMNN_LARGE if graph.few_labels else _GMNN_LARGE | {"scaling": "auto"}
    if not graph.homophilous:
        return _GMNN_NEIGHBOURS_DIFFER
    return {} if graph.few_labels else _GMNN_MANY_LABELS


# q is GRAND's network: a perceptron whose logits are diffused, and pulled to agree across noisy views.
_GMNN = GMNN(
    name="gmnn",
    adaptive=tuple(_GMNN_NEIGHBOURS_DIFFER | _GMNN_LARGE),
    filter="none",
    hidden=32,
    bias=False,
    diffusion=6,
    scaling="presence",
    input_dropout=0.5,
    dropout=0.0,
    node_dropout=0.5,
    consistency=1.0,
    sharpening=0.4,
    warmup=50,
    lr=0.03,
    pretrain_epochs=300,
    epochs=50,
    patience=100,
    keep_pretrained=True,
)

RECIPES = Shelf(
    [
        replace(_GCN, adaptive=tuple(_MANY_LABELS | _NEIGHBOURS_DIFFER | _LARGE | _NO_FEATURES)),
        _GMNN,
        _GCN_PAPER,
        _GMNN_PAPER,
        Network(name="chebnet", filter="chebyshev", input_dropout=0.5),
        Network(name="spectral", filter="spectral", input_dropout=0.5),
        Network(name="mlp", filter="none"),
        LabelPropagation(name="label-propagation"),
        Search(name="auto"),
    ]
)
DEFAULTS = ("gcn", "gmnn")
BASELINES = ("mlp", "label-propagation")

_ADAPTATIONS: dict[str, Callable[["Traits"], dict[str, Any]]] = {
    "gcn": _gcn_for,
    "gmnn": _gmnn_for,
    "gmnn-paper": lambda graph: _GMNN_PAPER_BY_DATASET.get(graph.name, {}),
}


def adapted(recipe: Recipe, graph: "Traits") -> Recipe:
    """The recipe with its adaptive fields set for this graph."""
    chosen = _ADAPTATIONS[recipe.name](graph) if recipe.name in _ADAPTATIONS else {}
    if recipe.needs_symmetry:  # the filter was overridden by one that diffusion cannot follow
        chosen = chosen | {"diffusion": 0}
    return replace(recipe, adaptive=(), **{name: chosen[name] for name in recipe.adaptive if name in chosen})
