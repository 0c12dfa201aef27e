"""Adds to a trace the calls that build its result again: steps, layouts, and closures on them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from struct import Struct
from types import CellType, FunctionType, MethodType, NoneType
from typing import Any

from tablab._engine.dtypes import DType
from tablab._engine.forms import Entry
from tablab._engine.layout import Layout, strided
from tablab._engine.operations import Operation
from tablab._engine.sizes import Size
from tablab._engine.steps import Step
from tablab._engine.traces import Trace

# These cannot hold a stand-in.
_OPAQUE = (NoneType, int, float, str, bytes, type, DType, Operation, Entry, itemgetter)


class NotReplayableError(Exception):
    pass


class Builder:
    """What holds no stand-in is shared."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        # The objects are kept, so that no other takes the id of one.
        self._built: dict[int, tuple[object, int | None]] = {}
        self._begun: set[int] = set()

    def place_of(self, value: object) -> int:
        place = self._rebuilt(value)
        return self._trace.constant(value) if place is None else place

    def _rebuilt(self, value: Any) -> int | None:
        if type(value) is Size:
            return value.place
        if isinstance(value, _OPAQUE):
            return None
        if id(value) not in self._built:
            if id(value) in self._begun:
                raise NotReplayableError  # It holds itself.
            self._begun.add(id(value))
            self._built[id(value)] = value, self._from_parts(value)
        return self._built[id(value)][1]

    def _from_parts(self, value: Any) -> int | None:
        if type(value) is tuple:
            return self._call(_tuple_of, value)
        if isinstance(value, tuple):
            return self._call(type(value), value)
        if type(value) is list:
            return self._call(list, [tuple(value)])
        if isinstance(value, Layout):
            parts = value.shape, value.strides, value.dtype, value.gpu, value.shift
            return self._call(strided, parts)
        if isinstance(value, Step):
            numbers = value.numbers if type(value.numbers) is bytes else _Packed(value.numbers)
            return self._call(
                Step, (value.form, numbers, value.outputs, value.shapes, value.weight)
            )
        if isinstance(value, _Packed):
            return self._call(Struct(f"{len(value.numbers)}q").pack, value.numbers)
        if isinstance(value, MethodType):
            return self._call(MethodType, (value.__func__, value.__self__))
        if isinstance(value, partial) and not value.keywords:
            return self._call(partial, (value.func, *value.args))
        if isinstance(value, FunctionType) and not value.__kwdefaults__:
            try:
                held = [cell.cell_contents for cell in value.__closure__ or ()]
            except ValueError:
                raise NotReplayableError from None
            return self._call(partial(_closure, value), (value.__defaults__, *held))
        raise NotReplayableError

    def _call(self, function: Callable[..., object], parts: Sequence[object]) -> int | None:
        if set(map(self._rebuilt, parts)) <= {None}:
            return None
        return self._trace.call(function, *map(self.place_of, parts))


class _Packed:
    def __init__(self, numbers: Sequence[object]) -> None:
        self.numbers = numbers


def _tuple_of(*items: object) -> tuple[object, ...]:
    return items


def _closure(like: FunctionType, defaults: tuple[Any, ...] | None, *held: object) -> FunctionType:
    cells = tuple(map(CellType, held))
    return FunctionType(like.__code__, like.__globals__, None, defaults, cells)
