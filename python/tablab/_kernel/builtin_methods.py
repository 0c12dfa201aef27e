"""Changes the methods of compiled classes."""

from __future__ import annotations

import functools
import gc
import sys
from collections.abc import Callable, Mapping
from typing import TypeVar

_Method = TypeVar("_Method", bound=Callable[..., object])


def wrap_methods(owner: type, wrappers: Mapping[str, Callable[[_Method], _Method]]) -> None:
    # The class is immutable, and a subclass would not be the class of what compiled code makes.
    (methods,) = gc.get_referents(vars(owner))
    for name, wrap in wrappers.items():
        methods[name] = functools.wraps(methods[name])(wrap(methods[name]))
    sys._clear_internal_caches()  # type: ignore[attr-defined]
