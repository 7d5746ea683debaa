"""The papers' tables, measured again. Nothing is registered."""

from prefect.artifacts import create_markdown_artifact

from gcn.published import DATASETS, TABLES, markdown
from infra import digests, tracking
from infra.results import Scores
from tasks.evaluate import evaluate
from tasks.train import train_recipes
from tasks.workers import check_workers

from .pipeline import pipeline
from .prepare import prepare_graph
from .reproduction import Reproduction
from .source import Source


@pipeline(name="reproduce", flow_run_name="reproduce")
def reproduce(job: Reproduction) -> dict[str, list[list[Scores]]]:
    """For each table, each row's test scores on each dataset."""
    device = check_workers(job.device)
    recipes = [row.recipe for table in job.tables for row in TABLES[table]]
    measured: dict[str, list[Scores]] = {recipe.name: [] for recipe in recipes}
    for dataset in DATASETS:
        snapshot = prepare_graph(Source(dataset=dataset))
        tags = {"gcnflow.graph_digest": snapshot.digest, "gcnflow.code_digest": digests.code()}
        with tracking.run("reproduce", dataset, job.model_dump(), tags) as run:
            for name, groups in train_recipes(snapshot, recipes, job.seeds, device).items():
                test = evaluate(snapshot, name, groups, run).test
                assert test
                measured[name].append(test)
    tables = {table: [measured[row.recipe.name] for row in TABLES[table]] for table in job.tables}
    for table, scores in tables.items():
        create_markdown_artifact(markdown(TABLES[table], scores), key=f"table-{table}")
    return tables
