"""The Prefect server that runs report to: the one at PREFECT_API_URL, or else an embedded one."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from uuid import UUID

from gcn.errors import InputError

from . import workspace
from .child import Child, starting_up

_PATIENCE = 20.0
_SERVER = {
    # No flow of ours uses a block, and registering them is a third of the server's start.
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    # By default any page open in the user's browser may call the API.
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
}
_task_runs: set[UUID] = set()


def is_embedded() -> bool:
    return not os.environ.get("PREFECT_API_URL")


def expect(task_run: UUID) -> None:
    """Keep the embedded server up until it has recorded how this task run ended."""
    if is_embedded():
        _task_runs.add(task_run)


@contextmanager
def server(meanwhile: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Point Prefect at its server for the block. `meanwhile` runs while an embedded one starts."""
    if not is_embedded():
        meanwhile()
        _check_server()
        yield
        return

    os.environ["PREFECT_HOME"] = str(workspace.folder("prefect"))
    _bypass_proxy()
    child = Child("infra.prefect_server", environment=_SERVER)
    try:
        with starting_up():
            meanwhile()
            from prefect.settings import temporary_settings
        with temporary_settings({"api.url": child.wait_until_ready()}):
            try:
                yield
            finally:
                _drain()
    finally:
        child.stop(_PATIENCE)


@contextmanager
def lock(name: str) -> Iterator[None]:
    """Take turns with every process that uses the same Prefect server."""
    from prefect import get_client
    from prefect.concurrency.sync import concurrency
    from prefect.exceptions import ObjectAlreadyExists, PrefectHTTPStatusError

    with get_client(sync_client=True) as client:
        try:
            client.upsert_global_concurrency_limit_by_name(name, limit=1)
        except (ObjectAlreadyExists, PrefectHTTPStatusError):
            client.read_global_concurrency_limit_by_name(name)  # Raises unless another run just made it.
    with concurrency(name, strict=True):
        yield


def _bypass_proxy() -> None:
    hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if hosts != "*":
        os.environ["no_proxy"] = f"{hosts},127.0.0.1" if hosts else "127.0.0.1"


def _check_server() -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise InputError(
                f"The Prefect server at PREFECT_API_URL does not answer ({type(error).__name__}). "
                "Start it, or unset the variable to use the embedded one."
            )


def _drain() -> None:
    """Task runs and logs reach the database through queues on both sides; stopping early loses them."""
    from prefect import get_client
    from prefect.client.schemas.filters import TaskRunFilter, TaskRunFilterId
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogHandler

    APILogHandler().flush()
    EventsWorker.drain_all(timeout=_PATIENCE)
    deadline = time.monotonic() + _PATIENCE
    with get_client(sync_client=True) as client:
        while _task_runs and time.monotonic() < deadline:
            awaited = TaskRunFilter(id=TaskRunFilterId(any_=list(_task_runs)[:200]))
            runs = client.read_task_runs(task_run_filter=awaited)
            _task_runs.difference_update(run.id for run in runs if run.state and run.state.is_final())
            time.sleep(0.05 if _task_runs else 0)
    _task_runs.clear()
