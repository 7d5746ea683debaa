"""Servers in child processes that never outlive their parent.

A child stops when its standard input closes, which also happens when the parent is killed. It has its own
session, so that Ctrl-C reaches only the parent, which can still record how the run ended.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from . import workspace


class Child:
    """`python -m module`, with its errors in the workspace's logs/."""

    def __init__(self, module: str, *arguments: str, environment: Mapping[str, str]) -> None:
        self.log = workspace.folder("logs") / f"{module.rpartition('.')[2]}.log"
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                # -P keeps the working folder, where users have their own tasks.py, off the import path.
                [sys.executable, "-P", "-m", module, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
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
            raise RuntimeError(f"An embedded server did not start. The cause is in {self.log}.")
        return self.address

    def stop(self, patience: float = 0) -> None:
        """Give a child that is serving `patience` seconds to finish, then kill it."""
        assert self.process.stdin
        with self.process, suppress(subprocess.TimeoutExpired):
            try:
                self.process.stdin.close()
                self.process.wait(patience if self.address else 0)
            finally:
                self.process.kill()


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
