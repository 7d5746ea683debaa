"""The node index: every node's id, label and split, in order. It is the one step that holds all nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..encoders import naming
from ..errors import InputError
from ..graph import UNLABELLED, Split
from ..limits import MAX_NODES, check_limit
from ..listing import listed
from ..splits import hash_split
from . import ids as node_ids
from . import scratch
from .columns import NodeColumns
from .labels import label_text, read_labels, read_split
from .pieces import Piece
from .seen import Seen, all_seen

_TOTALS = ("total", "totals", "total:", "grand total", "sum")


@dataclass(frozen=True)
class Nodes:
    """The index is an Arrow file at `uri`, with the columns id, label and split."""

    uri: str
    count: int
    classes: list[str]
    notes: list[str]


def index_nodes(
    pieces: Sequence[Piece], columns: NodeColumns | None, in_edges: Sequence[Seen], uri: str
) -> Nodes:
    """Indexes the node table's rows, and any other ids that were seen `in_edges`."""
    ids = all_seen(in_edges)
    in_table = 0
    classes: list[str] = []
    notes: list[str] = []
    labels, split = np.empty(0, np.int16), np.empty(0, np.int8)
    if columns:
        own, written, parts = zip(*(_read(piece, columns) for piece in pieces), strict=True)
        in_table = sum(map(len, own))
        ids = node_ids.joined([*own, ids])
        if columns.label:
            labels, classes, notes = read_labels(pa.chunked_array(written).combine_chunks(), columns.label)
        if columns.split:
            split = np.concatenate(parts)

    if in_table and (not len(labels) or labels[-1] == UNLABELLED):
        check_not_totals(pieces[-1], str(ids[in_table - 1]))
    order = node_ids.order(ids)
    ids = ids.take(order)
    repeats: Any = (
        np.flatnonzero(pc.equal(ids[1:], ids[:-1]).to_numpy(zero_copy_only=False)) if columns else []
    )
    if len(repeats):
        _check_repeats(ids, order, in_table, pieces)
        # What remains are ids in both tables. The node table's row stands.
        order[repeats] = np.minimum(order[repeats], order[np.add(repeats, 1)])
        kept = np.ones(len(ids), bool)
        kept[np.add(repeats, 1)] = False
        ids, order = ids.filter(kept), order[kept]
    check_limit(len(ids), MAX_NODES, "nodes")
    if not len(ids):
        raise InputError("The edge table names no nodes.")
    if len(ids) > in_table and not pa.types.is_integer(ids.type):
        notes += _check_spelling(ids)
    if columns and len(ids) > in_table:
        notes.append(
            f"Added {len(ids) - in_table:,} nodes that only the edges name, with no features or label."
        )

    labels = np.append(labels, np.int16(UNLABELLED)).take(order, mode="clip")
    if columns and columns.split:
        split = np.where(labels == UNLABELLED, 0, split.take(order, mode="clip")).astype(np.int8)
        if Split.TRAIN not in split:
            raise InputError(f"No labelled node has train in column {columns.split!r}.")
    else:
        split = hash_split(ids, labels)
    scratch.write_tables(uri, [pa.table({"id": ids, "label": labels, "split": split})])
    return Nodes(uri, len(ids), classes, notes)


def check_not_totals(last: Piece, last_id: str) -> None:
    """For a table's last row, where nothing else shows it to be a node."""
    if last_id.lower() in _TOTALS:
        raise InputError(
            f"{last.place(last.rows - 1)} looks like a row of totals. "
            "Remove it or, if it is a node, move it up."
        )


def are_nodes(ids: list[str], nodes: Nodes) -> list[bool]:
    found = scratch.shared(node_ids.Index.load, nodes.uri).find(node_ids.read_ids(pa.array(ids, pa.string())))
    return [bool(index != node_ids.UNKNOWN) for index in found]


def load_index(uri: str) -> pa.Table:
    return scratch.read_table(uri)


def _read(piece: Piece, columns: NodeColumns) -> tuple[pa.Array, pa.Array | None, np.ndarray | None]:
    table = piece.read(columns.keys)
    with naming(columns.id):
        ids = node_ids.read_ids(table[columns.id])
    if ids.null_count:
        row = pc.index(ids.is_null(), True).as_py()
        raise InputError(
            f"{piece.place(row)} has no id in column {columns.id!r}. Fill it in, or remove the row."
        )
    labels = label_text(table[columns.label], columns.label) if columns.label else None
    return (
        ids,
        labels,
        read_split(table[columns.split], columns.split, piece.place) if columns.split else None,
    )


def _check_spelling(ids: pa.Array) -> list[str]:
    """With no node table to check them against, a number spelled in two ways would be two nodes."""
    if decimal := node_ids.saved_as_decimal(ids, lambda whole: pc.is_in(whole, ids)):
        raise InputError(
            f"The edges have the id {decimal!r}, a whole number saved as a decimal. "
            "Save ids as text or, if it is a node of its own, list it in --nodes."
        )
    others = ids.filter(pc.invert(pc.ascii_is_decimal(ids)))
    if len(others) > min(10, len(ids) // 3) or not len(others):
        return []
    return [f"All ids are numbers except {listed(others.to_pylist())}, which became nodes too."]


def _check_repeats(ids: pa.Array, order: np.ndarray, in_table: int, pieces: Sequence[Piece]) -> None:
    own, rows = ids.filter(order < in_table), order[order < in_table]
    twice = np.flatnonzero(pc.equal(own[1:], own[:-1]).to_numpy(zero_copy_only=False))
    if len(twice):
        starts = np.cumsum([0, *(piece.rows for piece in pieces)])
        row = int(rows[twice[0] : twice[0] + 2].max())
        piece = int(np.searchsorted(starts, row, "right")) - 1
        raise InputError(
            f"{pieces[piece].place(row - starts[piece])} repeats the id {str(own[twice[0]])!r} "
            f"(repeated rows in all: {len(twice):,}). "
            "Each node needs one row: remove the others, or check --id."
        )
