"""The workspace's Prefect server: for one command, or, given a port, with the UI and the scheduler."""

import asyncio
import os
import socket
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from . import child, workspace


async def main(port: int = 0) -> None:
    pipe = child.reserve_output()
    async with AsyncExitStack() as stack:
        with child.starting_up():
            import uvicorn
            from prefect.server.api.server import create_app
            from starlette.middleware.trustedhost import TrustedHostMiddleware

            app = create_app(ephemeral=not port)
            # A web page can point a name of its own at 127.0.0.1, and would then pass for the UI.
            app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
            with workspace.opening(Path(os.environ["PREFECT_HOME"], "prefect.db")):
                await stack.enter_async_context(app.router.lifespan_context(app))
        server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="error"))
        listener = socket.create_server(("127.0.0.1", port))
        serving = asyncio.create_task(server.serve([listener]))
        await asyncio.to_thread(child.serve, pipe, f"http://127.0.0.1:{listener.getsockname()[1]}/api")
        server.should_exit = server.force_exit = True
        await serving
    os._exit(0)  # Everything is written, and unloading the modules would take a second.


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
