"""Score a recipe's seeds on a worker, and record it as an MLflow run."""

from gcn.store import Snapshot
from infra import cluster, fits, tracking
from infra.results import Result

from .step import step


@step(name="evaluate", task_run_name="evaluate {recipe}")
def evaluate(snapshot: Snapshot, recipe: str, groups: list[str], parent: tracking.Run) -> Result:
    result = cluster.run(fits.assess, snapshot.uri, groups)
    with parent.child(recipe, result.parameters | {"seeds": result.seeds}) as run:
        run.log_scores(result)
        run.log_curves(result)
        tracking.client().log_text(run.id, result.details, "evaluation.json")
    return result
