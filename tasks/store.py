"""Turn a source into a snapshot in the store."""

from pathlib import Path

from gcn import datasets
from gcn.store import Snapshot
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
