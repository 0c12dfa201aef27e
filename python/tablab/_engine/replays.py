"""Prepares an op for new sizes by replaying the arithmetic that prepared it for others.

The op's preparation runs once on layouts whose sizes are stand-ins. What it returns, such as a
function that records some steps, is then built by one straight-line function of the real layouts.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial, wraps
from operator import itemgetter
from struct import Struct
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, NoneType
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
_TRACE_COST = 4
_MOST_DEBT = 40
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
        for each in arguments:
            if each.__class__ is not Layout:
                kinds.append(_ANY_FLOAT if each.__class__ is float else each)
            elif each.resident:
                kinds.append((Layout, each.ndim, each.dtype, each.shift))
            else:
                return function(*arguments)
        family = _family(function, *kinds)
        for replay in family.replays:
            if (result := replay(*arguments)) is not NotImplemented:
                family.debt -= family.debt > 0
                return result
        is_new, family.is_new = family.is_new, False
        if is_new or not _traces_owed or family.debt >= _MOST_DEBT:
            return function(*arguments)
        _traces_owed -= 1
        family.debt += _TRACE_COST
        try:
            replay = _trace(function, arguments)
        except _NotReplayableError:
            family.debt = _MOST_DEBT
            return function(*arguments)
        family.replays[:] = replay, *family.replays[: _MOST_REPLAYS - 1]
        return replay(*arguments)

    return cast(_Function, memoize(prepare))


def _trace(function: Callable[..., Any], arguments: Sequence[Any]) -> Callable[..., Any]:
    with sizes.tracing() as trace:
        parameters, given = [f"a{place}" for place in range(len(arguments))], []
        for name, each in zip(parameters, arguments, strict=True):
            if each.__class__ is float:
                each = trace.size(each, name)
            given.append(_stand_in(trace, each, name) if each.__class__ is Layout else each)
        try:
            result = function(*given)
        except Exception as error:
            # With real sizes it either works, or raises for the user to see.
            raise _NotReplayableError from error
        builder = _Builder(trace, dict(zip(parameters, given, strict=True)))
        return trace.replay(parameters, builder.name(result))


def _stand_in(trace: Trace, layout: Layout, name: str) -> Layout:
    """Sizes of 0 and 1 decide so much that they stay numbers, as do such strides."""

    def followed(values: Iterable[int], whole: str) -> Iterable[Any]:
        for place, value in enumerate(values):
            size = trace.size(value, f"{whole}[{place}]", whole)
            size.is_several = size > 1
            yield size.pinned() if value in (0, 1) else size

    shape = tuple(followed(layout.shape, trace.variable(f"{name}.shape")))
    strides, whole = dense(shape, layout.dtype, True).strides, trace.variable(f"{name}.strides")
    if tuple(map(sizes.own_value, strides)) == layout.strides:
        expected = list(map(trace.name_of, strides))
        trace.require(f"{whole} == ({''.join(each + ', ' for each in expected)})", whole, *expected)
    else:
        strides = tuple(followed(layout.strides, whole))
    return strided(shape, strides, layout.dtype, True, layout.shift)


class _Builder:
    """Writes the lines that build a result again. What holds no stand-in is shared."""

    def __init__(self, trace: Trace, arguments: dict[str, object]) -> None:
        self._trace = trace
        self._built: dict[int, str | None] = {
            id(each): name for name, each in arguments.items() if isinstance(each, Layout)
        }
        # Alive, so that no other object takes the id of one.
        self._seen: list[object] = []

    def name(self, value: object) -> str:
        return self._rebuilt(value) or self._trace.name_of(value)

    def _rebuilt(self, value: Any) -> str | None:
        if type(value) is Size:
            return value.name
        if isinstance(value, _OPAQUE):
            return None
        if id(value) not in self._built:
            self._seen.append(value)
            self._built[id(value)] = ""
            self._built[id(value)] = self._from_parts(value)
        if self._built[id(value)] == "":
            raise _NotReplayableError  # It holds itself.
        return self._built[id(value)]

    def _from_parts(self, value: Any) -> str | None:
        if type(value) is tuple:
            return self._call(None, value)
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
        if isinstance(value, BuiltinFunctionType):
            return None
        raise _NotReplayableError

    def _call(self, function: Callable[..., object] | None, parts: Sequence[object]) -> str | None:
        """With no function, a tuple."""
        if not any(list(map(self._rebuilt, parts))):
            return None
        names = list(map(self.name, parts))
        callee = "" if function is None else self._trace.name_of(function)
        return self._trace.variable(f"{callee}({', '.join(names)},)", *names)


class _Packed:
    def __init__(self, numbers: Sequence[object]) -> None:
        self.numbers = numbers


def _closure(like: FunctionType, defaults: tuple[Any, ...] | None, *held: object) -> FunctionType:
    cells = tuple(map(CellType, held))
    return FunctionType(like.__code__, like.__globals__, None, defaults, cells)
