"""Which workers of a shared Dask cluster get a call. Dask itself would wait for ever for one that is gone."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from gcn.errors import InputError

from . import digests
from .faults import Fault, PassingFault

if TYPE_CHECKING:
    from distributed import Client

GPU = "GPU"
PATIENCE = 120.0  # Seconds for a lost worker to be replaced.
_TRAINING_KEYS = ("train-", "attempt-")
T = TypeVar("T")

_choosing = threading.Lock()
_reserved: set[str] = set()


def workers(client: "Client", gpu: bool = False) -> dict[str, dict[str, Any]]:
    """By address: every worker, or those with the GPU resource."""
    if client.scheduler is None:
        raise PassingFault("The connection to the Dask scheduler was lost.")
    # Not scheduler_info(), which a background refresh can replace with only the first few workers.
    found = client.sync(client.scheduler.identity, n_workers=-1)["workers"]
    return {address: worker for address, worker in found.items() if not gpu or has_gpu(worker)}


def has_gpu(worker: dict[str, Any]) -> bool:
    return bool(worker["resources"].get(GPU, 0) >= 1)


def for_building(client: "Client") -> list[str] | None:
    """The workers other than GPU workers in training. None, meaning any, if that is all of them or none."""
    everyone, busy = workers(client), _training(client)
    spare = [address for address, worker in everyone.items() if not (has_gpu(worker) and address in busy)]
    return spare if 0 < len(spare) < len(everyone) else None


@contextmanager
def reserved(client: "Client", gpu: bool, while_waiting: Callable[[], None]) -> Iterator[str]:
    """The address of a worker on which nobody trains, once there is one.

    A training takes all of a worker's cores. Dask counts it as one thread, and would queue the next behind
    it while other workers fall idle.
    """
    watch = Watch(client, gpu)
    with _choosing:
        while True:
            while_waiting()
            able = workers(client, gpu)
            if free := able.keys() - _training(client) - _reserved:
                break
            watch()
            time.sleep(0.1)
        address = min(free, key=lambda each: (has_gpu(able[each]), -able[each]["nthreads"], each))
        _reserved.add(address)
    try:
        yield address
    finally:
        _reserved.discard(address)


class Watch:
    """Call it while waiting. It raises once the workers that could do the work are gone."""

    def __init__(self, client: "Client", gpu: bool = False, among: Collection[str] | None = None) -> None:
        self._client, self._gpu, self._among = client, gpu, among
        self._looked = self._seen = time.monotonic()

    def __call__(self) -> None:
        if time.monotonic() - self._looked < 1:
            return
        present, self._looked = workers(self._client, self._gpu), time.monotonic()
        if self._among and present.keys().isdisjoint(self._among):
            raise PassingFault(
                f"The Dask worker at {', '.join(self._among)} died during this step. "
                "If that repeats, it probably runs out of memory; its log has the cause."
            )
        if present:
            self._seen = self._looked
        elif self._looked - self._seen > PATIENCE:
            raise Fault(
                f"The Dask cluster has had no {'GPU ' * self._gpu}worker for {PATIENCE:g} seconds. "
                "Start one with `gcnflow worker`, and run again."
            )


def with_code(code: str, call: Callable[[], T]) -> T:
    """On a worker, which may have joined after the run checked them all."""
    from distributed import get_worker

    if digests.code() != code:
        raise other_code(str(get_worker().name), digests.code(), code)
    return call()


def other_code(worker: str, its: str, ours: str) -> InputError:
    return InputError(
        f"The Dask worker {worker} runs other code ({its}) than this gcnflow ({ours}). "
        "Install the same version on both, and restart the worker."
    )


def _training(client: "Client") -> set[str]:
    tasks = client.processing().items()
    return {address for address, keys in tasks if any(str(key).startswith(_TRAINING_KEYS) for key in keys)}
