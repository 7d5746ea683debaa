"""The split that follows from ids alone, so that a node stays in its part as the graph grows."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh64_intdigest

from .graph import UNLABELLED, Split

_IDS_AT_ONCE = 1 << 16


def id_fractions(ids: pa.Array) -> NDArray[np.float64]:
    """Each id's place in [0, 1]: XXH64 of its UTF-8 text, with seed 0, over 2^64. This must never change."""
    hashes = np.empty(len(ids), np.uint64)
    for start in range(0, len(ids), _IDS_AT_ONCE):
        text = ids.slice(start, _IDS_AT_ONCE).cast(pa.large_string()).cast(pa.large_binary())
        hashes[start : start + len(text)] = np.fromiter(map(xxh64_intdigest, text.to_pylist()), np.uint64)
    return hashes / 2.0**64


def hash_split(ids: pa.Array, labels: NDArray[Any]) -> NDArray[np.int8]:
    """60/20/20 of the labelled nodes. A class left with no training node takes its lowest-hash node."""
    labelled = np.flatnonzero(labels != UNLABELLED)
    fraction, classes = id_fractions(ids.take(labelled)), labels[labelled]
    lowest = np.ones(classes.max(initial=0) + 1)
    np.minimum.at(lowest, classes, fraction)
    parts = Split.TRAIN + np.digitize(fraction, [0.6, 0.8])
    parts[fraction == lowest[classes]] = Split.TRAIN
    split = np.zeros(len(labels), np.int8)
    split[labelled] = parts
    return split
