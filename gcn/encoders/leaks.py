"""Columns that all but give the label, which usually means that they were derived from it."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from . import Encoders, cells

_MOST_ROWS = 20_000


def likely_leaks(training: pa.Table, labels: NDArray[Any], encoders: Encoders) -> list[str]:
    """The columns whose values put the training nodes in stretches of one class.

    In a random order the class changes from node to node about as often as two nodes differ. Sorted by a
    copy or a recoding of the label, it changes once for each class. Under 5% of the way back is a leak.
    """
    shuffled = np.random.default_rng(0).permutation(len(labels))[:_MOST_ROWS]
    training, labels = training.take(shuffled), labels[shuffled]
    shares = np.unique(labels, return_counts=True)[1] / max(1, len(labels))
    fewest, by_chance = len(shares) - 1, len(labels) * (1 - (shares**2).sum())
    leaks = []
    for encoder in encoders.encoders if fewest > 0 else ():
        if encoder.kind in ("vector", "tags"):
            continue
        values = encoder.typed(cells.plain(training[encoder.column]))
        ordered = labels[pc.sort_indices(values).to_numpy()]
        excess = np.count_nonzero(ordered[1:] != ordered[:-1]) - fewest
        # With very few nodes any column may sort them by luck, so only one value for each class counts.
        telling = by_chance - fewest >= 5 or len(pc.unique(values)) == len(shares) < len(labels)
        if telling and excess <= max(0, 0.05 * (by_chance - fewest)):
            leaks.append(encoder.column)
    return leaks
