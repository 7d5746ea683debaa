"""Train on a graph, compare with the baselines, and register the best model."""

import argparse
import shlex
from typing import TYPE_CHECKING, Any

from infra.results import Result, comparison

from ..job import Job
from . import options, prepare
from .output import Output, table

if TYPE_CHECKING:
    from tasks.register import Registered

    from ..train import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_flags(parser, Job, "DATASET|JOB.yaml|GRAPH_URI")


def main(arguments: argparse.Namespace) -> Output:
    job = options.build(Job, arguments)
    from ..services import services

    with services(lambda: _get_ready(job)):
        from ..train import train

        return describe(train(job))


def _get_ready(job: Job) -> None:
    from infra import tracking

    prepare.get_ready(job, "flows.train", "infra.model.packaging")
    tracking.client()


def describe(outcome: "Outcome") -> Output:
    from infra import links, tracking

    graph, registered = prepare.describe(outcome.snapshot), outcome.registered
    notes = dict.fromkeys(note for result in outcome.results for note in result.notes)
    if not all(result.comparable for result in outcome.results):
        notes["With too few validation nodes to compare the recipes, their order decided among them."] = None
    paragraphs = [
        graph.text,
        table(comparison(outcome.results)),
        "\n".join(notes),
        _verdict(registered, tracking.shown_uri()),
        f"Report{' (needs `gcnflow ui`)' if links.are_local() else ''}: {outcome.report}",
    ]
    test = registered.result.test
    data = graph.data | {
        "results": [_figures(result) for result in outcome.results],
        "registered": {
            "name": registered.name,
            "version": registered.version,
            "uri": registered.uri,
            "recipe": registered.result.recipe,
            "test_accuracy": test.ensemble["accuracy"] if test else None,
            "promoted": registered.decision.promoted,
            "reason": registered.decision.reason,
            "new": registered.new,
        },
        "notes": list(notes),
        "report": outcome.report,
        "tracking_uri": tracking.shown_uri(),
    }
    return Output("\n\n".join(filter(None, paragraphs)), data)


def _figures(result: Result) -> dict[str, Any]:
    always = {
        "recipe": result.recipe,
        "seeds": result.seeds,
        "test_accuracy_mean": None,
        "test_accuracy_std": None,
    }
    return always | {"selection_metric": result.metric} | result.figures()


def _verdict(registered: "Registered", tracking_uri: str) -> str:
    result, decision = registered.result, registered.decision
    score = f", test accuracy {100 * result.test.ensemble['accuracy']:.1f}" if result.test else ""
    seeds = f"{result.seeds} seeds averaged" if result.seeds > 1 else "1 seed"
    action = "Registered" if registered.new else "Data, job and code are unchanged since"
    promotion = f"Promoted to models:/{registered.name}@champion" if decision.promoted else "Not promoted"
    if decision.alias == "challenger":
        promotion = f"Not promoted, but kept as models:/{registered.name}@challenger"
    return (
        f"{action} {registered.uri} ({result.recipe}, {seeds}{score}).\n"
        f"{promotion}: {decision.reason}.\n"
        + ("It is tied to this graph, and cannot score new nodes.\n" if result.hops is None else "")
        + f"To label every node: gcnflow predict {registered.uri} --out labels.csv\n"
        + f"To load it with MLflow: export MLFLOW_TRACKING_URI={shlex.quote(tracking_uri)}"
    )
