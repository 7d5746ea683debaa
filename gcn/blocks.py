"""From edges to the normalised adjacency, one bounded block at a time.

`sort_edges` turns any share of the edges into a sorted run. `merge_runs` joins the runs' entries for one
range of rows, and gives those rows' degrees. Once all degrees are known, `normalise` scales the entries.
A small graph is one run and one block.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .limits import MAX_WEIGHT, MIN_WEIGHT

ROW_SHIFT = 32


class Run(NamedTuple):
    """Entries in order, each packed as row << 32 | col << 1 | mark, so that one sort orders them.

    The mark keeps apart what must not be summed: an edge's mirror image from the edge typed in the
    other direction, and a loop that normalisation adds from one that the graph has.
    """

    keys: NDArray[np.int64]
    weight: NDArray[np.float64] | None


class Block(NamedTuple):
    """Rows `first` onwards of A, in CSR form, with an entry of weight 0 where a node has no loop."""

    first: int
    indptr: NDArray[Any]
    cols: NDArray[np.int32]
    weight: NDArray[Any]

    @property
    def rows(self) -> NDArray[np.int32]:
        last = self.first + len(self.indptr) - 1
        return np.repeat(np.arange(self.first, last, dtype=np.int32), np.diff(self.indptr))

    @property
    def degree(self) -> NDArray[np.float32]:
        """The row sums of A + I."""
        if self.weight.dtype == bool or not len(self.cols):
            return np.diff(self.indptr).astype(np.float32)
        sums = np.add.reduceat(with_loops(self.weight), self.indptr[:-1], dtype=np.float64)
        return sums.astype(np.float32)


def with_loops(weight: NDArray[Any]) -> NDArray[np.float32]:
    """The entries of A + I from the stored entries of A, where 0 stands for an added loop."""
    return np.where(weight == 0, np.float32(1), weight.astype(np.float32, copy=False))


def normalise(
    weight: NDArray[Any], row_degree: NDArray[np.float32], col_degree: NDArray[np.float32], directed: bool
) -> NDArray[np.float32]:
    """Entries of Â from the stored entries of A and the degrees (row sums of A + I) at their two ends.

    Â = D̃^-1/2 (A + I) D̃^-1/2, or D̃⁻¹ (A + I) where directed.
    """
    scale = row_degree if directed else np.sqrt(row_degree) * np.sqrt(col_degree)
    return np.divide(np.float32(1) if weight.dtype == bool else with_loops(weight), scale)


def check_weights(weight: NDArray[Any], place: Callable[[int], str]) -> NDArray[np.bool_]:
    """Which edges count, as those of weight 0 do not. `place` names an edge's position for the error."""
    valid = (weight >= 0) & (weight <= MAX_WEIGHT)
    if not valid.all():
        bad = int(np.argmin(valid))
        raise InputError(
            f"{place(bad)} has the weight {weight[bad]}. A weight must be a number from 0 to {MAX_WEIGHT:g}."
        )
    return weight >= MIN_WEIGHT


def sort_edges(
    source: NDArray[Any], target: NDArray[Any], weight: NDArray[Any] | None, directed: bool
) -> Run:
    """The entries of some edges between node indices, with weights that `check_weights` has passed."""
    ends = [(target, source)] if directed else [(target, source), (source, target)]
    keys = np.empty((len(ends), len(source)), np.int64)
    for mirrored, (row, col) in enumerate(ends):
        packed = keys[mirrored]
        np.left_shift(row, ROW_SHIFT - 1, out=packed, dtype=np.int64)
        packed |= col
        packed <<= 1
        if mirrored and weight is not None:
            packed |= 1
    if weight is not None:
        # Float32 terms add up exactly in float64, so the sums do not depend on the order of the rows.
        weight = np.tile(weight.astype(np.float32).astype(np.float64), len(ends))
    return _sum_repeats(keys.ravel(), weight)


def merge_runs(runs: Sequence[Run], first: int, last: int, weighted: bool) -> Block:
    """Rows first to last − 1 of A, from runs that may hold other rows too."""
    rows = np.arange(first, last, dtype=np.int64)
    loops = rows << ROW_SHIFT | rows << 1 | 1
    spans = [
        (run, slice(*np.searchsorted(run.keys, [first << ROW_SHIFT, last << ROW_SHIFT]))) for run in runs
    ]
    keys = np.concatenate([loops, *(run.keys[span] for run, span in spans)])
    weight: NDArray[Any]
    if weighted:
        given = [run.weight[span] for run, span in spans if run.weight is not None]
        keys, sums = _sum_repeats(keys, np.concatenate([np.zeros(len(loops)), *given]))
        assert sums is not None
        starts = np.flatnonzero(_starts(keys >> 1))
        keys, weight = keys[starts], np.maximum.reduceat(sums, starts).astype(np.float32)
        indptr, cols = _row_offsets(keys), keys.astype(np.uint32)
    else:
        keys.sort()
        # Repeats are rare, so they are dropped from the narrow columns and counted out of the offsets.
        indptr, cols = _row_offsets(keys), keys.astype(np.uint32)
        keys |= 1
        new = _starts(keys)
        indptr -= np.searchsorted(np.flatnonzero(~new), indptr)
        cols = cols[new]
        weight = (cols.astype(np.uint8) & 1) == 0
    cols >>= 1
    return Block(first, indptr, cols.view(np.int32), weight)


def _sum_repeats(keys: NDArray[np.int64], weight: NDArray[np.float64] | None) -> Run:
    if weight is None:
        keys.sort()
        new = _starts(keys)
        # merge_runs drops repeats anyway, so a few are not worth a copy.
        return Run(keys if 8 * np.count_nonzero(new) > 7 * len(keys) else keys[new], None)
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(_starts(keys))
    return Run(keys[starts], np.add.reduceat(weight[order], starts))


def _row_offsets(keys: NDArray[np.int64]) -> NDArray[np.intp]:
    """CSR offsets for keys in which no row is empty."""
    rows = keys.view(np.int32)[int(np.little_endian) :: 2]
    return np.append(np.flatnonzero(_starts(rows)), len(keys))


def _starts(keys: NDArray[Any]) -> NDArray[np.bool_]:
    """Where each stretch of equal keys begins."""
    starts = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts
