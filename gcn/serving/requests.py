"""Reading a request. MLflow passes on much that its signatures seem to forbid, so all is checked here."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..blocks import check_weights
from ..encoders import Encoders, cells, naming
from ..encoders.columns import Number, Tags
from ..errors import InputError
from ..limits import check_limit
from ..listing import listed
from .enlarged import Edges

LISTS = ("neighbors", "weights", "directions")
DIRECTIONS = ("in", "out", "both")
Locate = Callable[[pa.Array], NDArray[np.int32]]


def sent_as(encoders: Encoders) -> dict[str, str]:
    """Each feature column's name in a request, where a few names are taken."""
    return {name: f"feature_{name}" if name in ("id", *LISTS) else name for name in encoders.kinds}


def as_frame(request: Any) -> pd.DataFrame:
    """A table from a list of rows, from columns, or from one row."""
    if isinstance(request, pd.DataFrame):
        return request
    if isinstance(request, Mapping):
        request = _plain(request)
        request = request if isinstance(request.get("id"), list) else [request]
    elif isinstance(request, list):
        request = [_plain(row) if isinstance(row, Mapping) else row for row in request]
    try:
        return pd.DataFrame(request)
    except (ValueError, TypeError) as error:
        raise InputError(f"The request must be a table with a column named 'id': {error}.") from None


def _plain(cells: Mapping[str, Any]) -> dict[str, Any]:
    """MLflow's server wraps every value of `inputs` in an array, even a single one."""
    return {name: cell.tolist() if isinstance(cell, np.ndarray) else cell for name, cell in cells.items()}


def ids_of(request: pd.DataFrame) -> pa.ChunkedArray:
    try:
        column = request["id"].array
    except KeyError:
        raise InputError("The request needs a column named 'id'.") from None
    except AttributeError:
        raise InputError("The request has more than one column named 'id'.") from None
    if isinstance(column, pd.arrays.ArrowStringArray) and not (ids := column.__arrow_array__()).null_count:
        return ids
    return pa.chunked_array([_ids(column)])


def _ids(column: Any) -> pa.Array:
    if pd.isna(column).any():
        raise InputError(f"Row {pd.isna(column).argmax() + 1} of the request has an empty id.")
    values = np.asarray(column)
    if values.dtype.kind in "iu":
        return pa.array(values).cast(pa.large_string())
    # Floats may have lost digits, so their text could name another node.
    if len(values) and not all(isinstance(id_, str) or _is_integer(id_) for id_ in values):
        raise InputError("Every id must be text or a whole number.")
    return pa.array(map(str, values), pa.large_string())


def _is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def new_rows(rows: pd.DataFrame, encoders: Encoders) -> pa.Table:
    """The features and lists of new nodes, under their names in the request."""
    if not rows.columns.is_unique:
        raise InputError(f"The request has the column {rows.columns[rows.columns.duplicated()][0]!r} twice.")
    rows = rows.rename(columns=str)
    wanted = dict.fromkeys([*sent_as(encoders).values(), *LISTS])
    absent = [name for name in LISTS if name not in rows]
    for name in rows.columns:
        if name not in wanted and (close := get_close_matches(name.lower(), absent, 1, 0.9)):
            raise InputError(f"The request has a column {name!r}. Did you mean {close[0]!r}?")
    columns = {}
    for name, column in rows.items():
        if name in wanted:
            with naming(name):
                columns[name] = _arrow(column)
    return pa.table(columns) if columns else pa.table({"id": pa.nulls(len(rows))})


def _arrow(column: pd.Series) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # JSON lets one column or list mix numbers and text.
        pass
    try:
        return pa.array(map(_as_text, column))
    except pa.ArrowException:
        raise InputError("some cells are lists and others are not") from None


def _as_text(cell: Any) -> Any:
    if isinstance(cell, list | tuple | np.ndarray):
        return list(map(_as_text, cell))
    return None if pd.isna(cell) else str(cell)


def edges_of(rows: pa.Table, ids: pa.Array, first: int, locate: Locate, directed: bool, limit: int) -> Edges:
    """The edges in the lists of new nodes, which are numbered from `first`."""
    neighbors = _lists(rows, "neighbors")
    own = pc.list_parent_indices(neighbors).to_numpy()
    check_limit(len(own), limit, "neighbors in the request", "Send several smaller requests.")

    def place(at: int) -> str:
        return f"A neighbor of {ids[own[at]].as_py()[:60]!r}"

    def beside(name: str) -> tuple[pa.Array, NDArray[np.bool_]]:
        """The items of another list column, and which neighbors have one."""
        lists = _lists(rows, name)
        given = lists.is_valid().to_numpy(zero_copy_only=False)
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        if len(wrong := np.flatnonzero(given & (lengths != np.bincount(own, minlength=len(ids))))):
            raise InputError(
                f"The lists 'neighbors' and {name!r} of {ids[wrong[0]].as_py()[:60]!r} differ in length."
            )
        return lists.flatten(), given[own]

    others = _neighbor_ids(neighbors.flatten(), place)
    other, node = locate(others), (first + own).astype(np.int32)
    if (other < 0).any():
        raise InputError(
            f"{place(int(other.argmin()))} is neither in the model's graph nor among the new nodes. "
            f"Unknown: {listed(pc.unique(others.filter(other < 0)).to_pylist())}."
        )

    weight, kept = None, np.ones(len(own), bool)
    items, given = beside("weights")
    if given.any():
        weight = np.ones(len(own))
        with naming("weights"):
            weight[given] = Number("weights").typed(cells.plain(items)).to_numpy(zero_copy_only=False)
        kept = check_weights(weight, place)

    direction = np.zeros(len(own), np.int32)
    items, given = beside("directions")
    if given.any():
        if not directed:
            raise InputError("The model's graph is undirected. Leave out the column 'directions'.")
        direction[given] = pc.index_in(cells.text(items), pa.array(DIRECTIONS)).fill_null(-1)
        if (direction < 0).any():
            raise InputError(
                f"{place(int(direction.argmin()))} has a direction other than {listed(DIRECTIONS)}."
            )
    inward, outward = kept & (direction != 1), kept & (direction != 0)
    # Two new nodes may both list the edge between them. It counts once, as its target lists it.
    outward &= ~np.isin(node.astype(np.int64) << 32 | other, (other.astype(np.int64) << 32 | node)[inward])
    return Edges(
        np.concatenate([other[inward], node[outward]]),
        np.concatenate([node[inward], other[outward]]),
        None if weight is None else np.concatenate([weight[inward], weight[outward]]),
    )


def _lists(rows: pa.Table, name: str) -> pa.Array:
    if name not in rows.column_names:
        return pa.nulls(len(rows), pa.list_(pa.string()))
    with naming(name):
        column = cells.plain(rows[name])
        return column if cells.is_list(column) else Tags(name).typed(column)


def _neighbor_ids(items: pa.Array, place: Callable[[int], str]) -> pa.Array:
    if items.null_count:
        raise InputError(f"{place(pc.index(items.is_null(), True).as_py())} has an empty id.")
    if pa.types.is_floating(items.type) or pa.types.is_nested(items.type):
        raise InputError("Every neighbor must be an id: text or a whole number.")
    with naming("neighbors"):
        return items.cast(pa.large_string())
