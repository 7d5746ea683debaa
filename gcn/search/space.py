"""What the search may try, and where it starts."""

from dataclasses import dataclass, field

from optuna.distributions import BaseDistribution
from optuna.distributions import CategoricalDistribution as OneOf
from optuna.distributions import FloatDistribution as Between
from optuna.distributions import IntDistribution as Whole

from .. import recipes
from ..traits import Traits


@dataclass(frozen=True)
class Family:
    """A recipe and the ranges of its fields. Its own values are the first to be tried."""

    base: recipes.Recipe
    ranges: dict[str, BaseDistribution] = field(default_factory=dict)


def _rate(highest: float) -> Between:
    return Between(0, highest, step=0.1)


Ranges = dict[str, BaseDistribution]
_DESCENT: Ranges = {"lr": Between(3e-3, 0.1, log=True), "weight_decay": Between(1e-5, 1e-2, log=True)}
_DROPOUT: Ranges = {"input_dropout": _rate(0.8), "dropout": _rate(0.8)}
_SCALING: Ranges = {"scaling": OneOf(["auto", "presence"])}


def families(graph: Traits) -> dict[str, Family]:
    """Those that suit the graph, the likeliest to win first."""
    sizes = OneOf([32, 64, 128] if graph.large else [32, 64, 128, 256, 512])
    diffused = _DESCENT | _DROPOUT | _SCALING | {
        "weight_decay": Between(1e-4, 5e-3, log=True),
        "hidden": OneOf([32, 64]),
        "diffusion": Whole(2, 12),
        "teleport": _rate(0.3 if graph.few_labels else 0.7),
        "node_dropout": _rate(0.7),
        "consistency": Between(0.3, 3, log=True),
        "sharpening": Between(0.1, 0.7),
        "views": Whole(2, 4),
    }  # fmt: skip
    # Slow learners with four noisy views, as in GRAND: one looks far, and one stays near and adds EM.
    patient = {"teleport": 0.0, "views": 4, "sharpening": 0.3, "lr": 0.01, "patience": 200, "bias": True}
    far = Family(
        recipes.recipe(
            recipes.Network(name="auto", filter="none", scaling="presence", node_dropout=0.5),
            **patient, diffusion=8, input_dropout=0.5, consistency=1.0, warmup=100, epochs=1000,
        ),
        diffused,
    )  # fmt: skip
    markov = Family(recipes.adapted(recipes.recipe("gmnn"), graph), diffused | {"rounds": Whole(1, 3)})
    near = Family(
        recipes.recipe(markov.base, **patient, diffusion=4, dropout=0.3, pretrain_epochs=1000), markov.ranges
    )
    if graph.large:
        markov = Family(markov.base, _DESCENT | _DROPOUT)
    wide = Family(
        recipes.Network(
            name="auto", hidden=128, skip="linear", norm="layer", head=True, input_dropout=0.2, lr=0.005,
            weight_decay=5e-5, epochs=300, patience=50,
        ),
        _DESCENT | _DROPOUT | {"hidden": sizes, "layers": Whole(1, 4), "diffusion": Whole(0, 4)},
    )  # fmt: skip
    deep = Family(
        recipes.Network(
            name="auto", layers=3 if graph.large else 14, hidden=32, stem=True, head=True, skip="linear",
            norm="batch", dropout=0.2, lr=0.015, weight_decay=1e-5, epochs=1500, patience=300,
        ),
        _DESCENT | {
            "dropout": _rate(0.5),
            "hidden": OneOf([32, 64]),
            "layers": Whole(2, 4 if graph.large else 16),
            "norm": OneOf(["layer", "batch"]),
        },
    )  # fmt: skip
    # Luo et al. 2024's size for such graphs. It takes a long budget.
    broad = Family(recipes.recipe(deep.base, layers=12, hidden=64, lr=0.01, epochs=2000), deep.ranges)
    chebyshev = Family(recipes.recipe("chebnet"), _DESCENT | _DROPOUT | {"order": Whole(1, 4)})

    if graph.homophilous and graph.few_labels:
        chosen = {"markov": markov} if graph.large else {"markov": markov, "far": far, "near": near}
    elif graph.homophilous:
        chosen = {"markov": markov, "wide": wide, "chebyshev": chebyshev}
    else:
        chosen = {
            "deep": deep,
            **({} if graph.large else {"broad": broad}),
            "wide": wide,
            "chebyshev": chebyshev,
        }
    plain = {name: Family(recipes.recipe(name)) for name in ("gcn", *recipes.BASELINES)}
    return {
        name: family
        for name, family in (plain | chosen).items()
        if recipes.applies(family.base, graph.features, graph.directed)
    }
