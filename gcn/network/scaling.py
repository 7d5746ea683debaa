"""Bringing features to a size that trains well. A node's result depends on no other node but by constants."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse
from torch import Tensor

from ..engine import buffers
from ..matrices import Matrix

_SAMPLE = 2**23  # entries from which the columns' statistics are taken


def freeze_scaling(scaling: str, features: Matrix) -> dict[str, Tensor]:
    """The constants that `scale` needs.

    Counts and word weights, which are mostly zero and never negative, get unit length from `auto`, and are
    made binary and normalised by row by `presence`. Both standardise any other features.
    """
    if scaling not in ("auto", "presence", "standard"):
        return {}
    stored = features.nnz if isinstance(features, csr_array) else features.size
    sample = features[:: max(1, stored // _SAMPLE)]
    values = np.asarray(sample.data if issparse(sample) else sample)
    mostly_zero = np.count_nonzero(values) < 0.4 * sample.shape[0] * sample.shape[1]
    if scaling != "standard" and mostly_zero and sample.shape[1] >= 100 and values.min(initial=0) >= 0:
        return {}
    sample = sample.astype(np.float64)
    # Centring would fill a sparse matrix.
    centre = np.zeros(sample.shape[1]) if issparse(sample) else sample.mean(axis=0)
    spread = np.sqrt(((sample if issparse(sample) else sample - centre) ** 2).mean(axis=0))
    # Columns that hardly vary, such as rare categories, are not blown up beyond the typical column.
    varying = spread[spread > 0]
    floor = np.sqrt(np.mean(np.minimum(varying, 1) ** 2)) if len(varying) else 1.0
    if issparse(sample):
        floor = 1.0
    factor = 1 / np.maximum(spread, floor)
    return {"centre": torch.tensor(centre, dtype=torch.float32), "factor": torch.tensor(factor).float()}


def scale(scaling: str, constants: dict[str, Tensor], features: Matrix) -> Matrix:
    if scaling == "none":
        return features
    if "factor" in constants:
        return _standardise(features, constants["centre"].numpy(), constants["factor"].numpy())
    if scaling in ("binary-rows", "presence"):
        features = (features != 0).astype(np.float32)
    size = (
        np.sqrt((features**2).sum(axis=1))
        if scaling in ("auto", "unit-length")
        else abs(features).sum(axis=1)
    )
    size = np.where(size > 0, size, 1).astype(np.float32)
    if isinstance(features, csr_array):
        return _with_values(features, features.data / np.repeat(size, np.diff(features.indptr)))
    return features / size[:, None]


def _standardise(features: Matrix, centre: NDArray[np.float32], factor: NDArray[np.float32]) -> Matrix:
    if isinstance(features, csr_array):
        if not centre.any():
            return _with_values(features, features.data * factor[features.indices])
        features = features.toarray()
    out: NDArray[np.float32] = np.subtract(features, centre, out=buffers.empty_array(*features.shape))
    out *= factor
    return out


def _with_values(features: csr_array, values: NDArray[np.float32]) -> csr_array:
    return csr_array((values, features.indices, features.indptr), features.shape)
