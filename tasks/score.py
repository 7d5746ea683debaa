"""Score nodes with a registered model, into a file."""

from infra import console, registry, scoring

from .step import step


@step(name="resolve", task_run_name="resolve {model}")
def resolve(model: str) -> tuple[str, int]:
    """Once for the whole run, so that a promotion meanwhile changes nothing."""
    return registry.resolve(model)


@step(name="score", task_run_name="score with {name} {version}")
def score_nodes(name: str, version: int, query: scoring.Query, out: str) -> scoring.Scored:
    with console.progress(f"Scoring with models:/{name}/{version}"):
        return scoring.score(name, version, query, out)
