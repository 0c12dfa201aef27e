"""The named tuples that ops such as `max` and `sort` return."""

from tablab.torch._registry import RESULT_TUPLES as _RESULT_TUPLES


def __getattr__(name: str) -> type:
    if name not in _RESULT_TUPLES:
        raise AttributeError(f"module 'torch.return_types' has no attribute '{name}'")
    return _RESULT_TUPLES[name]
