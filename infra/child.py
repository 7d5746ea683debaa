"""Servers in child processes that never outlive their parent.

A child stops when its standard input closes, which also happens when the parent is killed. It has its own
session, so that Ctrl-C reaches only the parent, which can still record how the run ended.
"""

import gc
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from . import workspace
from .faults import Fault

GUARD_PATIENCE = 20.0


class Child:
    """`python -m module`, with its errors in the workspace's logs/."""

    def __init__(
        self,
        module: str,
        *arguments: str,
        environment: Mapping[str, str],
        log: Path | None = None,
        cwd: Path | None = None,
    ) -> None:
        self.log = log or workspace.folder("logs") / f"{module.rpartition('.')[2]}.log"
        with self.log.open("a") as errors:
            self.process = subprocess.Popen(
                # -P keeps the working folder, where users have their own tasks.py, off the import path.
                [sys.executable, "-P", "-m", module, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=cwd,
                env={**os.environ, **environment},
                start_new_session=True,
                text=True,
            )
        self.address = ""

    def wait_until_ready(self) -> str:
        """The address that the child gave to `serve`."""
        assert self.process.stdout
        self.address = self.address or self.process.stdout.readline().strip()
        if not self.address:
            raise Fault(f"A server did not start. The cause is in {self.log}.")
        return self.address

    def wait_for_port(self, port: int, patience: float = 300) -> None:
        deadline = time.monotonic() + patience
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return
            time.sleep(0.1)
        raise Fault(f"A server did not start. The cause is in {self.log}.")

    def stop(self, patience: float = 0) -> None:
        """Give a child that is serving `patience` seconds to finish, then kill it."""
        assert self.process.stdin
        with self.process, suppress(subprocess.TimeoutExpired):
            try:
                self.process.stdin.close()
                self.process.wait(patience if self.address else 0)
            finally:
                self.process.kill()


def guarded(
    name: str, command: Sequence[str], environment: Mapping[str, str], folder: Path | None = None
) -> Child:
    """Any program as a child, working and logging in `folder`. Stop it with GUARD_PATIENCE."""
    folder = folder or workspace.folder("logs")
    guard = Child("infra.guard", *command, environment=environment, log=folder / f"{name}.log", cwd=folder)
    guard.wait_until_ready()  # Its address is the program's process id.
    return guard


@contextmanager
def starting_up() -> Iterator[None]:
    """Imports make millions of lasting objects. Sparing them garbage collection saves seconds."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def reserve_output() -> int:
    """In the child, first of all: keep the pipe to the parent for `serve`, and send prints to the log."""
    pipe = os.dup(1)
    os.dup2(2, 1)
    return pipe


def serve(pipe: int, address: str) -> None:
    """In the child: tell the parent where to connect, and return once it is done or gone."""
    try:
        os.write(pipe, f"{address}\n".encode())
    except BrokenPipeError:
        return
    os.read(0, 1)
