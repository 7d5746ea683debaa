"""Measuring in a process that has done nothing else."""

import multiprocessing
import os
import resource
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil


def apart(function: Callable[..., Any], *args: Any, copies: int = 1) -> list[Any]:
    with ProcessPoolExecutor(copies, multiprocessing.get_context("spawn")) as pool:
        return [future.result() for future in [pool.submit(function, *args) for _ in range(copies)]]


def peak_memory() -> float:
    """This process's peak memory in GB. Linux lets `ru_maxrss` start from the parent's."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


@contextmanager
def measured() -> Iterator[list[float]]:
    """The block's seconds, and the peak GB of this process and its children together."""
    figures, done, me = [0.0, 0.0], threading.Event(), psutil.Process()

    def watch() -> None:
        family, ticks = [me], 0
        while not ticks or not done.wait(0.02):
            with suppress(psutil.NoSuchProcess):
                family, ticks = family if ticks % 25 else [me, *me.children(recursive=True)], ticks + 1
                figures[1] = max(figures[1], sum(process.memory_info().rss for process in family) / 1e9)

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    started = time.perf_counter()
    try:
        yield figures
    finally:
        figures[0] = time.perf_counter() - started
        done.set()
        watcher.join()


@contextmanager
def undisturbed() -> Iterator[None]:
    """Say so if other programs used the machine meanwhile, which can slow either side many times over."""

    def others() -> float:
        machine = psutil.cpu_times()
        return machine.user + machine.system - sum(os.times()[:4])

    started, before = time.monotonic(), others()
    yield
    if (cores := (others() - before) / (time.monotonic() - started)) > 0.1:
        print(f"Disturbed: other programs used {cores:.1f} cores. Discard the rows above.", flush=True)
