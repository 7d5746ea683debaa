"""The Prefect server that runs report to: the one at PREFECT_API_URL, or else an embedded one."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Any
from uuid import UUID

from gcn.errors import InputError

from . import login, workspace
from .child import Child, starting_up

_PATIENCE = 20.0
_PROGRESS_EVERY = 3.0
SERVER_SETTINGS = {
    # No flow of ours uses a block, and registering them is a third of the server's start.
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # By default any page open in the user's browser may call the API.
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
    # Leases kept in memory are lost at a restart, and the slots that they held are then never freed.
    "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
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

    bypass_proxy()
    secret = login.new()  # Only this process calls the server, so nothing keeps it.
    child = start_server(secret)
    try:
        with starting_up():
            meanwhile()
            from prefect.settings import temporary_settings
        with temporary_settings({"api.url": child.wait_until_ready(), "api.auth_string": secret}):
            try:
                yield
            finally:
                _drain()
    finally:
        child.stop(_PATIENCE)


def start_server(user_and_password: str, port: int = 0) -> Child:
    """A server on the workspace's database. Given a port, it has the UI and the scheduler too."""
    home = workspace.folder("prefect")
    os.environ["PREFECT_HOME"] = str(home)
    settings = {
        "PREFECT_SERVER_API_AUTH_STRING": user_and_password,
        "PREFECT_UI_API_URL": "/api",
        "PREFECT_UI_STATIC_DIRECTORY": str(home / "ui"),
    }
    return Child("infra.prefect_server", str(port), environment=SERVER_SETTINGS | settings)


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
    with concurrency(name, strict=True, lease_duration=60):  # A killed holder blocks the others that long.
        yield


def log(text: str) -> None:
    """Add a line to the log of the current flow or task run, if there is one."""
    if _is_in_run():
        from prefect import get_run_logger

        get_run_logger().info("%s", text)


@contextmanager
def progress(description: str) -> Iterator[Callable[[float], None]]:
    """A bar in the Prefect UI, for a block that lasts. Reporting to it never waits for the server."""
    done, ended = 0.0, threading.Event()

    def report(fraction: float) -> None:
        nonlocal done
        done = fraction

    def show() -> None:
        from prefect.artifacts import create_progress_artifact, update_progress_artifact

        bar: Any = None
        while not ended.wait(_PROGRESS_EVERY) or bar:
            last = ended.is_set()
            with suppress(Exception):  # A bar that cannot be shown is no reason to fail.
                if bar:
                    update_progress_artifact(bar, round(100 * done))
                elif done:
                    bar = create_progress_artifact(round(100 * done), description=description)
            if last:
                return

    showing = threading.Thread(target=copy_context().run, args=[show], daemon=True)
    if _is_in_run():
        showing.start()
    try:
        yield report
        done = 1
    finally:
        ended.set()
        if showing.is_alive():
            showing.join(_PATIENCE)


def _is_in_run() -> bool:
    context = sys.modules.get("prefect.context")  # With Prefect not loaded, there is none.
    return bool(context and (context.FlowRunContext.get() or context.TaskRunContext.get()))


def bypass_proxy() -> None:
    hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if hosts != "*":
        os.environ["no_proxy"] = f"{hosts},127.0.0.1" if hosts else "127.0.0.1"


def _check_server() -> None:
    from prefect import get_client
    from prefect.exceptions import PrefectHTTPStatusError

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise InputError(
                f"The Prefect server at PREFECT_API_URL does not answer ({type(error).__name__}). "
                "Start it, or unset the variable to use the embedded one."
            )
        try:
            client.read_flows(limit=1)
        except PrefectHTTPStatusError as refusal:
            raise InputError(
                "The Prefect server at PREFECT_API_URL refuses this client "
                f"({refusal.response.status_code}). Check PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
            ) from None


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
