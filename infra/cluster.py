"""The Dask cluster: the one at DASK_SCHEDULER_ADDRESS, or else a local one that starts on first use."""

import atexit
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

from gcn.errors import InputError

from . import workspace
from .child import Child

if TYPE_CHECKING:
    from distributed import Client

GPU = "GPU"
TRAINING_MODULES = ("torch", "gcn.fitting")
T = TypeVar("T")

_lock = threading.RLock()
_opened = ExitStack()
_local: Child | None = None
_client: "Client | None" = None
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class AbandonedError(RuntimeError):
    """The run ended while this call was waiting or running."""


def is_local() -> bool:
    return not os.environ.get("DASK_SCHEDULER_ADDRESS")


def start(modules: Sequence[str] = TRAINING_MODULES) -> None:
    """Have the local cluster, if that is the one in use, start up and import `modules` in the background."""
    global _local
    with _lock:
        if is_local() and _local is None:
            scratch = tempfile.TemporaryDirectory(dir=workspace.folder("scratch"), ignore_cleanup_errors=True)
            environment = {"TMPDIR": _opened.enter_context(scratch)}
            _local = Child("infra.local_cluster", *modules, environment=environment)
            _opened.callback(_local.stop)


def client() -> "Client":
    """This process's connection to the cluster. A local cluster that has died is replaced."""
    from distributed import Client

    global _client
    with _lock:
        if _local and _local.process.poll() is not None:
            close()
        if _client is None:
            start()
            address = _local.wait_until_ready() if _local else os.environ["DASK_SCHEDULER_ADDRESS"]
            try:
                _client = Client(address, timeout=60 if _local else 10, set_as_default=False)
            except OSError:
                raise InputError(
                    f"No Dask scheduler answers at {address}. "
                    "Start it, or unset DASK_SCHEDULER_ADDRESS to run on this machine."
                ) from None
            _opened.callback(_client.close)
        return _client


@atexit.register
def close() -> None:
    """Disconnect, and stop the local cluster."""
    global _client, _local
    with _lock:
        _client = _local = None
        _opened.close()


def run(
    function: Callable[..., T],
    /,
    *arguments: Any,
    gpu: bool = False,
    progress: Callable[[float], object] | None = None,
    **keywords: Any,
) -> T:
    """Call `function` on a worker and wait for it. `progress` gets what the function gives to `reporter()`.

    Waiting here, inside a Prefect task, is what lets that task fail and retry when a worker dies.
    """
    with _lock:
        connection, local, abandoned = client(), _local, _abandoned.get()
    key = f"{function.__name__}-{uuid4().hex}"
    if progress:
        connection.subscribe_topic(key, lambda event: progress(event[1]))
    future = connection.submit(function, *arguments, key=key, resources={GPU: 1} if gpu else None, **keywords)
    try:
        finished = threading.Event()
        future.add_done_callback(lambda _: finished.set())
        while not finished.wait(0.1):
            if abandoned and abandoned.is_set():
                raise AbandonedError(f"{function.__name__} was stopped because the run ended.")
        if local and future.cancelled():
            local.stop(patience=1)  # Only its death cancels a call. Make sure that the next replaces it.
            raise RuntimeError(f"The local Dask worker died, perhaps for lack of memory. See {local.log}.")
        result: T = future.result()
        return result
    finally:
        future.release()
        if progress and connection.status == "running":
            connection.unsubscribe_topic(key)


@contextmanager
def abandoning_on_error() -> Iterator[threading.Event]:
    """If the block fails or is interrupted, `run` gives up in the Prefect tasks that the block submitted."""
    abandoned = threading.Event()
    token = _abandoned.set(abandoned)
    try:
        yield abandoned
    except BaseException:
        abandoned.set()
        raise
    finally:
        _abandoned.reset(token)


def reporter() -> Callable[[float], None]:
    """On a worker: a callback that sends progress to the caller of `run`, and raises once it has left."""
    from distributed import get_worker

    worker = get_worker()
    task, sent = worker.state.tasks[worker.get_current_task()], -1.0

    def report(fraction: float) -> None:
        nonlocal sent
        if task.state == "cancelled":
            raise AbandonedError("Nobody waits for this task any more.")
        if fraction - sent >= 0.02:
            sent = fraction
            worker.log_event(str(task.key), float(fraction))

    return report
