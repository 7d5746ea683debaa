"""One attempt at a recipe, and the whole search in this process."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from numpy.typing import ArrayLike

from .. import recipes
from ..engine.threads import thread_limit
from ..errors import InputError
from ..evaluation import score, selection_metric
from ..fitted import Fitted
from ..fitting import fit
from ..graph import Graph, Split
from ..traits import traits
from .study import Study


class _OutOfTime(Exception):
    pass


def attempt(
    graph: Graph,
    device: str | torch.device,
    threads: int,
    heartbeat: Callable[[float], None],
    recipe: recipes.Recipe,
    seeds: list[int],
    folds: int,
    seconds: float,
) -> list[float]:
    """Validation scores; none if time runs out, or the recipe diverges or does not fit.

    With several folds of the validation nodes, that many seeds make one score: each answers for a fold that
    had no say in where it stopped.
    """
    deadline = time.monotonic() + seconds

    def watch(done: float) -> None:
        heartbeat(done)
        if time.monotonic() > deadline:
            raise _OutOfTime

    metric, nodes = selection_metric(graph, recipe.metric), graph.nodes_in(Split.VALIDATION)
    nodes = nodes[graph.labels[nodes].argsort(kind="stable")]  # so that the folds share each class
    answers = torch.empty(len(seeds) // folds, len(nodes), graph.num_classes)
    for fold in range(folds):
        scored, split = nodes[fold::folds], graph.split.copy()
        if folds > 1:
            split[scored] = Split.NONE
        try:
            with thread_limit(threads):
                own = seeds[fold::folds]
                seen = replace(graph, split=split)
                fitted = fit(seen, recipe, own, device, progress=watch, keep=scored, metric=metric)
        except (_OutOfTime, InputError):
            return []
        answers[:, fold::folds] = fitted.by_seed(scored)
    scores: list[float] = score(metric, answers, torch.from_numpy(graph.labels[nodes])).tolist()
    return scores


def search_and_fit(
    graph: Graph,
    recipe: recipes.Search,
    seeds: list[int],
    device: torch.device,
    progress: Callable[[float], None] | None,
    keep: ArrayLike | None,
) -> Fitted:
    facts, given_up = traits(graph), threading.Event()
    lanes = torch.get_num_threads() if device.type == "cpu" and not facts.large else 1

    def heartbeat(_: float) -> None:
        if given_up.is_set():
            raise _OutOfTime

    study = Study(
        recipe,
        facts,
        partial(attempt, graph, device, torch.get_num_threads() // lanes, heartbeat),
        len(seeds),
        lanes,
    )
    winner = study.run(lambda trial: None, progress or (lambda done: None), given_up.set)
    fitted = fit(
        graph, winner, seeds, device, keep=keep, progress=progress and (lambda _: progress(study.elapsed))
    )
    if progress:
        progress(1.0)
    return replace(fitted, notes=(study.summary, *fitted.notes))
