"""Reading a text file as batches of text columns. No row is left out unless it is blank or a comment."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from ..encoders import cells
from ..errors import InputError
from ..limits import MAX_CELL_BYTES
from .dialect import COMMENT, WHITESPACE, Dialect
from .sources import File

_READ_BYTES = 4 * MAX_CELL_BYTES
_NO_DELIMITER = "\x1f"


@dataclass(frozen=True)
class TextLayout:
    """`skip` counts the lines above the data. `multiline` says that cells with line breaks were seen."""

    dialect: Dialect
    skip: int
    width: int
    encoding: str
    multiline: bool


class Batch(NamedTuple):
    """Successive rows, with their numbers in the file, and the number of comment lines among them."""

    columns: list[pa.Array]
    numbers: NDArray[np.int64]
    comments: int


def read_batches(file: File, layout: TextLayout) -> Iterator[Batch]:
    dialect = layout.dialect
    spaced = dialect.delimiter == WHITESPACE
    names = [str(position) for position in range(1 if spaced else layout.width)]
    ragged: list[InputError] = []
    skipped: dict[int, bool] = {}  # by row number: whether it was a comment

    def on_uneven(row: csv.InvalidRow) -> str:
        comment = row.text.lstrip().startswith(("#", "%")) or bool(COMMENT.match(row.text))
        if comment or not row.text.strip(f'{dialect.delimiter} \t"\x1a'):
            skipped[row.number] = comment
            return "skip"
        ragged.append(_uneven(file, row.number, row.actual_columns, layout.width, row.text))
        return "error"

    reading = csv.ReadOptions(
        use_threads=False,
        block_size=_READ_BYTES,
        skip_rows=layout.skip,
        column_names=names,
        encoding=layout.encoding,
    )
    parsing = csv.ParseOptions(
        delimiter=_NO_DELIMITER if spaced else dialect.delimiter,
        quote_char=(not spaced and dialect.quote) or False,
        escape_char=dialect.escape or False,
        newlines_in_values=not spaced,
        ignore_empty_lines=False,
        invalid_row_handler=on_uneven,
    )
    converting = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    last = layout.skip
    with file.stream() as stream:
        try:
            for batch in csv.open_csv(stream, reading, parsing, converting):
                numbers = np.arange(last + 1, last + 1 + len(batch) + len(ahead := list(skipped)))
                numbers = (np.setdiff1d(numbers, ahead, assume_unique=True) if ahead else numbers)[
                    : len(batch)
                ]
                last = int(numbers.max(initial=last))
                comments = sum(skipped.pop(number) for number in ahead if number < last)
                yield (_split if spaced else _tidied)(Batch(batch.columns, numbers, comments), file, layout)
        except pa.ArrowInvalid as error:
            if ragged:
                raise ragged[0] from None
            if "UTF8" in str(error):
                raise UnicodeDecodeError(layout.encoding, b"", 0, 0, "") from None
            if "straddl" in str(error):
                raise InputError(
                    f"{file.name} has a row of over {_READ_BYTES:,} bytes, or a quote that is never closed, "
                    f"after row {last:,}. A cell may hold {MAX_CELL_BYTES:,} bytes."
                ) from None
            raise


def _tidied(batch: Batch, file: File, layout: TextLayout) -> Batch:
    columns, numbers, comments = batch
    for position, column in enumerate(columns):
        data = cells.text_bytes(column)
        if data.min(initial=255) > ord('"'):
            continue
        if not layout.multiline and ord("\n") in data and (row := _swallowing(column, layout)) >= 0:
            raise InputError(
                f"Row {numbers[row]:,} of {file.name} opens a quote that it does not close, "
                "so the rows after it would be lost. Close or remove the quote."
            )
        if (
            layout.dialect.quote == '"' and ord('"') in data
        ):  # after a stray space, Arrow keeps a cell's quotes
            columns[position] = pc.replace_substring_regex(column, r'^ +"(.*)" *$', r"\1")
    if (
        cells.text_bytes(columns[0]).min(initial=255) > ord("#")
        and np.diff(cells.text_offsets(columns[0])).all()
    ):
        return batch
    # Only a sentence after the mark makes a comment of a row that has the right number of cells.
    comment = cells.matches(columns[0], r"^\s*#+ \S.* \S" if layout.dialect.delimiter != " " else "^#+$")
    blank = cells.matches(columns[0], r"^\s*$")
    for column in columns[1:] if blank.true_count else ():
        blank = pc.and_(blank, cells.matches(column, r"^\s*$"))
    kept = ~pc.or_(blank, comment).to_numpy(zero_copy_only=False)
    if kept.all():
        return batch
    return Batch([column.filter(kept) for column in columns], numbers[kept], comments + comment.true_count)


def _swallowing(column: pa.Array, layout: TextLayout) -> int:
    """The first cell that holds as many separators as whole rows would, or -1."""
    breaks = pc.count_substring(column, "\n").to_numpy()
    marks = pc.count_substring(column, layout.dialect.delimiter).to_numpy()
    at_end = pc.ends_with(column, "\n").to_numpy(zero_copy_only=False)
    whole_rows = breaks - at_end
    suspects = np.flatnonzero((whole_rows > 0) & (marks >= whole_rows * (layout.width - 1)))
    return int(suspects[0]) if len(suspects) else -1


def _split(batch: Batch, file: File, layout: TextLayout) -> Batch:
    """Whole lines, cut at any stretch of spaces and tabs."""
    columns, numbers, comments = batch
    lines = pc.ascii_trim_whitespace(columns[0])
    words = pc.ascii_split_whitespace(lines)
    widths = pc.list_value_length(words).to_numpy()
    kept = pc.binary_length(lines).to_numpy() > 0
    marked = pc.or_(pc.starts_with(lines, "#"), pc.starts_with(lines, "%")).to_numpy(zero_copy_only=False)
    if marked.any():
        spaced = cells.matches(lines, f"^{COMMENT.pattern}").to_numpy(zero_copy_only=False)
        comment = marked & (spaced | (widths != layout.width))
        comments += int(comment.sum())
        kept &= ~comment
    for row in np.flatnonzero(kept & (widths != layout.width))[:1].tolist():
        raise _uneven(file, numbers[row], widths[row], layout.width, lines[row].as_py())
    starts = words.offsets.to_numpy()[:-1][kept]
    return Batch([words.values.take(starts + cell) for cell in range(layout.width)], numbers[kept], comments)


def _uneven(file: File, row: int, cells: int, width: int, text: str) -> InputError:
    quote = " A quote in it is not closed." if re.search(r"[\r\n]", text) and text.count('"') % 2 else ""
    return InputError(
        f"Row {row:,} of {file.name} has {cells:,} cells where the other rows have {width:,}: "
        f"{text[:80]!r}.{quote} Correct or remove that row."
    )
