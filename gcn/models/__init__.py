"""The models. Each reads like its equations, and leaves speed to the engine."""

from . import gmnn, label_propagation, supervised  # noqa: F401  (defining a model enters it in MODELS)
from .contract import MODELS

__all__ = ["MODELS"]
