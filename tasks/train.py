"""Train recipes on the cluster, a group of seeds to a task."""

from collections.abc import Callable, Sequence
from functools import partial

from prefect.futures import as_completed

from gcn.recipes import LabelPropagation, Recipe
from gcn.store import Snapshot
from infra import archives, cluster, console, fits, orchestration

from .step import step

# On a small graph seeds are far cheaper stacked. On a large one each is worth a worker, and worth keeping.
SEEDS_PER_GROUP = 10
LARGE_GRAPH_EDGES = 1_000_000


def train_recipes(
    snapshot: Snapshot, recipes: Sequence[Recipe], seeds: int, device: str
) -> dict[str, list[str]]:
    """For each recipe, where its groups of seeds lie. The first failure stops the other groups."""
    groups = [(recipe, group) for recipe in recipes for group in _groups(snapshot, recipe, seeds)]
    uris = [fits.location(snapshot.digest, recipe, group) for recipe, group in groups]
    if missing := {at: each for at, each in enumerate(groups) if not archives.exists(uris[at])}:
        # The tasks' own results, by which Prefect draws the links to the next tasks.
        for at, uri in zip(missing, _train_groups(snapshot, list(missing.values()), device), strict=True):
            uris[at] = uri
    else:
        console.note("Nothing to train: every seed was trained before, on the same data and code.")
    return {
        recipe.name: [uri for uri, (its, _) in zip(uris, groups, strict=True) if its is recipe]
        for recipe in recipes
    }


def _train_groups(snapshot: Snapshot, missing: list[tuple[Recipe, list[int]]], device: str) -> list[str]:
    done, names = [0.0] * len(missing), dict.fromkeys(recipe.name for recipe, _ in missing)
    with console.progress(f"Training {', '.join(names)}") as show, cluster.abandoning_on_error():

        def report(number: int, fraction: float) -> None:
            done[number] = max(done[number], fraction)
            show(sum(done) / len(done))

        futures = [
            train.submit(snapshot, recipe, group, device, partial(report, number))
            for number, (recipe, group) in enumerate(missing)
        ]
        for future in as_completed(futures):
            future.result()
    return [future.result() for future in futures]


def _groups(snapshot: Snapshot, recipe: Recipe, seeds: int) -> list[list[int]]:
    size = 1 if snapshot.edges > LARGE_GRAPH_EDGES else SEEDS_PER_GROUP
    if isinstance(recipe, LabelPropagation):  # It draws nothing at random, so one pass serves every seed.
        size = seeds
    return [list(range(first, min(first + size, seeds))) for first in range(0, seeds, size)]


def _title(recipe: Recipe, seeds: list[int]) -> str:
    return f"train {recipe.name}, " + (f"seeds {seeds[0]}-{seeds[-1]}" if seeds[1:] else f"seed {seeds[0]}")


@step(name="train", task_run_name=lambda parameters: _title(parameters["recipe"], parameters["seeds"]))
def train(
    snapshot: Snapshot, recipe: Recipe, seeds: list[int], device: str, progress: Callable[[float], None]
) -> str:
    """Where the trained group lies. It goes on from its checkpoint if an earlier attempt left one."""
    uri = fits.location(snapshot.digest, recipe, seeds)
    if archives.exists(fits.checkpoints(uri)):
        orchestration.log("Resuming from a checkpoint.")
    with orchestration.progress(_title(recipe, seeds)) as publish:

        def report(fraction: float) -> None:
            publish(fraction)
            progress(fraction)

        worker = cluster.run(
            fits.train,
            *(snapshot.uri, recipe, seeds, device, uri),
            gpu=device != "cpu",
            alone=True,
            progress=report,
        )
    orchestration.log(
        f"Trained on the worker {worker}." if worker else "Another run has trained it meanwhile."
    )
    progress(1)
    return uri
