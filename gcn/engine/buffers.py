"""Large host arrays, used again instead of being asked of the operating system.

A fresh array costs a page fault for every page, which on a large graph takes as long as the layer that
fills it. Inside `recycling()`, an array's memory is handed out again once nothing refers to it.
"""

import math
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..memory import on_disk
from .context import setting

_SMALL = 2**14  # floats; the allocator serves these well
_LINE = 16  # floats in a cache line
_SPILLED = 2**25  # floats
_HEADROOM = 1.25  # lets a block serve a somewhat larger field later; pages that are never touched are free


class _Spares:
    """Free blocks, the latest last."""

    def __init__(self) -> None:
        self.blocks: deque[NDArray[np.float32]] = deque(maxlen=64)  # sampled batches ask for ever new sizes

    def take(self, size: int) -> NDArray[np.float32]:
        # The block freed last is the likeliest to be in cache still.
        for at in reversed(range(len(self.blocks))):
            block = self.blocks[at]
            if size <= len(block) <= 3 * size:
                del self.blocks[at]
                return block
        return _block(int(size * _HEADROOM))

    def give_back(self, block: NDArray[np.float32]) -> None:
        self.blocks.append(block)


_spares: ContextVar[_Spares | None] = ContextVar("spares", default=None)
_spill: ContextVar[bool] = ContextVar("spill", default=False)


@contextmanager
def recycling() -> Iterator[None]:
    spares = _Spares()
    try:
        with setting(_spares, spares):
            yield
    finally:
        spares.blocks = deque(maxlen=0)  # arrays that outlive the block must not keep the spares alive


def spilling(enabled: bool) -> AbstractContextManager[None]:
    """Back the largest arrays by temporary files, which the operating system can page out."""
    return setting(_spill, enabled)


def empty(*shape: int) -> Tensor:
    size, spares = math.prod(shape), _spares.get()
    if size < _SMALL:
        return torch.empty(shape, dtype=torch.float32)
    if size >= _SPILLED and _spill.get():
        return torch.from_numpy(on_disk(shape, np.float32))
    block = spares.take(size) if spares else _block(size)
    array = block[:size].reshape(shape)
    if spares:
        weakref.finalize(array, spares.give_back, block).atexit = False
    return torch.from_numpy(array)


def _block(size: int) -> NDArray[np.float32]:
    # numpy asks for huge pages, which torch's allocator does not.
    block = np.empty(size + _LINE, np.float32)
    return block[-block.ctypes.data // 4 % _LINE :]
