"""Temperature scaling (Guo et al. 2017), so that a confidence of 0.8 is right four times in five."""

import torch
from torch import Tensor

_BOUND = 4.0  # on the temperature's logarithm


def fit_temperature(logits: Tensor, labels: Tensor) -> Tensor:
    """For each seed of [seeds, nodes, classes] logits, the T that gives softmax(logits / T) the least loss.

    The labels are smoothed by one imagined error, or faultless validation nodes would drive T to zero.
    """
    by_class = logits.mT.contiguous()
    truth = logits.gather(2, labels.expand(len(logits), -1)[..., None])[..., 0]
    observed = torch.lerp(truth, by_class.mean(1), 1 / (len(labels) + 1)).sum(1)
    # The loss is convex in 1/T, and falls as long as the expected logit is below the observed one: bisect.
    log_t = logits.new_zeros(len(logits))
    for halving in range(1, 13):
        expected = ((by_class / log_t.exp()[:, None, None]).softmax(1) * by_class).sum((1, 2))
        log_t += (expected - observed).sign() * _BOUND / 2**halving
    return log_t.exp()
