"""Measuring in a process that has done nothing else."""

import multiprocessing
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any


def apart(function: Callable[..., Any], *args: Any, copies: int = 1) -> list[Any]:
    with ProcessPoolExecutor(copies, multiprocessing.get_context("spawn")) as pool:
        return [future.result() for future in [pool.submit(function, *args) for _ in range(copies)]]


def peak_memory() -> float:
    """This process's peak memory in GB. Linux lets `ru_maxrss` start from the parent's."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9
