"""The older name of `torch.profiler`."""

from tablab.torch.profiler import profile, record_function

EventList = list
emit_nvtx = profile

__all__ = ["EventList", "emit_nvtx", "profile", "record_function"]
