"""Which toolkits PyTorch was built with: none."""

from tablab.torch import __version__

cuda = None
hip = None
xpu = None
debug = False

__all__ = ["__version__", "cuda", "debug", "hip", "xpu"]
