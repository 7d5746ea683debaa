"""Run the block tasks of a graph's build on the Dask cluster."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any
from uuid import uuid4

from distributed import as_completed

from gcn.tables.workers import Call
from infra import cluster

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
    """Each step is one wave of tasks. Their output lies in the store, so a lost worker costs only its task."""

    def __init__(self, progress: Callable[[float], object] = lambda _: None) -> None:
        self._client, self._progress = cluster.client(), progress

    @property
    def see_local_files(self) -> bool:
        return cluster.is_local()

    def run(self, step: str, calls: Iterable[Call]) -> list[Any]:
        wave, prefix = uuid4().hex, step.replace(" ", "_")
        futures = [
            self._client.submit(call, key=f"{prefix}-{wave}{i:06}", priority=-i)
            for i, call in enumerate(calls)
        ]
        try:
            for done, future in enumerate(as_completed(futures, loop=self._client.loop), 1):
                if future.cancelled():
                    raise RuntimeError(
                        f"The Dask cluster was lost in the step {step!r}, perhaps for lack of memory."
                    )
                if future.status == "error":
                    future.result()
                if step in _STEPS:
                    self._progress((_STEPS.index(step) + done / len(futures)) / len(_STEPS))
            results: list[Any] = self._client.gather(futures)
            return results
        finally:
            for future in futures:
                future.release()

    def everywhere(self, call: Call) -> None:
        # This only frees memory, which a worker that is gone has done already.
        with suppress(Exception):
            if self._client.status == "running":
                self._client.run(call, on_error="ignore")
