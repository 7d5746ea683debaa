"""Put a training or scoring job on a schedule."""

import argparse
import re
from importlib import import_module
from pathlib import Path

from gcn.errors import InputError
from infra.redaction import without_credentials

from ..job import Job
from ..scoring_job import ScoringJob
from . import options
from .output import Output

POOL = "gcnflow"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="JOB.yaml", help="A job file. One with the key `out` is for scoring.")
    parser.add_argument("--cron", help='When to run, such as "0 3 * * *". Without it, only on request.')
    parser.add_argument(
        "--timezone", default="UTC", help="The schedule's, such as Europe/Paris. Default: UTC."
    )
    parser.add_argument("--name", help="In place of the file's `name`. For scoring, the deployment's name.")
    add_pool(parser)


def add_pool(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pool", default=POOL, type=_name, help=f"The Prefect work pool. Default: {POOL}.")


def main(arguments: argparse.Namespace) -> Output:
    kind, name, job = read(arguments.file, arguments.name)
    from infra import links, orchestration

    with orchestration.server(lambda: import_module(f"flows.{kind}")):
        from infra import schedules

        schedule = (
            None if arguments.cron is None else schedules.cron_schedule(arguments.cron, arguments.timezone)
        )
        flow = getattr(import_module(f"flows.{kind}"), kind)
        values = job.model_dump(mode="json", exclude_defaults=True)
        address = links.deployment(schedules.deploy(flow, name, values, schedule, arguments.pool))
    when = f'on the schedule "{arguments.cron}" ({arguments.timezone})' if schedule else "with no schedule"
    command = "gcnflow serve" + f" --pool {arguments.pool}" * (arguments.pool != POOL)
    needs = (
        f"`{command}` is running"
        if orchestration.is_embedded()
        else f"the work pool {arguments.pool} has a worker, such as `{command}`"
    )
    return Output(
        f"Deployed {kind}/{name} {when}.\nIt runs while {needs}.\n{address}",
        {"deployment": f"{kind}/{name}", "cron": arguments.cron, "pool": arguments.pool, "url": address},
    )


def read(file: str, name: str | None) -> tuple[str, str, Job | ScoringJob]:
    """The flow's name, the deployment's name and the job."""
    if not file.lower().endswith((".yaml", ".yml")):
        raise InputError(f"{file} is not a job file. Write the job's options in a file that ends in .yaml.")
    values = options.read_job_file(Path(file))
    for key, value in values.items():
        if isinstance(value, str) and without_credentials(value) != value:
            raise InputError(
                f"{file}: {key}: This URL holds a password or a signature, and Prefect shows a deployment's "
                "parameters to all its users. Use s3:// or the like, with credentials in the environment."
            )
    if "out" in values or str(values.get("model")).startswith("models:"):
        scoring = options.build(ScoringJob, argparse.Namespace(model=file))
        if not scoring.out:
            raise InputError(f"{file}: A scheduled scoring job needs `out`, the file for its answers.")
        # Named by both, so that two scoring jobs of one model do not replace each other.
        name = name or re.sub(r"[^\w.-]+", "-", f"{scoring.model_name}-{Path(file).stem}")
        return "score", _name(name), scoring
    job = options.build(Job, argparse.Namespace(dataset=file, **({"name": name} if name else {})))
    if not job.name:
        raise InputError(f"{file}: A scheduled job needs the model's name. Add `name: …`, or pass --name.")
    return "train", job.name, job


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", text):
        raise InputError(f"{text!r} cannot be a name. Use letters, digits, '_', '.' and '-'.")
    return text
