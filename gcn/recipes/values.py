"""Checking a recipe's values against its annotations, and reading them from text."""

import math
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from ..errors import InputError


@dataclass(frozen=True)
class Range:
    low: float
    high: float = math.inf
    open_below: bool = False

    def __contains__(self, value: float) -> bool:
        return self.low <= value < self.high and not (self.open_below and value == self.low)

    def __str__(self) -> str:
        low = f"above {self.low}" if self.open_below else f"of at least {self.low}"
        return low if self.high == math.inf else f"{low} and below {self.high}"


@cache
def _annotations(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def check_fields(recipe: Any) -> None:
    """Give every field of a frozen recipe its declared type, or refuse it."""
    for name, annotation in _annotations(type(recipe)).items():  # type: ignore[arg-type]
        object.__setattr__(recipe, name, _read(name, annotation, getattr(recipe, name)))


def _read(name: str, annotation: Any, value: Any) -> Any:
    optional = type(None) in get_args(annotation)
    if optional:
        if str(value).lower() in ("none", "null"):
            return None
        annotation = get_args(annotation)[0]
    if get_origin(annotation) is Literal:
        value, expected = "none" if value is None else value, "one of " + ", ".join(get_args(annotation))
        if value in get_args(annotation):
            return value
    elif get_origin(annotation) is Annotated:
        kind, bounds = get_args(annotation)
        expected = f"{'a whole number' if kind is int else 'a number'} {bounds}"
        number = _number(kind, value)
        if number is not None and number in bounds:
            return number
    elif annotation is bool:
        expected = "true or false"
        if str(value).lower() in ("true", "false"):
            return str(value).lower() == "true"
    else:
        return tuple(value) if get_origin(annotation) is tuple else value
    raise InputError(f"{name} must be {expected}{', or none' if optional else ''}; got {value!r}.")


def _number(kind: type, value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, (str, Integral if kind is int else Real)):
        return None
    try:
        return kind(value)
    except ValueError:
        return None
