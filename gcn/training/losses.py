"""The consistency loss. Cross-entropy is one of the engine's own operations."""

import torch
from torch import Tensor

from .. import recipes


def inconsistency(views: list[Tensor], recipe: recipes.Network) -> Tensor:
    """Per seed, how far noisy views' predictions lie from their sharpened mean (GRAND, Feng et al. 2020).

    Only nodes whose mean prediction reaches the recipe's confidence count.
    """
    # With few classes, torch's softmax is far faster when they are not the last dimension.
    each = torch.stack([logits.mT for logits in views]).softmax(2)
    with torch.no_grad():
        mean = each.mean(0)
        agreed = (mean.log() / recipe.sharpening).softmax(1)
        sure = (mean.amax(1, keepdim=True) >= recipe.confidence).float()
        sure /= sure.sum(2, keepdim=True).clamp_(min=1) * len(views)
    return ((each - agreed).square() * sure).sum((0, 2, 3))
