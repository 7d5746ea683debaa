"""From ids to nodes, by an index that stays on disk."""

from dataclasses import dataclass
from itertools import count, repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from ..encoders import cells

_IDS_AT_ONCE = 1 << 16
# Finding one id by its hash takes as long as putting this many into a new hash table.
_TABLE_GAIN = 8


@dataclass(frozen=True)
class Index:
    """The ids in node order, and their 64-bit hashes in sorted order with each one's node.

    `seed` is one under which the hashes all differ.
    """

    ids: pa.Array
    hashes: NDArray[np.uint64]
    nodes: NDArray[np.int32]
    seed: int

    @classmethod
    def of(cls, ids: pa.Array) -> "Index":
        ids = ids.cast(pa.large_string())
        for seed in count():
            pieces = [_hashes(ids[at : at + _IDS_AT_ONCE], seed) for at in range(0, len(ids), _IDS_AT_ONCE)]
            hashes = np.concatenate(pieces)
            order = np.argsort(hashes).astype(np.int32)
            if np.diff(hashes := hashes[order]).all():
                break
            assert len(pc.unique(ids)) == len(ids), "a graph's ids are distinct"
        return cls(ids, hashes, order, seed)

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> "Index":
        offsets, text = (pa.py_buffer(arrays[f"ids.{name}"]) for name in ("offsets", "text"))
        ids = pa.LargeStringArray.from_buffers(len(arrays["ids.nodes"]), offsets, text)
        return cls(ids, arrays["ids.hashes"], arrays["ids.nodes"], int(arrays["ids.seed"][0]))

    def arrays(self) -> dict[str, NDArray[Any]]:
        offsets = cells.text_offsets(self.ids)
        return {
            "ids.offsets": offsets - offsets[0],
            "ids.text": cells.text_bytes(self.ids),
            "ids.hashes": self.hashes,
            "ids.nodes": self.nodes,
            "ids.seed": np.array([self.seed]),
        }

    def find(self, ids: pa.Array | pa.ChunkedArray) -> NDArray[np.int32]:
        """Each id's node, or −1."""
        if len(ids) * _TABLE_GAIN > len(self.ids):
            return positions(ids, self.ids)
        hashes = _hashes(ids, self.seed)
        at = self.hashes.searchsorted(hashes)
        nodes = self.nodes.take(at, mode="clip")
        nodes[self.hashes.take(at, mode="clip") != hashes] = -1
        return nodes


def positions(ids: pa.Array | pa.ChunkedArray, among: pa.Array) -> NDArray[np.int32]:
    """Each id's place, or −1."""
    return np.array(pc.index_in(ids, among).fill_null(-1))


def _hashes(ids: pa.Array | pa.ChunkedArray, seed: int) -> NDArray[np.uint64]:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, ids.to_pylist()), repeat(seed)), np.uint64)
