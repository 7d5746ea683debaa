"""What a fitted model scores, and whether one model really beats another."""

from dataclasses import dataclass
from statistics import fmean, pstdev
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .errors import InputError
from .graph import Graph, Split
from .metrics import calibration_error, tallies
from .metrics import score as score
from .recipes import Metric
from .traits import MIN_VALIDATION_NODES as MIN_VALIDATION_NODES

if TYPE_CHECKING:
    from .fitted import Fitted

_RESAMPLES = 1000


@dataclass(frozen=True)
class Scores:
    """The figures of one part of the split, as fractions.

    Attributes:
        seeds: For each metric, every seed's own score.
        ensemble: For each metric, the score of the seeds' mean prediction.
        per_class: For each class, the ensemble's precision, recall, f1 and support.
        confusion: The ensemble's counts, [true class][predicted class].
    """

    nodes: int
    seeds: dict[str, list[float]]
    ensemble: dict[str, float]
    per_class: dict[str, dict[str, float]]
    confusion: list[list[int]]

    def mean(self, metric: str) -> float:
        return fmean(self.seeds[metric])

    def std(self, metric: str) -> float:
        return pstdev(self.seeds[metric])


@dataclass(frozen=True)
class Evaluation:
    """`metric` is the selection metric. A part with no nodes has no scores."""

    metric: Metric
    validation: Scores | None
    test: Scores | None


def selection_metric(graph: Graph, chosen: Metric | None = None) -> Metric:
    """Accuracy; but where the training and validation labels are unbalanced, ROC AUC or macro-F1.

    They are unbalanced where one class has two thirds of them, or ten times the nodes of the median class.
    """
    if chosen == "roc_auc" and graph.num_classes != 2:
        raise InputError(f"roc_auc needs two classes, and the graph has {graph.num_classes}. Use macro_f1.")
    if chosen:
        return chosen
    sizes = np.bincount(graph.labels[np.isin(graph.split, [Split.TRAIN, Split.VALIDATION])])
    sizes = sizes[sizes > 0]
    if not len(sizes) or (3 * sizes.max() < 2 * sizes.sum() and sizes.max() < 10 * np.median(sizes)):
        return "accuracy"
    return "roc_auc" if graph.num_classes == 2 else "macro_f1"


def evaluate(fitted: "Fitted", graph: Graph) -> Evaluation:
    """Score a model on the graph that it was fitted to. GMNN's two networks add `q_…` and `p_…` figures."""
    validation, test = (_scores(fitted, graph, part) for part in (Split.VALIDATION, Split.TEST))
    return Evaluation(selection_metric(graph, fitted.recipe.metric), validation, test)


def _scores(fitted: "Fitted", graph: Graph, part: Split) -> Scores | None:
    nodes = graph.nodes_in(part)
    if not len(nodes):
        return None
    labels, classes = torch.from_numpy(graph.labels[nodes]), graph.num_classes
    each = fitted.by_seed(nodes)
    mean = each.mean(0)
    seeds, ensemble = _figures(each, labels), _figures(mean, labels)
    for network in ("q", "p") if fitted.networks else ():
        probabilities = fitted.by_seed(nodes, network)
        seeds[f"{network}_accuracy"] = score("accuracy", probabilities, labels)
        ensemble[f"{network}_accuracy"] = score("accuracy", probabilities.mean(0), labels)
    right, said, present = tallies(mean, labels, torch.ones(len(labels), dtype=torch.float64))
    columns = torch.stack([right / said, right / present, 2 * right / (said + present), present]).nan_to_num()
    confusion = torch.bincount(labels * classes + mean.argmax(-1), minlength=classes**2)
    return Scores(
        nodes=len(nodes),
        seeds={name: values.tolist() for name, values in seeds.items()},
        ensemble={name: value.item() for name, value in ensemble.items()},
        per_class={
            name: dict(zip(("precision", "recall", "f1", "support"), row, strict=True))
            for name, row in zip(graph.classes, columns.T.tolist(), strict=True)
        },
        confusion=confusion.view(classes, classes).tolist(),
    )


def _figures(probabilities: Tensor, labels: Tensor) -> dict[str, Tensor]:
    metrics: list[Metric] = ["accuracy", "macro_f1"]
    if probabilities.shape[-1] == 2:
        metrics.append("roc_auc")
    figures: dict[str, Tensor] = {metric: score(metric, probabilities, labels) for metric in metrics}
    return figures | {"calibration_error": calibration_error(probabilities, labels)}


def beyond_noise(metric: Metric, better: ArrayLike, worse: ArrayLike, labels: ArrayLike) -> bool:
    """Whether the 95% interval of the difference, by a paired bootstrap over nodes, lies above zero."""
    a, b, truth = (torch.tensor(np.asarray(values)) for values in (better, worse, labels))
    nodes, generator = len(truth), torch.Generator().manual_seed(0)
    if not nodes:
        return False
    gains = []
    for resamples in torch.arange(_RESAMPLES).split(max(1, 2**21 // nodes)):
        drawn = torch.randint(nodes, (len(resamples), nodes), generator=generator)
        counts = torch.zeros(drawn.shape).scatter_add_(1, drawn, torch.ones(drawn.shape))
        gains.append(score(metric, a, truth, counts) - score(metric, b, truth, counts))
    return bool(torch.cat(gains).quantile(0.025) > 0)


def beats_guessing(metric: Metric, probabilities: ArrayLike, labels: ArrayLike, commonest_class: int) -> bool:
    """Whether the model scores above one that always says the commonest class.

    A model whose every answer is that class does not, however well it ranks.
    """
    model, truth = torch.tensor(np.asarray(probabilities)), torch.tensor(np.asarray(labels))
    guess = torch.zeros_like(model)
    guess[:, commonest_class] = 1
    if bool((model.argmax(-1) == commonest_class).all()):
        return False
    return bool(score(metric, model, truth) > score(metric, guess, truth))
