"""Generators and sampling ops. On "cpu" they reproduce PyTorch's stream of numbers."""

from tablab.torch._random import discrete, factories, fills, rejection

__all__ = ["discrete", "factories", "fills", "rejection"]
