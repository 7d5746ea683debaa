"""The Parquet files of a snapshot. Each holds a range of rows, and its name gives its place in the order."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..blocks import Block
from ..files import writing
from ..matrices import Matrix

ADJACENCY, NODES, FEATURES, RAW = "adjacency", "nodes", "features/encoded", "features/raw"
SPLIT_NAMES = ("train", "validation", "test")


class Part(NamedTuple):
    path: str
    rows: int
    bytes: int


def write_adjacency(folder: str, number: int, block: Block, values: NDArray[np.float32]) -> Part:
    weight = block.weight.astype(np.float32, copy=False)
    table = _required(row=block.rows, col=block.cols, value=values, weight=weight)
    # `col` and `value` hardly compress, and they are most of what there is to write and read.
    return _write(folder, ADJACENCY, number, table, ordered="row", compressed=["weight"])


def write_nodes(
    folder: str,
    number: int,
    first: int,
    ids: pa.Array,
    labels: NDArray[Any],
    classes: Sequence[str],
    split: NDArray[np.int8],
    degree: NDArray[np.float32],
) -> Part:
    columns = {
        "index": np.arange(first, first + len(ids), dtype=np.int32),
        "id": ids.cast(pa.string()),
        "label": pa.array(classes, pa.string()).take(pa.array(labels, mask=labels < 0)),
        "split": pa.array([None, *SPLIT_NAMES]).take(split),
        "degree": degree,
    }
    return _write(folder, NODES, number, pa.table(columns), "index", ["id", "degree"], ["label", "split"])


def write_features(folder: str, number: int, first: int, features: Matrix) -> Part:
    rows = np.arange(first, first + features.shape[0], dtype=np.int32)
    if isinstance(features, np.ndarray):
        values = pa.FixedSizeListArray.from_arrays(features.ravel(), features.shape[1])
        return _write(folder, FEATURES, number, _required(row=rows, values=values), "row")
    rows, cols = np.repeat(rows, np.diff(features.indptr)), features.indices.astype(np.int32, copy=False)
    table = _required(row=rows, col=cols, value=features.data)
    return _write(folder, FEATURES, number, table, "row", ["col", "value"])


def write_raw(folder: str, number: int, columns: pa.Table) -> Part:
    text = [field.name for field in columns.schema if field.type == pa.string()]
    return _save(folder, RAW, number, columns, write_statistics=False, use_dictionary=text)


def _required(**columns: Any) -> pa.Table:
    """Columns that may hold no null are written without a validity level for each value."""
    table = pa.table(columns)
    return pa.Table.from_arrays(table.columns, schema=pa.schema(f.with_nullable(False) for f in table.schema))


def _write(
    folder: str,
    kind: str,
    number: int,
    table: pa.Table,
    ordered: str,
    compressed: Sequence[str] = (),
    repeating: Sequence[str] = (),
) -> Part:
    return _save(
        folder,
        kind,
        number,
        table,
        column_encoding={ordered: "DELTA_BINARY_PACKED"},
        write_statistics=[ordered],
        compression={name: "snappy" if name in compressed else "none" for name in table.column_names},
        use_dictionary=list(repeating),
        max_rows_per_page=1 << 17,
    )


def _save(folder: str, kind: str, number: int, table: pa.Table, **options: Any) -> Part:
    path = f"{kind}/part-{number:05}.parquet"
    with writing(f"{folder}/{path}") as file:
        pq.write_table(table, file, write_page_checksum=True, **options)
        return Part(path, len(table), file.tell())
