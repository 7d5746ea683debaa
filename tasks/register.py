"""Make the selected recipe a model version, and decide whether it is the champion."""

from dataclasses import dataclass
from uuid import uuid4

from gcn.store import Snapshot
from infra import archives, cluster, fits, promotion, registry, tracking, workspace
from infra.results import Result

from .step import step


@dataclass(frozen=True)
class Registered:
    """A run's model version. `new` is false where an earlier run with the same identity made it."""

    name: str
    version: int
    new: bool
    result: Result
    decision: promotion.Decision

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.version}"


@step(name="register", task_run_name="register {name}")
def register(name: str, identity: str, snapshot: Snapshot, result: Result, run: tracking.Run) -> Registered:
    with registry.lock(name) as exclusive:
        existing = registry.find(name, identity)
        version = existing or _publish(name, identity, snapshot, result, run)
        decision = promotion.promote(name, version, result, exclusive)
    run.log_scores(result)
    registered = Registered(name, version, existing is None, result, decision)
    tracking.client().set_tag(run.id, "gcnflow.model", registered.uri)
    return registered


def _publish(name: str, identity: str, snapshot: Snapshot, result: Result, run: tracking.Run) -> int:
    exported = f"{workspace.store()}/scratch/model-{uuid4().hex}.zip"
    try:
        cluster.run(fits.export, snapshot.uri, result.fits, exported)
        with archives.reading(exported) as data:
            return registry.publish(name, identity, data, run, {"gcnflow.recipe": result.recipe})
    finally:
        archives.remove(exported)
