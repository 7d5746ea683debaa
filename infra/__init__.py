"""What the pipeline runs on: the workspace, Prefect, Dask and MLflow."""

import os

# Prefect and MLflow read these while they are imported, so `tasks` and `flows` import this package first.
QUIET = {
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}
os.environ.update(QUIET | {name: os.environ[name] for name in QUIET if name in os.environ})
