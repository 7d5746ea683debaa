"""When each seed stops, and which of its weights it keeps. All of it stays on the device.

A stopped seed rides along until its group ends, but nothing that it learns then is kept.
"""

import math

import torch
from torch import Tensor

from ..engine import ops
from .learner import Learner


class Stopping:
    """Train for every epoch and keep the last weights.

    Attributes:
        state: All that a checkpoint needs.
    """

    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self.active = torch.ones_like(learner.keys, dtype=torch.bool)
        self.state = {"active": self.active}

    def observe(self, loss: Tensor, score: Tensor) -> None:
        """Take an epoch's validation figures."""

    def restore(self) -> None:
        """Put the learner, optimiser included, back to what was kept."""


class _Keeping(Stopping):
    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        self.current = list(learner.state.values())
        self.kept = [tensor.clone() for tensor in self.current]
        self.state |= {f"kept.{name}": tensor for name, tensor in zip(learner.state, self.kept, strict=True)}

    def keep(self, seeds: Tensor) -> None:
        ops.backend(seeds).copy_seeds(seeds, self.current, self.kept)

    def restore(self) -> None:
        for current, kept in zip(self.current, self.kept, strict=True):
            current.copy_(kept)


class BestEpoch(_Keeping):
    """Keep the best score, with the lower loss on a tie, and stop `patience` epochs after it."""

    def __init__(self, learner: Learner, patience: int | None) -> None:
        super().__init__(learner)
        self.patience = patience
        self.best = torch.full_like(learner.keys, -math.inf, dtype=torch.float64)
        self.waited = torch.zeros_like(learner.keys)
        self.state |= {"best": self.best, "waited": self.waited}

    def observe(self, loss: Tensor, score: Tensor) -> None:
        merit = torch.sub(score, loss, alpha=1e-9)
        improved = (merit > self.best).logical_and_(self.active)
        self.keep(improved)
        torch.where(improved, merit, self.best, out=self.best)
        if self.patience:
            self.active &= self.waited.add_(1).masked_fill_(improved, 0) < self.patience


class RisingLoss(_Keeping):
    """The GCN paper's rule: stop when the loss exceeds its mean over the `window` epochs before."""

    def __init__(self, learner: Learner, window: int) -> None:
        super().__init__(learner)
        self.recent = torch.full((window, len(learner.keys)), math.inf, device=learner.keys.device)
        self.state["recent"] = self.recent

    def observe(self, loss: Tensor, score: Tensor) -> None:
        stops = (loss > self.recent.mean(0)).logical_and_(self.active)
        self.keep(stops)
        self.active ^= stops
        self.recent.copy_(torch.cat([self.recent[1:], loss[None]]))

    def restore(self) -> None:
        self.keep(self.active)
        super().restore()


def stopping_rule(learner: Learner, validates: bool, stopping: str, patience: int | None) -> Stopping:
    if validates and stopping == "best":
        return BestEpoch(learner, patience)
    return RisingLoss(learner, patience) if validates and patience else Stopping(learner)
