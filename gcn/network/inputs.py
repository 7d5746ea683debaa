"""The forms that a layer's input takes, and its product with a weight matrix."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from ..engine import buffers, ops
from ..engine.hashing import Mask
from ..engine.sparse import Sparse

STRETCH = 2**15  # rows at a time, where all of them may not fit


class Dropped(NamedTuple):
    """A sparse matrix under a dropout mask, which products apply as they go."""

    matrix: Sparse
    mask: Mask | None


class Streamed(NamedTuple):
    """Features that are read and scaled a stretch of rows at a time. Only for inference on the host."""

    rows: int
    read: Callable[[slice], Tensor | Sparse]


class Joined(NamedTuple):
    """A signal and features, side by side."""

    signal: Tensor
    features: Tensor | Dropped | Streamed


Input = Tensor | Dropped | Streamed | Joined


def rows_of(x: Input) -> int:
    if isinstance(x, Tensor):
        return x.shape[1]
    if isinstance(x, Dropped):
        return x.matrix.shape[0]
    return x.rows if isinstance(x, Streamed) else x.signal.shape[1]


def linear(x: Input, weight: Tensor, rows: int, plus: Tensor | None = None) -> Tensor:
    """The first `rows` rows of x W, plus `plus`."""
    if isinstance(x, Tensor):
        return ops.dense_product(ops.first_rows(x, rows), weight, plus)
    if isinstance(x, Dropped):
        return ops.sparse_product(x.matrix.top(rows), weight, plus, mask=x.mask)
    if isinstance(x, Joined):
        width = x.signal.shape[2]
        return linear(x.features, weight[:, width:], rows, linear(x.signal, weight[:, :width], rows, plus))
    out = buffers.empty(len(weight), rows, weight.shape[2])
    for first in range(0, rows, STRETCH):
        span = slice(first, min(first + STRETCH, rows))
        piece = x.read(span)
        out[:, span] = linear(
            Dropped(piece, None) if isinstance(piece, Sparse) else piece, weight, span.stop - first
        )
    return out if plus is None else out.add_(plus)
