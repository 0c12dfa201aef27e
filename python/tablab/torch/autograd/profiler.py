"""The older name of `torch.profiler`."""

from tablab.torch.profiler import profile, record_function

__all__ = ["profile", "record_function"]
