"""Model versions in MLflow's registry. Only a flow's own process calls this, never a worker."""

import os
import re
import tempfile
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from gcn.errors import InputError
from gcn.listing import listed

from . import digests, orchestration, tracking, workspace

if TYPE_CHECKING:
    from mlflow.entities.model_registry import RegisteredModel

IDENTITY = "gcnflow.identity"
# The snapshot that a version answers for.
GRAPH, GRAPH_DIGEST = "gcnflow.graph", "gcnflow.graph_digest"
_URI = re.compile(r"(?:models:/+)?(?P<name>[^/@]+)(?:@(?P<alias>[^/@]+)|/(?P<version>-?[0-9]{1,18}|latest))?")
_DESCRIPTION_LENGTH = 5000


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
    return min(_with_identity(name, identity), default=None)


def _with_identity(name: str, identity: str) -> list[int]:
    versions = tracking.client().search_model_versions(f"tags.`{IDENTITY}` = '{identity}'")
    return sorted(int(version.version) for version in versions if version.name == name)


def model(name: str) -> "RegisteredModel":
    if found := _unless_absent(tracking.client().get_registered_model, name):
        return found  # type: ignore[no-any-return]
    names = [each.name for each in tracking.client().search_registered_models()]
    others = f"It has {listed(names)}." if names else "Train one, or set MLFLOW_TRACKING_URI."
    raise InputError(f"The registry at {tracking.shown_uri()} has no model named {name!r}. {others}")


def aliases(name: str) -> dict[str, int]:
    found = _unless_absent(tracking.client().get_registered_model, name)
    return {alias: int(version) for alias, version in found.aliases.items()} if found else {}


def exists(name: str, version: int) -> bool:
    return _unless_absent(tracking.client().get_model_version, name, str(version)) is not None


def parse(uri: str) -> tuple[str, str | None, str | None]:
    """The name, the alias and the version in a model's URI."""
    if not (match := _URI.fullmatch(unicodedata.normalize("NFC", uri))):
        raise InputError(f"{uri!r} names no model. Write models:/NAME@champion or models:/NAME/VERSION.")
    return match["name"], match["alias"], match["version"]


def resolve(uri: str) -> tuple[str, int]:
    """The name and the one version that a URI means now. A bare name means its champion."""
    name, alias, version = parse(uri)
    found = model(name)
    if version is None:
        if (version := found.aliases.get(alias := alias or "champion")) is None:
            raise InputError(
                f"No version of {name} has the alias {alias!r}. Name one, as in models:/{name}/1, "
                f"or set the champion with `gcnflow promote {name} VERSION`."
            )
    elif version == "latest":
        version = str(max((int(each.version) for each in found.latest_versions or ()), default=0))
    if not exists(name, int(version)):
        raise InputError(f"{name} has no version {version}.")
    return name, int(version)


@contextmanager
def opened(name: str, version: int) -> Iterator[Path]:
    """The folder that `gcn.serving.write` filled for a version. A local one is read where it lies."""
    from mlflow.artifacts import download_artifacts
    from mlflow.utils.file_utils import local_file_uri_to_path

    client = tracking.client()
    if IDENTITY not in client.get_model_version(name, str(version)).tags:
        raise InputError(f"Version {version} of {name} was not made by gcnflow.")
    source = f"{client.get_model_version_download_uri(name, str(version))}/artifacts/model"
    if "://" not in source.removeprefix("file://") and not source.startswith(("mlflow-artifacts:", "dbfs:")):
        if not (folder := Path(local_file_uri_to_path(source))).is_dir():
            raise InputError(f"The files of version {version} of {name} are not at {folder}.")
        yield folder
    else:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(download_artifacts(source, dst_path=scratch, tracking_uri=tracking.uri()))


def _unless_absent(get: Any, *arguments: str) -> Any:
    from mlflow.exceptions import MlflowException

    try:
        return get(*arguments)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def publish(
    name: str, identity: str, data: Path, run: tracking.Run, tags: Mapping[str, str], card: str
) -> int:
    """Package `data` and register it. The version appears last, with its tags, once its files are whole."""
    from mlflow.models import Model

    from .model import packaging

    client = tracking.client()
    logged = client.create_logged_model(run.experiment_id, "model", run.id)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            description = Model(logged.artifact_location, run.id, model_id=logged.model_id)
            packaging.save(data, Path(scratch, "model"), description, card)
            client.log_model_artifacts(logged.model_id, str(Path(scratch, "model")))
    except BaseException:
        client.finalize_logged_model(logged.model_id, "FAILED")
        raise
    client.finalize_logged_model(logged.model_id, "READY")
    with tracking.unless_it_exists():
        client.create_registered_model(name)
    client.create_model_version(
        name,
        logged.artifact_location,
        run.id,
        {**run.tags, **tags, IDENTITY: identity},
        description="".join(card[:_DESCRIPTION_LENGTH].rpartition("\n")[:2]),  # whole lines only
        model_id=logged.model_id,
    )
    # MLflow's client repeats a request whose answer was lost, which makes a second version.
    version, *repeats = _with_identity(name, identity)
    for repeat in repeats:
        client.delete_model_version(name, str(repeat))
    return version
