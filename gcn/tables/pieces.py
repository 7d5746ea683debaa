"""A table as bounded pieces that any worker can read on its own."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import accumulate, groupby
from operator import itemgetter
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..encoders import cells
from ..errors import InputError
from ..files import is_local, reading
from ..limits import MAX_CELL_BYTES, check_limit
from ..listing import listed
from . import scratch
from .header import Expected
from .layout import Layout, read_layout
from .names import respelled
from .sources import File
from .text import Batch, read_batches
from .workers import Steps

_CELLS_AT_ONCE = 1 << 20
_FILES_AT_ONCE = 256
_NUMBERS = "\0row"


@dataclass(frozen=True)
class Piece:
    """Some rows of a table: an Arrow file in scratch space, or row groups of a Parquet file itself.

    `files` says where each file's rows start in the piece. They follow their file's row `first` or, if there
    are `gaps` between them, a column holds their numbers.
    """

    files: tuple[tuple[int, File], ...]
    uri: str
    rows: int
    bytes: int = 0
    comments: int = 0
    first: int = 0
    row_groups: tuple[int, ...] = ()
    gaps: bool = False

    def read(self, columns: Sequence[str]) -> pa.Table:
        if not self.row_groups:
            return scratch.read_table(self.uri, columns)
        [(_, source)] = self.files
        with source.blamed(), reading(self.uri) as file:
            table = pq.ParquetFile(file, pre_buffer=not is_local(self.uri)).read_row_groups(
                self.row_groups, columns, use_threads=False
            )
        _check_cells(table, source, range(self.first + 1, self.first + 1 + self.rows))
        return table

    def place(self, row: int) -> str:
        number = self.read([_NUMBERS])[0][row].as_py() if self.gaps else self.first + row + 1
        file = next(file for start, file in reversed(self.files) if start <= row)
        return f"Row {number:,} of {file.name}"


@dataclass(frozen=True)
class Table:
    layout: Layout
    pieces: list[Piece]

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)


class _Rows(NamedTuple):
    """Successive rows of a file, with a last column for their numbers, and the comment lines among them."""

    file: File
    table: pa.Table
    comments: int


def cut_table(
    steps: Steps, files: list[File], first: Layout, expected: Expected, columns: list[str]
) -> Table:
    step = f"read {expected.role}s"
    if not steps.workers.see_local_files:
        files = [file.copied_to(steps.place(step)) if is_local(file.uri) else file for file in files]
    bundles, expected = _bundled(files, steps.size), replace(expected, are_nodes=None)
    by_bundle = steps.spill(step, _cut, bundles, first, expected, columns, steps.size)
    if not any(by_bundle):
        raise InputError(f"{first.file.name} has no rows of data.")
    return Table(first, [piece for pieces in by_bundle for piece in pieces])


def _bundled(files: list[File], size: int) -> list[list[File]]:
    """Small files share a task and its pieces, or each would cost every later step a task of its own."""
    bundles: list[list[File]] = []
    room = 0
    for file in files:
        if not bundles or file.size > room or len(bundles[-1]) == _FILES_AT_ONCE:
            bundles.append([])
            room = size
        bundles[-1].append(file)
        room -= file.size
    return bundles


def _cut(
    files: list[File], first: Layout, expected: Expected, columns: list[str], size: int, folder: str
) -> list[Piece]:
    """The files' `columns` in pieces of about `size` ids' worth. It streams, so a file may be of any size."""
    layouts = []
    for file in files:
        same = file.name == first.file.name
        if layout := replace(first, file=file) if same else read_layout(file, expected, first):
            layouts.append((layout, _own_names(layout, first, columns)))
    if len(layouts) == 1 and expected.role == "edge":
        [(layout, own)] = layouts
        if not layout.text and own == columns and (direct := _row_groups(layout, own, size)):
            return direct

    pieces: list[Piece] = []
    # One piece is written while the next is parsed.
    with ThreadPoolExecutor(1) as writer:
        written = writer.submit(str)
        for group in _grouped(_read(layouts, columns), size):
            piece, tables = _piece(group, columns, f"{folder}/{len(pieces)}")
            pieces.append(piece)
            written.result()
            written = writer.submit(scratch.write_tables, piece.uri, tables)
        written.result()
    return pieces


def _own_names(layout: Layout, first: Layout, columns: list[str]) -> list[str]:
    """How a file spells the first file's columns."""
    found = respelled(columns, layout.names)
    if missing := [name for name in columns if name not in found]:
        raise InputError(f"{layout.file.name} lacks columns that {first.file.name} has: {listed(missing)}.")
    return [found[name] for name in columns]


def _read(layouts: list[tuple[Layout, list[str]]], columns: list[str]) -> Iterator[_Rows]:
    for layout, own in layouts:
        for batch in _batches(layout, own):
            table = pa.table([*batch.columns, batch.numbers], [*columns, _NUMBERS])
            _check_cells(table, layout.file, batch.numbers)
            yield _Rows(layout.file, table, batch.comments)


def _grouped(read: Iterator[_Rows], size: int) -> Iterator[list[_Rows]]:
    """The rows of each piece. They have one schema, which Parquet files need not share."""
    held: list[_Rows] = []
    rows, held_bytes, comments, most_rows = 0, 0, 0, max(1, size // 2)
    for file, table, skipped in read:
        comments += skipped
        for start in range(0, len(table), most_rows):
            if held and (
                rows >= most_rows or held_bytes >= 16 * size or held[0].table.schema != table.schema
            ):
                yield held
                held, rows, held_bytes = [], 0, 0
            held.append(_Rows(file, part := table.slice(start, most_rows), comments))
            rows, held_bytes, comments = rows + len(part), held_bytes + part.nbytes, 0
    if held:
        yield [*held[:-1], held[-1]._replace(comments=held[-1].comments + comments)]


def _piece(group: list[_Rows], columns: list[str], uri: str) -> tuple[Piece, list[pa.Table]]:
    """The piece that holds these rows, and the tables for its file."""
    tables = [rows.table for rows in group]
    *starts, count = accumulate(map(len, tables), initial=0)
    files = tuple(
        next(own)
        for _, own in groupby(zip(starts, (rows.file for rows in group), strict=True), itemgetter(1))
    )
    first, last = tables[0][_NUMBERS][0].as_py() - 1, tables[-1][_NUMBERS][-1].as_py()
    gaps, data = len(files) > 1 or last - first > count, [table.select(columns) for table in tables]
    size, comments = sum(table.nbytes for table in data), sum(rows.comments for rows in group)
    piece = Piece(files, uri, count, size, comments, first, gaps=gaps)
    return piece, [pa.concat_tables(tables)] if len(files) > 1 else tables if gaps else data


def _row_groups(layout: Layout, columns: list[str], size: int) -> list[Piece]:
    """Pieces that need no copy, where a Parquet file's row groups are small enough to be read whole."""
    with layout.file.blamed(), reading(layout.file.uri) as file:
        metadata = pq.ParquetFile(file).metadata
    sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
    if max(sizes, default=0) > size or not set(columns) <= set(layout.own_names):
        return []
    pieces, groups, rows, done = [], [], 0, 0
    for group, count in enumerate(sizes):
        groups.append(group)
        rows += count
        if rows and (rows >= size // 2 or group == len(sizes) - 1):
            pieces.append(
                Piece(((0, layout.file),), layout.file.uri, rows, first=done, row_groups=tuple(groups))
            )
            groups, rows, done = [], 0, done + rows
    return pieces


def _batches(layout: Layout, columns: list[str]) -> Iterator[Batch]:
    partition = layout.file.partition
    constants = {
        key: pa.scalar(None if "HIVE_DEFAULT" in text else unquote(text), pa.string())
        for key, text in partition
    }
    names = layout.own_names if layout.text else [name for name in columns if name in layout.own_names]
    for batch in read_batches(layout.file, layout.text) if layout.text else _parquet_batches(layout, names):
        read = dict(zip(names, batch.columns, strict=True))
        arrays = [
            read[name] if name in read else pa.repeat(constants[name], len(batch.numbers)) for name in columns
        ]
        yield batch._replace(columns=arrays)


def _parquet_batches(layout: Layout, columns: list[str]) -> Iterator[Batch]:
    with layout.file.blamed(), reading(layout.file.uri) as file:
        parquet = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
        rows = max(1, _CELLS_AT_ONCE * parquet.metadata.num_rows // max(1, values))
        done = 0
        for batch in parquet.iter_batches(rows, columns=columns, use_threads=False):
            # An Arrow file cannot change a column's dictionary from one batch to the next.
            arrays = [
                cells.plain(array) if pa.types.is_dictionary(array.type) else array
                for array in batch.select(columns).columns
            ]
            yield Batch(arrays, np.arange(done + 1, (done := done + len(batch)) + 1), 0)


def _check_cells(table: pa.Table, file: File, numbers: Any) -> None:
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.type in (pa.string(), pa.large_string()) and column.nbytes > MAX_CELL_BYTES:
            lengths = pc.binary_length(column)
            if (longest := pc.max(lengths).as_py() or 0) > MAX_CELL_BYTES:
                row = numbers[pc.index(lengths, longest).as_py()]
                where = f"bytes in column {name!r} of row {row:,} of {file.name}"
                check_limit(
                    longest, MAX_CELL_BYTES, where, "Shorten the cell, or pass the column to --ignore."
                )
