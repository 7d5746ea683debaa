"""An exact hash table over text ids that lasts from one piece to the next, as Arrow's own do not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..compiled import compile_loop
from ..encoders.cells import text_bytes, text_offsets


def as_words(texts: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
    """Where each text begins, and for each byte the 8 from there on, to take texts a word at a time."""
    offsets = np.subtract(text_offsets(texts), text_offsets(texts)[0], dtype=np.int64)
    padded = np.concatenate([text_bytes(texts), np.zeros(24, np.uint8)])
    return offsets, np.ndarray((len(padded) - 7,), np.uint64, padded, strides=(1,))


@dataclass(frozen=True)
class Hashed:
    """Texts, as `as_words` gives them, and their hashes."""

    offsets: NDArray[np.uint64]
    words: NDArray[np.uint64]
    hashes: NDArray[np.uint64]

    @classmethod
    def of(cls, texts: pa.Array) -> "Hashed":
        starts, words = as_words(texts)
        offsets = starts.view(np.uint64)
        hashes = np.empty(len(texts), np.uint64)
        compile_loop(_hash)(offsets, words, hashes)
        return cls(offsets, words, hashes)


class TextTable:
    """Finds texts' positions. `earlier` has, for each of its own, that of the first equal one, or -1."""

    def __init__(self, texts: Hashed) -> None:
        self._offsets, self._words = texts.offsets, texts.words
        self._slots = np.zeros(1 << (3 * len(texts.hashes) // 2).bit_length(), np.uint64)
        self.earlier = self._probe(texts, True)

    def find(self, texts: Hashed) -> NDArray[np.int32]:
        """Each text's position, or -1."""
        return self._probe(texts, False)

    def _probe(self, texts: Hashed, insert: bool) -> NDArray[np.int32]:
        found = np.empty(len(texts.hashes), np.int32)
        sought = texts.offsets, texts.words, texts.hashes
        compile_loop(_probe)(self._slots, self._offsets, self._words, *sought, found, insert)
        return found


# Positions are unsigned throughout, which spares a test for a negative index at every access.
_ZERO, _ONE, _EIGHT, _HALF, _LOW = map(np.uint64, (0, 1, 8, 32, 0xFFFFFFFF))
_BATCH = 256


def _hash(offsets: Any, words: Any, hashes: Any) -> None:
    for i in range(len(hashes)):
        state, at, end = _ZERO, offsets[i], offsets[i + 1]
        while at < end:
            word = words[at] << (_EIGHT * (max(at + _EIGHT, end) - end))
            state = (state ^ word ^ (word >> _HALF)) * np.uint64(0x9E3779B97F4A7C15)
            state, at = state ^ (state >> _HALF), at + _EIGHT
        state *= np.uint64(0xD6E8FEB86659FD93)
        hashes[i] = state ^ (state >> _HALF)


def _probe(
    slots: Any,
    offsets: Any,
    words: Any,
    sought: Any,
    sought_words: Any,
    hashes: Any,
    found: Any,
    insert: bool,
) -> Any:
    """Linear probing. A slot holds the top half of a hash, and below it a position plus one."""
    mask, touched = np.uint64(len(slots) - 1), _ZERO
    stops, ahead = np.empty(_BATCH, np.uint64), np.empty(_BATCH, np.uint64)
    for start in range(0, len(hashes), _BATCH):
        batch, bounds = hashes[start : start + _BATCH], sought[start : start + _BATCH + 1]
        # Short loops keep many cache misses in flight, and the last loop then hits the cache.
        for i in range(len(batch)):
            touched ^= slots[batch[i] & mask]
        for i in range(len(batch)):
            slot = batch[i] & mask
            while (slots[slot] != _ZERO) & (slots[slot] ^ batch[i] > _LOW):
                slot = (slot + _ONE) & mask
            stops[i], ahead[i] = slot, max(slots[slot] & _LOW, _ONE) - _ONE
        for i in range(len(batch)):
            ahead[i] = offsets[ahead[i]]
        for i in range(len(batch)):
            touched ^= words[ahead[i]] ^ words[ahead[i] + _EIGHT]
        for i in range(len(batch)):
            slot, length, match = stops[i], bounds[i + 1] - bounds[i], -1
            while slots[slot]:
                after = slots[slot] & _LOW
                own = offsets[after - _ONE]
                if slots[slot] ^ batch[i] <= _LOW and offsets[after] - own == length:
                    different, at = _ZERO, _ZERO
                    while at < length:
                        both = words[own + at] ^ sought_words[bounds[i] + at]
                        at += _EIGHT
                        different |= both << (_EIGHT * (max(at, length) - length))
                    if not different:
                        match = int(np.int64(after)) - 1
                        break
                slot = (slot + _ONE) & mask
            if insert and match < 0:
                slots[slot] = batch[i] & ~_LOW | np.uint64(start + i + 1)
            found[start + i] = match
    return touched  # so that the compiler keeps the loads
