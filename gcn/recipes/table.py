"""The named recipes, and how the adaptive ones follow the graph."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .kinds import GMNN, LabelPropagation, Network, Recipe

if TYPE_CHECKING:
    from ..graph import Graph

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

RECIPES: dict[str, Recipe] = {
    recipe.name: recipe
    for recipe in [
        Network(name="gcn", input_dropout=0.5),
        GMNN(name="gmnn", input_dropout=0.5, epochs=100, keep_pretrained=True),
        _GCN_PAPER,
        _GMNN_PAPER,
        Network(name="chebnet", filter="chebyshev", input_dropout=0.5),
        Network(name="spectral", filter="spectral", input_dropout=0.5),
        Network(name="mlp", filter="none"),
        LabelPropagation(name="label-propagation"),
    ]
}
DEFAULTS = ("gcn", "gmnn")
BASELINES = ("mlp", "label-propagation")

_ADAPTATIONS: dict[str, Callable[["Graph"], dict[str, Any]]] = {
    "gmnn-paper": lambda graph: _GMNN_PAPER_BY_DATASET.get(graph.name, {}),
}


def adapted(recipe: Recipe, graph: "Graph") -> Recipe:
    """The recipe with its adaptive fields set for this graph."""
    chosen = _ADAPTATIONS[recipe.name](graph) if recipe.adaptive and recipe.name in _ADAPTATIONS else {}
    return replace(recipe, adaptive=(), **{name: chosen[name] for name in recipe.adaptive if name in chosen})
