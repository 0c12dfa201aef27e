"""torch.signal"""

from tablab.torch.signal import windows

__all__ = ["windows"]
