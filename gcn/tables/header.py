"""Where a text file's table begins, and whether its first row holds names or data."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..encoders.cells import MISSING
from ..errors import InputError
from ..listing import listed
from .dialect import COMMENT, Row, Sample
from .names import bare, is_position, usual_ends, usual_id
from .options import Column

_MOST_TITLE_ROWS = 30


@dataclass(frozen=True)
class Expected:
    """What is known of a table before it is opened.

    Attributes:
        role: "node" or "edge".
        columns: The columns that options name.
        header: What the user said about a header.
        ends: For an edge table: the positions of its source and target, where it has no header.
        are_nodes: For an edge table: which of some ids are in the node table.
    """

    role: str
    columns: Sequence[Column] = ()
    header: bool | None = None
    encoding: str = "utf-8"
    ends: tuple[Column, Column] = (1, 2)
    are_nodes: Callable[[list[str]], list[bool]] | None = None

    def names_in(self, cells: list[str]) -> int:
        """How many of a row's cells are names that this table may be expected to have."""
        wanted = {bare(str(column)) for column in self.columns if not is_position(column)}
        if self.role == "edge":
            wanted |= set(map(bare, usual_ends(cells) or ()))
        # ID is also a state and a country, so beside numbers it counts only in the first column.
        elif name := usual_id(cells[:1] if any(map(is_number, cells)) else cells):
            wanted.add(bare(name))
        return len(wanted & set(map(bare, cells)))


def table_rows(sample: Sample, expected: Expected) -> list[Row]:
    """The sample's rows from the table's first on, which leaves out titles."""
    rows, width = sample.rows, sample.width
    if not rows:
        return rows
    above = rows[0].start - 1
    if above >= 0 and COMMENT.match(sample.lines[above]) and not expected.names_in(rows[0].cells):
        uncommented = [*sample.lines[:above], sample.lines[above].lstrip("#% ")]
        for row in sample.dialect.rows(uncommented, above):  # numpy and SNAP write the header as a comment
            if len(row.cells) == width and expected.names_in(row.cells) and expected.header is not False:
                return [row, *rows]
    for number, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        names = expected.names_in(row.cells) if len(row.cells) == width else 0
        if names > 1 or (names and all(_filled(above) < _filled(row) for above in rows[:number])):
            return rows[number:] if expected.header is not False else rows
    for number, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        prose = " " in row.cells[0] and _filled(row) == 1 < width and expected.role == "edge"
        if is_number(row.cells[0]) or (len(row.cells) == width and not prose):
            return rows[number:]
    return rows


def has_header(rows: list[Row], expected: Expected, name: str) -> bool:
    first = rows[0].cells
    if expected.header is not None:
        return expected.header
    if expected.names_in(first) or not all(map(is_position, expected.columns)):
        return True
    ends = [first[int(end) - 1] for end in expected.ends if int(end) <= len(first)]
    known = expected.are_nodes(ends) if expected.are_nodes else []
    if known and all(known):
        return False
    if (verdict := by_content(rows, expected.role)) is not None:
        return verdict
    if known:
        return not any(known)
    if expected.columns:
        return False
    # Such as user_a, user_b or from_account_id, to_account_id
    if len(first) > 1 and (
        all(re.search(r"[_ ]id$|[a-z]I[Dd]$", cell) for cell in first[:2])
        or re.fullmatch(r"(\w{3,})[1a] \1[2b]", f"{bare(first[0])} {bare(first[1])}")
    ):
        return True
    flag = f"{expected.role}-header"
    raise InputError(
        f"Cannot tell whether the first row of {name} ({listed(first, 4)}) holds column names or data. "
        f"Pass --{flag} or --no-{flag}."
    )


def by_content(rows: list[Row], role: str) -> bool | None:
    """Whether the first row is a header, going by how it compares with the rest; None if that is unclear."""
    first, rest = rows[0].cells, [row.cells for row in rows[1:100] if len(row.cells) == len(rows[0].cells)]
    columns = [[cell for cell in column if not _is_missing(cell)] for column in zip(*rest, strict=True)]
    words = [
        not _is_missing(cell) and not is_number(cell)
        for cell, column in zip(first, columns, strict=False)
        if column and all(map(is_number, column))
    ]
    later = {cell for row in rows[1:] for cell in row.cells[:2]} if role == "edge" else set()
    recurs = any(cell in column for cell, column in zip(first, columns, strict=False))
    if later.intersection(first[:2]) - {""} and not any(words):
        return False
    if any(words):
        # One word among numbers, in a row that is otherwise like the rest, can be an id in a mixed column.
        return True if all(words) or not recurs else (False if words[0] and not any(words[1:]) else None)
    if not first[0] and role == "edge":
        return True
    shaped = any(
        _shape(cell) != cell and _shape(cell) in map(_shape, column)
        for cell, column in zip(first, columns, strict=False)
    )
    return False if recurs or shaped or any(map(is_number, first)) else None


def continuing(expected: Expected, names: Sequence[str]) -> Expected:
    """What to expect of a further file of a table whose header has these names."""
    return replace(expected, columns=[name for name in names if not is_position(name)], are_nodes=None)


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?", cell))


def _is_missing(cell: str) -> bool:
    return cell.lower() in ("", "\\n", *MISSING)


def _shape(cell: str) -> str:
    return "\0" * len(cell) if re.fullmatch(r"[0-9a-fA-F-]{12,}", cell) else re.sub(r"\d+", "\0", cell)


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))
