"""A table as bounded pieces that any worker can read on its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..encoders import cells
from ..errors import InputError
from ..files import reading
from ..limits import FEWER_COLUMNS, MAX_CELL_BYTES, MAX_COLUMNS, check_limit
from ..listing import listed
from . import dialect, scratch
from .header import Expected, by_content, continuing, has_header, table_rows
from .names import bare, distinct_names, is_position
from .sources import File
from .text import Batch, TextLayout, read_batches

_CELLS_AT_ONCE = 1 << 20
_DECIMAL_SAMPLE = 20_000
_NUMBERS = "\0row"


@dataclass(frozen=True)
class Layout:
    """A file's columns. With no header, their names are their positions from 1.

    `decimal` is the mark that its cells show, if they do. `notes` tell the user how it was understood.
    """

    file: File
    own_names: list[str]
    text: TextLayout | None = None
    header: bool = True
    decimal: str | None = "."
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return self.own_names + [key for key, _ in self.file.partition if key not in self.own_names]


@dataclass(frozen=True)
class Piece:
    """Some rows of a file: an Arrow file in scratch space, or row groups of the Parquet file itself."""

    file: File
    uri: str
    rows: int
    bytes: int = 0
    comments: int = 0
    first: int = 0
    row_groups: tuple[int, ...] = ()

    def read(self, columns: Sequence[str]) -> pa.Table:
        if not self.row_groups:
            return scratch.read_table(self.uri, columns)
        with self.file.blamed(), reading(self.uri) as file:
            table = pq.ParquetFile(file).read_row_groups(self.row_groups, columns, use_threads=False)
        _check_cells(table, self.file, range(self.first + 1, self.first + 1 + self.rows))
        return table

    def place(self, row: int) -> str:
        number = self.first + row + 1 if self.row_groups else self.read([_NUMBERS])[0][row].as_py()
        return f"Row {number:,} of {self.file.name}"


def first_layout(files: Sequence[File], expected: Expected, encoding: str) -> Layout:
    """The layout of the first file that is not empty."""
    for file in files:
        if layout := _layout(file, expected, encoding, None):
            return layout
    raise InputError(f"{files[0].name} has no rows of data.")


def cut(
    file: File, first: Layout, expected: Expected, encoding: str, columns: list[str], size: int, folder: str
) -> list[Piece]:
    """A file's `columns` in pieces of about `size` ids' worth. It streams, so the file may be of any size."""
    same = file.name == first.file.name
    layout = replace(first, file=file) if same else _layout(file, expected, encoding, first)
    if layout is None:
        return []
    spelled = {bare(name): name for name in layout.names} | {name: name for name in layout.names}
    own = [spelled.get(name) or spelled.get(bare(name)) or "" for name in columns]
    if missing := [name for name, found in zip(columns, own, strict=True) if not found]:
        raise InputError(f"{file.name} lacks columns that {first.file.name} has: {listed(missing)}.")
    if (
        not layout.text
        and expected.role == "edge"
        and own == columns
        and (direct := _row_groups(layout, own, size))
    ):
        return direct

    pieces: list[Piece] = []
    held, rows, held_bytes, comments, most_rows = [], 0, 0, 0, max(1, size // 2)

    def finish_piece() -> None:
        nonlocal rows, held_bytes, comments
        uri = scratch.write_tables(f"{folder}/{len(pieces)}", held)
        pieces.append(Piece(file, uri, rows, held_bytes - 8 * rows, comments))
        held.clear()
        rows = held_bytes = comments = 0

    for batch in _batches(layout, own):
        table = pa.table([*batch.columns, batch.numbers], [*columns, _NUMBERS])
        _check_cells(table, file, batch.numbers)
        comments += batch.comments
        for start in range(0, len(table), most_rows):
            held.append(table.slice(start, most_rows))
            rows, held_bytes = rows + len(held[-1]), held_bytes + held[-1].nbytes
            if rows >= most_rows or held_bytes >= 16 * size:
                finish_piece()
    if rows:
        finish_piece()
    return pieces


def _layout(file: File, expected: Expected, encoding: str, first: Layout | None) -> Layout | None:
    if file.is_parquet():
        with file.blamed(), reading(file.uri) as opened:
            names = pq.ParquetFile(opened).schema_arrow.names
        check_limit(len(names), MAX_COLUMNS, f"columns in {file.name}", FEWER_COLUMNS)
        if len(set(names)) < len(names):
            raise InputError(f"{file.name} has two columns of the same name.")
        return Layout(file, names)
    sample = dialect.sample(file, encoding)
    rows = table_rows(sample, continuing(expected, first.names) if first else expected)
    if not rows:
        return None
    width = len(rows[0].cells)
    check_limit(width, MAX_COLUMNS, f"columns in {file.name}", FEWER_COLUMNS)
    header = _repeats_header(rows, first, expected, file) if first else has_header(rows, expected, file.name)
    names = distinct_names(rows[0].cells) if header else [str(position + 1) for position in range(width)]
    if first and not header:
        if width != len(first.own_names):
            raise InputError(
                f"{file.name} has {width} columns, but {first.file.name} has {len(first.own_names)}."
            )
        names = first.own_names

    notes = [] if header else [f"{file.name} has no header, so its columns are numbered from 1."]
    if above := [line.strip() for line in sample.lines[: rows[0].start] if line.strip(",;\t\r\n ")]:
        notes.append(f"Skipped above the table in {file.name}: {listed(above, 3)}.")
    written = [cell for row in rows[header:] for cell in row.cells if "." in cell or "," in cell]
    decimal = cells.decimal_evidence(pa.array(written[:_DECIMAL_SAMPLE], pa.string()))
    # Where commas separate cells, or no cell has one and semicolons do not hint at them, 1.234 is plain.
    mark = sample.dialect.delimiter
    if decimal is None and (mark == "," or (mark != ";" and not any("," in cell for cell in written))):
        decimal = "."
    multiline = any(row.end - row.start > 1 for row in rows) and dialect.closes_quotes(
        sample.dialect, sample.lines, rows[0].start
    )
    text = TextLayout(sample.dialect, rows[0].end if header else rows[0].start, width, encoding, multiline)
    if header and len(rows) == 1:
        return None
    return Layout(file, names, text, header, decimal, tuple(notes))


def _repeats_header(rows: list[dialect.Row], first: Layout, expected: Expected, file: File) -> bool:
    """Whether a further file has a header. Tools that split a file leave it in the first part only."""
    if not first.header:
        return False
    names = {bare(name) for name in first.own_names if not is_position(name)}
    return bool(names & set(map(bare, rows[0].cells))) or by_content(rows, expected.role) is not False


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
