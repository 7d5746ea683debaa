"""Feature matrices: float32, and CSR where most entries are zero."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse, vstack

Matrix: TypeAlias = NDArray[np.float32] | csr_array


def index_type(entries: int) -> Any:
    return np.int32 if entries < 2**31 else np.int64


def csr(data: NDArray[Any], cols: NDArray[Any], indptr: NDArray[Any], width: int) -> csr_array:
    """A CSR matrix over these very arrays, with 32-bit indices where they fit."""
    kind = index_type(len(data))
    arrays = data, cols.astype(kind, copy=False), indptr.astype(kind, copy=False)
    return csr_array(arrays, shape=(len(indptr) - 1, width))


def mostly_zero(matrix: Matrix) -> bool:
    filled = np.count_nonzero(matrix if isinstance(matrix, np.ndarray) else matrix.data)
    return bool(2 * filled < matrix.shape[0] * matrix.shape[1])


def as_matrix(values: Any, sparse: bool | None = None) -> Matrix:
    """Any two-dimensional array as a feature matrix; sparse where mostly zero, unless told."""
    if issparse(values):
        values = csr_array(values, dtype=np.float32, copy=True)
        values.sum_duplicates()
        values.eliminate_zeros()
    else:
        values = np.ascontiguousarray(values, np.float32)
    if not (mostly_zero(values) if sparse is None else sparse):
        return values.toarray() if issparse(values) else values
    if issparse(values):
        return csr(values.data, values.indices, values.indptr, values.shape[1])
    # Several times faster than scipy's conversion, which goes through coordinates.
    height, width = values.shape
    filled = np.flatnonzero(values != 0)
    indptr = np.searchsorted(filled, np.arange(height + 1) * width)
    return csr(values.ravel()[filled], filled % max(width, 1), indptr, width)


def stack_rows(parts: Sequence[Matrix]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    return vstack(parts, format="csr") if issparse(parts[0]) else np.concatenate(parts)
