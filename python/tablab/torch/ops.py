"""The namespaces of the operators that `torch.library.custom_op` has defined."""

from typing import NoReturn as _NoReturn


def __getattr__(name: str) -> _NoReturn:
    raise AttributeError(f"tablab has no torch.ops.{name}, only what torch.library.custom_op adds")
