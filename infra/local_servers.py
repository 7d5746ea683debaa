"""The workspace's long-running servers: Prefect and MLflow with their UIs, and the worker for schedules."""

import os
import socket
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

from gcn.errors import InputError

from . import child, links, login, orchestration, tracking, workspace
from .child import Child
from .faults import Fault


@contextmanager
def user_interfaces(ports: Mapping[str, int | None]) -> Iterator[list[Child]]:
    """Serve those of Prefect and MLflow that the environment does not name, and point this process at them.

    Commands started meanwhile still embed their own Prefect server, on the same database. So they show in
    the UI, and stopping it breaks none of them.
    """
    orchestration.bypass_proxy()
    needed = {"prefect": orchestration.is_embedded(), "mlflow": not tracking.uri().startswith("http")}
    if not any(needed.values()):
        yield []
        return
    with _only_one(), ExitStack() as stack:
        chosen = {ui: _port(ui, ports[ui]) for ui in needed if needed[ui]}
        links.remember(chosen)
        secret, servers = login.of_workspace(), {}
        for ui, port in chosen.items():
            servers[ui] = {"prefect": orchestration.start_server, "mlflow": _mlflow}[ui](secret, port)
            stack.callback(servers[ui].stop, child.GUARD_PATIENCE)
        for server in servers.values():
            server.wait_until_ready()
        if needed["prefect"]:
            os.environ.update(PREFECT_API_URL=servers["prefect"].address, PREFECT_API_AUTH_STRING=secret)
        yield list(servers.values())


@contextmanager
def prefect_worker(pool: str) -> Iterator[Child]:
    """Runs each of the pool's flow runs in a process of its own, in this environment."""
    command = [sys.executable, "-P", "-m", "prefect", "worker", "start", "--pool", pool, "--type", "process"]
    environment = {"GCNFLOW_HOME": str(workspace.home()), "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "INFO"}
    # Runs start in other folders, where a relative path would mean another place.
    environment |= {"GCNFLOW_STORE": workspace.store(), "GCNFLOW_MIRROR": workspace.mirror() or ""}
    worker = child.guarded("prefect_worker", command, environment)
    try:
        yield worker
    finally:
        worker.stop(child.GUARD_PATIENCE)


def watch(servers: Sequence[Child], seconds: float) -> None:
    """Wait, and raise if a server stops, so that whatever supervises the command starts it again."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        for server in servers:
            if server.process.poll() is not None:
                raise Fault(f"A server has stopped. The cause is in {server.log}.")
        time.sleep(0.5)


def _only_one() -> AbstractContextManager[object]:
    """Two schedulers on one database would not know of each other's runs."""
    from filelock import FileLock, Timeout

    try:
        return FileLock(workspace.folder("prefect") / "ui.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"`gcnflow ui` or `gcnflow serve` is running in this workspace, at {links.local('prefect')}. "
            "Use that, or stop it first."
        ) from None


def _mlflow(user_and_password: str, port: int) -> Child:
    tracking.client()  # Creates the database, taking turns with runs that start now.
    environment = {
        "GCNFLOW_UI_AUTH_STRING": user_and_password,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    return Child("infra.mlflow_server", str(port), environment=environment)


def _port(ui: str, asked: int | None) -> int:
    """The port asked for. Otherwise the usual one, or the next that is free."""
    for port in [asked] if asked else range(links.PORTS[ui], links.PORTS[ui] + 100):
        try:
            with socket.create_server(("127.0.0.1", port)):
                return port
        except (OSError, OverflowError):
            continue
    raise InputError(f"Cannot listen on port {port}. Choose another with --{ui}-port.")
