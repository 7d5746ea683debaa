"""From an edge table and a node table to a snapshot, as steps of bounded tasks.

This process only plans: it sees the top of each file, and the small records that tasks return.
"""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..encoders import Encoders
from ..encoders.fitting import Choices
from ..errors import InputError
from ..files import content_digest, is_local, locate, remove
from ..graph import Graph
from ..limits import MAX_NODES, check_limit
from ..store import Snapshot, digest_of, load
from ..store.draft import Draft, draft
from ..store.parts import Part
from . import edges as edge_tasks
from . import features as feature_tasks
from . import scratch
from .columns import EdgeColumns, NodeColumns, edge_columns, expected_edges, expected_nodes, node_columns
from .header import Expected
from .ids import Seen, merge_bucket
from .nodes import Nodes, are_nodes, index_nodes
from .options import TableOptions
from .pieces import Layout, Piece, cut, first_layout
from .sources import File, find_files
from .workers import Threads, Workers

BLOCK_SIZE = 1 << 22
_MOST_BUCKETS = 256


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
        given = {"edge": edges, "node": nodes}
        tables = {
            role: find_files(table, role, Path(temporary))
            for role, table in given.items()
            if table is not None
        }
        versions = _versions(tables)
        sources = {
            role: Threads().run("digest", (partial(_described, file) for file in files))
            for role, files in tables.items()
        }
        contents = {
            role: [[file["digest"], file["partition"]] for file in files] for role, files in sources.items()
        }
        digest = digest_of(contents, asdict(chosen) | {"block_size": block_size})
        if found := Snapshot.find(store, name, digest):
            return found
        with draft(store) as new:
            try:
                build = _Build(chosen, workers, block_size, new)
                parts, encoders, facts = build.run(tables["edge"], tables.get("node"))
            finally:
                workers.everywhere(scratch.forget)
            if _versions(tables) != versions:
                raise InputError("A table changed while it was being read. Run again once it is complete.")
            return new.publish(
                name, digest, parts, encoders.to_json(), **facts, options=asdict(chosen), sources=sources
            )


def from_tables(edges: Any, nodes: Any, **options: Any) -> Graph:
    with tempfile.TemporaryDirectory() as store:
        return replace(load(prepare(edges, nodes, store=store, name="graph", **options)), name="")


@dataclass(frozen=True)
class _Table:
    layout: Layout
    pieces: list[Piece]

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)


@dataclass
class _Build:
    options: TableOptions
    workers: Workers
    size: int
    draft: Draft
    notes: list[str] = field(default_factory=list)

    def run(
        self, edge_files: list[File], node_files: list[File] | None
    ) -> tuple[list[Part], Encoders, dict[str, Any]]:
        options, expected = self.options, expected_edges(self.options)
        node_table, roles, nodes = None, None, None
        if node_files:
            layout = first_layout(node_files, expected_nodes(options), options.encoding)
            roles = node_columns(layout, options)
            names = list(dict.fromkeys([*roles.keys, *roles.features]))
            node_table = self.cut(node_files, layout, expected_nodes(options), names, roles.notes)
            check_limit(node_table.rows, MAX_NODES, f"nodes in {layout.file.name}")
            nodes = self.index(node_table, roles, [])
            expected = replace(expected, are_nodes=partial(self.are_nodes, nodes))

        layout = first_layout(edge_files, expected, options.encoding)
        ends = edge_columns(layout, options)
        edge_table = self.cut(edge_files, layout, replace(expected, are_nodes=None), ends.names, ends.notes)
        if not nodes or options.unknown_nodes == "add":
            nodes = self.index(node_table, roles, self.collect_ids(edge_table, ends))
        self.notes += nodes.notes

        runs = self.sort(edge_table, ends, nodes, has_node_table=bool(node_files))
        parts, fitted = self.encode(node_table, roles, nodes)
        remove(f"{self.draft.scratch}/pieces")
        adjacency, report = self.merge(runs, nodes, weighted=bool(ends.weight))
        unknown, zero = sum(run.unknown for run in runs), sum(run.zero_weight for run in runs)
        merged = edge_table.rows - unknown - zero - report["edges"] - report["loops"]
        rows = {"read": edge_table.rows, "merged": merged, "unknown_node": unknown, "zero_weight": zero}
        facts = {
            "nodes": nodes.count,
            "edges": report["edges"],
            "features": fitted.encoders.width,
            "classes": len(nodes.classes),
            "class_names": nodes.classes,
            "label": roles.label if roles else None,
            "columns": {
                "id": roles.id if roles else None,
                "source": ends.source,
                "target": ends.target,
                "weight": ends.weight,
            },
            "directed": options.directed,
            "weighted": bool(ends.weight),
            "report": report | {"edge_rows": rows, "notes": self.notes + fitted.notes, "leaks": fitted.leaks},
        }
        return parts + adjacency, fitted.encoders, facts

    def place(self, *names: object) -> str:
        return "/".join([self.draft.scratch, *map(str, names)])

    def cut(
        self, files: list[File], layout: Layout, expected: Expected, columns: list[str], notes: list[str]
    ) -> _Table:
        if not self.workers.see_local_files:
            files = [file.copied_to(self.place("pieces")) if is_local(file.uri) else file for file in files]
        task = partial(
            cut,
            first=layout,
            expected=expected,
            encoding=self.options.encoding,
            columns=columns,
            size=self.size,
        )
        calls = (
            partial(task, file, folder=self.place("pieces", expected.role, i)) for i, file in enumerate(files)
        )
        by_file = [pieces for pieces in self.workers.run(f"read {expected.role}s", calls) if pieces]
        if not by_file:
            raise InputError(f"{layout.file.name} has no rows of data.")
        self.notes += notes
        if comments := sum(piece.comments for pieces in by_file for piece in pieces):
            self.notes.append(f"Skipped {comments:,} comment lines inside the {expected.role} table.")
        return _Table(layout, [piece for pieces in by_file for piece in pieces])

    def index(self, table: _Table | None, roles: NodeColumns | None, seen: Sequence[Seen]) -> Nodes:
        call = partial(
            index_nodes, table.pieces if table else [], roles, seen, self.place(f"nodes-{len(seen)}")
        )
        nodes: Nodes = self.workers.run("index nodes", [call])[0]
        return nodes

    def are_nodes(self, nodes: Nodes, ids: list[str]) -> list[bool]:
        known: list[bool] = self.workers.run("look up ids", [partial(are_nodes, nodes, ids)])[0]
        return known

    def collect_ids(self, table: _Table, ends: EdgeColumns) -> list[Seen]:
        buckets = min(_MOST_BUCKETS, 1 + table.rows // self.size * 2)
        task = partial(edge_tasks.collect_ids, columns=ends, buckets=buckets, most_bits=32 * self.size)
        calls = (
            partial(task, piece, uri=self.place("pieces", "seen", i)) for i, piece in enumerate(table.pieces)
        )
        seen: list[Seen] = self.workers.run("collect ids", calls)
        texts = [part for part in seen if not part.bitmap]
        calls = (
            partial(merge_bucket, texts, i, self.place("pieces", "bucket", i))
            for i in range(buckets)
            if texts
        )
        return [part for part in seen if part.bitmap] + self.workers.run("merge ids", calls)

    def sort(
        self, table: _Table, ends: EdgeColumns, nodes: Nodes, has_node_table: bool
    ) -> list[edge_tasks.SortedRun]:
        options, stride = self.options, max(1, self.size >> 12)
        shared = ends, options.decimal or table.layout.decimal, nodes, options.directed, stride
        calls = (
            partial(edge_tasks.sort_piece, piece, *shared, self.place("runs", i))
            for i, piece in enumerate(table.pieces)
        )
        runs: list[edge_tasks.SortedRun] = self.workers.run("sort edges", calls)
        unknown, first = (
            sum(run.unknown for run in runs),
            next((run.first_unknown for run in runs if run.unknown), None),
        )
        if unknown == table.rows:
            raise InputError(
                f"{first}, and none of the {unknown:,} edges joins two known nodes. "
                "Check --id, --source and --target, or pass --unknown-nodes add."
            )
        if unknown and options.unknown_nodes != "drop":
            can_add = has_node_table and options.unknown_nodes == "error"
            raise InputError(
                f"{first}. Edge rows with an unknown end: {unknown:,} of {table.rows:,}. Pass --unknown-nodes "
                f"drop to leave them out{', or add to add their nodes' if can_add else ''}."
            )
        return runs

    def merge(
        self, runs: list[edge_tasks.SortedRun], nodes: Nodes, weighted: bool
    ) -> tuple[list[Part], dict[str, Any]]:
        self.workers.everywhere(scratch.forget)
        plan, directed = edge_tasks.plan_blocks(runs, nodes.count, self.size), self.options.directed
        calls = (
            partial(edge_tasks.merge_block, *rows, weighted, self.place("blocks", i))
            for i, rows in enumerate(plan)
        )
        blocks = tuple(self.workers.run("merge edges", calls))
        remove(self.place("runs"))
        writes = (
            partial(edge_tasks.write_block, i, blocks, nodes, directed, self.draft.folder)
            for i in range(len(blocks))
        )
        report, *written = self.workers.run(
            "normalise", [partial(edge_tasks.survey_blocks, blocks, nodes, directed), *writes]
        )
        return [part for parts in written for part in parts], report

    def encode(
        self, table: _Table | None, roles: NodeColumns | None, nodes: Nodes
    ) -> tuple[list[Part], feature_tasks.FittedColumns]:
        if not table or not roles or not roles.features:
            return [], feature_tasks.FittedColumns(Encoders(), [], [])
        options, name = self.options, table.layout.file.name
        block_rows, sample_rows = feature_tasks.plan_rows(table.pieces, self.size)
        task = partial(
            feature_tasks.scatter_piece,
            columns=roles,
            nodes=nodes,
            block_rows=block_rows,
            sample_rows=sample_rows,
        )
        calls = (
            partial(task, piece, uri=self.place("pieces", "scattered", i))
            for i, piece in enumerate(table.pieces)
        )
        scattered: list[feature_tasks.Scattered] = self.workers.run("order nodes", calls)
        choices = Choices(
            roles.chosen, roles.categorical, options.decimal or table.layout.decimal, options.day_first
        )
        [fitted] = self.workers.run(
            "fit encoders", [partial(feature_tasks.fit_encoders, scattered, nodes, choices, name)]
        )

        ranges = [
            range(first, min(first + block_rows, nodes.count)) for first in range(0, nodes.count, block_rows)
        ]
        batches: list[list[tuple[str, int]]] = [[] for _ in ranges]
        for part in scattered:
            for batch, block in enumerate(part.blocks):
                batches[block].append((part.uri, batch))
        # A block of added nodes alone takes its column types from any batch.
        calls = (
            partial(
                feature_tasks.write_block,
                i,
                rows,
                batches[i] or [(scattered[0].uri, 0)],
                fitted.encoders,
                name,
                self.draft.folder,
            )
            for i, rows in enumerate(ranges)
        )
        return [part for parts in self.workers.run("encode features", calls) for part in parts], fitted


def _described(file: File) -> dict[str, Any]:
    with file.blamed():
        return {"name": file.name, "digest": content_digest(file.uri), "partition": file.partition}


def _versions(tables: dict[str, list[File]]) -> list[Any]:
    """What changes when a file is written to."""
    described = [
        filesystem.info(path)
        for files in tables.values()
        for filesystem, path in (locate(file.uri) for file in files)
    ]
    return [[info.get(key) for key in ("size", "mtime", "ETag", "etag")] for info in described]
