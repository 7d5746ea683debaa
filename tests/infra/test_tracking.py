import socket

import pytest

from gcn.errors import InputError
from infra import tracking
from infra.faults import Fault


def test_a_server_that_stays_away_is_one_message_without_its_password(monkeypatch):
    monkeypatch.setattr(tracking, "PATIENCE", 0.1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://user:hunter2@127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(InputError, match=r"server at http://127\.0\.0\.1:\d+ does not answer"):
            tracking.client()

        monkeypatch.setattr(tracking, "_wait_for_server", lambda _: None)  # As if it went away later.
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        with pytest.raises(Fault, match="has stopped answering"), tracking.run("a", "b", {}, {}):
            pass
