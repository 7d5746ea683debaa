"""Where the tasks of a build run."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from ..files import remove
from ..store.draft import Draft

BLOCK_SIZE = 1 << 22

T = TypeVar("T")
Call = Callable[[], Any]
"""A task: a functools.partial of an importable function, with small arguments and a small result."""


class Workers(Protocol):
    @property
    def see_local_files(self) -> bool:
        """False where they share only the store with this process."""

    def run(self, step: str, calls: Iterable[Call]) -> list[Any]:
        """The calls' results, in order. A call may be repeated, and the first error is raised."""

    def everywhere(self, call: Call) -> None:
        """Makes the call once in each process."""


class Threads:
    """Threads of this process, by default one for each core. The tasks hardly hold the GIL."""

    see_local_files = True

    def __init__(self, count: int | None = None) -> None:
        self.count = count or pa.cpu_count()

    def run(self, step: str, calls: Iterable[Call]) -> list[Any]:
        with ThreadPoolExecutor(self.count, step) as pool:
            return list(pool.map(lambda call: call(), calls))

    def everywhere(self, call: Call) -> None:
        call()


@dataclass(frozen=True)
class Steps:
    """Runs a build as waves of tasks over a draft. `size` is about how many entries one task holds."""

    workers: Workers
    draft: Draft
    size: int

    def map(self, step: str, task: Callable[..., T], items: Iterable[Any], *shared: Any) -> list[T]:
        """task(item, *shared) for each item."""
        return self.workers.run(step, (partial(task, item, *shared) for item in items))

    def spill(self, step: str, task: Callable[..., T], items: Iterable[Any], *shared: Any) -> list[T]:
        """task(item, *shared, uri) for each item, where uri is the task's own place to leave its output."""
        calls = (partial(task, item, *shared, f"{self.place(step)}/{i}") for i, item in enumerate(items))
        return self.workers.run(step, calls)

    def place(self, step: str) -> str:
        return f"{self.draft.scratch}/{step.replace(' ', '-')}"

    def free(self, *steps: str) -> None:
        """Removes what these steps left."""
        for step in steps:
            remove(self.place(step))
