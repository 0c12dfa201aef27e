"""Prepares an op for new sizes by replaying the arithmetic that prepared it for others.

The op's preparation runs once on layouts whose sizes are stand-ins. What it returns, such as a
function that records some steps, is then built by one list of calls on the real sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache, partial, wraps
from itertools import compress, count, repeat
from operator import itemgetter
from struct import Struct
from types import CellType, FunctionType, MethodType, NoneType
from typing import Any, TypeVar, cast

from tablab._engine import drift, sizes
from tablab._engine.dtypes import DType
from tablab._engine.forms import Entry
from tablab._engine.layout import Layout, Shape, dense, strided
from tablab._engine.memo import memoize
from tablab._engine.operations import Operation
from tablab._engine.sizes import Size, Trace
from tablab._engine.steps import Step

_Function = TypeVar("_Function", bound=Callable[..., Any])
_MOST_REPLAYS = 16
# A trace costs a few preparations, and each replay pays about one back.
_TRACE_COST = 6
_MOST_DEBT = 24
_MOST_SEEN = 512
# These cannot hold a stand-in.
_OPAQUE = (NoneType, int, float, str, bytes, type, DType, Operation, Entry, itemgetter)
_ANY_FLOAT = object()


class Extents(tuple[int, ...]):
    """Sizes that may change as a layout's do: an argument, or the last field of a named tuple."""

    __slots__ = ()


class _NotReplayableError(Exception):
    pass


class _Replays(list[Callable[..., Any]]):
    """For one choice of the numbers that stay. Tracing pauses while its `debt` is high."""

    debt = 0


class _Family:
    """The calls of one function that differ only in their floats, sizes and strides.

    Of those numbers, only the ones that have been seen to change get stand-ins. The rest, such as
    a layer's widths, choose among the `replays`.
    """

    def __init__(self) -> None:
        self.replays: dict[tuple[float, ...], _Replays] = {}
        self.varies: list[bool] = []
        self.stays: list[bool] = []
        self._seen: set[tuple[int, float]] = set()

    def wants_trace(self, numbers: Sequence[float]) -> bool:
        if self._seen and drift.is_on():
            known = zip(self.varies or repeat(False), enumerate(numbers), strict=False)
            varies = [has_varied or each not in self._seen for has_varied, each in known]
            if varies != self.varies:
                self.replays, self.varies = {}, varies
                self.stays = [not each for each in varies]
        if len(self._seen) < _MOST_SEEN:
            self._seen.update(enumerate(numbers))
        return drift.is_on() and True in self.varies


@memoize
def _family(*kinds: Hashable) -> _Family:
    return _Family()


def replayed(function: _Function) -> _Function:
    """As `memoize`, for a preparation that takes layouts. It must keep the rule in sizes.py."""

    @wraps(function)
    def prepare(*arguments: Any) -> Any:
        if sizes.current is not None:
            return function(*arguments)
        kinds: list[Hashable] = []
        numbers: list[float] = []
        for each in arguments:
            if each.__class__ is Layout:
                if not each.resident:
                    return function(*arguments)
                kind, own = _described(each)
                kinds.append(kind)
                numbers += own
            elif each.__class__ is float:
                kinds.append(_ANY_FLOAT)
                numbers.append(each)
            elif extents := _extents_in(each):
                kinds.append((() if each is extents else each[:-1], *map(min, extents, repeat(2))))
                numbers += extents
            else:
                kinds.append(each)
        family = _family(function, *kinds)
        if known := family.replays.get(tuple(compress(numbers, family.stays))):
            given = tuple(compress(numbers, family.varies))
            for replay in known:
                if (result := replay(*given)) is not NotImplemented:
                    known.debt -= known.debt > 0
                    return result
        if not family.wants_trace(numbers):
            return function(*arguments)
        known = family.replays.setdefault(tuple(compress(numbers, family.stays)), _Replays())
        if known.debt >= _MOST_DEBT:
            return function(*arguments)
        known.debt += _TRACE_COST
        try:
            replay = _trace(function, arguments, numbers, family.varies)
        except _NotReplayableError:
            known.debt += _TRACE_COST
            return function(*arguments)
        known[:] = replay, *known[: _MOST_REPLAYS - 1]
        result = replay(*compress(numbers, family.varies))
        return function(*arguments) if result is NotImplemented else result

    return cast(_Function, memoize(prepare))


@lru_cache(1024)
def _described(layout: Layout) -> tuple[Hashable, Shape]:
    """Its kind and its numbers. Those under 2 decide so much that they belong to the kind."""
    own = layout.shape if _has_plain_strides(layout) else layout.shape + layout.strides
    return (layout.dtype, layout.shift, layout.ndim, *map(min, own, repeat(2))), own


def _extents_in(argument: object) -> Extents | None:
    if type(argument) is not Extents and isinstance(argument, tuple) and argument:
        argument = argument[-1]
    return argument if type(argument) is Extents else None


def _has_plain_strides(layout: Layout) -> bool:
    return layout.contiguous and layout.size > 0 and 1 not in layout.shape


def _trace(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    numbers: Sequence[float],
    varies: Sequence[bool],
) -> Callable[..., Any]:
    with sizes.tracing(sum(varies)) as trace:
        places, pairs = count(), zip(numbers, varies, strict=True)
        stand_ins = (trace.size(n, next(places)) if does_vary else n for n, does_vary in pairs)
        given = [_stand_in(each, stand_ins) for each in arguments]
        try:
            result = function(*given)
        except Exception as error:
            # With real sizes it either works, or raises for the user to see.
            raise _NotReplayableError from error
        return trace.replay(_Builder(trace).place_of(result))


def _stand_in(argument: Any, stand_ins: Iterator[Any]) -> object:
    def take(count: int) -> tuple[Any, ...]:
        taken = [next(stand_ins) for _ in range(count)]
        for each in taken:
            if type(each) is Size:
                each.is_several = each.value > 1
        return tuple(taken)

    if extents := _extents_in(argument):
        own = take(len(extents))
        return own if argument is extents else type(argument)(*argument[:-1], own)
    if argument.__class__ is not Layout:
        return next(stand_ins) if argument.__class__ is float else argument
    shape, dtype = take(argument.ndim), argument.dtype
    strides = (
        dense(shape, dtype, True).strides if _has_plain_strides(argument) else take(len(shape))
    )
    return strided(shape, strides, dtype, True, argument.shift)


class _Builder:
    """Notes the calls that build a result again. What holds no stand-in is shared."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        # The objects are kept, so that no other takes the id of one.
        self._built: dict[int, tuple[object, int | None]] = {}
        self._begun: set[int] = set()

    def place_of(self, value: object) -> int:
        place = self._rebuilt(value)
        return self._trace.place_of(value) if place is None else place

    def _rebuilt(self, value: Any) -> int | None:
        if type(value) is Size:
            return value.place
        if isinstance(value, _OPAQUE):
            return None
        if id(value) not in self._built:
            if id(value) in self._begun:
                raise _NotReplayableError  # It holds itself.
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
            return self._call(Step, (value.form, numbers, value.outputs, value.shapes, value.work))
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
                raise _NotReplayableError from None
            return self._call(partial(_closure, value), (value.__defaults__, *held))
        raise _NotReplayableError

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
