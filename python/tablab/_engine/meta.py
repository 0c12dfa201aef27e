"""Arrays with a layout and no elements, for PyTorch's meta device.

They are CPU arrays whose memory raises. An op that catches the error gives a meta result, and
any other op fails, so none can pass off made-up values as real.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from tablab._engine.array import Array, MetaStorage, NoDataError
from tablab._engine.layout import Layout


def make(layout: Layout) -> Array:
    return Array(MetaStorage(layout.nbytes, -1, None), layout, 0)


def is_meta(operand: object) -> bool:
    return isinstance(operand, Array) and isinstance(operand.storage, MetaStorage)


def is_among(operands: Iterable[object]) -> bool:
    return any(map(is_meta, operands))


def passing(output: Layout, host_form: Callable[..., Array]) -> Callable[..., Array]:
    """The NumPy form of an op, made to give a meta result for a meta operand."""

    def run(*operands: Any) -> Array:
        try:
            return host_form(*operands)
        except NoDataError:
            return make(output)

    return run
