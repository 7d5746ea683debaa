"""Loops that are compiled only for inputs large enough to repay it."""

from collections.abc import Callable
from functools import cache
from typing import Any

# Python runs this many steps in less time than numba takes to load.
_WORTH_COMPILING = 200_000


def compiled(loop: Callable[..., Any], steps: int) -> Callable[..., Any]:
    return compile_loop(loop) if steps > _WORTH_COMPILING else loop


@cache
def compile_loop(loop: Callable[..., Any]) -> Any:
    """The loop as machine code that releases the GIL."""
    import numba

    try:
        return numba.njit(nogil=True, cache=True)(loop)
    except RuntimeError:  # no folder to cache in
        return numba.njit(nogil=True)(loop)
