"""From a name and overrides to a recipe."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any

from ..errors import InputError
from .kinds import Recipe
from .table import RECIPES


def recipe(base: str | Recipe, /, **overrides: Any) -> Recipe:
    """A named recipe, or a copy of one, with some fields changed. Values may be text."""
    return configure([base], overrides)[0]


def configure(names: Iterable[str | Recipe], overrides: Mapping[str, Any]) -> list[Recipe]:
    """Several recipes, each with those of the overrides that it has a field for."""
    bases = [name if isinstance(name, Recipe) else _named(name) for name in names]
    known = sorted({field for base in bases for field in _settable(base)})
    for key in overrides:
        if key not in known:
            close = get_close_matches(key, known, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"The settings are: {', '.join(known)}."
            raise InputError(
                f"{key!r} is not a setting of {' or '.join(base.name for base in bases)}. {hint}"
            )
    return [
        replace(
            base,
            adaptive=tuple(field for field in base.adaptive if field not in overrides),
            **{key: value for key, value in overrides.items() if key in _settable(base)},
        )
        for base in bases
    ]


def from_dict(values: Mapping[str, Any]) -> Recipe:
    """The inverse of `dataclasses.asdict`. A field that is absent takes its kind's default."""
    fitting = [known for known in RECIPES.values() if values.keys() <= vars(known).keys()]
    # A kind that only trains differently has its parent's fields. Then only its own name selects it.
    closest = min(
        fitting, key=lambda known: (len(fields(known)), known.name != values["name"], len(type(known).mro()))
    )
    return type(closest)(**values)


def obstacle(recipe: Recipe, num_features: int, directed: bool) -> str | None:
    """Why the recipe cannot run on such a graph, if it cannot."""
    if recipe.needs_features and not num_features:
        return f"{recipe.name} reads features alone, and the graph has none. Choose another recipe."
    if recipe.needs_symmetry and directed:
        return (
            f"{recipe.name} needs a symmetric Laplacian, and the graph is directed. "
            "Prepare it without --directed, or choose another recipe."
        )
    return None


def applies(recipe: Recipe, num_features: int, directed: bool) -> bool:
    return obstacle(recipe, num_features, directed) is None


def _named(name: str) -> Recipe:
    if name not in RECIPES:
        raise InputError(f"Unknown recipe {name!r}. The recipes are: {', '.join(RECIPES)}.")
    return RECIPES[name]


def _settable(base: Recipe) -> set[str]:
    # The baseline stays blind to the graph, whatever is set for the recipes that it is compared with.
    fixed = {"filter", "diffusion", "node_dropout"} if base.name == "mlp" else set()
    return {field.name for field in fields(base)} - {"name", "adaptive"} - fixed
