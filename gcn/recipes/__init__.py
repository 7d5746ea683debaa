"""Recipes: frozen, typed values that say which model to train and how. Nothing heavy is imported here."""

from .kinds import GMNN, LabelPropagation, Metric, Network, Recipe, Search
from .lookup import applies, configure, from_dict, obstacle, recipe
from .table import BASELINES, DEFAULTS, RECIPES, adapted

__all__ = [
    "BASELINES",
    "DEFAULTS",
    "GMNN",
    "RECIPES",
    "LabelPropagation",
    "Metric",
    "Network",
    "Recipe",
    "Search",
    "adapted",
    "applies",
    "configure",
    "from_dict",
    "obstacle",
    "recipe",
]
