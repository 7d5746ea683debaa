"""The run's report: one HTML file in MLflow, and the same as an artifact in Prefect."""

import re
from collections.abc import Sequence
from typing import cast

from prefect.artifacts import create_link_artifact, create_markdown_artifact
from prefect.runtime import flow_run

from gcn.recipes import Metric
from gcn.store import Snapshot
from infra import cluster, links, tracking
from infra.report import contents, diagnosis, document
from infra.results import Result

from .register import Registered
from .step import step

FILE = "report.html"


@step(name="diagnose", task_run_name="diagnose {chosen}")
def diagnose(snapshot: Snapshot, results: Sequence[Result], chosen: str) -> diagnosis.Diagnosis:
    recipes = {result.recipe: result.fits for result in results}
    return cluster.run(diagnosis.diagnose, snapshot.uri, recipes, chosen, cast(Metric, results[0].metric))


@step(name="report", task_run_name="report on {registered.name}")
def report(
    snapshot: Snapshot,
    results: Sequence[Result],
    found: diagnosis.Diagnosis,
    registered: Registered,
    run: tracking.Run,
) -> str:
    """Its address in the Prefect UI."""
    in_prefect, in_mlflow = links.flow_run(flow_run.id), links.mlflow_run(run)
    opening = document.Section(
        f"{registered.name}, version {registered.version}",
        [verdict(registered), f"Graph {snapshot.name}, snapshot {snapshot.digest}."],
        links=[
            ("Run in Prefect", in_prefect),
            ("Run in MLflow", in_mlflow),
            ("Version in the registry", links.model_version(registered.name, registered.version)),
        ],
    )
    sections = [opening, *contents.sections(results, found, snapshot.manifest()["report"])]
    tracking.client().log_text(run.id, document.html(sections), FILE)
    note = f"[Report]({links.mlflow_run(run, f'/artifacts/{FILE}')}) · [Run in Prefect]({in_prefect})"
    tracking.client().set_tag(
        run.id, "mlflow.note.content", f"{document.literal(verdict(registered))} {note}"
    )
    key = re.sub(r"[^a-z0-9]+", "-", f"report-{registered.name}".lower()).strip("-")
    create_link_artifact(in_mlflow, "Run in MLflow", description="Parameters, scores and the model")
    return links.artifact(create_markdown_artifact(document.markdown(sections), key))


def verdict(registered: Registered) -> str:
    decision, version = registered.decision, f"{registered.uri} ({registered.result.recipe})"
    if not registered.new:
        return f"Data, job and code are unchanged since {version}: {decision.reason}."
    otherwise = "Kept as challenger" if decision.alias else "Not promoted"
    promotion = "Promoted to champion" if decision.promoted else otherwise
    return f"Registered {version}. {promotion}: {decision.reason}."
