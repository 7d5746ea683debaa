"""Reading a snapshot: each part is decoded straight into its place in the final arrays."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..encoders import Encoders
from ..errors import InputError
from ..files import reading
from ..graph import UNLABELLED, Graph
from ..matrices import Matrix, as_matrix, csr, index_type, stack_rows
from . import parts
from .snapshot import ENCODERS, Snapshot, read_file

Location = str | os.PathLike[str] | Snapshot
Allocate = Callable[[tuple[int, ...], Any], NDArray[Any]]

_CELLS_AT_ONCE = 1 << 22
_MOST_THREADS = 8


def load(uri: Location, mapped: bool | None = None, encoders: Encoders | None = None) -> Graph:
    """The graph of a snapshot.

    Args:
        mapped: Keep the adjacency and features in temporary files instead of memory. By default that
            happens where they would take more than a quarter of it.
        encoders: Encode the raw columns with these, such as an older model's, not with the snapshot's own.
    """
    from ..memory import capacity, on_disk

    stored = _Stored.open(uri)
    snapshot, own = stored.snapshot, load_encoders(stored.snapshot)
    if mapped is None:
        features_size = 8 * stored.rows(parts.FEATURES) if own.sparse else 4 * snapshot.nodes * own.width
        mapped = 12 * stored.rows(parts.ADJACENCY) + features_size > capacity() / 4

    def allocate(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
        return on_disk(shape, dtype) if mapped and all(shape) else np.empty(shape, dtype)

    adjacency, weight = stored.sparse(parts.ADJACENCY, snapshot.nodes, allocate, "weight")
    if encoders is None or encoders == own:
        features = stored.features(own, allocate)
    elif not encoders.width:
        features = stored.features(encoders, allocate)
    else:
        features = stack_rows([encoders.encode(table) for table in raw_columns(snapshot)])
    nodes = pa.concat_tables(stored.read(path) for path, _ in stored.parts(parts.NODES))
    classes = stored.manifest["class_names"]
    labels = pc.index_in(nodes["label"], pa.array(classes, pa.string())).fill_null(UNLABELLED)
    split = pc.index_in(nodes["split"], pa.array([None, *parts.SPLIT_NAMES]))
    wide = nodes["id"].nbytes >= 2**31
    return Graph(
        adjacency=adjacency,
        weight=weight,
        degree=nodes["degree"].to_numpy().copy(),
        features=features,
        labels=labels.to_numpy().astype(np.int64),
        classes=tuple(classes),
        split=split.to_numpy().astype(np.int8),
        ids=nodes["id"].cast(pa.large_string() if wide else pa.string()).combine_chunks(),
        directed=snapshot.directed,
        name=snapshot.name,
    )


def load_encoders(uri: Location) -> Encoders:
    snapshot = uri if isinstance(uri, Snapshot) else Snapshot.open(uri)
    return Encoders.from_json(read_file(f"{snapshot.uri}/{ENCODERS}"))


def raw_columns(uri: Location) -> Iterator[pa.Table]:
    """The typed columns that features are made from, in node order, a bounded table at a time.

    Columns that were left out as identifiers or constants are there too: an older model may need them.
    """
    stored = _Stored.open(uri)
    for path, _ in stored.parts(parts.RAW):
        yield stored.read(path)
    if not stored.parts(parts.RAW):
        width = stored.snapshot.features
        features = stored.features(load_encoders(stored.snapshot), np.empty)
        step = max(1, _CELLS_AT_ONCE // max(1, width))
        for first in range(0, stored.snapshot.nodes, step):
            rows = as_matrix(features[first : first + step], sparse=False).ravel()
            yield pa.table({"features": pa.FixedSizeListArray.from_arrays(rows, width)} if width else {})


@dataclass(frozen=True)
class _Stored:
    snapshot: Snapshot
    manifest: dict[str, Any]

    @classmethod
    def open(cls, uri: Location) -> "_Stored":
        snapshot = uri if isinstance(uri, Snapshot) else Snapshot.open(uri)
        return cls(snapshot, snapshot.manifest())

    def parts(self, kind: str) -> list[tuple[str, slice]]:
        """Each part's path, and the place of its rows among those of all parts."""
        files = [file for file in self.manifest["files"] if file["path"].startswith(f"{kind}/")]
        ends = accumulate(file["rows"] for file in files)
        return [(file["path"], slice(end - file["rows"], end)) for file, end in zip(files, ends, strict=True)]

    def rows(self, kind: str) -> int:
        return max((span.stop for _, span in self.parts(kind)), default=0)

    def read(self, path: str) -> pa.Table:
        try:
            with reading(f"{self.snapshot.uri}/{path}") as file:
                return pq.ParquetFile(file, page_checksum_verification=True).read(use_threads=False)
        except (OSError, pa.ArrowInvalid) as error:
            if isinstance(error, OSError) and error.errno and not isinstance(error, FileNotFoundError):
                raise
            raise InputError(
                f"The stored graph at {self.snapshot.uri} is damaged: cannot read {path} ({error}). "
                "Delete that folder, and prepare the graph again."
            ) from None

    def each_part(self, kind: str, place: Callable[[pa.Table, slice], None]) -> None:
        with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
            list(pool.map(lambda part: place(self.read(part[0]), part[1]), self.parts(kind)))

    def sparse(self, kind: str, width: int, allocate: Allocate, *extra: str) -> tuple[Any, ...]:
        """The CSR matrix of parts in coordinate form, followed by their `extra` columns."""
        entries = self.rows(kind)
        types = {"col": index_type(entries), **dict.fromkeys(["value", *extra], np.float32)}
        arrays = {name: allocate((entries,), dtype) for name, dtype in types.items()}
        indptr = np.zeros(self.snapshot.nodes + 1, index_type(entries))

        def place(table: pa.Table, span: slice) -> None:
            if len(table):
                for name, array in arrays.items():
                    np.concatenate([chunk.to_numpy() for chunk in table[name].chunks], out=array[span])
                rows = table["row"].to_numpy()
                covered = np.arange(rows[0], rows[-1] + 1, dtype=np.int32)
                indptr[rows[0] + 1 : rows[-1] + 2] = span.start + np.searchsorted(rows, covered, "right")

        self.each_part(kind, place)
        np.maximum.accumulate(indptr, out=indptr)  # for empty rows between parts
        return csr(arrays["value"], arrays["col"], indptr, width), *(arrays[name] for name in extra)

    def features(self, encoders: Encoders, allocate: Allocate) -> Matrix:
        if not encoders.width:
            return np.zeros((self.snapshot.nodes, 0), np.float32)
        if encoders.sparse:
            return self.sparse(parts.FEATURES, encoders.width, allocate)[0]
        features = allocate((self.snapshot.nodes, encoders.width), np.float32)

        def place(table: pa.Table, span: slice) -> None:
            chunks = [chunk.flatten().to_numpy() for chunk in table["values"].chunks]
            np.concatenate(chunks, out=features[span].reshape(-1))

        self.each_part(parts.FEATURES, place)
        return features
