"""What a registered model keeps and how it answers. Looking up known nodes imports no torch."""

from .folder import Folder, write
from .model import Model

__all__ = ["Folder", "Model", "write"]
