"""The one training loop."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..engine import ops
from ..engine.field import Nodes
from ..engine.hashing import Noise, mix
from ..metrics import score
from ..network import Batch
from .learner import Learner
from .losses import inconsistency
from .session import Session
from .stopping import Stopping

_SYNCHRONISE_EVERY = 25  # epochs, on a device that runs ahead of the host
Steps = Callable[[int], Iterable[tuple[Batch, Tensor]]]


@dataclass(frozen=True)
class Lesson:
    """One phase of training.

    Attributes:
        targets: [seeds or 1, nodes, classes], the distributions to learn.
        nodes: Whose they are; None for all nodes.
        signal: [seeds, all nodes, width], the input that the network reads before any features.
    """

    name: str
    epochs: int
    targets: Tensor
    nodes: Nodes | None = None
    signal: Tensor | None = None


def teach(learner: Learner, lesson: Lesson, rule: Stopping, session: Session) -> None:
    """Train until the lesson's epochs are over or every seed has stopped, resuming from a checkpoint."""
    phase, device = len(session.phases), session.stage.device
    steps = (_sampled_steps if session.stage.sampled else _full_steps)(learner, lesson, session)
    validation = session.validation_batches(learner.network, lesson.signal) if session.validates else []
    history = torch.full((lesson.epochs, 3, len(session.seeds)), math.nan, device=device)
    state = (
        {"history": history} | learner.state | {f"rule.{name}": value for name, value in rule.state.items()}
    )

    done = session.checkpoints.load(phase, state)
    for epoch in range(done, lesson.epochs):
        if (device.type == "cpu" or epoch % _SYNCHRONISE_EVERY == 0) and not rule.active.any():
            break
        losses = [
            _step(learner, batch, targets, Noise(learner.keys, mix(mix(mix(phase) + epoch) + number)), epoch)
            for number, (batch, targets) in enumerate(steps(epoch))
        ]
        figures = [losses[0] if len(losses) == 1 else torch.stack(losses).mean(0)]
        if validation:
            figures += validate(learner, validation, session)
        history[epoch, : len(figures)] = torch.stack(figures).where(rule.active, math.nan)
        if validation:
            rule.observe(*figures[1:])
        done = epoch + 1
        session.checkpoints.save_if_due(phase, state, done)
        session.reached(done)

    session.checkpoints.finish(phase, state, done)
    names = ["loss", "validation_loss", f"validation_{session.metric}"][: 3 if validation else 1]
    session.phases.append((lesson.name, dict(zip(names, history.cpu().permute(1, 2, 0), strict=False))))


@torch.no_grad()
def validate(learner: Learner, batches: list[Batch], session: Session) -> tuple[Tensor, Tensor]:
    """Each seed's validation loss and selection metric."""
    pieces = [batch.scored_rows(learner.network(learner.live, batch)[0]) for batch in batches]
    logits, labels = pieces[0] if len(pieces) == 1 else torch.cat(pieces, 1), session.validation_labels
    loss = ops.backend(logits).cross_entropy(logits, session.validation_targets, False)[0]
    return loss, score(session.metric, logits, labels)


def _step(learner: Learner, batch: Batch, targets: Tensor, noise: Noise, epoch: int) -> Tensor:
    """Descend once, and return each seed's loss."""
    recipe = learner.recipe
    views = [
        learner.network(learner.live, batch, noise)[0]
        for _ in range(recipe.views if recipe.consistency else 1)
    ]
    scored = [batch.scored_rows(view) for view in views]
    logits = scored[0] if len(views) == 1 else torch.cat(scored, 1)
    loss, slope = ops.backend(logits).cross_entropy(
        logits.detach(), targets if len(views) == 1 else targets.repeat(1, len(views), 1), True
    )
    if not recipe.consistency:
        learner.descend([logits], [slope])
        return loss  # type: ignore[no-any-return]
    weight = recipe.consistency * min(1, (epoch + 1) / (recipe.warmup + 1))
    penalty, slopes = inconsistency(views, recipe, weight)
    learner.descend([logits, *views], [slope, *slopes])
    return penalty.add_(loss)


def _full_steps(learner: Learner, lesson: Lesson, session: Session) -> Steps:
    """One step an epoch, on the receptive field unless the loss or batch statistics span every node."""
    whole = bool(learner.recipe.consistency) or learner.recipe.norm == "batch"
    batch = session.stage.feed(learner.network).exact(
        lesson.nodes, session.stage.device, whole=whole, keep=True
    )
    step = [(batch.with_signal(lesson.signal), lesson.targets)]
    return lambda epoch: step


def _sampled_steps(learner: Learner, lesson: Lesson, session: Session) -> Steps:
    """An epoch is one pass over the lesson's nodes, or the recipe's number of batches if that is less."""
    recipe, stage, phase = learner.recipe, session.stage, len(session.phases)
    feed, taught, (seed,) = stage.feed(learner.network), lesson.targets.shape[1], session.seeds

    def steps(epoch: int) -> Iterator[tuple[Batch, Tensor]]:
        rng = np.random.default_rng([seed, 3, phase, epoch])
        drawn = rng.choice(taught, min(taught, recipe.batches * recipe.batch_size), replace=False)
        for piece in np.array_split(drawn, math.ceil(len(drawn) / recipe.batch_size)):
            nodes, scored = piece if lesson.nodes is None else lesson.nodes[piece], None
            if recipe.consistency and lesson.nodes is not None:
                unlabelled = np.setdiff1d(rng.integers(stage.graph.num_nodes, size=recipe.batch_size), nodes)
                nodes, scored = (
                    np.concatenate([nodes, unlabelled]),
                    torch.arange(len(piece), device=stage.device),
                )
            batch = replace(feed.sampled(nodes, stage.device, rng), scored=scored)
            yield batch.with_signal(lesson.signal), lesson.targets[:, piece].to(stage.device)

    return steps
