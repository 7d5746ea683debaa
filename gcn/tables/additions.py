"""Tables of new nodes and edges, read whole, by the same rules as those that a graph was built from."""

import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..encoders import Encoders, cells, naming
from ..encoders.columns import Number
from ..errors import InputError
from ..listing import listed
from ..store.draft import Draft
from .columns import edge_columns, expected_edges, node_columns
from .edges import read_ends, read_weights
from .header import Expected
from .layout import Layout, first_layout
from .names import is_position, respelled
from .nodes import check_not_totals
from .options import TableOptions
from .pieces import Piece, cut_table
from .sources import find_files
from .workers import BLOCK_SIZE, Steps, Threads

AreNodes = Callable[[list[str]], list[bool]]


def read_nodes(
    table: Any,
    encoders: Encoders,
    extra: Collection[str] = (),
    are_nodes: AreNodes | None = None,
    **options: Any,
) -> pa.Table:
    """A node table as `id` (text), the encoders' columns (typed), and those of the `extra` that it has.

    `are_nodes` says which of some ids the graph has already.
    `options` are those of TableOptions, of which id, node_header, decimal and encoding matter here.
    """
    chosen = TableOptions(**options).tidied()
    named = [*filter(None, [chosen.id]), *(name for name in encoders.kinds if not is_position(name))]
    expected = Expected("node", named or list(encoders.kinds), chosen.node_header, chosen.encoding)
    with _opened(table, expected) as (layout, read):
        id_ = node_columns(layout, TableOptions(id=chosen.id)).id
        own = respelled([*encoders.kinds, *extra], layout.names)
        if missing := [name for name in encoders.kinds if name not in own]:
            raise InputError(
                f"{layout.file.name} lacks feature columns that the model needs: {listed(missing)}."
            )
        names = list(dict.fromkeys([id_, *own.values()]))
        pieces = read(names)
        whole = pa.concat_tables([piece.read(names) for piece in pieces], promote_options="permissive")
        ids = pa.concat_arrays([_ids(piece, piece.read([id_])[id_]) for piece in pieces])
        if not (are_nodes and are_nodes([str(ids[-1])])[0]):
            check_not_totals(pieces[-1], str(ids[-1]))
    columns = {name: cells.plain(whole[found]) for name, found in own.items()}
    for encoder in encoders.encoders:
        column = columns[encoder.column]
        with naming(encoder.column, f"Correct {layout.file.name}."):
            if isinstance(encoder, Number) and cells.is_text(column):
                encoder = replace(
                    encoder, decimal=chosen.decimal or _decimal(column, layout, encoder.decimal)
                )
            columns[encoder.column] = encoder.typed(column)
    return pa.table(columns | {"id": ids}).select(["id", *(name for name in columns if name != "id")])


def read_edges(table: Any, are_nodes: AreNodes | None = None, **options: Any) -> pa.Table:
    """An edge table as `source` and `target` (text), and `weight` where that option names a column.

    `are_nodes` says which of some ids are nodes, which helps to tell a header from an edge.
    """
    chosen = TableOptions(**options).tidied()
    expected = replace(expected_edges(chosen), are_nodes=are_nodes)
    with _opened(table, expected) as (layout, read):
        columns, tables = edge_columns(layout, chosen), []
        for piece in read(columns.names):
            tables.append(
                pa.table([_ids(piece, ids) for ids in read_ends(piece, columns)], ["source", "target"])
            )
            if columns.weight:
                weight, counted = read_weights(piece, columns.weight, chosen.decimal or layout.decimal)
                tables[-1] = tables[-1].append_column("weight", [weight]).filter(counted)
    return pa.concat_tables(tables)


@contextmanager
def _opened(table: Any, expected: Expected) -> Iterator[tuple[Layout, Callable[[list[str]], list[Piece]]]]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        files = find_files(table, expected.role, Path(folder))
        layout, steps = first_layout(files, expected), Steps(Threads(), Draft(folder, folder), BLOCK_SIZE)
        yield layout, lambda columns: cut_table(steps, files, layout, expected, columns).pieces


def _decimal(column: pa.Array, layout: Layout, trained: str) -> str:
    """The mark for cells such as 1,234. The file may come from another locale than training's did."""
    if layout.shows_decimal:
        return layout.decimal or trained
    mark = "," if cells.matches(column, ",").true_count else "."
    return trained if mark == trained else cells.decimal_mark(column, layout.decimal if mark == "," else None)


def _ids(piece: Piece, column: Any) -> pa.Array:
    ids = cells.text(column)
    if ids.null_count:
        raise InputError(f"{piece.place(pc.index(ids.is_null(), True).as_py())} has an empty id.")
    return ids
