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

_SMALL = 2**13  # floats; the allocator serves these well
_LINE = 16  # floats in a cache line
_SPILLED = 2**25  # floats
_HEADROOM = 1.25  # lets a block serve a somewhat larger field later; pages that are never touched are free


class _Spares:
    """Free blocks, the latest last."""

    def __init__(self) -> None:
        self.blocks: deque[NDArray[np.float32]] = deque(maxlen=64)  # sampled batches ask for ever new sizes
        self._returned: list[NDArray[np.float32]] = []  # apart, since any thread may add to it at any moment
        self._lent: dict[int, tuple[weakref.ref[NDArray[np.float32]], NDArray[np.float32]]] = {}

    def lend(self, shape: tuple[int, ...], size: int) -> NDArray[np.float32]:
        block = self._take(size)
        array = np.ndarray(shape, np.float32, block)
        watcher = weakref.ref(array, self._give_back)
        self._lent[id(watcher)] = watcher, block
        return array

    def _take(self, size: int) -> NDArray[np.float32]:
        while self._returned:
            self.blocks.append(self._returned.pop(0))
        # The block freed last is the likeliest to be in cache still.
        for back, block in enumerate(reversed(self.blocks), 1):
            if size <= len(block) <= 3 * size:
                del self.blocks[-back]
                return block
        return _block(int(size * _HEADROOM))

    def close(self) -> None:
        self._lent.clear()
        self._returned.clear()
        self.blocks.clear()

    def _give_back(self, watcher: object) -> None:
        self._returned.append(self._lent.pop(id(watcher))[1])


_spares: ContextVar[_Spares | None] = ContextVar("spares", default=None)
_spill: ContextVar[bool] = ContextVar("spill", default=False)


@contextmanager
def recycling() -> Iterator[None]:
    spares = _Spares()
    try:
        with setting(_spares, spares):
            yield
    finally:
        spares.close()


def spilling(enabled: bool) -> AbstractContextManager[None]:
    """Back the largest arrays by temporary files, which the operating system can page out."""
    return setting(_spill, enabled)


def empty(*shape: int) -> Tensor:
    return torch.from_numpy(empty_array(*shape))


def empty_array(*shape: int) -> NDArray[np.float32]:
    size = math.prod(shape)
    if size < _SMALL:
        return np.empty(shape, np.float32)
    if size >= _SPILLED and _spill.get():
        return on_disk(shape, np.float32)
    spares = _spares.get()
    return spares.lend(shape, size) if spares else np.ndarray(shape, np.float32, _block(size))


def _block(size: int) -> NDArray[np.float32]:
    # numpy asks for huge pages, which torch's allocator does not.
    block = np.empty(size + _LINE, np.float32)
    return block[-block.ctypes.data // 4 % _LINE :]
