"""The engine's operations in plain torch: what any device runs, and what the kernels are tested against.

Nothing here reads a result back from the device.
"""

import warnings

import torch
from torch import Tensor

from .hashing import Mask, mix
from .sparse import Sparse

with warnings.catch_warnings(action="ignore"):  # torch says once that CSR tensors are in beta
    torch.zeros(1, 1).to_sparse_csr()


def sparse_product(matrix: Sparse, values: Tensor, x: Tensor, plus: Tensor | None, scale: float) -> Tensor:
    """A x + scale · plus, where A has `matrix`'s pattern and `values`, which are [seeds or 1, entries]."""
    rows, columns = matrix.shape
    seeds, width = max(len(values), len(x)), x.shape[2]
    if len(values) == 1:  # one product, as wide as all the seeds
        wide = _csr(matrix.starts, matrix.columns, values, rows, columns) @ x.transpose(0, 1).flatten(1)
        out = wide.view(rows, seeds, width).transpose(0, 1)
    else:
        blocks = _csr(*_block_diagonal(matrix, seeds), values, seeds * rows, seeds * columns)
        out = (blocks @ x.expand(seeds, -1, -1).flatten(0, 1)).view(seeds, rows, width)
    out = out if plus is None else torch.add(out, plus, alpha=scale)
    return out.contiguous().detach()  # autograd would forbid overwriting a view


def _csr(starts: Tensor, columns: Tensor, values: Tensor, *shape: int) -> Tensor:
    return torch.sparse_csr_tensor(starts, columns, values.flatten(), shape, check_invariants=False)


def _block_diagonal(matrix: Sparse, copies: int) -> tuple[Tensor, Tensor]:
    if copies not in matrix.stacked:
        copy, entries = torch.arange(copies, device=matrix.device)[:, None], len(matrix.columns)
        starts = torch.cat([copy.new_zeros(1), (matrix.starts[1:] + copy * entries).flatten()])
        matrix.stacked[copies] = starts, (matrix.columns + copy * matrix.shape[1]).flatten()
    return matrix.stacked[copies]


def dense_product(a: Tensor, b: Tensor, plus: Tensor | None) -> Tensor:
    return a @ b if plus is None else a @ b + plus


def _kept(entries: Tensor, mask: Mask) -> Tensor:
    keys = mix(mask.seeds ^ mask.salt).view(-1, *[1] * entries.dim())
    return mix(entries.long() ^ keys) >= mask.threshold


def dropout(x: Tensor, ids: Tensor, mask: Mask | None, rectify: bool, consume: bool) -> Tensor:
    if rectify:
        x = x.relu_() if consume else x.relu()
    if mask is None:
        return x
    entries = ids[: x.shape[1], None] + torch.arange(x.shape[2], device=x.device)
    factors = _kept(entries, mask) * mask.scale
    return x.mul_(factors) if consume else x * factors


def drop_entries(matrix: Sparse, mask: Mask) -> Tensor:
    return matrix.values * mask.scale * _kept(matrix.entries, mask)


def rectified_gradient(gradient: Tensor, output: Tensor, scale: float, consume: bool) -> Tensor:
    """Back through ReLU and dropout, both of which left zeros in `output`."""
    return (gradient.mul_(scale) if consume else gradient * scale).mul_(output > 0)


def cross_entropy(logits: Tensor, targets: Tensor, gradient: bool) -> tuple[Tensor, Tensor | None]:
    """Each seed's mean loss against target distributions, and if asked its gradient."""
    log_p = logits.log_softmax(2)
    return -(targets * log_p).sum(2).mean(1), (log_p.exp() - targets) / logits.shape[1] if gradient else None


def update(state: Tensor, gradient: Tensor, rates: Tensor, beta1: float, beta2: float, decay: float) -> None:
    """One step of Adam, in place.

    Args:
        state: [3, seeds, size]: the weights, the gradient's mean and its mean square.
        rates: [2, seeds]: the step size, and the correction of the root mean square.
    """
    weight, mean, square = state
    gradient = torch.add(gradient.flatten(1), weight, alpha=decay)
    mean.lerp_(gradient, 1 - beta1)
    square.mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
    weight.addcdiv_(mean * rates[0, :, None], square.sqrt().mul_(rates[1, :, None]).add_(1e-8), value=-1)


def copy_seeds(chosen: Tensor, sources: list[Tensor], targets: list[Tensor]) -> None:
    """Copy the chosen seeds of each source, which is [any, seeds, size], into its target."""
    for source, target in zip(sources, targets, strict=True):
        torch.where(chosen[:, None], source, target, out=target)
