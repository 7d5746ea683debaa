"""A constant sparse matrix, with what products need of it cached."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """On the CPU the tensor shares the array's memory."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)


def corner(matrix: csr_array, rows: int, columns: int) -> csr_array:
    """The first rows, whose entries must all lie in the first columns."""
    starts = matrix.indptr[: rows + 1]
    return csr_array((matrix.data[: starts[-1]], matrix.indices[: starts[-1]], starts), (rows, columns))


class Sparse:
    """A CSR matrix on a device.

    Args:
        ids: For features, the name under which dropout knows each row: entry (r, c) is ids[r] + c.
    """

    def __init__(
        self,
        matrix: csr_array,
        device: torch.device,
        *,
        symmetric: bool = False,
        ids: NDArray[np.int32] | None = None,
    ) -> None:
        self.matrix, self.device, self.symmetric, self.ids = matrix, device, symmetric, ids
        self.shape: tuple[int, int] = matrix.shape
        self.pattern = tuple(
            np.require(index, matrix.indptr.dtype, ["C", "W"]) for index in (matrix.indptr, matrix.indices)
        )
        self.starts, self.columns = (to_device(index, device) for index in self.pattern)
        self.values = to_device(matrix.data.astype(np.float32, copy=False), device)[None]
        self.stacked: dict[int, tuple[Tensor, Tensor]] = {}
        self._tops: dict[int, Sparse] = {}

    def top(self, rows: int) -> "Sparse":
        """The first rows."""
        if rows == self.shape[0]:
            return self
        if rows not in self._tops:
            ids = None if self.ids is None else self.ids[:rows]
            self._tops[rows] = Sparse(corner(self.matrix, rows, self.shape[1]), self.device, ids=ids)
        return self._tops[rows]

    @property
    def T(self) -> "Sparse":
        return self if self.symmetric else self._transpose

    @cached_property
    def _transpose(self) -> "Sparse":
        return _Transposed(self.matrix.T.tocsr(), self.device, ids=self.ids)

    @cached_property
    def edge_index(self) -> Tensor:
        """The entries off the diagonal, as torch_geometric's [source, target] pairs."""
        entries = self.matrix.tocoo()
        pairs = np.stack([entries.col, entries.row]).astype(np.int64)
        return to_device(pairs[:, (entries.col != entries.row) & (entries.data != 0)], self.device)

    @cached_property
    def by_length(self) -> NDArray[np.int32]:
        """The rows, sorted by their length within stretches short enough to stay in cache."""
        stretch = np.arange(self.shape[0]) >> 11 << 6
        key = (stretch + np.minimum(np.diff(self.matrix.indptr), 63)).astype(np.uint16)
        return np.argsort(key, kind="stable").astype(np.int32)

    @cached_property
    def entries(self) -> Tensor:
        """The name under which dropout knows each value."""
        assert self.ids is not None
        return to_device(self._by_row(self.ids) + self.matrix.indices.astype(np.int32), self.device)

    def _by_row(self, values: NDArray[np.int32]) -> NDArray[np.int32]:
        return np.repeat(values, np.diff(self.matrix.indptr))


class _Transposed(Sparse):
    """Its entries keep the names that they had, so both directions see one mask."""

    @cached_property
    def entries(self) -> Tensor:
        assert self.ids is not None
        rows = self._by_row(np.arange(self.shape[0], dtype=np.int32))
        return to_device(self.ids[self.matrix.indices] + rows, self.device)
