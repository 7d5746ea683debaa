"""MLflow runs: on the server at MLFLOW_TRACKING_URI, or else in the workspace's SQLite file."""

import logging
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from gcn.errors import InputError

from . import console, workspace
from .faults import Fault
from .results import Result

if TYPE_CHECKING:
    import mlflow
    from mlflow import MlflowClient
    from mlflow.store.entities import PagedList

T = TypeVar("T")
FLOW_RUN = "gcnflow.flow_run"
PATIENCE = (
    60.0  # Seconds for a server that is restarting. Once connected, MLflow's client retries for minutes.
)


def uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{workspace.folder('mlflow') / 'mlflow.db'}"


def shown_uri() -> str:
    return without_user(uri())


def without_user(address: str) -> str:
    """Without a user name or password, which a database also takes as a query."""
    return re.sub(r"(?<=://)[^/]*@|[?&]password=[^&]*", "", address)


def sqlite_file(address: str) -> Path | None:
    match = re.fullmatch(r"sqlite:///([^?]+).*", address)
    return Path(match[1]).resolve() if match else None


def client() -> "MlflowClient":
    return _connect(uri())


@cache
def _connect(address: str) -> "MlflowClient":
    from mlflow import MlflowClient
    from sqlalchemy.exc import OperationalError

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    if address.startswith("http"):
        _wait_for_server(address)
    database = sqlite_file(address)
    try:
        with workspace.opening(database) if database else nullcontext():
            return MlflowClient(address)
    except (OperationalError, ImportError) as error:
        cause = str(getattr(error, "orig", error)).splitlines()[0]
        raise InputError(f"Cannot open MLflow's database at {shown_uri()}: {cause}") from None


def _wait_for_server(address: str) -> None:
    from mlflow.exceptions import MlflowException
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.rest_utils import http_request

    def status() -> int:
        options: dict[str, Any] = {"max_retries": 0, "timeout": 10, "params": {"max_results": 1}}
        try:
            endpoint = "/api/2.0/mlflow/experiments/search"
            return int(http_request(get_default_host_creds(address), endpoint, "GET", **options).status_code)
        except MlflowException:
            return 503

    deadline, server = time.monotonic() + PATIENCE, f"The MLflow server at {shown_uri()}"
    if (answer := status()) >= 500:
        console.note(f"{server} does not answer. Waiting for up to {PATIENCE:g} seconds.")
    while answer >= 500 and time.monotonic() < deadline:
        time.sleep(1)
        answer = status()
    if answer in (401, 403):
        raise InputError(
            f"{server} refuses this client ({answer}). Check MLFLOW_TRACKING_USERNAME and "
            "MLFLOW_TRACKING_PASSWORD or MLFLOW_TRACKING_TOKEN, and the server's allowed hosts."
        )
    if answer >= 400:
        raise InputError(
            f"{server} does not answer. Start it, or unset MLFLOW_TRACKING_URI to use the workspace's."
        )


def search(condition: str, deleted_too: bool = False) -> "Iterator[mlflow.entities.Run]":
    """The runs that meet the condition, in any experiment."""
    from mlflow.entities import ViewType

    view = ViewType.ALL if deleted_too else ViewType.ACTIVE_ONLY
    experiments = [each.experiment_id for each in pages(partial(client().search_experiments, view))]
    return pages(partial(client().search_runs, experiments, condition, view))


def pages(listing: "Callable[..., PagedList[T]]") -> Iterator[T]:
    """Every item of one of the client's searches."""
    yield from (page := listing())
    while page.token:
        yield from (page := listing(page_token=page.token))


def kill_open_runs(flow_run: str) -> None:
    for each in list(search(f"tags.`{FLOW_RUN}` = '{flow_run}' and attributes.status = 'RUNNING'")):
        client().set_terminated(each.info.run_id, "KILLED")


@dataclass(frozen=True)
class Run:
    """An open run. Calls name it by id, since MLflow's "active run" belongs to one thread."""

    id: str
    experiment_id: str
    tags: Mapping[str, str]

    def child(self, name: str, parameters: Mapping[str, object]) -> AbstractContextManager["Run"]:
        return _run(self.experiment_id, name, parameters, {**self.tags, "mlflow.parentRunId": self.id})

    def log_scores(self, result: Result) -> None:
        self.log((name, 0, value) for name, value in result.figures().items())

    def log_curves(self, result: Result) -> None:
        self.log(
            (f"curve/{name}", *point) for name, curve in result.curves.items() for point in curve.items()
        )

    def log(self, points: Iterable[tuple[str, int, float]]) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        client().log_batch(self.id, metrics=[Metric(name, value, now, step) for name, step, value in points])


@contextmanager
def run(
    experiment: str, name: str, parameters: Mapping[str, object], tags: Mapping[str, str]
) -> Iterator[Run]:
    """A new run. However the block ends, the run ends in the matching final state."""
    from mlflow.exceptions import MlflowException
    from prefect.runtime import flow_run

    try:
        with _run(
            _experiment_id(experiment), name, parameters, {**tags, FLOW_RUN: str(flow_run.id)}
        ) as opened:
            yield opened
    except MlflowException as error:
        if "Max retries exceeded" not in error.message:
            raise
        raise Fault(
            f"The MLflow server at {shown_uri()} has stopped answering. "
            "Once it is back, run again: the finished steps are kept."
        ) from error


@contextmanager
def _run(
    experiment_id: str, name: str, parameters: Mapping[str, object], tags: Mapping[str, str]
) -> Iterator[Run]:
    from mlflow.entities import Param

    run_id = client().create_run(experiment_id, run_name=name, tags=dict(tags)).info.run_id
    status = "KILLED"
    try:
        client().log_batch(run_id, params=[Param(key, str(value)) for key, value in parameters.items()])
        yield Run(run_id, experiment_id, tags)
        status = "FINISHED"
    except Exception:
        status = "FAILED"
        raise
    finally:
        client().set_terminated(run_id, status)


def _experiment_id(name: str) -> str:
    if client().get_experiment_by_name(name) is None:
        # With no server to keep artifacts, MLflow would put them in the working folder.
        served = uri().startswith(("http", "databricks"))
        kind = {"mlflow.experimentKind": "custom_model_development"}  # The UI's default is for chat models.
        with unless_it_exists():
            client().create_experiment(
                name, None if served else workspace.folder("mlflow/artifacts").as_uri(), kind
            )
    experiment = client().get_experiment_by_name(name)
    assert experiment
    if experiment.lifecycle_stage == "deleted":
        raise InputError(f"The MLflow experiment {name!r} was deleted. Restore it, or choose another --name.")
    return str(experiment.experiment_id)


@contextmanager
def unless_it_exists() -> Iterator[None]:
    """For creating what another run may be creating at the same moment."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
