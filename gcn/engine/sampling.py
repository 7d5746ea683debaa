"""Neighbour sampling, as an unbiased estimate of a matrix's rows."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .field import Nodes


def sample_rows(
    matrix: csr_array, diagonal: NDArray[np.float32], nodes: Nodes, fanout: int, rng: np.random.Generator
) -> csr_array:
    """Each node's loop and at most `fanout` of its other entries, scaled up to stand for the rest.

    The picks are evenly spaced from a random start, so the cost does not grow with a hub's degree and only
    the picked entries are read.
    """
    first = matrix.indptr[nodes].astype(np.int64)
    degree = matrix.indptr[nodes + 1] - first
    picks = np.minimum(degree, fanout)
    starts = np.concatenate([[0], np.cumsum(picks + 1)])
    row = np.repeat(np.arange(len(nodes)), picks + 1)
    slot = np.arange(starts[-1]) - starts[row]  # the last slot of each row is for its loop
    offset = rng.integers(np.maximum(degree, 1))
    within = (slot * degree[row] + offset[row]) // np.maximum(picks, 1)[row]
    is_loop = slot == picks[row]
    entry = np.where(is_loop, 0, first[row] + within)
    columns = np.where(is_loop, nodes[row], matrix.indices[entry])
    values = matrix.data[entry] * (degree / np.maximum(picks, 1)).astype(np.float32)[row]
    values[columns == nodes[row]] = 0
    values[is_loop] = diagonal[nodes]
    return csr_array(
        (values, columns.astype(np.int32), starts.astype(np.int32)), (len(nodes), matrix.shape[1])
    )
