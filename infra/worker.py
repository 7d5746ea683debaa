"""A machine's Dask worker processes: one for each GPU, or else for the CPU."""

import asyncio
import os
import signal
import socket
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from importlib import import_module

from gcn.errors import InputError

from . import child, cluster, console, digests, graph_cache
from .faults import Fault

PATIENCE = 60
_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@dataclass(frozen=True)
class Process:
    name: str
    threads: int
    resources: dict[str, float]
    environment: dict[str, str]


def visible_gpus() -> list[str]:
    """Each as CUDA_VISIBLE_DEVICES names it."""
    import torch

    count, listed = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return [each.strip() for each in listed.split(",")][:count] if listed else list(map(str, range(count)))


def layout(
    name: str | None, gpus: list[str], processes: int, threads: int | None, resources: Mapping[str, float]
) -> list[Process]:
    """The processes share the machine's cores evenly, and each sees its own GPU or none."""
    from dask.system import CPU_COUNT

    devices, name = gpus or [""] * processes, name or f"{socket.gethostname()}-{os.getpid()}"
    threads = threads or max(1, CPU_COUNT // len(devices))
    try:
        shared = {graph_cache.BOUND: str(graph_cache.bound(len(devices)))}
    except ValueError:
        raise InputError(f"{graph_cache.BOUND} must be a size, such as 8GiB.") from None
    shared |= dict.fromkeys(_THREAD_COUNTS, str(threads))
    return [
        Process(
            f"{name}-{'gpu' * bool(gpus)}{number}" if len(devices) > 1 else name,
            threads,
            ({cluster.GPU: 1.0} if gpus else {}) | dict(resources),
            shared | {"CUDA_VISIBLE_DEVICES": device},
        )
        for number, device in enumerate(devices)
    ]


async def serve(scheduler: str, processes: list[Process], host: str | None) -> None:
    """Until a signal arrives. A process that dies is started again."""
    import dask
    from distributed import Nanny
    from distributed.comm.addressing import get_address_host
    from distributed.utils import get_ip

    try:
        # Left to itself a worker listens on every interface, and runs the code of whoever connects.
        host = host or get_ip(get_address_host(scheduler))
    except (OSError, ValueError):
        raise InputError(f"{scheduler!r} is not a scheduler's address, such as tcp://HOST:8786.") from None
    stopped = _signalled()
    async with AsyncExitStack() as stack:
        nannies = []
        for process in processes:
            if stopped.is_set():
                return
            # Dask's own values allow torch one thread, and make every large array fault its pages in anew.
            before_start = process.environment | {"MALLOC_TRIM_THRESHOLD_": None}
            with dask.config.set({"distributed.nanny.pre-spawn-environ": before_start}):
                nanny = Nanny(
                    scheduler,
                    name=process.name,
                    nthreads=process.threads,
                    resources=process.resources,
                    env=process.environment,
                    host=host,
                    preload=[__name__],
                    death_timeout=PATIENCE,
                    dashboard=False,
                    dashboard_address="127.0.0.1:0",
                    # Dask counts mapped files as memory, and near its limit pauses a worker for good.
                    memory_limit=0,
                )
            nanny.pre_spawn_env |= process.environment  # Dask has let this process's variables override them.
            try:
                nannies.append(await stack.enter_async_context(nanny))
            except (OSError, RuntimeError) as error:
                raise InputError(
                    f"The worker {process.name} cannot join the Dask scheduler at {scheduler}: "
                    f"{error.__cause__ or error}"
                ) from None
            console.note(f"Worker {process.name} is ready: {process.threads} threads, code {digests.code()}.")
        ends = [asyncio.create_task(end) for end in (stopped.wait(), *(n.finished() for n in nannies))]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        if not stopped.is_set():
            raise Fault(f"The Dask scheduler at {scheduler} is gone, or has closed this worker.")


def _signalled() -> asyncio.Event:
    """Set by the first signal. Dask cannot close a worker that is half started, so that one joins first."""
    loop, stopped, signals = asyncio.get_running_loop(), asyncio.Event(), (signal.SIGINT, signal.SIGTERM)

    def stop() -> None:
        console.note("Stopping. Interrupt again to stop at once.")
        stopped.set()
        for each in signals:
            loop.remove_signal_handler(each)

    for each in signals:
        loop.add_signal_handler(each, stop)
    return stopped


def dask_setup(worker: object) -> None:
    """Dask calls this in each new process. The digest is taken now, as an upgrade changes only the files."""
    with child.starting_up():
        digests.code()
        for module in cluster.TRAINING_MODULES:
            import_module(module)
