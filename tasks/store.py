"""Turn a source into a snapshot in the store."""

from dataclasses import asdict
from pathlib import Path

from gcn import datasets
from gcn.store import Snapshot
from gcn.store.report import summary
from gcn.tables.options import TableOptions
from infra import cluster, console, workspace

from .step import step


@step(name="store", task_run_name="store {name}")
def store_dataset(name: str, folder: Path) -> Snapshot:
    store = workspace.store()
    if snapshot := datasets.stored(name, folder, store):
        return snapshot
    with console.progress(f"Storing {name}"):
        # The local worker has torch loaded already. Remote ones cannot see the downloaded files.
        if cluster.is_local():
            return cluster.run(datasets.store, name, folder, store)
        return datasets.store(name, folder, store)


@step(name="store", task_run_name="store {name}")
def store_tables(name: str, edges: str, nodes: str | None, options: TableOptions) -> Snapshot:
    """Build the graph with Dask, and say how the tables were understood."""
    from gcn.tables.building import prepare

    from .blocks import DaskWorkers

    with console.progress(f"Storing {name}") as progress:
        store, workers = workspace.store(), DaskWorkers(progress)
        snapshot = prepare(edges, nodes, store=store, name=name, workers=workers, **asdict(options))
    for line in summary(snapshot.manifest()["report"]):
        console.note(line)
    return snapshot
