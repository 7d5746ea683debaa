"""Large host arrays, used again instead of being asked of the operating system.

A fresh array costs a page fault for every page, which on a large graph takes as long as the layer that
fills it. Inside `recycling()`, an array's memory is handed out again once nothing refers to it.
"""

import math
import weakref
from contextlib import AbstractContextManager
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

_spare: ContextVar[list[NDArray[np.float32]] | None] = ContextVar("spare", default=None)
_spill: ContextVar[bool] = ContextVar("spill", default=False)


def recycling() -> AbstractContextManager[None]:
    return setting(_spare, [])


def spilling(enabled: bool) -> AbstractContextManager[None]:
    """Back the largest arrays by temporary files, which the operating system can page out."""
    return setting(_spill, enabled)


def empty(*shape: int) -> Tensor:
    size, spare = math.prod(shape), _spare.get()
    if size < _SMALL:
        return torch.empty(shape, dtype=torch.float32)
    if size >= _SPILLED and _spill.get():
        return torch.from_numpy(on_disk(shape, np.float32))
    if spare is None:
        return torch.from_numpy(_block(size)[:size].reshape(shape))
    # The block freed last is the likeliest to be in cache still.
    fitting = (at for at in reversed(range(len(spare))) if size <= len(spare[at]) <= 2 * size)
    position = next(fitting, None)
    if position is None and len(spare) > 64:  # sampled batches ask for ever new sizes
        del spare[0]
    block = _block(size) if position is None else spare.pop(position)
    array = block[:size].reshape(shape)
    weakref.finalize(array, spare.append, block).atexit = False
    return torch.from_numpy(array)


def _block(size: int) -> NDArray[np.float32]:
    # numpy asks for huge pages, which torch's allocator does not.
    block = np.empty(size + _LINE, np.float32)
    return block[-block.ctypes.data // 4 % _LINE :]
