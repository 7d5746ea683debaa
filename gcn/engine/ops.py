"""The differentiable operations that models are written in."""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from . import plain
from .context import setting
from .hashing import Mask
from .sparse import Sparse

_compiled = ContextVar("compiled", default=True)


def kernels(enabled: bool) -> AbstractContextManager[None]:
    """Whether the CPU uses compiled kernels. One small job is done before they have loaded."""
    return setting(_compiled, enabled)


@cache
def _cpu() -> Any:
    return import_module(".cpu", __package__)


def backend(tensor: Tensor) -> Any:
    """The module whose operations suit the tensor's device."""
    return _cpu() if tensor.is_cpu and _compiled.get() else plain


def sparse_product(
    matrix: Sparse, x: Tensor, plus: Tensor | None = None, scale: float = 1.0, mask: Mask | None = None
) -> Tensor:
    """dropout(matrix) x + scale · plus"""
    if _tracked(x, plus):
        return _record(_SparseProduct, matrix, x, plus, scale, mask)
    return _sparse_product(backend(x), matrix, x, plus, scale, mask)


def dense_product(a: Tensor, b: Tensor, plus: Tensor | None = None) -> Tensor:
    """a b + plus"""
    if _tracked(a, b, plus):
        return _record(_DenseProduct, a, b, plus)
    return backend(a).dense_product(a, b, plus)  # type: ignore[no-any-return]


def dropout(
    x: Tensor, ids: Tensor, mask: Mask | None, *, rectify: bool = False, consume: bool = False
) -> Tensor:
    """Dropout, after ReLU if `rectify`. `ids` names the rows, so that a node's mask is its own.

    With `consume`, x and the output's gradient are overwritten: nothing else may read either.
    """
    if mask is None and not rectify:
        return x
    if _tracked(x):
        return _record(_Dropout, x, ids, mask, rectify, consume)
    return backend(x).dropout(x, ids, mask, rectify, consume)  # type: ignore[no-any-return]


def drop_rows(x: Tensor, ids: Tensor, mask: Mask | None) -> Tensor:
    """Dropout of whole nodes."""
    return x if mask is None else x * dropout(x.new_ones(1, x.shape[1], 1), ids, mask)


def first_rows(x: Tensor, rows: int) -> Tensor:
    """Slicing costs a copy on the way back, even where it takes everything."""
    return x if x.shape[1] == rows else x[:, :rows]


def _tracked(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and True in [
        tensor is not None and tensor.requires_grad for tensor in tensors
    ]


def _record(function: Any, *arguments: object) -> Tensor:
    out: Tensor = function.apply(*arguments)
    return out


def _sparse_product(
    engine: Any, matrix: Sparse, x: Tensor, plus: Tensor | None, scale: float, mask: Mask | None
) -> Tensor:
    values = matrix.values if mask is None else engine.drop_entries(matrix, mask)
    return engine.sparse_product(matrix, values, x, plus, scale)  # type: ignore[no-any-return]


# Autograd sums a gradient down to its input's shape, which takes care of biases and of shared seeds.


class _SparseProduct(Function):
    @staticmethod
    def forward(
        ctx: Any, matrix: Sparse, x: Tensor, plus: Tensor | None, scale: float, mask: Mask | None
    ) -> Tensor:
        ctx.engine, ctx.matrix, ctx.scale, ctx.mask = backend(x), matrix, scale, mask
        return _sparse_product(ctx.engine, matrix, x, plus, scale, mask)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        to_x = to_plus = None
        if ctx.needs_input_grad[1]:
            to_x = _sparse_product(ctx.engine, ctx.matrix.T, gradient, None, 1.0, ctx.mask)
        if ctx.needs_input_grad[2]:
            to_plus = gradient if ctx.scale == 1 else gradient * ctx.scale
        return None, to_x, to_plus, None, None


class _DenseProduct(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, plus: Tensor | None) -> Tensor:
        ctx.engine = backend(a)
        ctx.save_for_backward(a, b)
        return ctx.engine.dense_product(a, b, plus)  # type: ignore[no-any-return]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (a, b), (for_a, for_b, for_plus) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            ctx.engine.dense_product(gradient, b.mT, None) if for_a else None,
            ctx.engine.dense_product(a.mT, gradient, None) if for_b else None,
            gradient if for_plus else None,
        )


class _Dropout(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, ids: Tensor, mask: Mask | None, rectify: bool, consume: bool) -> Tensor:
        ctx.engine, ctx.ids, ctx.mask, ctx.rectify, ctx.consume = backend(x), ids, mask, rectify, consume
        out: Tensor = ctx.engine.dropout(x, ids, mask, rectify, consume)
        if consume:
            ctx.mark_dirty(x)
        if rectify:
            ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if ctx.rectify:
            to_x = ctx.engine.rectified_gradient(
                gradient, *ctx.saved_tensors, ctx.mask.scale if ctx.mask else 1, ctx.consume
            )
        else:
            to_x = ctx.engine.dropout(gradient, ctx.ids, ctx.mask, False, False)
        return to_x, None, None, None, None
