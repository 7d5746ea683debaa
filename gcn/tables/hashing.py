"""An exact hash table over text ids that lasts from one piece to the next, as Arrow's own do not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..compiled import compile_loop
from ..encoders.cells import text_bytes, text_offsets


@dataclass(frozen=True)
class Hashed:
    """Texts and their hashes. `words[i]` is the 8 bytes from byte i on, to compare a word at a time."""

    offsets: NDArray[np.int64]
    words: NDArray[np.uint64]
    hashes: NDArray[np.uint64]

    @classmethod
    def of(cls, texts: pa.Array) -> "Hashed":
        offsets = np.subtract(text_offsets(texts), text_offsets(texts)[0], dtype=np.int64)
        padded = np.concatenate([text_bytes(texts), np.zeros(16, np.uint8)])
        words: NDArray[np.uint64] = np.ndarray((len(padded) - 7,), np.uint64, padded, strides=(1,))
        hashes = np.empty(len(texts), np.uint64)
        compile_loop(_hash)(offsets, words, hashes)
        return cls(offsets, words, hashes)


class TextTable:
    """Finds texts' positions. `repeats` marks those that were there already when the table was built."""

    def __init__(self, texts: Hashed) -> None:
        self._offsets, self._words = texts.offsets, texts.words
        self._slots = np.zeros(1 << (3 * len(texts.hashes) // 2).bit_length(), np.uint64)
        self.repeats = self._probe(texts, True) >= 0

    def find(self, texts: Hashed) -> NDArray[np.int32]:
        """Each text's position, or -1."""
        return self._probe(texts, False)

    def _probe(self, texts: Hashed, insert: bool) -> NDArray[np.int32]:
        found = np.empty(len(texts.hashes), np.int32)
        sought = texts.offsets, texts.words, texts.hashes
        compile_loop(_probe)(self._slots, self._offsets, self._words, *sought, found, insert)
        return found


def _hash(offsets: Any, words: Any, hashes: Any) -> None:
    for i in range(len(hashes)):
        state, end = np.uint64(0), offsets[i + 1]
        for at in range(offsets[i], end, 8):
            word = words[at] << np.uint64(8 * max(0, at + 8 - end))
            state = (state ^ word ^ (word >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(32)
        state *= np.uint64(0xD6E8FEB86659FD93)
        hashes[i] = state ^ (state >> np.uint64(32))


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
    mask, low = np.uint64(len(slots) - 1), np.uint64(0xFFFFFFFF)
    ahead, touched = np.empty(128, np.int64), np.uint64(0)
    for start in range(0, len(hashes), len(ahead)):
        count = min(len(ahead), len(hashes) - start)
        # Loops without branches keep many cache misses in flight, and the probes below then hit the cache.
        for i in range(count):
            ahead[i] = max(0, np.int64(slots[hashes[start + i] & mask] & low) - 1)
        for i in range(count):
            ahead[i] = offsets[ahead[i]]
        for i in range(count):
            touched ^= words[ahead[i]]
        for i in range(start, start + count):
            slot, tag, match = hashes[i] & mask, hashes[i] & ~low, -1
            while match < 0 and slots[slot]:
                position, length = np.int64(slots[slot] & low) - 1, sought[i + 1] - sought[i]
                if slots[slot] & ~low == tag and offsets[position + 1] - offsets[position] == length:
                    different = np.uint64(0)
                    for at in range(0, length, 8):
                        both = words[offsets[position] + at] ^ sought_words[sought[i] + at]
                        different |= both << np.uint64(8 * max(0, at + 8 - length))
                    match = -1 if different else int(position)
                slot = slot if match >= 0 else (slot + np.uint64(1)) & mask
            if insert and match < 0:
                slots[slot] = tag | np.uint64(i + 1)
            found[i] = match
    return touched  # so that the compiler keeps the loads
