"""One layer: a graph convolution, then normalisation, ReLU and dropout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..engine import ops
from ..engine.sparse import Sparse
from ..spectral.recurrences import clenshaw, horner
from .borrowed import BorrowedLayer
from .inputs import STRETCH, Input, linear, rows_of

Weights = dict[str, Tensor]
_SPARSE_COST = 20  # multiplications of a dense product that take as long as one of a sparse product


@dataclass(frozen=True)
class Layer:
    """
    Attributes:
        filter: The recipe's, or "none" for a linear layer.
        powers: The powers of the filter's matrix that have weights.
        skip: "linear" adds X W; "residual" adds X after the activation.
        basis: The spectral filter's eigenvectors.
    """

    name: str
    inputs: int
    outputs: int
    filter: str = "none"
    powers: Sequence[int] = (0,)
    bias: bool = True
    skip: str = "none"
    norm: str = "none"
    rectify: bool = False
    borrowed: BorrowedLayer | None = field(default=None, compare=False)
    basis: Tensor | None = field(default=None, compare=False)

    @property
    def hops(self) -> int:
        return max(self.powers)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        matrix, row = (self.inputs, self.outputs), (1, self.outputs)
        shapes: dict[str, tuple[int, ...]] = {f"weight{k}": matrix for k in self.powers}
        if self.borrowed:
            shapes = {f"borrowed.{key}": shape for key, shape in self.borrowed.shapes.items()}
        if self.basis is not None:
            shapes["response"] = (self.basis.shape[1], 1)
        if self.skip == "linear":
            shapes["skip"] = matrix
        if self.bias:
            shapes["bias"] = row
        if self.norm != "none":
            shapes |= {"gain": row, "shift": row}
        if self.norm == "batch":
            shapes |= {"running_mean": row, "running_variance": row}
        return {f"{self.name}.{key}": shape for key, shape in shapes.items()}

    def convolve(
        self, weights: Weights, x: Input, blocks: Sequence[Sparse], ax: Tensor | None = None
    ) -> Tensor:
        """Σₖ Pₖ(M) X Wₖ + X W_skip + b. `ax` is MX, where the caller has it."""

        def own(key: str) -> Tensor:
            return weights[f"{self.name}.{key}"]

        rows = blocks[-1].shape[0] if blocks else rows_of(x)
        rest = own("bias") if self.bias else None
        if self.skip == "linear":
            rest = linear(x, own("skip"), rows, rest)

        if self.borrowed:
            assert isinstance(x, Tensor)
            out = self.borrowed(lambda key: own(f"borrowed.{key}"), x, blocks[0])
            return out if rest is None else out + rest
        if self.basis is not None:
            basis = _on_device(self.basis, own("response").device)[None]
            spectrum = ops.dense_product(basis.mT, linear(x, own("weight0"), rows))
            return ops.dense_product(basis, own("response") * spectrum, rest)

        def term(k: int, height: int) -> Any:
            plus = None if k else rest
            return linear(x, own(f"weight{k}"), height, plus) if k in self.powers else plus

        if (
            self.hops == 1
            and isinstance(x, Tensor)
            and (ax is not None or self._propagates_first(blocks[0], x))
        ):
            ax = ops.sparse_product(blocks[0], x) if ax is None else ax
            return ops.dense_product(ax, own("weight1"), term(0, rows))
        recurrence = clenshaw if self.filter == "chebyshev" else horner
        return recurrence(blocks, rows_of(x), term, ops.sparse_product)  # type: ignore[no-any-return]

    @property
    def widens(self) -> bool:
        """Whether it is one matrix W, after at most one hop, that has clearly more outputs than inputs."""
        plain = self.skip == "none" and self.borrowed is None and self.basis is None
        return plain and len(self.powers) == 1 and self.inputs + 16 < self.outputs

    def widen_after(
        self, weights: Weights, x: Tensor, blocks: Sequence[Sparse], spread: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """spread(convolve(x)) for a linear `spread`, which then works on the narrower side of W."""
        x = ops.sparse_product(blocks[0], x) if blocks else x
        narrow, weight = spread(x), weights[f"{self.name}.weight{self.hops}"]
        if self.bias:  # the weights of an input that is always 1
            ones = spread(x.new_ones(1, x.shape[1], 1)).expand(len(narrow), -1, -1)
            narrow, weight = (
                torch.cat([narrow, ones], 2),
                torch.cat([weight, weights[f"{self.name}.bias"]], 1),
            )
        return ops.dense_product(narrow, weight)

    def _propagates_first(self, block: Sparse, x: Tensor) -> bool:
        """Whether (MX)W is cheaper than M(XW). On a tie it is not, since it must keep MX for the gradient."""
        (rows, columns), sparse = block.shape, _SPARSE_COST * block.values.shape[1]
        dense = self.inputs * self.outputs
        return sparse * self.inputs + rows * dense < sparse * self.outputs + columns * dense

    def normalise(self, weights: Weights, x: Tensor, training: bool) -> Tensor:
        if self.norm == "none":
            return x
        if not training and x.shape[1] > STRETCH and not x.requires_grad:  # in place, as it may not fit twice
            for piece in x.split(STRETCH, 1):
                piece.copy_(self.normalise(weights, piece, training))
            return x
        gain, shift = weights[f"{self.name}.gain"], weights[f"{self.name}.shift"]
        if self.norm == "layer":
            each = [functional.layer_norm(h, h.shape[1:], g[0], b[0]) for h, g, b in _by_seed(x, gain, shift)]
        else:
            running = weights[f"{self.name}.running_mean"], weights[f"{self.name}.running_variance"]
            each = [
                functional.batch_norm(h, mean[0], variance[0], g[0], b[0], training and len(h) > 1)
                for h, g, b, mean, variance in _by_seed(x, gain, shift, *running)
            ]
        return each[0][None] if len(each) == 1 else torch.stack(each)


@lru_cache(maxsize=1)
def _on_device(constant: Tensor, device: torch.device) -> Tensor:
    return constant.to(device)


def _by_seed(*stacked: Tensor) -> list[tuple[Tensor, ...]]:
    """Unbinding costs a copy on the way back, which one seed can do without."""
    if len(stacked[0]) == 1:
        return [tuple(tensor.squeeze(0) for tensor in stacked)]
    return list(zip(*(tensor.unbind() for tensor in stacked), strict=True))
