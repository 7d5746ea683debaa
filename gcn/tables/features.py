"""The tasks that take pieces of a node table to features: reorder by index, fit on a sample, encode."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ..encoders import Encoders, cells, naming
from ..encoders.fitting import Choices, fit
from ..encoders.leaks import likely_leaks
from ..errors import InputError
from ..graph import Split
from ..store import parts
from . import scratch
from .columns import NodeColumns
from .ids import Index, read_ids
from .nodes import Nodes, load_index
from .options import TableOptions
from .pieces import Piece, Table
from .workers import Steps

SAMPLE_ROWS = 1 << 18
SAMPLE_BYTES = 1 << 28
_TRAINING_ROWS = 10_000


@dataclass(frozen=True)
class Scattered:
    """A file with a piece's rows: one batch for each of `blocks`, and last its share of the sample.

    The first column is the node's index, and the feature columns follow.
    """

    uri: str
    blocks: list[int]


@dataclass(frozen=True)
class FittedColumns:
    encoders: Encoders
    notes: list[str]
    leaks: list[str]


def store_features(
    steps: Steps, table: Table, columns: NodeColumns, nodes: Nodes, options: TableOptions
) -> tuple[list[parts.Part], FittedColumns]:
    name, (block_rows, sample_rows) = table.layout.file.name, _plan_rows(table.pieces, steps.size)
    scattered = steps.spill("order nodes", _scatter, table.pieces, columns, nodes, block_rows, sample_rows)
    choices = Choices(
        columns.chosen, columns.categorical, options.decimal or table.layout.decimal, options.day_first
    )
    [fitted] = steps.map("fit encoders", _fit, [scattered], nodes, choices, name)

    batches = defaultdict(list)
    for part in scattered:
        for batch, block in enumerate(part.blocks):
            batches[block].append((part.uri, batch))
    # A block of added nodes alone takes its column types from any batch.
    blocks = [
        (block, range(first, min(first + block_rows, nodes.count)), batches[block] or [(scattered[0].uri, 0)])
        for block, first in enumerate(range(0, nodes.count, block_rows))
    ]
    written = steps.map("encode features", _write, blocks, fitted.encoders, name, steps.draft.folder)
    return [part for own in written for part in own], fitted


def _plan_rows(pieces: Sequence[Piece], size: int) -> tuple[int, int]:
    """The rows in a block, and in the sample that the encoders are fitted on."""
    row_bytes = max(1, sum(piece.bytes for piece in pieces) // sum(piece.rows for piece in pieces))
    # A power of two, so that a few bytes of padding never change which nodes are sampled.
    sample = min(SAMPLE_ROWS, SAMPLE_BYTES >> row_bytes.bit_length())
    return max(1, min(size // 16, 8 * size // row_bytes)), max(sample, 100)


def _scatter(
    piece: Piece, columns: NodeColumns, nodes: Nodes, block_rows: int, sample_rows: int, uri: str
) -> Scattered:
    index = scratch.shared(Index.load, nodes.uri).find(read_ids(piece.read([columns.id])[columns.id]))
    table = piece.read(columns.features)
    order = np.argsort(index)
    index = index[order].astype(np.int64)
    arrays = [pa.array(index), *(cells.plain(column).take(order) for column in table.columns)]
    table = pa.table(arrays, ["", *columns.features])
    blocks, starts = np.unique(index // block_rows, return_index=True)
    batches = [table[start:stop] for start, stop in zip(starts, [*starts[1:], len(table)], strict=True)]

    # Multiples of the golden ratio spread evenly, and follow no pattern that ids might have.
    spread = (index * 0.6180339887498949) % 1
    training = scratch.shared(load_index, nodes.uri)["split"].to_numpy() == Split.TRAIN
    share = np.where(training[index], _TRAINING_ROWS / max(1, int(np.count_nonzero(training))), 0)
    share = np.maximum(share * min(1, sample_rows / _TRAINING_ROWS), sample_rows / nodes.count)
    return Scattered(scratch.write_tables(uri, [*batches, table.filter(spread < share)]), blocks.tolist())


def _fit(scattered: Sequence[Scattered], nodes: Nodes, choices: Choices, table: str) -> FittedColumns:
    index, sample = _gather([(part.uri, len(part.blocks)) for part in scattered])
    known = scratch.shared(load_index, nodes.uri).take(index)
    try:
        encoders, notes = fit(sample, choices)
    except InputError as error:
        raise InputError(f"{table}: {error}") from None
    training = known["split"].to_numpy() == Split.TRAIN
    leaks = likely_leaks(sample.filter(training), known["label"].to_numpy()[training], encoders)
    return FittedColumns(encoders, notes, leaks)


def _write(
    block: tuple[int, range, list[tuple[str, int]]], encoders: Encoders, table: str, folder: str
) -> list[parts.Part]:
    number, rows, batches = block
    index, raw = _gather(batches)
    if len(index) != len(rows) or index[0] != rows.start:  # nodes that only the edges name have empty cells
        inside = (index >= rows.start) & (index < rows.stop)
        places = np.full(len(rows), -1)
        places[index[inside] - rows.start] = np.flatnonzero(inside)
        raw = raw.take(pa.array(places, mask=places < 0))
    columns = dict(zip(raw.column_names, raw.columns, strict=True))
    try:
        for encoder in encoders.encoders:
            with naming(encoder.column, "Correct the cell, or pass the column to --categorical or --ignore."):
                columns[encoder.column] = encoder.typed(cells.plain(columns[encoder.column]))
        raw = pa.table(columns)
        features = (
            [parts.write_features(folder, number, rows.start, encoders.encode(raw))] if encoders.width else []
        )
    except InputError as error:
        raise InputError(f"{table}: {error}") from None
    return [parts.write_raw(folder, number, raw), *features]


def _gather(batches: Sequence[tuple[str, int]]) -> tuple[Any, pa.Table]:
    """The indices and feature columns in some batches, in order of index."""
    tables = [scratch.read_table(uri, batch=batch) for uri, batch in batches]
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise InputError(f"The node table's files disagree on a column's type: {error}") from None
    index = table.column(0).to_numpy()
    if len(tables) > 1:
        order = np.argsort(index)
        index, table = index[order], table.take(order)
    return index, table.remove_column(0)
