"""From a source to a stored graph."""

from prefect import flow

from gcn.store import Snapshot
from tasks.fetch import fetch
from tasks.store import store_dataset

from .source import Source


def prepare_graph(source: Source) -> Snapshot:
    assert source.dataset
    if source.is_stored:
        return Snapshot.open(source.dataset)
    return store_dataset(source.dataset, fetch(source.dataset))


@flow(name="prepare", flow_run_name="prepare {source.default_name}", persist_result=False)
def prepare(source: Source) -> Snapshot:
    """Store the source's graph, unless the store has it already."""
    return prepare_graph(source)
