"""The local Dask cluster's process: a scheduler, and one worker with a thread per core.

Its arguments are a file for the key that a client needs, and then modules to import first. With torch among
them, the worker offers the GPU that torch sees.
"""

import asyncio
import logging
import os
import sys
from importlib import import_module
from pathlib import Path

from . import child
from .cluster import GPU


async def main(key: str, *modules: str) -> None:
    pipe = child.reserve_output()
    with child.starting_up():
        import dask
        from dask.system import CPU_COUNT
        from distributed import Scheduler, Security, Worker

        for module in modules:
            import_module(module)

    logging.getLogger("distributed").setLevel(logging.WARNING)
    dask.config.set(
        {
            "distributed.worker.profile.enabled": False,
            "distributed.admin.system-monitor.gil.enabled": False,
            # The only worker shares this process, so a silent one is busy, not dead.
            "distributed.scheduler.worker-ttl": None,
            "distributed.scheduler.http.routes": [],
            "distributed.worker.http.routes": [],
        }
    )
    resources = {GPU: 1.0} if "torch" in modules and import_module("torch").cuda.is_available() else {}
    # Dask opens an HTTP port even with no dashboard, by default on every interface.
    http = "127.0.0.1:0"
    # Dask runs the code of whoever connects, and every user of this machine can reach its ports.
    security = Security.temporary()
    Path(key).write_text(security.tls_client_key + security.tls_client_cert)
    async with (
        Scheduler(
            host="127.0.0.1", port=0, dashboard=False, dashboard_address=http, security=security
        ) as scheduler,
        Worker(
            scheduler.address,
            host="127.0.0.1",
            dashboard_address=http,
            security=security,
            name="local",
            nthreads=CPU_COUNT,
            resources=resources,
            memory_limit=0,  # Near a limit Dask pauses the worker, and nothing here would ever resume it.
        ),
    ):
        await asyncio.to_thread(child.serve, pipe, scheduler.address)
        os._exit(0)  # Threads that are still training would hold up an orderly exit.


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
