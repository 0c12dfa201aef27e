"""`numpy.lib.stride_tricks` for GPU arrays."""

from tablab.numpy._views import as_strided, sliding_window_view

__all__ = ["as_strided", "sliding_window_view"]
