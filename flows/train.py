"""The training flow: fetch, store, train, evaluate, register, report."""

from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from importlib.metadata import version

from gcn.errors import InputError
from gcn.recipes import Recipe, Search, obstacle
from gcn.store import Snapshot
from infra import digests, running, tracking
from infra.results import Result
from tasks.evaluate import evaluate
from tasks.register import Registered, register, select
from tasks.report import diagnose, report, verdict
from tasks.search import search
from tasks.train import train_recipes
from tasks.workers import check_workers

from .job import Job
from .pipeline import pipeline
from .prepare import prepare_graph


@dataclass(frozen=True)
class Outcome:
    snapshot: Snapshot
    results: list[Result]
    registered: Registered
    report: str


def _ending(outcome: Outcome) -> tuple[str, str]:
    return "Completed" if outcome.registered.new else "Unchanged", verdict(outcome.registered)


@pipeline(name="train", flow_run_name="train {job.registered_name}", ending=_ending)
def train(job: Job) -> Outcome:
    """Train the job's recipes and the baselines on its graph, and register the best."""
    device = check_workers(job.device)
    snapshot = prepare_graph(job)
    running.claim(snapshot.digest)
    recipes = _recipes(job, snapshot)
    with _tracked(job, snapshot) as run:
        recipes = [
            search(snapshot, each, job.seeds, device, run) if isinstance(each, Search) else each
            for each in recipes
        ]
        fits = train_recipes(snapshot, recipes, job.seeds, device)
        results = [evaluate(snapshot, recipe, groups, run) for recipe, groups in fits.items()]
        best = select(snapshot, [result for result in results if job.may_register(result.recipe)])
        diagnosis = diagnose.submit(
            snapshot, results, best.recipe
        )  # on a worker, while this process packages
        registered = register(job.registered_name, _identity(job, snapshot), snapshot, best, run)
        address = report(snapshot, results, diagnosis.result(), registered, run)
    return Outcome(snapshot, results, registered, address)


def _recipes(job: Job, snapshot: Snapshot) -> list[Recipe]:
    """A default or baseline that cannot run on this graph is left out. A named one is an error."""
    if snapshot.classes < 2:
        raise InputError("Training needs a graph whose labels have at least two classes. Check --label.")
    recipes = []
    for recipe in job.recipes():
        reason = obstacle(recipe, snapshot.features, snapshot.directed)
        if reason is None:
            recipes.append(recipe)
        elif recipe.name in job.model:
            raise InputError(reason)
    return recipes


def _identity(job: Job, snapshot: Snapshot) -> str:
    """Equal for runs that would register the same model, however their sources were spelt."""
    candidates = [asdict(recipe) for recipe in job.recipes() if job.may_register(recipe.name)]
    return digests.digest(snapshot.digest, candidates, job.seeds, digests.code())


def _tracked(job: Job, snapshot: Snapshot) -> AbstractContextManager[tracking.Run]:
    parameters = job.model_dump(include={"model", "seeds", "set", "metric", "budget", "device"})
    tags = {
        "gcnflow.graph": snapshot.name,
        "gcnflow.graph_digest": snapshot.digest,
        "gcnflow.code_digest": digests.code(),
        "gcnflow.version": version("gcnflow"),
    }
    return tracking.run(job.registered_name, f"train {job.registered_name}", parameters, tags)
