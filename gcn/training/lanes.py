"""Training several groups of seeds at once, on a share of the threads each."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import torch

from ..engine.threads import thread_limit
from .plan import Plan

Result = TypeVar("Result")
Report = Callable[[float], None]


def in_lanes(
    train: Callable[[list[int], Report], Result], plan: Plan, progress: Report | None
) -> list[Result]:
    """`train(group, report)` for each group. An error or interrupt stops the others at their next report."""
    groups, lanes, threads = plan.groups, plan.lanes, torch.get_num_threads() // plan.lanes
    done, seeds = [0.0] * len(groups), sum(map(len, groups))
    failures: list[BaseException] = []
    lock = threading.Lock()

    def run(number: int) -> Result:
        def report(fraction: float) -> None:
            if failures:
                raise CancelledError
            done[number] = fraction * len(groups[number])
            if progress:
                with lock:
                    progress(min(1.0, sum(done) / seeds))

        try:
            report(0.0)
            with thread_limit(threads, kernels_only=plan.small):
                result = train(groups[number], report)
            report(1.0)
        except BaseException as error:
            failures.append(error)
            raise
        return result

    if lanes == 1:
        return [run(number) for number in range(len(groups))]
    with ThreadPoolExecutor(lanes, "gcn-seeds") as pool:
        try:
            futures = [pool.submit(copy_context().run, run, number) for number in range(len(groups))]
            return [future.result() for future in futures]
        except BaseException as error:
            failures.append(error)
            raise failures[0] from None
