"""Build a graph and store it, without training."""

import argparse
from importlib import import_module
from typing import TYPE_CHECKING

from ..source import Source
from . import options
from .output import Output

if TYPE_CHECKING:
    from gcn.store import Snapshot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_flags(parser, Source, "DATASET")


def main(arguments: argparse.Namespace) -> Output:
    source = options.build(Source, arguments)
    from ..services import services

    with services(lambda: get_ready(source, "flows.prepare"), worker_modules=()):
        from ..prepare import prepare

        return describe(prepare(source))


def get_ready(source: Source, *modules: str) -> None:
    """While the servers start: refuse a dataset that does not exist, then import what the flow needs."""
    from gcn import datasets, store

    if source.dataset:
        (store.Snapshot.open if source.is_stored else datasets.find)(source.dataset)
    for module in ("distributed", *modules):
        import_module(module)


def describe(snapshot: "Snapshot") -> Output:
    counts = {
        "nodes": snapshot.nodes,
        "edges": snapshot.edges,
        "features": snapshot.features,
        "classes": snapshot.classes,
    }
    summary = ", ".join(f"{count:,} {what}" for what, count in counts.items())
    text = f"Graph {snapshot.name}: {summary}\n{snapshot.uri}"
    return Output(text, {"graph": {"uri": snapshot.uri, **counts}})
