"""The workspace's MLflow UI, behind the workspace's login.

MLflow's own authentication needs an extra package and a database of users and permissions.
"""

import asyncio
import os
import sys
from base64 import b64encode
from secrets import compare_digest

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from . import child, loopback, tracking, workspace


def behind_login(app: ASGIApp, user_and_password: str) -> ASGIApp:
    expected = b"Basic " + b64encode(user_and_password.encode())
    ask = PlainTextResponse(
        "Log in as `gcnflow ui` or `gcnflow serve` said when it started.",
        401,
        {"WWW-Authenticate": 'Basic realm="gcnflow", charset="UTF-8"'},
    )
    refuse = PlainTextResponse("Only MLflow's own pages may call it.", 403)

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        own = f"http://{headers['host']}"
        # MLflow trusts a page from any local port, and the browser would add the password to its calls.
        if headers.get("origin", own) != own:
            await refuse(scope, receive, send)
        elif compare_digest(headers.get("authorization", "").encode(), expected):
            await app(scope, receive, send)
        else:
            await ask(scope, receive, send)

    return checked


def main(port: int) -> None:
    pipe = child.reserve_output()
    with child.starting_up():
        from mlflow.server import constants, handlers

        os.environ[constants.SERVE_ARTIFACTS_ENV_VAR] = "true"
        os.environ[constants.ARTIFACTS_DESTINATION_ENV_VAR] = str(workspace.folder("mlflow/artifacts"))
        handlers.initialize_backend_stores(tracking.uri(), tracking.uri(), "mlflow-artifacts:/")
        from mlflow.server.asgi import app
    asyncio.run(loopback.serve(behind_login(app, os.environ["GCNFLOW_UI_AUTH_STRING"]), port, pipe))
    os._exit(0)  # Unloading the modules would take a second.


if __name__ == "__main__":
    main(int(sys.argv[1]))
