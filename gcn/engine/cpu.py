"""The operations of `plain`, on compiled kernels and recycled buffers."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, from_numpy

from . import kernels
from .buffers import empty_array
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
    array = tensor.numpy()
    return array if array.strides[-1] == 4 else np.ascontiguousarray(array)


@cache
def _lanes(width: int, widest: int) -> int:
    return min(max(1 << (width - 1).bit_length(), 8), widest)


def sparse_product(matrix: Sparse, values: Tensor, x: Tensor, plus: Tensor | None, scale: float) -> Tensor:
    own, right, addend = values.numpy(), _rows(x), _rows(plus)
    (rows, columns), (starts, indices), width = matrix.shape, matrix.pattern, right.shape[2]
    seeds = max(len(own), len(right), len(addend))
    far, paired = columns * width > _CACHE, seeds > 1 and width <= 16 and 2 * columns * width <= _CACHE
    order = matrix.by_length if len(indices) < 10 * rows and not far else _NO_ORDER
    kernel = kernels.sparse_product(_lanes(width, 64), starts.itemsize, far, paired)
    out, work = empty_array(seeds, rows, width), seeds * len(indices) * max(width, 16)
    over_rows(
        kernel, rows, work, starts, indices, order, own, right, addend, 0.0 if plus is None else scale, out
    )
    return from_numpy(out)


def dense_product(a: Tensor, b: Tensor, plus: Tensor | None) -> Tensor:
    left, right, addend = a.numpy(), _rows(b), _rows(plus)
    (_, rows, inner), width = left.shape, right.shape[2]
    out = empty_array(max(len(left), len(right), len(addend)), rows, width)
    kernel = kernels.dense_product(_lanes(width, WIDEST))
    over_rows(kernel, rows, len(out) * rows * inner * max(width, 16) // 4, left, right, addend, out)
    return from_numpy(out)


def dropout(x: Tensor, ids: Tensor, mask: Mask | None, rectify: bool, consume: bool) -> Tensor:
    draw = (mask.seeds.numpy(), mask.salt, mask.threshold, mask.scale) if mask else (_NO_SEEDS, 0, 0, 1.0)
    own = x.numpy() if consume else _rows(x)
    assert own.strides[2] == 4 or own.shape[2] == 1
    seeds, rows, width = own.shape
    out = own if consume else empty_array(max(seeds, len(draw[0])), rows, width)
    over_rows(
        kernels.dropout(), rows, 2 * out.size, own, ids.numpy(), *draw, 0.0 if rectify else -np.inf, out
    )
    return x if consume else from_numpy(out)


def drop_entries(matrix: Sparse, mask: Mask) -> Tensor:
    values, seeds = matrix.values.numpy()[0], mask.seeds.numpy()
    out = empty_array(len(seeds), len(values))
    draw = matrix.entries.numpy(), seeds, mask.salt, mask.threshold, mask.scale
    over_rows(kernels.drop_entries(), len(values), 2 * out.size, values, *draw, out)
    return from_numpy(out)


def rectified_gradient(gradient: Tensor, output: Tensor, scale: float, consume: bool) -> Tensor:
    own = np.ascontiguousarray(gradient.numpy())
    out = own if consume else empty_array(*own.shape)
    over_rows(
        kernels.rectified_gradient(),
        out.size,
        3 * out.size,
        own.ravel(),
        output.numpy().ravel(),
        scale,
        out.ravel(),
    )
    return from_numpy(out)


def cross_entropy(logits: Tensor, targets: Tensor, gradient: bool) -> tuple[Tensor, Tensor | None]:
    own = _rows(logits)
    parts, slope = empty_array(2, *own.shape[:2]), empty_array(*own.shape) if gradient else _NOTHING
    kernel = kernels.cross_entropy(_lanes(own.shape[2], 16))
    over_rows(kernel, own.shape[1], 8 * own.size, own, _rows(targets), parts, slope)
    np.log(parts[0], out=parts[0])
    return from_numpy(np.add.reduce(parts, (0, 2)) / own.shape[1]), from_numpy(slope) if gradient else None


def update(state: Tensor, gradient: Tensor, rates: Tensor, beta1: float, beta2: float, decay: float) -> None:
    own = state.numpy()
    slope = np.ascontiguousarray(gradient.numpy()).reshape(own.shape[1:])
    over_rows(kernels.update(), own.shape[2], 2 * own.size, own, slope, rates.numpy(), beta1, beta2, decay)


def copy_seeds(chosen: Tensor, sources: list[Tensor], targets: list[Tensor]) -> None:
    if seeds := chosen.numpy().nonzero()[0].tolist():
        for source, target in zip(sources, targets, strict=True):
            new, old = source.numpy(), target.numpy()
            for seed in seeds:
                old[:, seed] = new[:, seed]
