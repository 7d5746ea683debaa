"""Label nodes with a registered model: known ones, a file of new ones, or a later snapshot."""

import argparse
import io
from dataclasses import asdict

from gcn.errors import InputError

from ..scoring_job import ScoringJob
from . import options
from .output import Output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_flags(parser, ScoringJob, "MODEL_URI|JOB.yaml")


def main(arguments: argparse.Namespace) -> Output:
    """The scoring flow's two steps, without the seconds that a Prefect server takes to start."""
    job = options.build(ScoringJob, arguments)
    if vars(arguments).get("ids") == []:
        raise InputError("--ids names no node. Leave it out to score them all.")
    from gcn.serving import output
    from infra import registry, scoring

    name, version = registry.resolve(job.model)
    if job.out:
        scored = scoring.score(name, version, job.query(), job.out)
        return Output(
            f"Wrote {scored.rows:,} answers of models:/{name}/{version} to {scored.out}", asdict(scored)
        )
    with scoring.answers(name, version, job.query()) as frames:
        if arguments.json:
            rows = [row for frame in frames for row in output.table_of(frame).to_pylist()]
            return Output("", {"model": name, "version": version, "rows": len(rows), "predictions": rows})
        output.write(frames, text := io.BytesIO(), csv=True)
    return Output(text.getvalue().decode().removesuffix("\n"), {})
