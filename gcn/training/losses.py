"""Losses, one value per seed.

Distributions here are [seeds, classes, nodes], on which torch's softmax of few classes is far faster.
"""

import torch
from torch import Tensor

from .. import recipes


def log_probabilities(logits: Tensor) -> Tensor:
    """From [seeds, nodes, classes] logits."""
    return logits.mT.log_softmax(1)


def loss_weights(targets: Tensor) -> Tensor:
    """What `cross_entropy` multiplies by, from [seeds, nodes, classes] target distributions."""
    return (targets.mT / -targets.shape[1]).contiguous()


def cross_entropy(log_p: Tensor, weights: Tensor) -> Tensor:
    return (log_p * weights).sum((1, 2))


def inconsistency(views: list[Tensor], recipe: recipes.Network) -> Tensor:
    """How far noisy views of the nodes lie from their sharpened mean (GRAND, Feng et al. 2020).

    Only nodes whose mean prediction reaches the recipe's confidence count.
    """
    each = torch.stack(views).exp()
    with torch.no_grad():
        mean = each.mean(0)
        agreed = (mean.log() / recipe.sharpening).softmax(1)
        sure = (mean.amax(1, keepdim=True) >= recipe.confidence).float()
        sure /= sure.sum(2, keepdim=True).clamp_(min=1) * len(views)
    return ((each - agreed).square() * sure).sum((0, 2, 3))
