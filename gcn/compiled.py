"""Loops that are compiled only for inputs large enough to repay it."""

from collections.abc import Callable
from functools import cache
from typing import Any

# Python runs this many steps in less time than numba takes to load.
_WORTH_COMPILING = 200_000


def compiled(loop: Callable[..., Any], steps: int) -> Callable[..., Any]:
    return _compile(loop) if steps > _WORTH_COMPILING else loop


@cache
def _compile(loop: Callable[..., Any]) -> Any:
    import numba

    try:
        return numba.njit(nogil=True, cache=True)(loop)
    except RuntimeError:  # no folder to cache in
        return numba.njit(nogil=True)(loop)
