"""The Dask cluster: the one at DASK_SCHEDULER_ADDRESS, or else a local one that starts on first use."""

import atexit
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

from gcn.errors import InputError

from . import digests, placement, workspace
from .child import Child
from .faults import Fault, PassingFault
from .placement import GPU as GPU

if TYPE_CHECKING:
    from distributed import Client, Future

TRAINING_MODULES = ("torch", "gcn.fitting")
CONNECTING = 10  # Seconds for a shared scheduler to answer.
T = TypeVar("T")

_lock = threading.RLock()
_opened = ExitStack()
_local: Child | None = None
_key = ""  # The local cluster's, in a folder that only this user can open.
_client: "Client | None" = None
_answered: set[str] = set()  # Silence at one of these addresses is an outage, not a mistake in the setup.
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class AbandonedError(RuntimeError):
    """The run ended while this call was waiting or running."""


def is_local() -> bool:
    return not os.environ.get("DASK_SCHEDULER_ADDRESS")


def start(modules: Sequence[str] = TRAINING_MODULES) -> None:
    """Have the local cluster, if that is the one in use, start up and import `modules` in the background."""
    global _key, _local
    with _lock:
        if is_local() and _local is None:
            scratch = tempfile.TemporaryDirectory(dir=workspace.folder("scratch"), ignore_cleanup_errors=True)
            _key = f"{_opened.enter_context(scratch)}/key.pem"
            _local = Child("infra.local_cluster", _key, *modules, environment={"TMPDIR": scratch.name})
            _opened.callback(_local.stop)


def client() -> "Client":
    """This process's connection to the cluster. A lost connection or a dead local cluster is replaced."""
    from distributed import Client

    global _client
    with _lock:
        # Dask's own reconnection is not waited for: if it trips, the client stays "connecting" for ever.
        if (_local and _local.process.poll() is not None) or (_client and _client.status != "running"):
            close()
        if _client is None:
            start()
            address = _local.wait_until_ready() if _local else os.environ["DASK_SCHEDULER_ADDRESS"]
            own = (
                dict.fromkeys(["tls_ca_file", "tls_client_cert", "tls_client_key"], _key) if _local else None
            )
            timeout = 60 if _local else CONNECTING
            try:
                _client = Client(address, timeout=timeout, set_as_default=False, security=own)
            except (OSError, RuntimeError, TypeError) as error:
                if not isinstance(error, OSError):  # Dask's way to say that its TLS settings are incomplete.
                    raise InputError(f"Cannot connect to the Dask scheduler at {address}: {error}") from None
                raise (PassingFault if address in _answered else InputError)(
                    f"No Dask scheduler answers at {address}. "
                    "Start it and check any TLS settings, or unset DASK_SCHEDULER_ADDRESS to run here."
                ) from None
            _answered.add(address)
            _opened.callback(_disconnect, _client)
        return _client


def _disconnect(connection: "Client") -> None:
    # Closing raises whatever ended Dask's reconnection, as when a dying scheduler accepts it and then resets.
    with suppress(Exception):
        connection.close()
    connection.status = "closed"  # Or else it closes again when collected, which can block for minutes.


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
    alone: bool = False,
    progress: Callable[[float], object] | None = None,
    **keywords: Any,
) -> T:
    """Call `function` on a worker and wait for it. `progress` gets what the function gives to `reporter()`.

    Waiting here, inside a Prefect task, is what lets that task fail and retry when a worker dies.
    A call that is `alone` waits for a worker that no other training occupies.
    """
    connection, key = client(), f"{function.__name__}-{uuid4().hex}"
    with ExitStack() as stack:
        among = None
        if alone and not is_local():
            among = [stack.enter_context(placement.reserved(connection, gpu, _stop_if_abandoned))]
        if progress:
            connection.subscribe_topic(key, lambda event: progress(event[1]))
            stack.callback(lambda: connection.status == "running" and connection.unsubscribe_topic(key))
        return run_all({key: partial(function, *arguments, **keywords)}, gpu=gpu, among=among)[0]


def run_all(
    calls: dict[str, Callable[[], T]],
    *,
    gpu: bool = False,
    among: list[str] | None = None,
    progress: Callable[[float], object] = lambda _: None,
) -> list[T]:
    """The results of the calls, which start in order, under their Dask keys and on the workers `among`."""
    with _lock:
        connection, local = client(), _local
    finished: SimpleQueue[Future[T]] = SimpleQueue()
    watch, futures = placement.Watch(connection, gpu, among), []
    try:
        for number, (key, call) in enumerate(calls.items()):
            checked = call if local else partial(placement.with_code, digests.code(), call)
            resources = {GPU: 1} if gpu else None
            futures.append(
                connection.submit(checked, key=key, priority=-number, resources=resources, workers=among)
            )
            futures[-1].add_done_callback(finished.put)
        done = 0
        while done < len(futures):
            try:
                _raise_if_failed(finished.get(timeout=0.1), local)
            except Empty:
                _stop_if_abandoned()
                if not local:
                    watch()
            else:
                done += 1
                progress(done / len(futures))
        return list(connection.gather(futures))
    finally:
        for future in futures:
            future.release()


def _raise_if_failed(future: "Future[Any]", local: Child | None) -> None:
    from distributed import KilledWorker

    if future.cancelled() and local:
        local.stop(patience=1)  # Only its death cancels a call. Make sure that the next replaces it.
        raise PassingFault(f"The local Dask worker died, perhaps for lack of memory. See {local.log}.")
    if future.cancelled():
        raise PassingFault("The connection to the Dask scheduler was lost.")
    if future.status == "error":
        try:
            future.result()
        except KilledWorker as error:
            raise Fault(
                f"{error.allowed_failures + 1} Dask workers in turn died while running "
                f"{str(future.key).partition('-')[0]}, the last at {error.last_worker.address}. "
                "It probably needs more memory than they have; their logs have the cause."
            ) from None


def _stop_if_abandoned() -> None:
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise AbandonedError("This step was stopped because the run ended.")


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
