"""What a worker measures for the report. It is for reading only: no decision depends on it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import gcn

from .. import fits

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor

    from gcn.recipes import Metric

PICTURED_NODES = 1000
_CURVE_POINTS, _CONFIDENCE_BINS = 300, 10
_RESAMPLES, _RESAMPLED_NODES = 200, 10_000


@dataclass(frozen=True)
class Standing:
    """One recipe: the score of its averaged seeds, half the 95% interval, and each seed's own score."""

    score: float
    margin: float
    seeds: list[float]


@dataclass(frozen=True)
class Learning:
    """The seeds' mean curves by name and epoch, and each phase's name and first epoch."""

    curves: dict[str, dict[int, float]]
    phases: list[tuple[str, int]]


@dataclass
class Diagnosis:
    """Measured on the `nodes` nodes of one `part` of the split. From `confusion` on, of the chosen recipe.

    Attributes:
        calibration: For each bin of confidence, its mean confidence, its accuracy and its nodes.
        by_degree: For each range of neighbours, its name, its nodes and every recipe's accuracy.
        picture: For a sample of nodes, the place by t-SNE and the class, or -1 where that is unknown.
    """

    chosen: str
    part: str
    nodes: int
    classes: tuple[str, ...]
    standings: dict[str, Standing] = field(default_factory=dict)
    learning: dict[str, Learning] = field(default_factory=dict)
    by_degree: list[tuple[str, int, dict[str, float]]] = field(default_factory=list)
    confusion: list[list[int]] = field(default_factory=list)
    calibration: list[tuple[float, float, int]] = field(default_factory=list)
    calibration_error: float = 0.0
    picture: list[tuple[float, float, int]] = field(default_factory=list)


def diagnose(
    graph_uri: str, recipes: Mapping[str, Sequence[str]], chosen: str, metric: "Metric"
) -> Diagnosis:
    """`recipes` says where each recipe's groups of seeds lie."""
    import numpy as np
    import torch

    from gcn.metrics import calibration_error

    graph = fits.graph_at(graph_uri)
    part = next(each for each in reversed(gcn.Split) if len(graph.nodes_in(each)))
    nodes = graph.nodes_in(part)
    labels, classes = torch.from_numpy(graph.labels[nodes]), graph.num_classes
    found, right = Diagnosis(chosen, part.name.lower(), len(nodes), graph.classes), {}
    for name, groups in recipes.items():
        fitted = fits.load(groups)
        each = fitted.by_seed(nodes)
        mean = each.mean(0)
        confidence, said = mean.max(1)
        right[name] = (said == labels).numpy()
        found.standings[name] = _standing(metric, each, labels)
        if fitted.curves:
            curves = {key: fits.thinned(curve, _CURVE_POINTS) for key, curve in fitted.curves.items()}
            found.learning[name] = Learning(curves, fitted.phases)
        if name == chosen:
            pairs = torch.bincount(labels * classes + said, minlength=classes**2)
            found.confusion = pairs.view(classes, classes).tolist()
            found.calibration = _calibration(confidence.numpy(), right[name])
            found.calibration_error = float(calibration_error(mean, labels))
            found.picture = _picture(fitted, graph)
    found.by_degree = _by_degree(np.diff(graph.adjacency.indptr)[nodes] - 1, right)
    return found


def _standing(metric: "Metric", each: "Tensor", labels: "Tensor") -> Standing:
    """The interval is a bootstrap over nodes. Of many nodes it takes a sample, and scales the spread."""
    import torch

    from gcn.metrics import score

    mean, generator = each.mean(0), torch.Generator().manual_seed(0)
    sample = torch.randperm(len(labels), generator=generator)[:_RESAMPLED_NODES]
    drawn = torch.randint(len(sample), (_RESAMPLES, len(sample)), generator=generator)
    counts = torch.zeros(drawn.shape).scatter_add_(1, drawn, torch.ones(drawn.shape))
    spread = float(score(metric, mean[sample], labels[sample], counts).std())
    margin = 1.96 * spread * math.sqrt(len(sample) / len(labels))
    return Standing(float(score(metric, mean, labels)), margin, score(metric, each, labels).tolist())


def _calibration(confidence: "NDArray[Any]", right: "NDArray[Any]") -> list[tuple[float, float, int]]:
    bins = (confidence * _CONFIDENCE_BINS).astype(int).clip(max=_CONFIDENCE_BINS - 1)
    filled = (inside for number in range(_CONFIDENCE_BINS) if (inside := bins == number).any())
    return [(float(confidence[each].mean()), float(right[each].mean()), int(each.sum())) for each in filled]


def _by_degree(
    neighbours: "NDArray[Any]", right: Mapping[str, "NDArray[Any]"]
) -> list[tuple[str, int, dict[str, float]]]:
    """Ranges double in width, and the last is open, so that it is not left with a handful of hubs."""
    import numpy as np

    ranges = np.frexp(neighbours)[1]
    last = int(np.quantile(ranges, 0.98, method="lower"))
    ranges, rows = ranges.clip(max=last), []
    for number in np.unique(ranges).tolist():
        low, high, inside = 2**number // 2, 2**number - 1, ranges == number
        name = f"{low}+" if number == last else f"{low}–{high}" if high > low else str(low)
        rows.append(
            (name, int(inside.sum()), {key: float(each[inside].mean()) for key, each in right.items()})
        )
    return rows


def _picture(fitted: "gcn.Fitted", graph: "gcn.Graph") -> list[tuple[float, float, int]]:
    """Labelled nodes come first, since only they have a colour."""
    import numpy as np

    from .tsne import tsne

    shuffled = np.random.default_rng(0).permutation(graph.num_nodes)
    nodes = shuffled[np.argsort(graph.labels[shuffled] < 0, kind="stable")[:PICTURED_NODES]]
    places = tsne(fitted.embed(graph, nodes)).tolist()
    return [(x, y, label) for (x, y), label in zip(places, graph.labels[nodes].tolist(), strict=True)]
