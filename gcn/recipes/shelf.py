"""Recipes by name, where some are defined in their model's own file."""

from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module

from .kinds import Recipe


class Shelf(Mapping[str, Recipe]):
    """An entry is a recipe, or only a name: "a-b" stands for the `RECIPE` of models/a_b.py.

    That file imports torch, so it loads when its recipe is asked for, and not when the names are listed.
    """

    def __init__(self, entries: Iterable[Recipe | str]) -> None:
        self._entries = {entry if isinstance(entry, str) else entry.name: entry for entry in entries}

    def __getitem__(self, name: str) -> Recipe:
        entry = self._entries[name]
        if isinstance(entry, Recipe):
            return entry
        recipe: Recipe = import_module(f"..models.{name.replace('-', '_')}", __package__).RECIPE
        assert recipe.name == name, f"The recipe that is listed as {name} calls itself {recipe.name}."
        return recipe

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"Shelf({list(self)})"
