"""Names that libraries import, subclass or test for, whether or not they go on to use them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn


def absent_function(reason: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError(reason)

    return refuse


def absent_class(name: str, reason: str) -> Any:
    """A class that can have no instance."""
    return type(name, (), {"__new__": absent_function(reason), "__doc__": reason})
