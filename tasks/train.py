"""Train recipes on the cluster, a group of seeds to a task."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from prefect.futures import as_completed

from gcn.recipes import LabelPropagation, Recipe
from gcn.store import Snapshot
from infra import archives, cluster, console, fits

from .step import step

# On a small graph seeds are far cheaper stacked. On a large one each is worth a worker, and worth keeping.
SEEDS_PER_GROUP = 10
LARGE_GRAPH_EDGES = 1_000_000


def train_recipes(
    snapshot: Snapshot, recipes: Sequence[Recipe], seeds: int, device: str
) -> dict[str, list[str]]:
    """For each recipe, where its groups of seeds lie. The first failure stops the other groups."""
    groups = {recipe.name: _groups(snapshot, recipe, seeds) for recipe in recipes}
    done = {(name, group[0]): 0.0 for name in groups for group in groups[name]}
    with console.progress(f"Training {', '.join(groups)}") as show, cluster.abandoning_on_error():

        def report(key: tuple[str, int], fraction: float) -> None:
            done[key] = max(done[key], fraction)
            show(sum(done.values()) / len(done))

        futures = {
            recipe.name: [
                train.submit(snapshot, recipe, group, device, partial(report, (recipe.name, group[0])))
                for group in groups[recipe.name]
            ]
            for recipe in recipes
        }
        for future in as_completed([future for row in futures.values() for future in row]):
            future.result()
    return {name: [future.result() for future in row] for name, row in futures.items()}


def _groups(snapshot: Snapshot, recipe: Recipe, seeds: int) -> list[list[int]]:
    size = 1 if snapshot.edges > LARGE_GRAPH_EDGES else SEEDS_PER_GROUP
    if isinstance(recipe, LabelPropagation):  # It draws nothing at random, so one pass serves every seed.
        size = seeds
    return [list(range(first, min(first + size, seeds))) for first in range(0, seeds, size)]


def _task_run_name(parameters: dict[str, Any]) -> str:
    first, last = parameters["seeds"][0], parameters["seeds"][-1]
    return f"train {parameters['recipe'].name}, " + (
        f"seeds {first}-{last}" if last > first else f"seed {first}"
    )


@step(name="train", task_run_name=_task_run_name)
def train(
    snapshot: Snapshot, recipe: Recipe, seeds: list[int], device: str, progress: Callable[[float], None]
) -> str:
    """Where the trained group lies. One that is in the store already is not trained again."""
    uri = fits.location(snapshot.digest, recipe, seeds)
    if not archives.exists(uri):
        cluster.run(
            fits.train, snapshot.uri, recipe, seeds, device, uri, gpu=device != "cpu", progress=progress
        )
    progress(1)
    return uri
