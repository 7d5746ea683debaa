"""Exact t-SNE (van der Maaten and Hinton 2008) as dense products.

For the thousand points of a picture that is several times faster than a Barnes-Hut tree.
"""

import math

import torch
from torch import Tensor

_STEPS, _EXAGGERATED_STEPS, _EXAGGERATION = 300, 80, 12.0


def tsne(points: Tensor, perplexity: float = 30.0) -> Tensor:
    """[points, 2], starting from the principal components, so that equal input gives equal pictures."""
    count, centred = len(points), (points - points.mean(0)).float()
    affinity = _affinities(centred, min(perplexity, max(1.0, (count - 1) / 3)))
    axes = torch.linalg.eigh(centred.T @ centred).eigenvectors.flip(1)[:, :2]
    places = torch.nn.functional.pad(centred @ axes, (0, 2 - axes.shape[1]))
    places *= 1e-4 / places.std().clamp(min=1e-30)
    velocity, gain, ones = torch.zeros_like(places), torch.ones_like(places), torch.ones(count, 1)
    kernel, force = torch.empty(count, count), torch.empty(count, count)
    for step in range(_STEPS):
        early = step < _EXAGGERATED_STEPS
        pull = _EXAGGERATION if early else 1.0
        # 1 + |a − b|² as one product, and from it Student's kernel.
        squares = places.square().sum(1, keepdim=True)
        left, right = torch.hstack([-2 * places, squares + 1, ones]), torch.hstack([places, ones, squares])
        torch.mm(left, right.T, out=kernel).reciprocal_().fill_diagonal_(0)
        torch.add(affinity, kernel, alpha=-1 / (pull * float(kernel.sum())), out=force).mul_(kernel)
        sums = (torch.hstack([places, ones]).T @ force).T
        gradient = 4 * pull * (sums[:, 2:] * places - sums[:, :2])
        gain = torch.where(gradient * velocity < 0, gain + 0.2, gain * 0.8).clamp_(min=0.01)
        velocity = (0.5 if early else 0.8) * velocity - count / (4 * pull) * gain * gradient
        places += velocity
    return places


def _affinities(points: Tensor, perplexity: float) -> Tensor:
    """Gaussians over each point's nearest neighbours, their widths bisected to the perplexity."""
    count = len(points)
    distances = torch.cdist(points, points).square_().fill_diagonal_(math.inf)
    near, neighbours = distances.topk(min(count - 1, int(3 * perplexity)), largest=False)
    near = (near - near[:, :1]) / near.mean().clamp(min=1e-30)
    log_precision = torch.zeros(count, 1)
    for halving in range(20):
        shares = (-near * log_precision.exp()).softmax(1)
        entropy = torch.special.entr(shares).sum(1, keepdim=True)
        log_precision += torch.where(entropy > math.log(perplexity), 8.0, -8.0) / 2**halving
    affinity = torch.zeros(count, count).scatter_(1, neighbours, shares)
    return (affinity + affinity.T) / (2 * count)
