"""From a source to a stored graph."""

from gcn.store import Snapshot
from infra import cluster
from tasks.fetch import fetch
from tasks.store import store_dataset, store_tables
from tasks.workers import check_workers

from .pipeline import pipeline
from .source import Source


def prepare_graph(source: Source) -> Snapshot:
    if source.edges:
        return store_tables(source.default_name, source.edges, source.nodes, source.table_options())
    assert source.dataset
    if source.is_stored:
        return Snapshot.open(source.dataset)
    return store_dataset(source.dataset, fetch(source.dataset))


@pipeline(name="prepare", flow_run_name="prepare {source.default_name}")
def prepare(source: Source) -> Snapshot:
    """Store the source's graph, unless the store has it already."""
    if source.edges and not cluster.is_local():
        check_workers("cpu")
    return prepare_graph(source)
