"""The local Dask cluster's process: a scheduler, and one worker with a thread per core.

Its arguments are modules to import first. With torch among them, the worker offers the GPU that torch sees.
"""

import asyncio
import logging
import os
import sys
from importlib import import_module

from . import child
from .cluster import GPU


async def main(modules: list[str]) -> None:
    pipe = child.reserve_output()
    with child.starting_up():
        import dask
        from dask.system import CPU_COUNT
        from distributed import Scheduler, Worker

        for module in modules:
            import_module(module)

    logging.getLogger("distributed").setLevel(logging.WARNING)
    dask.config.set(
        {
            "distributed.worker.profile.enabled": False,
            "distributed.admin.system-monitor.gil.enabled": False,
            # The only worker shares this process, so a silent one is busy, not dead.
            "distributed.scheduler.worker-ttl": None,
        }
    )
    resources = {GPU: 1.0} if "torch" in modules and import_module("torch").cuda.is_available() else {}
    # Dask opens an HTTP port even with no dashboard, by default on every interface.
    http = "127.0.0.1:0"
    async with (
        Scheduler(host="127.0.0.1", port=0, dashboard=False, dashboard_address=http) as scheduler,
        Worker(
            scheduler.address,
            host="127.0.0.1",
            dashboard_address=http,
            name="local",
            nthreads=CPU_COUNT,
            resources=resources,
            memory_limit=0,  # Near a limit Dask pauses the worker, and nothing here would ever resume it.
        ),
    ):
        await asyncio.to_thread(child.serve, pipe, scheduler.address)
        os._exit(0)  # Threads that are still training would hold up an orderly exit.


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
