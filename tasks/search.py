"""Turn `auto` into the recipe that wins its search. Trials are Dask tasks and nested MLflow runs."""

import json
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

from gcn import recipes
from gcn.store import Snapshot
from infra import archives, cluster, console, fits, placement, tracking, trials

from .step import step

if TYPE_CHECKING:
    from gcn.search.study import Trial


@step(name="search", task_run_name="search for {recipe.budget:g} s")
def search(
    snapshot: Snapshot, recipe: recipes.Search, seeds: int, device: str, run: tracking.Run
) -> recipes.Recipe:
    """The winner is kept in the store, so that a rerun goes straight on to train it."""
    uri = fits.location(snapshot.digest, recipe, range(seeds))
    if not archives.exists(uri):
        winner = _search(snapshot, recipe, seeds, device, run)
        with archives.writing(uri) as folder:
            (folder / "winner.json").write_text(json.dumps(asdict(winner)))
    with archives.reading(uri) as folder:
        return recipes.from_dict(json.loads((folder / "winner.json").read_text()))


def _search(
    snapshot: Snapshot, recipe: recipes.Search, seeds: int, device: str, parent: tracking.Run
) -> recipes.Recipe:
    from gcn.search.study import Study

    graph, gpu = cluster.run(trials.describe, snapshot.uri), device != "cpu"
    alone = gpu or graph.large
    able = placement.workers(cluster.client(), gpu).values()
    lanes = len(able) if alone else sum(worker["nthreads"] for worker in able)
    attempt = partial(cluster.run, trials.attempt, snapshot.uri, device, alone, gpu=gpu)
    study = Study(recipe, graph, attempt, seeds, max(lanes, 1))
    with ExitStack() as stack:
        run = stack.enter_context(parent.child("search", asdict(recipe)))
        show = stack.enter_context(console.progress("Searching"))
        abandoned = stack.enter_context(cluster.abandoning_on_error())
        winner = study.run(partial(_record, run), show, abandoned.set)
    console.note(study.summary)
    return winner


def _record(search_run: tracking.Run, trial: "Trial") -> None:
    parameters = asdict(trial.recipe) | {"family": trial.family, "pruned": trial.pruned}
    with search_run.child(f"trial {trial.number}", parameters) as run:
        figures = {"seconds_per_seed": trial.seconds} | ({"validation": trial.score} if trial.scores else {})
        run.log((name, 0, value) for name, value in figures.items())
