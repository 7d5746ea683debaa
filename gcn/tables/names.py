"""Which column is which."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from ..errors import InputError
from ..listing import listed
from .options import Column

_IDS = ("id", "nodeid", "node", "vertexid", "vertex")
_STEMS = "source target", "from to", "src dst", "src dest", "src tgt", "source destination", "start end"
_ENDS = [
    *(
        tuple(stem + suffix for stem in stems.split())
        for suffix in ("", "id", "node", "nodeid")
        for stems in _STEMS
    ),
    ("origin", "destination"),
    ("id1", "id2"),
    ("node1", "node2"),
]


def bare(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def is_position(column: Column) -> bool:
    return str(column).isascii() and str(column).isdigit()


def respelled(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Each wanted column's own name in a table that has it: as typed, or else in another letter case."""
    spelled = {bare(name): name for name in names} | {name: name for name in names}
    return {name: own for name in wanted if (own := spelled.get(name) or spelled.get(bare(name)))}


def usual_id(names: Sequence[str]) -> str | None:
    spelled = {bare(name): name for name in reversed(names)}
    return next((spelled[name] for name in _IDS if name in spelled), None)


def usual_ends(names: Sequence[str]) -> tuple[str, str] | None:
    spelled = {bare(name): name for name in reversed(names)}
    return next(((spelled[a], spelled[b]) for a, b in _ENDS if a in spelled and b in spelled), None)


def is_row_number(name: str) -> bool:
    """Whether this is what pandas or R call the index that they write first."""
    return bool(re.fullmatch(r"\(column 1\)|Unnamed: 0|__index_level_0__|index|#", name))


def distinct_names(cells: Sequence[str]) -> list[str]:
    """A header's cells, with its position in place of an empty name and after a repeated one."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        names[cell if cell and cell not in names else f"{cell} (column {position})".strip()] = None
    return list(names)


def find(column: Column, names: Sequence[str], option: str, table: str) -> str:
    """The name that an option means: as typed, in another letter case, or by position."""
    typed = str(column).strip()
    alike = [name for name in names if name == typed] or [
        name for name in names if bare(name) == bare(typed) != ""
    ]
    if len(alike) > 1 or any(name.startswith(f"{typed} (column ") for name in names):
        raise InputError(f"{table} has several columns named {typed!r}. Give --{option} a position from 1.")
    if alike:
        return alike[0]
    if is_position(typed) and 1 <= int(typed) <= len(names):
        return names[int(typed) - 1]
    hint = "".join(f" Did you mean {name!r}?" for name in get_close_matches(typed, names, 1))
    raise InputError(
        f"--{option}: {table} has no column {typed!r}.{hint} Its {len(names):,} columns are {listed(names)}. "
        "In a file with no header, give a position from 1."
    )
