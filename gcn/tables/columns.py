"""The part that each column of the two tables plays."""

from dataclasses import dataclass

from ..errors import InputError
from ..listing import listed
from .header import Expected
from .layout import Layout
from .names import bare, find, is_row_number, usual_ends, usual_id
from .options import Column, TableOptions


@dataclass(frozen=True)
class NodeColumns:
    """`features` are the candidates. They were `chosen` if the user listed them."""

    id: str
    label: str | None
    split: str | None
    features: list[str]
    chosen: bool
    categorical: list[str]
    notes: list[str]

    @property
    def keys(self) -> list[str]:
        return [name for name in (self.id, self.label, self.split) if name]


@dataclass(frozen=True)
class EdgeColumns:
    source: str
    target: str
    weight: str | None
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return [name for name in (self.source, self.target, self.weight) if name]


def expected_nodes(options: TableOptions) -> Expected:
    named = options.id, options.label, options.split, *options.features, *options.ignore, *options.categorical
    return Expected(
        "node", [column for column in named if column is not None], options.node_header, options.encoding
    )


def expected_edges(options: TableOptions) -> Expected:
    named = options.source, options.target, options.weight
    given = [column for column in named if column is not None]
    return Expected(
        "edge", given, options.edge_header, options.encoding, (options.source or 1, options.target or 2)
    )


def node_columns(layout: Layout, options: TableOptions) -> NodeColumns:
    names, table, notes = layout.names, layout.file.name, list(layout.notes)
    id_, label, split = (
        _find(layout, option, getattr(options, option)) for option in ("id", "label", "split")
    )
    chosen, ignored, categorical = (
        [find(column, names, option, table) for column in getattr(options, option)]
        for option in ("features", "ignore", "categorical")
    )
    if not (id_ := id_ or usual_id(names)):
        id_ = names[0]
        notes.append(f"Took column {id_!r} of {table} as the id. Pass --id if it is another.")
    _check_distinct({"id": id_, "label": label, "split": split}, table)
    if given := next((name for name in chosen if name in (label, split)), None):
        raise InputError(f"--features cannot hold {given!r}: it is the label or the split, and would leak.")
    left_out = {id_, label, split, *ignored} if not chosen else set(ignored)
    features = [name for name in dict.fromkeys(chosen or names) if name not in left_out]
    if label and not split and (unused := next((name for name in names if bare(name) == "split"), None)):
        notes.append(f"Column {unused!r} does not decide the split. Pass --split {unused} if it should.")
    return NodeColumns(id_, label, split, features, bool(chosen), categorical, notes)


def edge_columns(layout: Layout, options: TableOptions) -> EdgeColumns:
    names, table, notes = layout.names, layout.file.name, list(layout.notes)
    source, target, weight = (
        _find(layout, key, getattr(options, key)) for key in ("source", "target", "weight")
    )
    if not (source and target):
        free = [name for name in names if name not in (source, target, weight)]
        usual = [name for name in usual_ends(names) or () if name in free]
        # Beside two more columns, an id or a row number is the edge's own.
        own = [name for name in free[:1] if is_row_number(name) or bare(name) in ("id", "edgeid")]
        spare = usual or (free[len(own) :] if len(free) > (not source) + (not target) else free)
        if len(spare) < (not source) + (not target):
            raise InputError(
                f"{table} needs two columns for an edge's ends, and has {listed(names)}. "
                "Separate its cells with commas, semicolons, tabs or spaces."
            )
        source, target = source or spare[0], target or spare[-1 if usual else not source]
        if not usual:
            notes.append(
                f"Took columns {source!r} and {target!r} of {table} as source and target. "
                "Pass --source and --target if they are others."
            )
    _check_distinct({"source": source, "target": target, "weight": weight}, table)
    if not weight and (unused := [name for name in names if name not in (source, target)]):
        notes.append(
            f"The edges are unweighted. To use one of their columns {listed(unused, 5)}, pass --weight."
        )
    return EdgeColumns(source, target, weight, notes)


def _find(layout: Layout, option: str, column: Column | None) -> str | None:
    return None if column is None else find(column, layout.names, option, layout.file.name)


def _check_distinct(roles: dict[str, str | None], table: str) -> None:
    for name in filter(None, roles.values()):
        if len(both := [role for role in roles if roles[role] == name]) > 1:
            raise InputError(
                f"Column {name!r} of {table} cannot be both the {both[0]} and the {both[1]}. "
                f"Check --{both[0]} and --{both[1]}."
            )
