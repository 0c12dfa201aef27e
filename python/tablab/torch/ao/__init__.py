"""Architecture optimization: only what models name while they stay in floating point."""

from tablab.torch.ao import quantization

__all__ = ["quantization"]
