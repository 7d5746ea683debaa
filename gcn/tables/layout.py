"""A file's columns, and how to read them, from a look at its top."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from ..encoders import cells
from ..errors import InputError
from ..files import reading
from ..limits import FEWER_COLUMNS, MAX_COLUMNS, check_limit
from ..listing import listed
from . import dialect
from .header import Expected, by_content, continuing, has_header, table_rows
from .names import bare, distinct_names, is_position
from .sources import File
from .text import TextLayout

_DECIMAL_SAMPLE = 20_000


@dataclass(frozen=True)
class Layout:
    """A file's columns. With no header, their names are their positions from 1.

    `decimal` is the mark that its cells show (`shows_decimal`), or else that its separator suggests.
    `notes` tell the user how it was understood.
    """

    file: File
    own_names: list[str]
    text: TextLayout | None = None
    header: bool = True
    decimal: str | None = "."
    notes: tuple[str, ...] = ()
    shows_decimal: bool = False

    @property
    def names(self) -> list[str]:
        return self.own_names + [key for key, _ in self.file.partition if key not in self.own_names]


def first_layout(files: Sequence[File], expected: Expected) -> Layout:
    """The layout of the first file that is not empty."""
    for file in files:
        if layout := read_layout(file, expected, None):
            return layout
    raise InputError(f"{files[0].name} has no rows of data.")


def read_layout(file: File, expected: Expected, first: Layout | None) -> Layout | None:
    if file.is_parquet():
        with file.blamed(), reading(file.uri) as opened:
            names = pq.ParquetFile(opened).schema_arrow.names
        check_limit(len(names), MAX_COLUMNS, f"columns in {file.name}", FEWER_COLUMNS)
        if len(set(names)) < len(names):
            raise InputError(f"{file.name} has two columns of the same name.")
        return Layout(file, names)
    like = (first.text.dialect.delimiter, first.text.width) if first and first.text else None
    sample = dialect.sample(file, expected.encoding, like)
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
    decimal, shown = (None, False) if first else _decimal_mark(rows[header:], sample.dialect.delimiter)
    multiline = any(row.end - row.start > 1 for row in rows) and dialect.closes_quotes(
        sample.dialect, sample.lines, rows[0].start
    )
    text = TextLayout(
        sample.dialect, rows[0].end if header else rows[0].start, width, expected.encoding, multiline
    )
    if header and len(rows) == 1:
        return None
    return Layout(file, names, text, header, decimal, tuple(notes), shown)


def _decimal_mark(rows: list[dialect.Row], delimiter: str) -> tuple[str | None, bool]:
    """The mark, and whether the cells show it. The first file's serves the whole table."""
    written = [cell for row in rows for cell in row.cells if "." in cell or "," in cell]
    decimal = cells.decimal_evidence(pa.array(written[:_DECIMAL_SAMPLE], pa.string()))
    # Where commas separate cells, or no cell has one and semicolons do not hint at them, 1.234 is plain.
    plain = delimiter == "," or (delimiter != ";" and not any("," in cell for cell in written))
    return decimal or ("." if plain else None), bool(decimal)


def _repeats_header(rows: list[dialect.Row], first: Layout, expected: Expected, file: File) -> bool:
    """Whether a further file has a header. Tools that split a file leave it in the first part only."""
    if not first.header:
        return False
    names = {bare(name) for name in first.own_names if not is_position(name)}
    return bool(names & set(map(bare, rows[0].cells))) or by_content(rows, expected.role) is not False
