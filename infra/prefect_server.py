"""The workspace's Prefect server: for one command, or, given a port, with the UI and the scheduler."""

import asyncio
import os
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from . import child, loopback, workspace


async def main(port: int) -> None:
    pipe = child.reserve_output()
    async with AsyncExitStack() as stack:
        with child.starting_up():
            from prefect.server.api.server import create_app

            app = create_app(ephemeral=not port)
            with workspace.opening(Path(os.environ["PREFECT_HOME"], "prefect.db")):
                await stack.enter_async_context(app.router.lifespan_context(app))
        await loopback.serve(app, port, pipe)
    os._exit(0)  # Everything is written, and unloading the modules would take a second.


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
