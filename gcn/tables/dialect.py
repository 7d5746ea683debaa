"""How a text file is laid out: its separator and quoting, and the lines above its table."""

import codecs
import csv
import re
import tempfile
from collections import Counter
from dataclasses import dataclass
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..limits import FEWER_COLUMNS, MAX_CELL_BYTES, MAX_COLUMNS, check_limit
from .sources import File

WHITESPACE = ""
# A mark followed by a word, as in #python, can be an id or a column's name.
COMMENT = re.compile(r"\s*((#+|%+|//)(\s|$)|%%|##|\"?sep=.\"?\s*$)")

_SAMPLE_BYTES = 4 * MAX_CELL_BYTES
_SAMPLE_ROWS = 1000
_PLAIN_ROWS = 20  # of a further file that is like the first, where only its header is in doubt
_SAMPLE_CELLS = 50_000
_SNIFFED_CHARACTERS = 1 << 15


class Row(NamedTuple):
    """A row's cells, and the number of lines before its first and up to its last."""

    cells: list[str]
    start: int
    end: int


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str | None = '"'
    escape: str | None = None

    def rows(self, lines: list[str], first: int, strict: bool = False) -> list[Row]:
        """The first rows that hold anything, from line `first` on."""
        if self.delimiter == WHITESPACE:
            split = [Row(line.split(), i, i + 1) for i, line in enumerate(lines[: first + _SAMPLE_ROWS])]
            return [row for row in split[first:] if row.cells]
        csv.field_size_limit(max(csv.field_size_limit(), _SAMPLE_BYTES))
        quoting = csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE
        marks = {"delimiter": self.delimiter, "quotechar": self.quote, "escapechar": self.escape}
        reader = csv.reader(lines[first:], quoting=quoting, skipinitialspace=True, strict=strict, **marks)  # type: ignore[arg-type]
        rows: list[Row] = []
        start = first
        for cells in islice(reader, _SAMPLE_ROWS):
            if len(rows) > 40 and len(rows) * len(cells) > _SAMPLE_CELLS:
                break
            rows.append(Row([cell.strip() for cell in cells], start, start := first + reader.line_num))
        return [row for row in rows if any(row.cells)]


@dataclass(frozen=True)
class Sample:
    """The top of a text file. `rows` leaves out blank lines and comments."""

    dialect: Dialect
    lines: list[str]
    rows: list[Row]

    @property
    def width(self) -> int:
        return _commonest_width(self.rows)[0]


def sample(file: File, encoding: str, like: tuple[str, int] | None = None) -> Sample:
    """`like` is the separator and the width of the table's first file."""
    with file.stream() as stream:
        start = stream.read(_SAMPLE_BYTES)
        text = codecs.getincrementaldecoder(encoding)().decode(start, final=len(start) < _SAMPLE_BYTES)
        if "\0" in text:
            raise InputError(
                f"{file.name} holds NUL bytes, so it is not {encoding} text. "
                "If it is UTF-16, pass --encoding utf-16."
            )
    lines = list(islice(StringIO(text.removeprefix("\ufeff"), newline=""), 20 * _SAMPLE_ROWS))
    if len(start) == _SAMPLE_BYTES and len(lines := lines[:-1]) < 2:
        raise InputError(
            f"{file.name} begins with a row of over {_SAMPLE_BYTES // 2:,} bytes, which is the limit."
        )
    first = next((i for i, line in enumerate(lines) if line.strip() and not COMMENT.match(line)), len(lines))
    # Sniffing a very wide table is slow, so it is refused first.
    top = [row for mark in ",;\t|" for row in Dialect(mark).rows(lines[: first + 1], first)]
    widest = max((len(row.cells) for row in top), default=0)
    check_limit(widest, MAX_COLUMNS, f"columns in {file.name}", FEWER_COLUMNS)
    if like and _is_plain(lines[first : first + _SAMPLE_ROWS], *like):
        brief = _sample(Dialect(like[0]), lines[: first + _PLAIN_ROWS], first)
        if len(brief.rows) == len(brief.lines) - first:  # or blank rows could pass for an empty file
            return brief
    return _sample(_sniff(lines, first), lines, first)


def _sample(dialect: Dialect, lines: list[str], first: int) -> Sample:
    rows = [row for row in dialect.rows(lines, first) if not COMMENT.match(lines[row.start])]
    return Sample(dialect, lines, rows)


def _is_plain(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether each line is one row of `width` cells, with the usual quoting. Sniffing takes far longer."""
    text = "".join(lines)
    if width == 1 or '\\"' in text or ("'" in text and re.search(r"(?m)(^|[,;\t|]) *'", text)):
        return False
    if delimiter in (WHITESPACE, " ") and re.search('[",;|]', text):
        return False
    rows = csv.reader(lines, delimiter=delimiter, strict=True) if delimiter else map(str.split, lines)
    try:
        return list(map(len, rows)) == [width] * len(lines)
    except csv.Error:
        return False


def _sniff(lines: list[str], first: int) -> Dialect:
    import duckdb

    body: list[str] = []
    size = 0
    for line in lines[first : first + _SAMPLE_ROWS]:
        if line.strip() and not COMMENT.match(line) and (size < _SNIFFED_CHARACTERS or len(body) < 5):
            body.append(line.rstrip("\r\n"))
            size += len(line)
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        path = Path(folder, "sample.csv")
        path.write_text("\n".join(body) + "\n", encoding="utf-8")
        query = (
            "SELECT Delimiter, Quote, Escape FROM sniff_csv(?, all_varchar = true, header = false, "
            "ignore_errors = true, comment = '', max_line_size = 8000000)"
        )
        try:
            delimiter, quote, escape = database.execute(query, [str(path)]).fetchall()[0]
        except duckdb.Error:
            delimiter, quote, escape = ",", '"', None
    # With decimal commas and no header, commas cut the rows as evenly as the true separator does.
    for other in ";\t":
        if delimiter == "," and body and all(other in line.partition(",")[0].strip() for line in body[-20:]):
            delimiter = other
    dialect = Dialect(delimiter, quote if quote == "'" else '"', escape if escape == "\\" else None)
    if quote not in "'\"" and not closes_quotes(dialect, lines, first):
        dialect = Dialect(delimiter, None)
    width, evenness = _commonest_width(dialect.rows(body, 0))
    if width == 1 or (delimiter == "\t" and evenness < 1):
        spaced = Dialect(" " if any(line.startswith('"') for line in body) else WHITESPACE)
        spaced_width, spaced_evenness = _commonest_width(spaced.rows(body, 0))
        if spaced_width > 1 and spaced_evenness > (0.5 if width == 1 else evenness):
            return spaced
    return dialect


def closes_quotes(dialect: Dialect, lines: list[str], first: int) -> bool:
    """Whether each cell that opens with a quote ends with one, stray spaces aside."""
    trimmed = [re.sub(r'" +(?=[,;\t|\r\n])', '"', line) if '" ' in line else line for line in lines]
    try:
        dialect.rows(trimmed, first, strict=True)
    except csv.Error as error:
        # A sample may end in the middle of a cell.
        return "end of data" in str(error) and sum(map(len, lines)) > _SAMPLE_BYTES // 8
    return True


def _commonest_width(rows: list[Row]) -> tuple[int, float]:
    """The usual number of cells, the larger on a tie, and the share of the rows that have it."""
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(1, len(rows))
