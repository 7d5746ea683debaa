"""The consistency loss. Cross-entropy is one of the engine's own operations."""

import torch
from torch import Tensor

from .. import recipes


@torch.no_grad()
def inconsistency(views: list[Tensor], recipe: recipes.Network, weight: float) -> tuple[Tensor, list[Tensor]]:
    """Per seed, how far noisy views' predictions lie from their sharpened mean (GRAND, Feng et al. 2020).

    Only nodes whose mean prediction reaches the recipe's confidence count. It also gives the gradient by each
    view, in half the passes over all nodes that autograd would make.
    """
    # With few classes, torch's softmax is far faster when they are not the last dimension.
    classes = -2 if views[0].shape[2] < 32 else -1
    each = torch.stack([logits.transpose(-1, classes) for logits in views]).softmax(classes)
    mean = each.mean(0)
    sure = (mean.amax(classes, keepdim=True) >= recipe.confidence).float()
    sure *= weight / len(views) / sure.sum((1, 2), keepdim=True).clamp_(min=1)
    gap = each - mean.log_().div_(recipe.sharpening).softmax(classes)
    loss = (gap.square().sum(classes, keepdim=True) * sure).sum((0, 2, 3))
    slope = gap.mul_(each)
    slope.addcmul_(each, slope.sum(classes, keepdim=True), value=-1).mul_(2 * sure)
    return loss, list(slope.transpose(-1, classes).contiguous())
