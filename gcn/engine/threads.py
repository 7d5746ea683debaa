"""Cutting a kernel's rows among the threads that torch is allowed."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

import torch

_WORTH_A_THREAD = 2**21  # floats touched; waking a thread costs about as much as a tenth of these


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), "gcn-kernel")


def over_rows(kernel: Callable[..., None], rows: int, work: int, *args: object) -> None:
    """Run `kernel(*args, low, high)` over all rows."""
    threads = min(torch.get_num_threads(), work // _WORTH_A_THREAD, rows)
    if threads < 2:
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
