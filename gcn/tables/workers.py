"""Where the tasks of a build run."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import pyarrow as pa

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
