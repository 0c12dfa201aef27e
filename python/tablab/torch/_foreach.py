"""`torch._foreach_*`: a method called on each tensor of a list. The engine fuses the calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import tablab.torch as torch
from tablab.torch._tensor import Tensor

# These also take a number.
_METHODS = {"maximum": "clamp_min", "minimum": "clamp_max"}


def for_each(name: str) -> Callable[..., Any] | None:
    """None if tensors have no such method."""
    stem, mark = (name[:-1], "_") if name.endswith("_") else (name, "")
    method = getattr(Tensor, _METHODS.get(stem, stem) + mark, None)
    if not callable(method):
        return None

    def once(first: Any, *others: Any, **options: Any) -> Any:
        if stem in ("addcmul", "addcdiv") and len(others) == 3:
            return once(first, *others[:2], value=others[2])
        if stem == "norm" and "ord" in options:
            options["p"] = options.pop("ord")
        function: Any = method if isinstance(first, Tensor) else getattr(torch, name)
        return function(first, *others, **options)

    def call(*arguments: Any, **options: Any) -> Any:
        lengths = {len(each) for each in arguments if isinstance(each, Sequence)}
        if len(lengths) != 1 or 0 in lengths:
            raise RuntimeError(f"_foreach_{name} needs lists of one length, not {sorted(lengths)}")
        (count,) = lengths
        columns = [each if isinstance(each, Sequence) else [each] * count for each in arguments]
        results = tuple(once(*row, **options) for row in zip(*columns, strict=True))
        return arguments[0] if mark else results

    return call
