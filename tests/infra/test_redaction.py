import traceback

import pytest

from gcn.errors import InputError
from infra import tracking, workspace
from infra.redaction import redacted, redacting_errors


@pytest.mark.parametrize(
    "text",
    [
        "https://user:hunter2@host/edges.csv",
        "Cannot open 'ftp://user:p@hunter2@host/x': refused",
        "s3://key:hunter2@bucket/x",
        "https://host/edges.csv?sv=1&sig=hunter2",
        "https://host/edges.csv?t=hunter2hunter2hunter2",
        "https://hunter2hunter2hunter2hunter2@host/edges.csv",
        "The key hunter2-and-more is wrong",
    ],
)
def test_secrets_go_at_any_depth(text, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2-and-more")
    assert "hunter2" not in str(redacted({"job": {"tables": [text]}}))


@pytest.mark.parametrize(
    "value",
    [
        "https://host:8080/a@b.csv?format=csv",
        "models:/cora@champion",
        "s3://b/part-?.csv",
        "http://host/#/models?workflowType=machine_learning",
        5,
        None,
    ],
)
def test_everything_else_stays(value):
    assert redacted(value) == value


@pytest.mark.parametrize("kind", [InputError, RuntimeError])
def test_an_error_loses_the_secret_in_its_cause_and_keeps_its_kind(kind):
    url = "https://user:hunter2@host"
    with pytest.raises(kind, match="No table") as raised, redacting_errors():
        raise kind("No table.") from OSError(url)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_the_store_and_the_tracking_uri_show_no_password(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://user:hunter2@host/runs")
    assert tracking.shown_uri() == "postgresql://host/runs"
    monkeypatch.setenv("GCNFLOW_STORE", "s3://key:hunter2@bucket")
    with pytest.raises(InputError, match="must not hold credentials"):
        workspace.store()
