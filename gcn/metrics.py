"""Scores, for any number of stacked predictions at once and without leaving their device.

Predictions are [..., nodes, classes] and labels [nodes]. `counts`, [..., nodes], says how often each node
counts, which is how the bootstrap resamples.
"""

import torch
from torch import Tensor

from .recipes import Metric


def score(metric: Metric, probabilities: Tensor, labels: Tensor, counts: Tensor | None = None) -> Tensor:
    """The metric, in float64. Logits do as well as probabilities."""
    if metric == "accuracy" and counts is None:
        return (probabilities.max(-1).indices == labels).mean(-1, dtype=torch.float64)
    counts = torch.ones_like(labels, dtype=torch.float64) if counts is None else counts.double()
    if metric == "roc_auc":
        return _roc_auc(probabilities[..., 1] - probabilities[..., 0], labels, counts)
    right, said, present = tallies(probabilities, labels, counts)
    if metric == "accuracy":
        return right.sum(-1) / present.sum(-1)
    # As in scikit-learn, a class that neither occurs nor is predicted is left out of the mean.
    return (2 * right / (said + present)).nanmean(-1)


def tallies(probabilities: Tensor, labels: Tensor, counts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each class: the right predictions of it, all predictions of it, and its nodes."""
    predicted, labels, counts = torch.broadcast_tensors(probabilities.max(-1).indices, labels, counts)
    nothing = counts.new_zeros((*counts.shape[:-1], probabilities.shape[-1]))
    return (
        nothing.scatter_add(-1, labels, counts * (predicted == labels)),
        nothing.scatter_add(-1, predicted, counts),
        nothing.scatter_add(-1, labels, counts),
    )


def _roc_auc(margin: Tensor, labels: Tensor, counts: Tensor) -> Tensor:
    """The chance that a positive outranks a negative, ties counting half; 0.5 where a class is absent."""
    margin, order = margin.sort(-1)
    first, beyond = torch.searchsorted(margin, margin), torch.searchsorted(margin, margin, right=True)
    order, first, beyond, counts = torch.broadcast_tensors(order, first, beyond, counts)
    counts = counts.gather(-1, order)
    positives = counts * labels[order]
    negatives_below = torch.nn.functional.pad((counts - positives).cumsum(-1), (1, 0))
    outranked = (negatives_below.gather(-1, first) + negatives_below.gather(-1, beyond)) / 2
    return ((positives * outranked).sum(-1) / (positives.sum(-1) * negatives_below[..., -1])).nan_to_num(0.5)


def calibration_error(probabilities: Tensor, labels: Tensor, bins: int = 15) -> Tensor:
    """The expected gap between confidence and accuracy, over equally wide bins of confidence."""
    confidence, predicted = probabilities.double().max(-1)
    gaps = confidence.new_zeros((*confidence.shape[:-1], bins))
    bin_ = (confidence * bins).long().clamp(0, bins - 1)
    return gaps.scatter_add(-1, bin_, confidence - (predicted == labels).double()).abs().sum(-1) / len(labels)
