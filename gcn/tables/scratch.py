"""What tasks leave for later tasks, as files in the snapshot's draft: workers share nothing else."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..files import is_local, locate, reading, writing

T = TypeVar("T")
_loading = threading.RLock()


def write_tables(uri: str, tables: Sequence[pa.Table]) -> str:
    """An Arrow file with one batch for each table, so that each can be read alone."""
    with writing(uri) as file, pa.ipc.new_file(file, tables[0].schema) as writer:
        for table in tables:
            arrays = [
                column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table
            ]
            writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=table.schema))
    return uri


def read_table(uri: str, columns: Sequence[str] | None = None, batch: int | None = None) -> pa.Table:
    with pa.memory_map(uri) if is_local(uri) else reading(uri, in_order=batch is None) as file:
        reader = pa.ipc.open_file(file)
        table = reader.read_all() if batch is None else pa.Table.from_batches([reader.get_batch(batch)])
    return table if columns is None else table.select(columns)


def write_arrays(uri: str, *arrays: NDArray[Any]) -> str:
    """The arrays' bytes, end to end."""
    with writing(uri) as file:
        for array in arrays:
            file.write(np.ascontiguousarray(array).view(np.uint8))
    return uri


def read_spans(spans: Sequence[tuple[str, int, int]], dtype: Any) -> list[NDArray[Any]]:
    """For each (uri, start, stop), the array in those bytes. An object store serves them all at once."""
    if not spans:
        return []
    if is_local(spans[0][0]):
        size = np.dtype(dtype).itemsize
        return [np.fromfile(uri, dtype, (stop - start) // size, offset=start) for uri, start, stop in spans]
    uris, starts, stops = map(list, zip(*spans, strict=True))
    contents = locate(uris[0])[0].cat_ranges(uris, starts, stops)
    for content in contents:
        if isinstance(content, Exception):
            raise content
    return [np.frombuffer(content, dtype) for content in contents]


def shared(load: Callable[..., T], *arguments: Any) -> T:
    """Loads a vector over all nodes once in each process, not once in each task."""
    with _loading:
        loaded: T = _remembered(load, *arguments)
    return loaded


def forget() -> None:
    """Frees what `shared` holds in this process."""
    _remembered.cache_clear()


@lru_cache(maxsize=4)
def _remembered(load: Callable[..., Any], *arguments: Any) -> Any:
    return load(*arguments)
