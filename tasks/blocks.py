"""Run the block tasks of a graph's build on the Dask cluster."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any
from uuid import uuid4

from gcn.tables.workers import Call
from infra import cluster, placement

# The steps that take a noticeable share of a build, in order, for the progress bar.
_STEPS = (
    "read nodes",
    "read edges",
    "collect ids",
    "sort edges",
    "encode features",
    "merge edges",
    "normalise",
)


class DaskWorkers:
    """Each step is a wave of tasks. Their output lies in the store, so a lost worker costs little."""

    def __init__(self, progress: Callable[[float], object] = lambda _: None) -> None:
        self._client, self._progress = cluster.client(), progress

    @property
    def see_local_files(self) -> bool:
        return cluster.is_local()

    def run(self, step: str, calls: Iterable[Call]) -> list[Any]:
        wave, prefix = uuid4().hex, step.replace(" ", "_")

        def report(fraction: float) -> None:
            if step in _STEPS:
                self._progress((_STEPS.index(step) + fraction) / len(_STEPS))

        keyed = {f"{prefix}-{wave}{i:06}": call for i, call in enumerate(calls)}
        return cluster.run_all(keyed, among=placement.for_building(self._client), progress=report)

    def everywhere(self, call: Call) -> None:
        # This only frees memory, which a worker that is gone has done already.
        with suppress(Exception):
            if self._client.status == "running":
                self._client.run(call, on_error="ignore")
