"""From an edge table and a node table to a snapshot, as steps of bounded tasks.

This process only plans: it sees the top of each file, and the small records that tasks return.
"""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..encoders import Encoders
from ..errors import InputError
from ..files import content_digest, locate
from ..graph import Graph
from ..limits import MAX_NODES, check_limit
from ..store import Snapshot, digest_of, load
from ..store.draft import draft
from ..store.parts import Part
from . import scratch
from .columns import edge_columns, expected_edges, expected_nodes, node_columns
from .edges import SortedRun, collect_ids, sort_pieces, store_adjacency
from .features import FittedColumns, store_features
from .layout import first_layout
from .nodes import are_nodes, index_nodes
from .options import TableOptions
from .pieces import cut_table
from .seen import Seen
from .sources import File, find_files
from .workers import BLOCK_SIZE, Steps, Threads, Workers


def prepare(
    edges: Any,
    nodes: Any = None,
    *,
    store: str | os.PathLike[str],
    name: str,
    workers: Workers | None = None,
    block_size: int = BLOCK_SIZE,
    **options: Any,
) -> Snapshot:
    """Stores the graph of two tables under store/graphs/name, unless the store has it already.

    Args:
        edges, nodes: A file, folder, glob or URL, or a pandas or Arrow table.
        block_size: About how many entries one task holds. It changes the parts, never what is in them.
        options: The fields of TableOptions, such as label="type".
    """
    if unknown := options.keys() - TableOptions.__dataclass_fields__.keys():
        raise InputError(f"There is no table option {min(unknown)!r}.")
    chosen = TableOptions(**options).tidied()
    chosen.check(has_nodes=nodes is not None)
    workers = workers or Threads()
    with tempfile.TemporaryDirectory() as temporary:
        edge_files = find_files(edges, "edge", Path(temporary))
        node_files = [] if nodes is None else find_files(nodes, "node", Path(temporary))
        versions = _versions(edge_files + node_files)
        sources = {"edges": _described(edge_files), "nodes": _described(node_files)}
        contents = [[(file["digest"], file["partition"]) for file in files] for files in sources.values()]
        digest = digest_of(contents, asdict(chosen) | {"block_size": block_size})
        if found := Snapshot.find(store, name, digest):
            return found
        with draft(store) as new:
            try:
                parts, facts = _build(Steps(workers, new, block_size), edge_files, node_files, chosen)
            finally:
                workers.everywhere(scratch.forget)
            if _versions(edge_files + node_files) != versions:
                raise InputError("A table changed while it was being read. Run again once it is complete.")
            return new.publish(name, digest, parts, **facts, options=asdict(chosen), sources=sources)


def from_tables(edges: Any, nodes: Any, **options: Any) -> Graph:
    with tempfile.TemporaryDirectory() as store:
        return replace(load(prepare(edges, nodes, store=store, name="graph", **options)), name="")


def _build(
    steps: Steps, edge_files: list[File], node_files: list[File], options: TableOptions
) -> tuple[list[Part], dict[str, Any]]:
    """Writes the parts into the draft. Also gives what the manifest says of them."""
    node_table, roles, expected = None, None, expected_edges(options)
    if node_files:
        layout = first_layout(node_files, expected_nodes(options))
        roles = node_columns(layout, options)
        names = list(dict.fromkeys([*roles.keys, *roles.features]))
        node_table = cut_table(steps, node_files, layout, expected_nodes(options), names)
        check_limit(node_table.rows, MAX_NODES, f"nodes in {layout.file.name}")
        [nodes] = steps.spill("index nodes", index_nodes, [node_table.pieces], roles, [])
        expected = replace(expected, are_nodes=lambda ids: steps.map("look up", are_nodes, [ids], nodes)[0])

    layout = first_layout(edge_files, expected)
    ends = edge_columns(layout, options)
    edge_table = cut_table(steps, edge_files, layout, expected, ends.names)
    node_pieces = node_table.pieces if node_table else []
    seen: list[Seen] = []
    if not node_table or options.unknown_nodes == "add":
        seen, in_edges = collect_ids(steps, edge_table, ends)
        [nodes] = steps.spill("index ends", index_nodes, [node_pieces], roles, in_edges)
    runs = sort_pieces(steps, edge_table, seen, ends, nodes, options)
    unknown = _unknown_rows(runs, edge_table.rows, options, bool(node_table))

    features: list[Part] = []
    fitted = FittedColumns(Encoders(), [], [])
    if node_table and roles and roles.features:
        features, fitted = store_features(steps, node_table, roles, nodes, options)
    steps.free("read nodes", "read edges", "collect ids", "merge ids", "order nodes")
    steps.workers.everywhere(scratch.forget)
    adjacency, report = store_adjacency(steps, runs, nodes, bool(ends.weight), options.directed)

    notes = [*(roles.notes if roles else ()), *ends.notes, *nodes.notes, *fitted.notes]
    if comments := sum(piece.comments for piece in node_pieces + edge_table.pieces):
        notes.append(f"Skipped {comments:,} comment lines among the rows.")
    zero = sum(run.zero_weight for run in runs)
    merged = edge_table.rows - unknown - zero - report["edges"] - report["loops"]
    rows = {"read": edge_table.rows, "merged": merged, "unknown_node": unknown, "zero_weight": zero}
    return features + adjacency, {
        "encoders": fitted.encoders.to_json(),
        "nodes": nodes.count,
        "edges": report["edges"],
        "features": fitted.encoders.width,
        "classes": len(nodes.classes),
        "class_names": nodes.classes,
        "label": roles and roles.label,
        "columns": {
            "id": roles and roles.id,
            "source": ends.source,
            "target": ends.target,
            "weight": ends.weight,
        },
        "directed": options.directed,
        "weighted": bool(ends.weight),
        "report": report | {"edge_rows": rows, "notes": notes, "leaks": fitted.leaks},
    }


def _unknown_rows(runs: Sequence[SortedRun], rows: int, options: TableOptions, has_nodes: bool) -> int:
    """How many edge rows have an unknown end, where the options allow that."""
    unknown = sum(run.unknown for run in runs)
    first = next((run.first_unknown for run in runs if run.unknown), None)
    if unknown and options.unknown_nodes != "drop":
        add = ", or add to add their nodes" if has_nodes and options.unknown_nodes == "error" else ""
        check = " Check --id, --source and --target." if unknown > rows / 2 else ""
        raise InputError(
            f"{first}. Edge rows with an unknown end: {unknown:,} of {rows:,}.{check} "
            f"Pass --unknown-nodes drop to leave them out{add}."
        )
    if unknown == rows:
        raise InputError(f"{first}, and no edge joins two known nodes. Check --id, --source and --target.")
    return unknown


def _described(files: list[File]) -> list[dict[str, Any]]:
    def describe(file: File) -> dict[str, Any]:
        with file.blamed():
            return {"name": file.name, "digest": content_digest(file.uri), "partition": file.partition}

    return Threads().run("digest", (partial(describe, file) for file in files))


def _versions(files: list[File]) -> list[Any]:
    """What changes when a file is written to."""
    described = [filesystem.info(path) for filesystem, path in (locate(file.uri) for file in files)]
    return [[info.get(key) for key in ("size", "mtime", "ETag", "etag")] for info in described]
