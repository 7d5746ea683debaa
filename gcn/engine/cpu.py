"""The operations of `plain`, on compiled kernels and recycled buffers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from . import kernels
from .buffers import empty
from .hashing import Mask
from .simd import WIDEST
from .sparse import Sparse
from .threads import over_rows

_NOTHING = np.empty((1, 0, 0), np.float32)
_NO_SEEDS = np.empty(0, np.int64)
_NO_ORDER = np.empty(0, np.int32)
_CACHE = 2**20  # floats that stay near the core


def _rows(tensor: Tensor | None) -> NDArray[Any]:
    """The tensor's memory, with each row's entries adjacent."""
    if tensor is None:
        return _NOTHING
    array = tensor.numpy(force=True)
    return array if array.strides[-1] == 4 else tensor.contiguous().numpy(force=True)


def _lanes(width: int, widest: int) -> int:
    return min(max(1 << (width - 1).bit_length(), 8), widest)


def sparse_product(matrix: Sparse, values: Tensor, x: Tensor, plus: Tensor | None, scale: float) -> Tensor:
    (rows, columns), width, addend = matrix.shape, x.shape[2], _rows(plus)
    seeds = max(values.shape[0], x.shape[0], len(addend))
    out = empty(seeds, rows, width)
    far, short = columns * width > _CACHE, values.shape[1] < 10 * rows
    paired = seeds > 1 and width <= 16 and 2 * columns * width <= _CACHE
    kernel = kernels.sparse_product(_lanes(width, 64), matrix.matrix.indptr.itemsize, far, paired)
    pattern = *matrix.pattern, matrix.by_length if short and not far else _NO_ORDER
    operands = values.numpy(), _rows(x), addend, 0.0 if plus is None else scale
    over_rows(kernel, rows, seeds * values.shape[1] * max(width, 16), *pattern, *operands, out.numpy())
    return out


def dense_product(a: Tensor, b: Tensor, plus: Tensor | None) -> Tensor:
    left, right, addend = a.numpy(force=True), _rows(b), _rows(plus)
    (rows, inner), width = left.shape[1:], right.shape[2]
    out = empty(max(len(left), len(right), len(addend)), rows, width)
    kernel = kernels.dense_product(max(_lanes(width, WIDEST), 16))
    over_rows(kernel, rows, len(out) * rows * inner * max(width, 16) // 4, left, right, addend, out.numpy())
    return out


def dropout(x: Tensor, ids: Tensor, mask: Mask | None, rectify: bool, consume: bool) -> Tensor:
    draw = (mask.seeds.numpy(), mask.salt, mask.threshold, mask.scale) if mask else (_NO_SEEDS, 0, 0, 1.0)
    seeds, rows, width = x.shape
    out = x if consume else empty(max(seeds, len(draw[0])), rows, width)
    floor = 0.0 if rectify else -np.inf
    over_rows(kernels.dropout(), rows, 2 * out.numel(), _rows(x), ids.numpy(), *draw, floor, _rows(out))
    return out


def drop_entries(matrix: Sparse, mask: Mask) -> Tensor:
    values, seeds = matrix.values.numpy()[0], mask.seeds.numpy()
    out = empty(len(seeds), len(values))
    draw = matrix.entries.numpy(), seeds, mask.salt, mask.threshold, mask.scale
    over_rows(kernels.drop_entries(), len(values), 2 * out.numel(), values, *draw, out.numpy())
    return out


def rectified_gradient(gradient: Tensor, output: Tensor, scale: float, consume: bool) -> Tensor:
    out = gradient if consume and gradient.is_contiguous() else empty(*output.shape)
    flat = gradient.numpy(force=True).ravel(), output.numpy(force=True).ravel()
    over_rows(kernels.rectified_gradient(), out.numel(), 3 * out.numel(), *flat, scale, out.numpy().ravel())
    return out


def update(state: Tensor, gradient: Tensor, rates: Tensor, beta1: float, beta2: float, decay: float) -> None:
    arrays = state.numpy(), gradient.contiguous().numpy(), rates.numpy()
    over_rows(kernels.update(), state.shape[2], 2 * state.numel(), *arrays, beta1, beta2, decay)


def copy_seeds(chosen: Tensor, sources: list[Tensor], targets: list[Tensor]) -> None:
    if seeds := chosen.numpy().nonzero()[0].tolist():
        for source, target in zip(sources, targets, strict=True):
            new, old = source.numpy(), target.numpy()
            for seed in seeds:
                old[:, seed] = new[:, seed]
