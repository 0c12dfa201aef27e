"""Prepares an op for new sizes by replaying the arithmetic that prepared it for others.

The op's preparation runs once on layouts whose sizes are stand-ins. What it returns, such as a
function that records some steps, is then built by one list of calls on the real sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial, wraps
from itertools import repeat
from operator import itemgetter
from struct import Struct
from types import CellType, FunctionType, MethodType, NoneType
from typing import Any, TypeVar, cast

from tablab._engine import sizes
from tablab._engine.dtypes import DType
from tablab._engine.forms import Entry
from tablab._engine.layout import Layout, dense, strided
from tablab._engine.memo import memoize
from tablab._engine.operations import Operation
from tablab._engine.sizes import Size, Trace
from tablab._engine.steps import Step

_Function = TypeVar("_Function", bound=Callable[..., Any])
_MOST_REPLAYS = 24
# A trace costs about as much as this many preparations, and each replay pays one back.
_TRACE_COST = 6
_MOST_DEBT = 96
_TRACES_PER_PLAN, _MOST_TRACES_OWED = 8, 16
# These cannot hold a stand-in.
_OPAQUE = (NoneType, int, float, str, bytes, type, DType, Operation, Entry, itemgetter)
_ANY_FLOAT = object()

# A program whose sizes never change would gain nothing, so traces wait for plans that show they do.
_traces_owed = 0


class _NotReplayableError(Exception):
    pass


class _Family:
    """The calls of one function that differ only in their floats, sizes and strides."""

    def __init__(self) -> None:
        self.replays: list[Callable[..., Any]] = []
        self.debt = 0
        self.is_new = True


@memoize
def _family(*kinds: Hashable) -> _Family:
    return _Family()


def note_new_sizes() -> None:
    global _traces_owed
    _traces_owed = min(_traces_owed + _TRACES_PER_PLAN, _MOST_TRACES_OWED)


def replayed(function: _Function) -> _Function:
    """As `memoize`, for a preparation that takes layouts. It must keep the rule in sizes.py."""

    @wraps(function)
    def prepare(*arguments: Any) -> Any:
        global _traces_owed
        if sizes.current is not None:
            return function(*arguments)
        kinds: list[Hashable] = []
        numbers: list[float] = []
        for each in arguments:
            if each.__class__ is Layout:
                if not each.resident:
                    return function(*arguments)
                own = each.shape if _has_plain_strides(each) else each.shape + each.strides
                # Sizes and strides under 2 decide so much that they stay numbers.
                kinds.append((each.dtype, each.shift, each.ndim, *map(min, own, repeat(2))))
                numbers += own
            elif each.__class__ is float:
                kinds.append(_ANY_FLOAT)
                numbers.append(each)
            else:
                kinds.append(each)
        family = _family(function, *kinds)
        for replay in family.replays:
            if (result := replay(*numbers)) is not NotImplemented:
                family.debt -= family.debt > 0
                return result
        is_new, family.is_new = family.is_new, False
        if is_new or not _traces_owed or family.debt >= _MOST_DEBT:
            return function(*arguments)
        _traces_owed -= 1
        family.debt += _TRACE_COST
        try:
            replay = _trace(function, arguments, numbers)
        except _NotReplayableError:
            family.debt += _MOST_DEBT // 2
            return function(*arguments)
        family.replays[:] = replay, *family.replays[: _MOST_REPLAYS - 1]
        result = replay(*numbers)
        return function(*arguments) if result is NotImplemented else result

    return cast(_Function, memoize(prepare))


def _has_plain_strides(layout: Layout) -> bool:
    return layout.contiguous and layout.size > 0 and 1 not in layout.shape


def _trace(
    function: Callable[..., Any], arguments: Sequence[Any], numbers: Sequence[float]
) -> Callable[..., Any]:
    with sizes.tracing(len(numbers)) as trace:
        stand_ins = map(trace.size, numbers, range(len(numbers)))
        given = [_stand_in(each, stand_ins) for each in arguments]
        try:
            result = function(*given)
        except Exception as error:
            # With real sizes it either works, or raises for the user to see.
            raise _NotReplayableError from error
        return trace.replay(_Builder(trace).place_of(result))


def _stand_in(argument: Any, stand_ins: Iterator[Size]) -> object:
    if argument.__class__ is not Layout:
        return next(stand_ins) if argument.__class__ is float else argument

    def take() -> tuple[Any, ...]:
        taken = [next(stand_ins) for _ in range(argument.ndim)]
        for each in taken:
            each.is_several = each.value > 1
        return tuple([each if each.is_several else each.value for each in taken])

    shape, dtype = take(), argument.dtype
    strides = dense(shape, dtype, True).strides if _has_plain_strides(argument) else take()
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
