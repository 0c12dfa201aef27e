"""The part of kornia's compiled companion that kornia itself calls: image files."""

from tablab._standins.kornia_rs import io

__all__ = ["io"]
__version__ = "0.2.0"
