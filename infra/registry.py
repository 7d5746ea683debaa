"""Model versions in MLflow's registry. Only a flow's own process calls this, never a worker."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from . import digests, orchestration, tracking, workspace

IDENTITY = "gcnflow.identity"


@contextmanager
def lock(name: str) -> Iterator[bool]:
    """Take turns at a model's versions and aliases. Gives False where not every writer shares the lock."""
    key = f"gcnflow-registry-{digests.digest(name)}"
    if database := tracking.sqlite_file(os.environ.get("MLFLOW_REGISTRY_URI") or tracking.uri()):
        with FileLock(database.with_name(f"{key}.lock")):
            yield True
    elif orchestration.is_embedded():
        with FileLock(workspace.folder("mlflow") / f"{key}.lock"):
            yield False
    else:
        with orchestration.lock(key):
            yield True


def find(name: str, identity: str) -> int | None:
    """The version that was registered with this identity, if any."""
    versions = tracking.client().search_model_versions(f"tags.`{IDENTITY}` = '{identity}'")
    return min((int(version.version) for version in versions if version.name == name), default=None)


def aliases(name: str) -> dict[str, int]:
    return {
        alias: int(version) for alias, version in tracking.client().get_registered_model(name).aliases.items()
    }


def publish(name: str, identity: str, data: Path, run: tracking.Run, tags: Mapping[str, str]) -> int:
    """Package `data` and register it. The version appears last, with its tags, once its files are whole."""
    from mlflow.models import Model

    from .model import packaging

    client = tracking.client()
    logged = client.create_logged_model(run.experiment_id, "model", run.id)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            description = Model(logged.artifact_location, run.id, model_id=logged.model_id)
            packaging.save(data, Path(scratch, "model"), description)
            client.log_model_artifacts(logged.model_id, str(Path(scratch, "model")))
    except BaseException:
        client.finalize_logged_model(logged.model_id, "FAILED")
        raise
    client.finalize_logged_model(logged.model_id, "READY")
    with tracking.unless_it_exists():
        client.create_registered_model(name)
    version = client.create_model_version(
        name,
        logged.artifact_location,
        run.id,
        {**run.tags, **tags, IDENTITY: identity},
        model_id=logged.model_id,
    )
    return int(version.version)
