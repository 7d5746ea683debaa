"""Graphs, their Parquet store, and the models that label their nodes.

Names load on first use, so that reading a graph does not pay for importing torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import InputError as InputError
    from .fitted import Fitted as Fitted
    from .fitting import fit as fit
    from .graph import Graph as Graph
    from .graph import Split as Split
    from .recipes import RECIPES as RECIPES
    from .recipes import Recipe as Recipe
    from .recipes import recipe as recipe
    from .store import load as load
    from .store import save as save
    from .tables.building import prepare as prepare

_HOMES = {
    "RECIPES": "recipes",
    "Fitted": "fitted",
    "Graph": "graph",
    "InputError": "errors",
    "Recipe": "recipes",
    "Split": "graph",
    "fit": "fitting",
    "load": "store",
    "prepare": "tables.building",
    "recipe": "recipes",
    "save": "store",
}
_MODULES = ("datasets", "evaluation", "recipes", "spectral", "store")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
