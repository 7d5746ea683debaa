"""A table as bounded pieces that any worker can read on its own."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any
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
_NUMBERS = "\0row"


@dataclass(frozen=True)
class Piece:
    """Some rows of a file: an Arrow file in scratch space, or row groups of the Parquet file itself.

    They follow the file's row `first`. If there are `gaps` between them, a column holds their numbers.
    """

    file: File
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
        with self.file.blamed(), reading(self.uri) as file:
            table = pq.ParquetFile(file, pre_buffer=not is_local(self.uri)).read_row_groups(
                self.row_groups, columns, use_threads=False
            )
        _check_cells(table, self.file, range(self.first + 1, self.first + 1 + self.rows))
        return table

    def place(self, row: int) -> str:
        number = self.read([_NUMBERS])[0][row].as_py() if self.gaps else self.first + row + 1
        return f"Row {number:,} of {self.file.name}"


@dataclass(frozen=True)
class Table:
    layout: Layout
    pieces: list[Piece]

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)


def cut_table(
    steps: Steps, files: list[File], first: Layout, expected: Expected, columns: list[str]
) -> Table:
    step = f"read {expected.role}s"
    if not steps.workers.see_local_files:
        files = [file.copied_to(steps.place(step)) if is_local(file.uri) else file for file in files]
    by_file = steps.spill(step, _cut, files, first, replace(expected, are_nodes=None), columns, steps.size)
    if not any(by_file):
        raise InputError(f"{first.file.name} has no rows of data.")
    return Table(first, [piece for pieces in by_file for piece in pieces])


def _cut(
    file: File, first: Layout, expected: Expected, columns: list[str], size: int, folder: str
) -> list[Piece]:
    """A file's `columns` in pieces of about `size` ids' worth. It streams, so the file may be of any size."""
    same = file.name == first.file.name
    layout = replace(first, file=file) if same else read_layout(file, expected, first)
    if layout is None:
        return []
    found = respelled(columns, layout.names)
    if missing := [name for name in columns if name not in found]:
        raise InputError(f"{file.name} lacks columns that {first.file.name} has: {listed(missing)}.")
    own = [found[name] for name in columns]
    if (
        not layout.text
        and expected.role == "edge"
        and own == columns
        and (direct := _row_groups(layout, own, size))
    ):
        return direct

    pieces: list[Piece] = []
    # One piece is written while the next is parsed.
    with ThreadPoolExecutor(1) as writer:
        written = writer.submit(str)
        for tables, comments in _grouped(_batches(layout, own), columns, file, size):
            start, end = tables[0][_NUMBERS][0].as_py() - 1, tables[-1][_NUMBERS][-1].as_py()
            rows, uri = sum(map(len, tables)), f"{folder}/{len(pieces)}"
            data = [table.select(columns) for table in tables]
            gaps = end - start > rows
            pieces.append(
                Piece(file, uri, rows, sum(table.nbytes for table in data), comments, start, gaps=gaps)
            )
            written.result()
            written = writer.submit(scratch.write_tables, uri, tables if gaps else data)
        written.result()
    return pieces


def _grouped(
    batches: Iterator[Batch], columns: list[str], file: File, size: int
) -> Iterator[tuple[list[pa.Table], int]]:
    """Each piece's tables, with their row numbers, and the comment lines among them."""
    held, rows, held_bytes, comments, most_rows = [], 0, 0, 0, max(1, size // 2)
    for batch in batches:
        table = pa.table([*batch.columns, batch.numbers], [*columns, _NUMBERS])
        _check_cells(table, file, batch.numbers)
        comments += batch.comments
        for start in range(0, len(table), most_rows):
            held.append(table.slice(start, most_rows))
            rows, held_bytes = rows + len(held[-1]), held_bytes + held[-1].nbytes
            if rows >= most_rows or held_bytes >= 16 * size:
                yield held, comments
                held, rows, held_bytes, comments = [], 0, 0, 0
    if held:
        yield held, comments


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
            pieces.append(Piece(layout.file, layout.file.uri, rows, first=done, row_groups=tuple(groups)))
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
