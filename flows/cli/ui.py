"""Open the Prefect and MLflow UIs on the local workspace."""

import argparse
import sys
import webbrowser
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import TYPE_CHECKING

from .output import Output

if TYPE_CHECKING:
    from infra.child import Child

_RECOVERY_EVERY = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_ports(parser)
    parser.add_argument("--no-browser", action="store_true", help="Only print the addresses.")


def add_ports(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--prefect-port", type=int, metavar="PORT", help="By default 4200, or the next free.")
    parser.add_argument("--mlflow-port", type=int, metavar="PORT", help="By default 5000, or the next free.")


def main(arguments: argparse.Namespace) -> Output:
    return serve(arguments, browser=not arguments.no_browser and sys.stderr.isatty())


def serve(
    arguments: argparse.Namespace,
    browser: bool = False,
    worker: "Callable[[], AbstractContextManager[Child]] | None" = None,
) -> Output:
    """Until Ctrl-C or SIGTERM, which are how it is meant to end."""
    from infra import console, links, local_servers, login, orchestration

    with suppress(KeyboardInterrupt), ExitStack() as stack:
        ports = {"prefect": arguments.prefect_port, "mlflow": arguments.mlflow_port}
        servers = stack.enter_context(local_servers.user_interfaces(ports))
        if servers:
            console.note(login.instructions())
        stack.enter_context(orchestration.server())
        if worker:
            servers.append(stack.enter_context(worker()))
            console.note(f"Running the schedules. Their output goes to {servers[-1].log}")
        for name, address in {"Prefect": links.prefect("runs"), "MLflow": links.mlflow("models")}.items():
            console.note(f"{name}: {address}")
            if browser:
                webbrowser.open(address)
        console.note("Ctrl-C stops this.")
        from infra import recovery

        while True:
            recovery.close_dead_runs()
            local_servers.watch(servers, _RECOVERY_EVERY)
    return Output("Stopped.", {})
