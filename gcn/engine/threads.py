"""Cutting a kernel's rows among the threads that torch is allowed."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch

from .context import setting

_WORTH_A_THREAD = 2**21  # floats touched; waking a thread costs about as much as a tenth of these
_kernel_threads = ContextVar("kernel_threads", default=0)  # 0 follows torch
_changing = threading.Lock()


@contextmanager
def thread_limit(threads: int, *, kernels_only: bool = False) -> Iterator[None]:
    """Limit torch and the kernels, in this thread alone.

    With `kernels_only`, torch gets one thread. On small tensors more gain it nothing, and while another
    process holds a core each of its operations waits for the scheduler, which costs tenfold.
    """
    with _changing:
        before = torch.get_num_threads()
        _set_here(1 if kernels_only else threads)
    try:
        with setting(_kernel_threads, threads):
            yield
    finally:
        with _changing:
            _set_here(before)


def _set_here(threads: int) -> None:
    if threads == torch.get_num_threads():
        return
    # torch keeps the number per thread, but also starts every new thread from the last one set.
    with ThreadPoolExecutor(1) as elsewhere:
        default = elsewhere.submit(torch.get_num_threads).result()
        torch.set_num_threads(threads)
        elsewhere.submit(torch.set_num_threads, default).result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), "gcn-kernel")


def over_rows(kernel: Callable[..., None], rows: int, work: int, *args: object) -> None:
    """Run `kernel(*args, low, high)` over all rows."""
    threads = work // _WORTH_A_THREAD
    if threads < 2 or (threads := min(threads, rows, _kernel_threads.get() or torch.get_num_threads())) < 2:
        kernel(*args, 0, rows)
        return
    # Rows differ in cost, so long jobs are cut finer than the threads, which take spans as they come free.
    pieces = min(threads * 8, rows // 512) if work > 16 * threads * _WORTH_A_THREAD else threads
    pieces = max(pieces, threads)
    spans = iter([(rows * piece // pieces, rows * (piece + 1) // pieces) for piece in range(pieces)])

    def drain() -> None:
        for low, high in spans:
            kernel(*args, low, high)

    others = [_pool(os.getpid()).submit(drain) for _ in range(threads - 1)]
    try:
        drain()
    finally:
        wait(others)
    for other in others:
        other.result()
