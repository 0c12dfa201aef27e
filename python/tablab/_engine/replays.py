"""Prepares an op for new sizes by replaying the arithmetic that prepared it for others.

The op's preparation runs once on layouts whose sizes are stand-ins. What it returns, such as a
function that records some steps, is then built by one list of calls on the real sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache, wraps
from itertools import compress, count, islice, repeat
from typing import Any, TypeVar, cast

from tablab._engine import drift, sizes
from tablab._engine.layout import Layout, Shape, dense, strided
from tablab._engine.memo import memoize
from tablab._engine.rebuilding import Builder, NotReplayableError
from tablab._engine.sizes import Size

_Function = TypeVar("_Function", bound=Callable[..., Any])
_MOST_REPLAYS = 16
# A trace costs a few preparations, and each replay pays about one back.
_TRACE_COST = 6
_MOST_DEBT = 24
_MOST_SEEN = 512
_ANY_FLOAT = object()


class Extents(tuple[int, ...]):
    """Sizes that may change as a layout's do: an argument, or the last field of a named tuple."""

    __slots__ = ()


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

    def stand_ins(self, numbers: Sequence[float], changing: list[Size]) -> list[Any]:
        """One that has always been a multiple of another, as a stride of a length, must stay so.

        The trace can then tell most of their comparisons with no call.
        """
        found: list[Any] = list(numbers)
        for place, size in zip(compress(count(), self.varies), changing, strict=True):
            found[place] = size
        whole = [place for place in compress(count(), self.varies) if type(numbers[place]) is int]
        bases: list[int] = []
        for place in sorted(whole, key=numbers.__getitem__):
            base = next((each for each in bases if self._follows(numbers, place, each)), None)
            if base is not None:
                multiple = found[base] * (numbers[place] // numbers[base])
                # The comparison is the guard.
                if found[place] == multiple:
                    found[place] = multiple
            elif numbers[place] > 1:
                bases.append(place)
        return found

    def _follows(self, numbers: Sequence[float], place: int, base: int) -> bool:
        """Whether the number at `place` has been the same multiple of each other one at `base`."""
        factor, rest = divmod(numbers[place], numbers[base])
        others = [n for at, n in self._seen if at == base and n != numbers[base]]
        return not rest and bool(others) and all((place, factor * n) in self._seen for n in others)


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
            elif isinstance(each, tuple) and (extents := _extents_in(each)):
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
            replay = _trace(function, arguments, numbers, family)
        except NotReplayableError:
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
    family: _Family,
) -> Callable[..., Any]:
    with sizes.tracing(list(compress(numbers, family.varies))) as (trace, changing):
        stand_ins = iter(family.stand_ins(numbers, changing))
        given = [_stand_in(each, stand_ins) for each in arguments]
        try:
            result = function(*given)
        except Exception as error:
            # With real sizes it either works, or raises for the user to see.
            raise NotReplayableError from error
        return trace.replay(Builder(trace).place_of(result))


def _stand_in(argument: Any, stand_ins: Iterator[Any]) -> object:
    def take(many: int) -> tuple[Any, ...]:
        return tuple(islice(stand_ins, many))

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
