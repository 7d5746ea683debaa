"""Node ids. An id is its text; where all are plain integers they are held as such, which is much faster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..encoders import cells
from . import scratch
from .hashing import Hashed, TextTable

UNKNOWN = -1
# Up to here Arrow, which builds its hash table anew for each call, beats loading numba.
FEW_IDS = 200_000
_PLAIN_INTEGER = r"^(0|-?[1-9]\d*)$"


def read_ids(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Integers if every id is a plain one, or else text. An empty cell is null."""
    array = cells.plain(column)
    if not (pa.types.is_integer(array.type) and array.type != pa.uint64()):
        array = array if cells.is_text(array) else cells.text(array)
        array = _as_integers(array)
    return array if cells.is_text(array) or array.type == pa.int32() else array.cast(pa.int64())


def _as_integers(texts: pa.Array) -> pa.Array:
    # A cast that fails is slow, so a glance at the first cells comes first.
    if cells.matches(texts[:100], _PLAIN_INTEGER).false_count or texts.null_count == len(texts):
        return texts
    try:
        integers = texts.cast(pa.int64())
    except pa.ArrowInvalid:
        return texts
    # The cast also takes 007, +7, -0 and 0x7, none of which starts with a digit from 1 to 9.
    odd = pc.less(texts, "1")
    return texts if cells.matches(texts.filter(odd), _PLAIN_INTEGER).false_count else integers


def joined(arrays: Sequence[pa.Array]) -> pa.Array:
    """One array of ids: integers if all parts are, or else text."""
    kind = pa.int64() if all(pa.types.is_integer(array.type) for array in arrays) else pa.large_string()
    return pa.concat_arrays([array.cast(kind) for array in arrays])


def order(ids: pa.Array) -> NDArray[Any]:
    """The positions that put ids in order: by value where all are plain integers, or else by code point."""
    if pa.types.is_integer(ids.type):
        return np.argsort(ids.to_numpy())
    if pc.ascii_is_decimal(ids).false_count or cells.matches(ids, _PLAIN_INTEGER).false_count:
        return np.asarray(pc.sort_indices(ids))
    keys = pa.table({"digits": pc.binary_length(ids), "id": ids})  # integers too long for 64 bits
    return np.asarray(pc.sort_indices(keys, [("digits", "ascending"), ("id", "ascending")]))


def distinct(texts: pa.Array) -> pa.Array:
    return pc.unique(texts) if len(texts) <= FEW_IDS else texts.filter(~TextTable(Hashed.of(texts)).repeats)


class Index:
    """Finds ids among the graph's, which are distinct and in order."""

    def __init__(self, ids: pa.Array) -> None:
        self._ids, self._integers = ids, pa.types.is_integer(ids.type)
        self._slots: NDArray[np.int32] | None = None
        self._texts: TextTable | None = None
        if self._integers and ids[-1].as_py() - ids[0].as_py() < 8 * len(ids) + 1024:
            self._slots = np.full(ids[-1].as_py() - ids[0].as_py() + 1, UNKNOWN, np.int32)
            self._slots[ids.to_numpy() - ids[0].as_py()] = np.arange(len(ids), dtype=np.int32)
        elif len(ids) > FEW_IDS:
            self._texts = TextTable(self._hashed(ids))

    @classmethod
    def load(cls, uri: str) -> "Index":
        return cls(scratch.read_table(uri, ["id"])["id"].chunk(0))

    def find(self, ids: pa.Array) -> NDArray[Any]:
        """Each id's index, or UNKNOWN."""
        if self._integers and cells.is_text(ids):
            plain = pc.if_else(cells.matches(ids, r"^(0|-?[1-9]\d{0,18})$"), ids, None).cast(
                pa.decimal128(19)
            )
            fits = pc.and_(pc.less_equal(plain, 2**63 - 1), pc.greater_equal(plain, -(2**63)))
            ids = pc.if_else(fits, plain, None).cast(pa.int64())
        if ids.null_count:
            found = np.full(len(ids), UNKNOWN, np.int32)
            found[ids.is_valid().to_numpy(zero_copy_only=False)] = self.find(ids.drop_null())
            return found
        if not len(ids):
            return np.empty(0, np.int32)
        if self._slots is not None:
            values, lowest, highest = ids.to_numpy(), self._ids[0].as_py(), self._ids[-1].as_py()
            if lowest <= int(values.min()) and int(values.max()) <= highest:
                places = values - lowest if lowest else values
                return places if len(self._slots) == len(self._ids) else self._slots.take(places)
            values = values.astype(np.int64)
            inside = (values >= lowest) & (values <= highest)
            return np.where(inside, self._slots.take(values - lowest, mode="clip"), UNKNOWN)
        if self._texts:
            return self._texts.find(self._hashed(ids))
        return np.asarray(pc.index_in(ids.cast(self._ids.type), self._ids).fill_null(UNKNOWN))

    def _hashed(self, ids: pa.Array) -> Hashed:
        """Integers that lie far apart are looked up as texts of 8 bytes."""
        if not self._integers:
            return Hashed.of(ids.cast(pa.string()) if pa.types.is_integer(ids.type) else ids)
        buffers = [None, pa.py_buffer(np.arange(len(ids) + 1) * 8), pa.py_buffer(np.asarray(ids, np.int64))]
        return Hashed.of(pa.Array.from_buffers(pa.large_binary(), len(ids), buffers))


@dataclass(frozen=True)
class Seen:
    """A file with the distinct ids of one piece: a bitmap of small integers, or else text in hash buckets."""

    uri: str
    bitmap: bool


def note_distinct(ends: Sequence[pa.Array], buckets: int, most_bits: int, uri: str) -> Seen:
    ends = [ids.drop_null() for ids in ends]
    if all(pa.types.is_integer(ids.type) for ids in ends):
        values = [ids.to_numpy() for ids in ends]
        highest = max(int(part.max(initial=0)) for part in values)
        if highest < most_bits and min(part.min(initial=0) for part in values) >= 0:
            seen = np.zeros(highest + 1, bool)
            for part in values:
                seen[part] = True
            return Seen(scratch.write_tables(uri, [pa.table({"bits": np.packbits(seen)})]), True)
        ordered = np.sort(np.concatenate(values))
        texts = pa.array(ordered[np.append(True, ordered[1:] != ordered[:-1])]).cast(pa.large_string())
    else:
        texts = distinct(joined(ends))
    if buckets == 1:
        return Seen(scratch.write_tables(uri, [pa.table({"id": texts})]), False)
    # The table's slots come from the low bits of the hash, so the buckets must not.
    bucket = ((Hashed.of(texts).hashes >> 48) % buckets).astype(np.uint16)
    texts, bounds = (
        texts.take(np.argsort(bucket, kind="stable")),
        np.cumsum(np.bincount(bucket, minlength=buckets)),
    )
    tables = [pa.table({"id": texts[start:stop]}) for start, stop in zip([0, *bounds], bounds, strict=False)]
    return Seen(scratch.write_tables(uri, tables), False)


def merge_bucket(seen: Sequence[Seen], bucket: int, uri: str) -> Seen:
    texts = joined([scratch.read_table(part.uri, batch=bucket)["id"].chunk(0) for part in seen])
    return Seen(scratch.write_tables(uri, [pa.table({"id": distinct(texts)})]), False)


def all_seen(seen: Sequence[Seen]) -> pa.Array:
    """The distinct ids in bitmaps and merged buckets."""
    bits = np.zeros(0, np.uint8)
    for part in seen:
        if part.bitmap:
            own = scratch.read_table(part.uri)["bits"].to_numpy()
            bits = np.pad(bits, (0, len(own) - len(bits))) if len(own) > len(bits) else bits
            bits[: len(own)] |= own
    integers = pa.array(np.flatnonzero(np.unpackbits(bits).view(bool)))
    texts = [scratch.read_table(part.uri)["id"].chunk(0) for part in seen if not part.bitmap]
    if not texts:
        return integers
    return _as_integers(distinct(joined([integers, *texts])) if len(integers) else joined(texts))
