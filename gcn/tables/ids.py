"""Node ids. An id is its text; where all are plain integers they are held as such, which is much faster."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..encoders import cells
from . import scratch
from .hashing import Hashed, TextTable, as_words

UNKNOWN = -1
# Up to here Arrow, which builds its hash table anew for each call, beats loading numba.
FEW_IDS = 200_000
_PLAIN_INTEGER = r"^(0|-?[1-9]\d*)$"


def read_ids(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Integers if every id is a plain one, or else text. An empty cell is null."""
    array = cells.plain(column)
    if not (pa.types.is_integer(array.type) and array.type != pa.uint64()):
        array = array if cells.is_text(array) else cells.text(array)
        array = as_integers(array)
    return array if cells.is_text(array) or array.type == pa.int32() else array.cast(pa.int64())


def as_integers(texts: pa.Array) -> pa.Array:
    """The texts as integers if all are plain ones, or else as they are."""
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


def saved_as_decimal(ids: pa.Array, are_nodes: Callable[[pa.Array], Any]) -> str | None:
    """The first id such as 7.0 where 7 is a node, or such as 1.2E+15."""
    data = cells.text_bytes(ids)
    if ord(".") not in data and ord("+") not in data:
        return None
    floats = ids.filter(cells.matches(ids, r"^\d+(\.0+|(\.\d+)?[eE]\+\d+)$"))
    whole = pc.replace_substring_regex(floats, r"\.0+$", "")
    found = floats.filter(pc.or_(are_nodes(whole), cells.matches(floats, "[eE]")))
    return str(found[0]) if len(found) else None


def joined(arrays: Sequence[pa.Array]) -> pa.Array:
    """One array of ids: integers if all parts are, or else text."""
    kind = pa.int64() if all(pa.types.is_integer(array.type) for array in arrays) else pa.large_string()
    return pa.concat_arrays([array.cast(kind) for array in arrays])


def order(ids: pa.Array) -> NDArray[Any]:
    """The positions that put ids in order: by value where all are plain integers, or else by code point."""
    if pa.types.is_integer(ids.type):
        values = ids.to_numpy()
        return np.arange(len(ids)) if (values[1:] > values[:-1]).all() else np.argsort(values)
    if pc.ascii_is_decimal(ids).false_count or cells.matches(ids, _PLAIN_INTEGER).false_count:
        return _text_order(ids)
    keys = pa.table({"digits": pc.binary_length(ids), "id": ids})  # integers too long for 64 bits
    return np.asarray(pc.sort_indices(keys, [("digits", "ascending"), ("id", "ascending")]))


def _text_order(ids: pa.Array) -> NDArray[Any]:
    """Sorts by the 8 bytes after the ids' common prefix, as numbers. Only ties take Arrow's slower sort."""
    lowest, highest = (extreme.as_py().encode() for extreme in pc.min_max(ids).values())
    prefix = next((i for i, byte in enumerate(lowest) if byte != highest[i]), len(lowest))
    offsets, words = as_words(ids)
    beyond = (8 * np.clip(8 + prefix - np.diff(offsets), 0, 8)).astype(np.uint64)
    keys = words[offsets[:-1] + prefix].byteswap() >> beyond << beyond
    positions = np.argsort(keys)
    tied = np.diff(keys[positions]) == 0
    tied = np.append(tied, False) | np.append(False, tied)
    positions[tied] = positions[tied][pc.sort_indices(ids.take(positions[tied])).to_numpy()]
    return positions


def gather(values: NDArray[Any], positions: NDArray[Any]) -> Any:
    """values[positions], three times faster: numpy first widens 32-bit positions, and checks each."""
    return pc.take(values, positions, boundscheck=False).to_numpy()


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

    def find(self, ids: pa.Array) -> Any:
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
                return places if len(self._slots) == len(self._ids) else gather(self._slots, places)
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
