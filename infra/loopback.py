"""In a child process: a web application on 127.0.0.1, for as long as the parent wants it."""

import asyncio
import socket

import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp

from . import child


async def serve(app: ASGIApp, port: int, pipe: int) -> None:
    # A web page can point a name of its own at 127.0.0.1, and would then pass for the UI.
    app = TrustedHostMiddleware(app, allowed_hosts=["127.0.0.1", "localhost"])
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="error"))
    listener = socket.create_server(("127.0.0.1", port))
    serving = asyncio.create_task(server.serve([listener]))
    await asyncio.to_thread(child.serve, pipe, f"http://127.0.0.1:{listener.getsockname()[1]}/api")
    server.should_exit = server.force_exit = True
    await serving
