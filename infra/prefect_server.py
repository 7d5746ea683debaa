"""The embedded Prefect server's process."""

import asyncio
import os
import socket
from contextlib import AsyncExitStack
from pathlib import Path

from . import child, workspace


async def main() -> None:
    pipe = child.reserve_output()
    async with AsyncExitStack() as stack:
        with child.starting_up():
            import uvicorn
            from prefect.server.api.server import create_app

            app = create_app(ephemeral=True)
            with workspace.opening(Path(os.environ["PREFECT_HOME"], "prefect.db")):
                await stack.enter_async_context(app.router.lifespan_context(app))
        server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="error"))
        listener = socket.create_server(("127.0.0.1", 0))
        serving = asyncio.create_task(server.serve([listener]))
        await asyncio.to_thread(child.serve, pipe, f"http://127.0.0.1:{listener.getsockname()[1]}/api")
        server.should_exit = server.force_exit = True
        await serving
    os._exit(0)  # Everything is written, and unloading the modules would take a second.


if __name__ == "__main__":
    asyncio.run(main())
