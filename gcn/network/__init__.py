"""One family of networks, from which every trained recipe picks its building blocks."""

from .batch import Batch
from .constants import freeze
from .stack import Network, Weights

__all__ = ["Batch", "Network", "Weights", "freeze"]
