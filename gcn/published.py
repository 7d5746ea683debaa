"""The papers' tables: a recipe for each row, beside the figures that were published for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from .recipes import Recipe, recipe

DATASETS = ("cora", "citeseer", "pubmed")
Figures = tuple[float, float, float]


@dataclass(frozen=True)
class Row:
    """`published` is the test accuracy in per cent on each of DATASETS, with the public split."""

    label: str
    recipe: Recipe
    published: Figures | None = None


def _variant(label: str, published: Figures, **fields: Any) -> Row:
    name = "-".join(map(str, ["gcn-paper", *fields.values()]))
    return Row(label, replace(recipe("gcn-paper", **fields), name=name), published)


TABLES = {
    # Kipf and Welling 2017, Table 2; the code of Qu, Bengio and Tang 2019.
    "papers": [
        Row("gcn-paper", recipe("gcn-paper"), (81.5, 70.3, 79.0)),
        Row("gmnn-paper", recipe("gmnn-paper"), (83.4, 73.0, 81.3)),
        Row("label-propagation", recipe("label-propagation"), (68.0, 45.3, 63.0)),
    ],
    # Kipf and Welling 2017, Table 3, whose first row is gcn-paper.
    "propagation": [
        _variant("Chebyshev, order 3", (79.5, 69.8, 74.4), filter="chebyshev", order=3),
        _variant("Chebyshev, order 2", (81.2, 69.6, 73.8), filter="chebyshev", order=2),
        _variant("First order", (80.0, 68.3, 77.5), filter="first-order"),
        _variant("Single parameter", (79.2, 69.3, 77.4), filter="single-parameter"),
        _variant("First-order term only", (80.5, 68.7, 77.8), filter="first-order-only"),
        _variant("MLP", (55.1, 46.5, 71.4), filter="none"),
    ],
    "defaults": [Row(name, recipe(name)) for name in ("gcn", "gmnn", "chebnet")],
}


class Measured(Protocol):
    """A row's test scores on one dataset, by metric: over single seeds, and for the seeds averaged."""

    @property
    def mean(self) -> dict[str, float]: ...
    @property
    def std(self) -> dict[str, float]: ...
    @property
    def ensemble(self) -> dict[str, float]: ...


def markdown(rows: Sequence[Row], measured: Sequence[Sequence[Measured]]) -> str:
    """A table of the rows, given each one's scores on each of DATASETS."""
    lines = [["", *DATASETS, "Seeds averaged", "Published"], ["---"] * (len(DATASETS) + 3)]
    for row, scores in zip(rows, measured, strict=True):
        for metric, label in ("accuracy", row.label), ("p_accuracy", f"{row.label}, its p"):
            if metric in scores[0].mean:
                single = [f"{100 * own.mean[metric]:.1f} ± {100 * own.std[metric]:.1f}" for own in scores]
                averaged = " / ".join(f"{100 * own.ensemble[metric]:.1f}" for own in scores)
                published = row.published if row.published and metric == "accuracy" else ()
                lines.append([label, *single, averaged, " / ".join(map(str, published))])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
