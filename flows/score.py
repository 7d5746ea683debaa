"""The scoring flow: resolve a model to one version, and write its answers to a file."""

from gcn.errors import InputError
from infra.scoring import Scored
from tasks.score import resolve, score_nodes

from .pipeline import pipeline
from .scoring_job import ScoringJob


@pipeline(name="score", flow_run_name="score {job.model_name}")
def score(job: ScoringJob) -> Scored:
    """Score known nodes, a file of new nodes or a later snapshot."""
    if not job.out:
        raise InputError("The scoring flow needs `out`, the file for its answers.")
    name, version = resolve(job.model)
    return score_nodes(name, version, job.query(), job.out)
