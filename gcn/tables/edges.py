"""The tasks that take pieces of an edge table to parts of the adjacency, through gcn.blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..blocks import ROW_SHIFT, Block, Run, check_weights, merge_runs, normalise, sort_edges
from ..encoders import cells, naming
from ..errors import InputError
from ..store import parts
from ..store.report import survey
from . import scratch
from .columns import EdgeColumns
from .ids import UNKNOWN, Index, gather, read_ids
from .nodes import Nodes, load_index
from .options import TableOptions
from .pieces import Piece, Table
from .seen import Seen, merge_bucket, note_distinct
from .workers import Steps

_MOST_BUCKETS = 256


@dataclass(frozen=True)
class SortedRun:
    """A file with a run's keys and then its weights. `rows` samples the row of every `stride`-th key."""

    uri: str
    entries: int
    rows: NDArray[np.int32]
    stride: int
    unknown: int
    zero_weight: int
    first_unknown: str | None


class Span(NamedTuple):
    """Entries `start` to `stop` of a run that has `entries`."""

    uri: str
    start: int
    stop: int
    entries: int


@dataclass(frozen=True)
class MergedBlock:
    """A file with a block's degrees, row offsets, columns and weights, in that order."""

    uri: str
    first: int
    rows: int
    entries: int
    weighted: bool

    def read(self) -> Block:
        sizes = (
            4 * self.rows,
            8 * (self.rows + 1),
            4 * self.entries,
            (4 if self.weighted else 1) * self.entries,
        )
        ends = np.cumsum(sizes).tolist()
        indptr, cols, weight = scratch.read_spans([(self.uri, *span) for span in pairwise(ends)], np.uint8)
        kind: Any = np.float32 if self.weighted else bool
        return Block(self.first, indptr.view(np.int64), cols.view(np.int32), weight.view(kind))


def collect_ids(steps: Steps, table: Table, columns: EdgeColumns) -> tuple[list[Seen], list[Seen]]:
    """The distinct ids that the edges name: in each piece, and merged for `all_seen`."""
    buckets = min(_MOST_BUCKETS, 1 + table.rows // steps.size * 2)
    seen = steps.spill("collect ids", _collect, table.pieces, columns, buckets, 32 * steps.size)
    texts = [part for part in seen if not part.bitmap]
    merged = steps.spill("merge ids", merge_bucket, range(buckets), texts) if texts else []
    return seen, [part for part in seen if part.bitmap] + merged


def sort_pieces(
    steps: Steps, table: Table, seen: list[Seen], columns: EdgeColumns, nodes: Nodes, options: TableOptions
) -> list[SortedRun]:
    decimal, stride = options.decimal or table.layout.decimal, max(1, steps.size >> 12)
    pieces = zip_longest(table.pieces, seen)
    return steps.spill("sort edges", _sort, pieces, columns, decimal, nodes, options.directed, stride)


def store_adjacency(
    steps: Steps, runs: list[SortedRun], nodes: Nodes, weighted: bool, directed: bool
) -> tuple[list[parts.Part], dict[str, Any]]:
    """The parts of the adjacency and of the nodes, and the survey of the graph."""
    blocks = tuple(steps.spill("merge edges", _merge, _plan_blocks(runs, nodes.count, steps.size), weighted))
    steps.free("sort edges")
    writes = (partial(_write, i, blocks, nodes, directed, steps.draft.folder) for i in range(len(blocks)))
    report, *written = steps.workers.run("normalise", [partial(_survey, blocks, nodes, directed), *writes])
    return [part for own in written for part in own], report


def read_ends(piece: Piece, columns: EdgeColumns) -> list[pa.Array]:
    table, ends = piece.read([columns.source, columns.target]), []
    for name in columns.source, columns.target:
        with naming(name):
            ends.append(read_ids(table[name]))
    return ends


def read_weights(
    piece: Piece, column: str, decimal: str | None
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """A piece's weights, and which of them count."""
    table = piece.read([column])
    with naming(column):
        written = cells.plain(table[column])
        weight = cells.numbers(written, decimal) if cells.is_text(written) else written.cast("f8", safe=False)
    if weight.null_count:
        row = pc.index(weight.is_null(), True).as_py()
        found = repr(written[row].as_py()) if written[row].is_valid else "nothing"
        raise InputError(f"{piece.place(row)} has {found} in column {column!r}. A weight must be a number.")
    return weight.to_numpy(), check_weights(weight.to_numpy(), piece.place)


def _collect(piece: Piece, columns: EdgeColumns, buckets: int, most_bits: int, uri: str) -> Seen:
    return note_distinct(read_ends(piece, columns), buckets, most_bits, uri)


def _sort(
    given: tuple[Piece, Seen | None],
    columns: EdgeColumns,
    decimal: str | None,
    nodes: Nodes,
    directed: bool,
    stride: int,
    uri: str,
) -> SortedRun:
    (piece, seen), index = given, scratch.shared(Index.load, nodes.uri)
    source, target = (
        seen.find_ends(index) if seen and seen.ends else map(index.find, read_ends(piece, columns))
    )
    weight = None
    kept, unknown, first_unknown = None, 0, None
    if min(source.min(), target.min()) == UNKNOWN:
        kept = (source != UNKNOWN) & (target != UNKNOWN)
        unknown, row = len(kept) - int(kept.sum()), int(kept.argmin())
        stray = read_ends(piece, columns)[int(source[row] != UNKNOWN)][row]
        problem = (
            f"names {str(stray)!r}, which is not in the node table" if stray.is_valid else "has an empty end"
        )
        first_unknown = f"{piece.place(row)} {problem}"
    if columns.weight:
        weight, counted = read_weights(piece, columns.weight, decimal)
        kept = counted if kept is None else kept & counted
    if kept is not None and not kept.all():
        source, target, weight = source[kept], target[kept], None if weight is None else weight[kept]
    run = sort_edges(source, target, weight, directed)
    scratch.write_arrays(uri, *(array for array in run if array is not None))
    rows = (run.keys[::stride] >> ROW_SHIFT).astype(np.int32)
    return SortedRun(
        uri, len(run.keys), rows, stride, unknown, piece.rows - unknown - len(source), first_unknown
    )


def _plan_blocks(runs: Sequence[SortedRun], nodes: int, size: int) -> list[tuple[int, int, list[Span]]]:
    """Ranges of rows with about `size` entries each, and where the runs hold them.

    A row is never divided. It cannot have more entries than there are nodes.
    """
    stride = runs[0].stride
    sampled = np.sort(np.concatenate([np.arange(0, nodes, stride), *(run.rows for run in runs)]))
    step = max(1, size // stride)
    cuts = np.unique([0, *sampled[step::step], nodes])
    # A sample brackets each cut, and merge_runs trims what lies outside the range.
    bounds = [np.searchsorted(run.rows, cuts) * stride for run in runs]
    return [
        (
            first,
            last,
            [
                Span(run.uri, max(0, int(at[i]) - stride), min(run.entries, int(at[i + 1])), run.entries)
                for run, at in zip(runs, bounds, strict=True)
                if at[i + 1]
            ],
        )
        for i, (first, last) in enumerate(pairwise(cuts.tolist()))
    ]


def _merge(planned: tuple[int, int, list[Span]], weighted: bool, uri: str) -> MergedBlock:
    first, last, spans = planned
    keys = scratch.read_spans([(uri, 8 * start, 8 * stop) for uri, start, stop, _ in spans], np.int64)
    behind = [(uri, 8 * (entries + start), 8 * (entries + stop)) for uri, start, stop, entries in spans]
    weights = scratch.read_spans(behind, np.float64) if weighted else [None] * len(keys)
    block = merge_runs([Run(*run) for run in zip(keys, weights, strict=True)], first, last, weighted)
    scratch.write_arrays(uri, block.degree, block.indptr, block.cols, block.weight)
    return MergedBlock(uri, first, last - first, len(block.cols), weighted)


def _write(
    number: int, blocks: tuple[MergedBlock, ...], nodes: Nodes, directed: bool, folder: str
) -> list[parts.Part]:
    block, degree = blocks[number].read(), scratch.shared(_degrees, blocks)
    rows = slice(block.first, block.first + blocks[number].rows)
    values = normalise(
        block.weight, np.repeat(degree[rows], np.diff(block.indptr)), gather(degree, block.cols), directed
    )
    ids, labels, split = (column.chunk(0) for column in scratch.shared(load_index, nodes.uri)[rows].columns)
    return [
        parts.write_adjacency(folder, number, block, values),
        parts.write_nodes(
            folder, number, block.first, ids, labels.to_numpy(), nodes.classes, split.to_numpy(), degree[rows]
        ),
    ]


def _survey(blocks: Sequence[MergedBlock], nodes: Nodes, directed: bool) -> dict[str, Any]:
    index = scratch.shared(load_index, nodes.uri)
    labels, split = index["label"].to_numpy(), index["split"].to_numpy()
    return survey((block.read() for block in blocks), labels, split, nodes.classes, directed)


def _degrees(blocks: Sequence[MergedBlock]) -> NDArray[np.float32]:
    return np.concatenate(
        scratch.read_spans([(block.uri, 0, 4 * block.rows) for block in blocks], np.float32)
    )
