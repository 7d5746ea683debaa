"""`fit`: from a graph and a recipe to a fitted model."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from . import recipes
from .calibration import fit_temperature
from .engine import buffers
from .errors import InputError
from .evaluation import MIN_VALIDATION_NODES, selection_metric
from .fitted import Fitted, fingerprint, tempered
from .graph import Graph, Split
from .models import MODELS
from .training.checkpoint import Checkpoints
from .training.lanes import Report, in_lanes
from .training.plan import plan
from .training.session import Session, Stage
from .traits import traits

_CALIBRATION_NODES = 50_000


def fit(
    graph: Graph,
    recipe: str | recipes.Recipe = "gcn",
    seeds: int | Iterable[int] = range(5),
    device: str | torch.device = "auto",
    *,
    progress: Report | None = None,
    checkpoint: str | None = None,
    keep: ArrayLike | None = None,
    **overrides: Any,
) -> Fitted:
    """Train one model for each seed. Test labels are never read.

    Args:
        recipe: A name from `RECIPES`, or a recipe.
        seeds: The seeds, or how many.
        device: A torch device, or "auto" for a GPU if there is one.
        progress: Takes the share of the work that is done. An exception that it raises stops the training.
        checkpoint: A folder or URL for this graph and recipe alone, where long trainings save and resume.
        keep: The nodes whose answers the result holds for every seed, if not all.
        overrides: Fields of the recipe.
    """
    graph = _without_test_labels(graph)
    chosen = recipes.recipe(recipe, **overrides)
    seeds, device = _checked_seeds(seeds), torch_device(device)
    _check(graph, chosen)
    metric = selection_metric(graph, chosen.metric)
    if isinstance(chosen, recipes.Search):
        from .search.trial import search_and_fit

        return search_and_fit(graph, chosen, seeds, device, progress, keep)
    chosen = recipes.adapted(chosen, traits(graph)) if chosen.adaptive else chosen
    kind = MODELS[type(chosen)]
    model = kind(chosen, kind.freeze(chosen, graph), graph.classes)
    layout = plan(chosen, model.footprint(graph), seeds, device)
    stage = Stage(graph, device, sampled=layout.sampled, keep=True)
    validation = graph.nodes_in(Split.VALIDATION)
    validation = validation[:: 1 + len(validation) // _CALIBRATION_NODES]
    notes = [layout.note] if layout.note else []
    if len(validation) < MIN_VALIDATION_NODES:
        notes.append(
            f"With {len(validation)} validation nodes, fewer than {MIN_VALIDATION_NODES}, "
            "training ran for fixed epochs and the probabilities are not calibrated."
        )
    kept = None if keep is None else torch.from_numpy(np.unique(np.asarray(keep, np.int64)))
    rows = slice(None) if kept is None else kept
    constants = model.constants | ({"fingerprint": fingerprint(graph)} if model.hops is None else {})

    def train(group: list[int], report: Report) -> Fitted:
        folder = checkpoint and f"{checkpoint}/seeds-{'-'.join(map(str, (group[0], len(group), sum(group))))}"
        session = Session(stage, group, metric, report, Checkpoints(folder))
        with buffers.recycling(), torch.enable_grad():
            weights = model.train(session)
            with buffers.spilling(layout.sampled):
                inference = model.infer(weights, stage, None)
        with torch.no_grad(), buffers.spilling(layout.sampled):
            temperature = torch.ones(len(inference.logits), device=stage.home)
            if session.validates:
                labels = torch.from_numpy(graph.labels[validation]).to(stage.home)
                temperature = fit_temperature(inference.logits[:, validation], labels)
            weights["temperature"] = temperature.expand(len(group))
            probabilities = tempered(inference.logits[:, rows], temperature).expand(len(group), -1, -1)
            networks = {
                name: tempered(logits[:, rows], temperature) for name, logits in inference.networks.items()
            }
        if not probabilities[:, :: 1 + probabilities.shape[1] // 10_000].isfinite().all():
            raise InputError(f"{chosen.name} diverged. Lower lr, or check the features for infinite values.")
        weights = {name: weight.cpu().clone() for name, weight in weights.items()}
        history = [
            (name, {key: curve.numpy() for key, curve in curves.items()}) for name, curves in session.phases
        ]
        return Fitted(
            chosen,
            tuple(group),
            graph.classes,
            weights,
            constants,
            probabilities,
            networks,
            history,
            tuple(notes),
            kept,
        )

    return Fitted.concat(in_lanes(train, layout, progress))


def torch_device(name: str | torch.device) -> torch.device:
    """A GPU that was asked for by name never gives way to the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"Unknown device {name!r}. Choose auto, cpu or cuda.") from None
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"The device {device} was asked for, and torch finds no such GPU. Choose cpu or auto."
        )
    return device


def _without_test_labels(graph: Graph) -> Graph:
    """What training cannot see, it cannot lean on."""
    seen = np.isin(graph.split, [Split.TRAIN, Split.VALIDATION])
    return replace(graph, labels=np.where(seen, graph.labels, -1), split=np.where(seen, graph.split, 0))


def _checked_seeds(seeds: int | Iterable[int]) -> list[int]:
    listed = list(seeds) if isinstance(seeds, Iterable) else list(range(seeds))
    if (
        not listed
        or len(set(listed)) < len(listed)
        or not all(isinstance(seed, Integral) and 0 <= seed < 2**32 for seed in listed)
    ):
        raise InputError("Give at least one seed. Seeds are distinct whole numbers from 0 to 2³² − 1.")
    return [int(seed) for seed in listed]


def _check(graph: Graph, recipe: recipes.Recipe) -> None:
    if reason := recipes.obstacle(recipe, graph.num_features, graph.directed):
        raise InputError(reason)
    classes = len(np.unique(graph.labels[graph.nodes_in(Split.TRAIN)]))
    if classes < 2:
        raise InputError(
            f"Training needs labelled training nodes of at least two classes, and the graph has {classes}. "
            "Check the label and split columns."
        )
