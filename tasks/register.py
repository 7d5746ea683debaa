"""Choose among a run's recipes, make the winner a model version, and decide whether it is the champion."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from uuid import uuid4

from gcn.errors import InputError
from gcn.store import Snapshot
from infra import archives, cluster, exports, promotion, registry, tracking, workspace
from infra.promotion import Decision
from infra.results import Result, Scores

from .step import step

_RECIPE, _SEEDS, _SCORES = "gcnflow.recipe", "gcnflow.seeds", "gcnflow.scores"


@dataclass(frozen=True)
class Registered:
    """A run's model version. `new` is false where an earlier run with the same identity made it."""

    name: str
    version: int
    new: bool
    result: Result
    decision: Decision

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.version}"


def select(snapshot: Snapshot, candidates: Sequence[Result]) -> Result:
    return promotion.select(candidates, partial(outranks, snapshot))


@step(name="compare", task_run_name="compare {better.recipe} with {worse.recipe}")
def outranks(snapshot: Snapshot, better: Result, worse: Result) -> bool:
    return cluster.run(exports.outranks, snapshot.uri, better, worse)


@step(name="register", task_run_name="register {name}")
def register(name: str, identity: str, snapshot: Snapshot, result: Result, run: tracking.Run) -> Registered:
    with registry.lock(name) as exclusive:
        if version := registry.find(name, identity):
            new, result = False, _as_registered(name, version, result)
        else:
            new, (version, result) = True, _publish(name, identity, snapshot, result, run, exclusive)
        decision = promotion.settle(name, version)
    run.log_scores(result)
    registered = Registered(name, version, new, result, decision)
    tracking.client().set_tag(run.id, "gcnflow.model", registered.uri)
    return registered


def _publish(
    name: str, identity: str, snapshot: Snapshot, result: Result, run: tracking.Run, exclusive: bool
) -> tuple[int, Result]:
    from gcn.serving import Folder
    from infra.model.card import card

    with ExitStack() as held:
        champion, rival, ruling = registry.aliases(name).get(promotion.CHAMPION), None, None
        if not exclusive:
            ruling = Decision(
                False, "promotion in a shared registry needs a shared Prefect server (PREFECT_API_URL)"
            )
        elif champion:
            try:
                rival = champion, held.enter_context(_for_workers(name, champion))
            except InputError as error:
                ruling = Decision(False, f"it cannot be compared with the champion. {error}"[:-1], champion)
        exported = held.enter_context(_scratch())
        result, decision = cluster.run(exports.export, snapshot, result, rival, exported)
        decision, data = ruling or decision, held.enter_context(archives.reading(exported)) / "model"
        tags = {
            registry.GRAPH: snapshot.name,
            registry.GRAPH_DIGEST: snapshot.digest,
            _RECIPE: result.recipe,
            _SEEDS: str(result.seeds),
            _SCORES: json.dumps([part and part.ensemble for part in (result.validation, result.test)]),
            "gcnflow.scores_new_nodes": json.dumps(result.hops is not None),
            promotion.PENDING: "true",
            **decision.tags(),
        }
        return registry.publish(
            name, identity, data, run, tags, card(name, Folder(data), result, decision)
        ), result


def _as_registered(name: str, version: int, result: Result) -> Result:
    """This run's result, unless the version holds an earlier champion's weights."""
    tags = tracking.client().get_model_version(name, str(version)).tags
    if not Decision.from_tags(tags).carried:
        return result
    validation, test = (part and Scores({}, {}, part) for part in json.loads(tags[_SCORES]))
    seeds = int(tags[_SEEDS])
    return replace(result, recipe=tags[_RECIPE], seeds=seeds, validation=validation, test=test, curves={})


@contextmanager
def _for_workers(name: str, version: int) -> Iterator[str]:
    """Where workers can read a version's files. Remote ones share only the store."""
    with registry.opened(name, version) as folder, _scratch() as uri:
        if not cluster.is_local():
            with archives.writing(uri) as copy:
                shutil.copytree(folder, copy, dirs_exist_ok=True)
        yield str(folder) if cluster.is_local() else uri


@contextmanager
def _scratch() -> Iterator[str]:
    uri = f"{workspace.store()}/scratch/model-{uuid4().hex}.zip"
    try:
        yield uri
    finally:
        archives.remove(uri)
