"""Collecting the distinct ids that edges name, for a graph whose nodes are not all listed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from . import scratch
from .hashing import Hashed, TextTable
from .ids import FEW_IDS, Index, as_integers, gather, joined


@dataclass(frozen=True)
class Seen:
    """A file of distinct ids: a bitmap of small integers, or else text in hash buckets.

    The file `ends` spares reading a piece again. It has the piece's ends as integers: the ids themselves,
    or where `coded` their positions among the distinct ones.
    """

    uri: str
    bitmap: bool = False
    ends: str | None = None
    coded: bool = False

    def find_ends(self, index: Index) -> list[NDArray[Any]]:
        assert self.ends
        ends = [column.chunk(0) for column in scratch.read_table(self.ends).columns]
        if not self.coded:
            return [index.find(ids) for ids in ends]
        found = np.concatenate([index.find(texts) for texts in scratch.read_table(self.uri)["id"].chunks])
        return [gather(found, codes) for codes in ends]


def note_distinct(ends: Sequence[pa.Array], buckets: int, most_bits: int, uri: str) -> Seen:
    complete = not any(ids.null_count for ids in ends)
    ends, bitmap, coded = [ids.drop_null() for ids in ends], False, False
    if all(pa.types.is_integer(ids.type) for ids in ends):
        values = [ids.to_numpy() for ids in ends]
        highest = max(int(part.max(initial=0)) for part in values)
        if bitmap := highest < most_bits and all(part.min(initial=0) >= 0 for part in values):
            seen = np.zeros(highest + 1, bool)
            for part in values:
                seen[part] = True
            scratch.write_tables(uri, [pa.table({"bits": np.packbits(seen)})])
            values = [part.astype(np.int32, copy=False) for part in values]
        else:
            ordered = np.sort(np.concatenate(values))
            _write_buckets(pa.array(ordered[np.append(True, ordered[1:] != ordered[:-1])]), buckets, uri)
    else:
        texts, codes = _dictionary(joined(ends))
        values, coded = np.split(gather(_write_buckets(texts, buckets, uri), codes), [len(ends[0])]), True
    kept = scratch.write_tables(f"{uri}-ends", [pa.table(values, ["source", "target"])]) if complete else None
    return Seen(uri, bitmap, kept, coded)


def merge_bucket(bucket: int, seen: Sequence[Seen], uri: str) -> Seen:
    texts = joined([scratch.read_table(part.uri, batch=bucket)["id"].chunk(0) for part in seen])
    return Seen(scratch.write_tables(uri, [pa.table({"id": _dictionary(texts)[0]})]))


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
    return as_integers(_dictionary(joined([integers, *texts]))[0] if len(integers) else joined(texts))


def _dictionary(texts: pa.Array) -> tuple[pa.Array, NDArray[np.int32]]:
    """The distinct texts, and each text's position among them."""
    if len(texts) <= FEW_IDS:
        encoded = texts.dictionary_encode()
        return encoded.dictionary, encoded.indices.to_numpy()
    earlier = TextTable(Hashed.of(texts)).earlier
    first = earlier < 0
    own = np.flatnonzero(first)
    earlier[own] = own
    return texts.filter(first), gather(np.cumsum(first, dtype=np.int32) - 1, earlier)


def _write_buckets(ids: pa.Array, buckets: int, uri: str) -> NDArray[np.int32]:
    """Writes ids as text, so that an id's bucket is the same in any type. Gives each one's new place."""
    texts = ids.cast(pa.large_string())
    # A hash table's slots come from the low bits of the hash, so the buckets must not.
    hashes = (
        (Hashed.of(texts).hashes >> 48).astype(np.uint16) if buckets > 1 else np.zeros(len(ids), np.uint16)
    )
    bucket = hashes % buckets
    order, places = np.argsort(bucket, kind="stable"), np.empty(len(ids), np.int32)
    places[order] = np.arange(len(ids), dtype=np.int32)
    table, bounds = pa.table({"id": texts.take(order)}), np.cumsum(np.bincount(bucket, minlength=buckets))
    scratch.write_tables(uri, [table[start:stop] for start, stop in pairwise([0, *bounds])])
    return places
