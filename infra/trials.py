"""What Dask workers do for a search: describe the graph, and score one recipe on its validation nodes."""

from typing import TYPE_CHECKING

from gcn.recipes import Recipe

from . import cluster, fits

if TYPE_CHECKING:
    from gcn.traits import Traits


def describe(graph_uri: str) -> "Traits":
    from gcn.traits import traits

    return traits(fits.graph_at(graph_uri))


def attempt(
    graph_uri: str, device: str, alone: bool, recipe: Recipe, seeds: list[int], folds: int, seconds: float
) -> list[float]:
    """Trials run side by side on a thread each, or `alone` with all of the worker's cores and memory."""
    import torch

    from gcn.search import trial

    threads = torch.get_num_threads() if alone else 1
    return trial.attempt(
        fits.graph_at(graph_uri), device, threads, cluster.reporter(), recipe, seeds, folds, seconds
    )
