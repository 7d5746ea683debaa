"""How much memory this process may use, and arrays that need none."""

import mmap
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import DTypeLike, NDArray

_CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def capacity() -> int:
    """The machine's memory in bytes, or its container's limit.

    Not what is free just now: choices made from it must be the same on every run.
    """
    limits = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])


def on_disk(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An array mapped onto a nameless temporary file, which goes when the array does."""
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)


def page_out(array: NDArray[Any]) -> None:
    """Let an array from `on_disk` leave memory until it is next read. Other arrays stay as they are."""
    if isinstance(array, np.memmap) and array.mode == "w+" and isinstance(array.base, mmap.mmap):
        array.base.madvise(mmap.MADV_DONTNEED)
