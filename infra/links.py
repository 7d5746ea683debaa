"""Addresses in the Prefect and MLflow UIs, so that each can point to the other."""

import json
import os
from pathlib import Path
from urllib.parse import quote

from . import orchestration, tracking, workspace

PORTS = {"prefect": 4200, "mlflow": 5000}


def remember(ports: dict[str, int]) -> None:
    """Links go to the ports on which the workspace's UIs were last served."""
    _ports_file().write_text(json.dumps(ports))


def local(ui: str) -> str:
    ports = json.loads(_ports_file().read_text()) if _ports_file().exists() else {}
    return f"http://127.0.0.1:{(PORTS | ports)[ui]}"


def are_local() -> bool:
    return orchestration.is_embedded()


def prefect(page: str) -> str:
    from prefect.settings import get_current_settings

    root = local("prefect") if orchestration.is_embedded() else get_current_settings().ui_url
    return f"{tracking.without_user(str(root)).rstrip('/')}/{page}"


def artifact(artifact_id: object) -> str:
    return prefect(f"artifacts/artifact/{artifact_id}")


def deployment(deployment_id: object) -> str:
    return prefect(f"deployments/deployment/{deployment_id}")


def flow_run(run_id: object) -> str:
    return prefect(f"runs/flow-run/{run_id}")


def mlflow_run(run: tracking.Run, page: str = "") -> str:
    return mlflow(f"experiments/{run.experiment_id}/runs/{run.id}{page}")


def model_version(name: str, version: int) -> str:
    return mlflow(f"models/{quote(name)}/versions/{version}")


def mlflow(page: str) -> str:
    server = tracking.shown_uri() if tracking.uri().startswith("http") else local("mlflow")
    root = (os.environ.get("GCNFLOW_MLFLOW_UI_URL") or server).rstrip("/")
    return f"{root}/#/{page}?workflowType=machine_learning"


def _ports_file() -> Path:
    return workspace.folder("prefect") / "ports.json"
