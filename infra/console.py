"""Progress and notes, on standard error and in the Prefect UI. Users' text is never read as markup."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from . import orchestration
from .redaction import redacted

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TaskProgressColumn(),
    TimeElapsedColumn(),
    console=_console,
    transient=True,
    redirect_stdout=False,
    disable=not _console.is_interactive,
)
_lock = threading.Lock()


def note(text: str) -> None:
    text = redacted(text)
    _console.print(text)
    orchestration.log(text)


@contextmanager
def progress(description: str) -> Iterator[Callable[[float], None]]:
    """A bar that the block moves by reporting the fraction done. One line stays when it has finished."""
    started = time.monotonic()
    with _lock:
        _bars.start()
        bar = _bars.add_task(description, total=None)

    def report(fraction: float) -> None:
        publish(fraction)
        with _lock:
            if bar in _bars.task_ids:  # A worker's last report can arrive after its result.
                _bars.update(bar, completed=fraction, total=1)

    try:
        with orchestration.progress(description) as publish:
            yield report
    finally:
        with _lock:
            _bars.remove_task(bar)
            if not _bars.task_ids and not _bars.disable:
                _bars.stop()
    note(f"{description}: {time.monotonic() - started:.1f} s")
