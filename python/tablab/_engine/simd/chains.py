"""Fuses a function of several elementwise ops on CPU arrays into one loop.

The function runs once on stand-ins, whose memory raises. An op that has a SIMD form catches that
and adds a link to the chain. Any other op ends the attempt.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar, cast

from tablab._engine import residence, simd
from tablab._engine.array import Array, NoDataError, Operand, Storage, allocate
from tablab._engine.layout import Layout
from tablab._engine.simd import maps
from tablab._engine.simd.lanes import Lanes, lanes

_Function = TypeVar("_Function", bound=Callable[..., Array | None])
# A larger result is not allocated until it is known to have values.
_CHEAP_BYTES = 1 << 16


class StandInError(Exception):
    pass


class _Link(NamedTuple):
    """An operand is a link, the place of one of the function's operands, or a constant in hex."""

    formula: Callable[..., Lanes]
    operands: tuple[_Link | int | str, ...]


class _Content:
    """What a stand-in holds now. It takes the place of the storage's copy."""

    def __init__(self, layout: Layout, value: _Link | int) -> None:
        self.layout = layout
        self.value = value

    def fetch(self, storage: Storage) -> None:
        raise StandInError


class _Number(float):
    """It is NaN, so that anything computed from it is noticed."""

    place: int


def fuse(function: _Function, *kinds: Layout | type) -> _Function:
    """For such operands, of which those that are no layouts are numbers.

    `function` gives a new array or changes some of its operands, and may not branch on a number.
    """
    if not simd.IS_AVAILABLE or any(k.gpu or not k.size for k in kinds if isinstance(k, Layout)):
        return function
    given = [_stand_in(kind, place) for place, kind in enumerate(kinds)]
    try:
        result = function(*given)
        changed = [n for n, each in enumerate(given) if _value_of(each) != n]
        outputs = [
            each for each in (result, *(given[n] for n in changed)) if isinstance(each, Array)
        ]
        links = tuple(map(_value_of, outputs))
    except StandInError:
        return function
    layouts = [each.layout for each in outputs]
    is_plain = all(isinstance(link, _Link) for link in links) and (result is None) == bool(changed)
    shapes = {each.shape for each in layouts}
    if not is_plain or len(shapes) != 1 or not _broadcast_to(shapes.pop(), kinds):
        return function
    loop = maps.prepare(_formula(links), layouts, kinds, in_place=bool(changed))
    if loop is None:
        return function
    run, table = loop
    arrays = [place for place, kind in enumerate(kinds) if isinstance(kind, Layout)]

    def is_at_home(operands: Sequence[Array]) -> bool:
        for place in arrays:
            if operands[place].storage.host is None:
                return False
        return not (residence.offload.is_on and residence.has_any_away(operands))

    def make(*operands: Array) -> Array | None:
        if not is_at_home(operands):
            return function(*operands)
        made = allocate(layouts[0])
        run(table, made, *operands)
        return made

    def change(*operands: Array) -> None:
        targets = [operands[place] for place in changed]
        # The stand-ins shared no memory.
        is_apart = len({operands[place].storage for place in arrays}) == len(arrays)
        if not (is_apart and is_at_home(operands) and run(table, *targets, *operands)):
            function(*operands)
            return
        for target in targets:
            target.storage.version += 1

    return cast(_Function, change if changed else make)


def single(
    formula: Callable[..., Lanes],
    kinds: Sequence[Layout | type],
    output: Layout,
    in_place: bool,
    general: Callable[..., Array],
) -> Callable[..., Array]:
    """One op. `general` is the same op for all that its loop cannot take."""
    loop = maps.prepare(formula, [output], kinds, in_place)
    if loop is None:
        return general
    (run, table), offload = loop, residence.offload
    is_large = output.nbytes > _CHEAP_BYTES
    checked = [n for n, kind in enumerate(kinds) if is_large and isinstance(kind, Layout)]

    def make(*operands: Array) -> Array:
        if offload.is_on and residence.has_any_away(operands):
            return general(*operands)
        try:
            for place in checked:
                operands[place].memory()
            result = allocate(output)
            run(table, result, *operands)
        except NoDataError:
            return general(*operands)
        except StandInError:
            return _link(formula, operands, output, in_place)
        return result

    def change(*operands: Array) -> Array:
        if offload.is_on and residence.has_any_away(operands):
            return general(*operands)
        try:
            # The loop does not look at the last argument.
            return operands[-1] if run(table, operands[-1], *operands) else general(*operands)
        except NoDataError:
            return general(*operands)
        except StandInError:
            return _link(formula, operands, output, in_place)

    return change if in_place else make


def _link(
    formula: Callable[..., Lanes], operands: Sequence[Operand], output: Layout, in_place: bool
) -> Array:
    """An op on stand-ins. In place, its target comes last."""
    inputs = operands[:-1] if in_place else operands
    value = _Link(formula, tuple(map(_value_of, inputs)))
    target = operands[-1]
    if not (in_place and isinstance(target, Array)):
        return _holding(output, value)
    _value_of(target)
    target.storage.copy.value = value
    return target


def _broadcast_to(shape: Sequence[int], kinds: Sequence[Layout | type]) -> bool:
    return all(
        kind.ndim <= len(shape)
        and all(own in (1, full) for own, full in zip(kind.shape[::-1], shape[::-1], strict=False))
        for kind in kinds
        if isinstance(kind, Layout)
    )


def _stand_in(kind: Layout | type, place: int) -> Array | _Number:
    if isinstance(kind, Layout):
        return _holding(kind, place)
    number = _Number(math.nan)
    number.place = place
    return number


def _holding(layout: Layout, value: _Link | int) -> Array:
    storage = Storage(layout.nbytes, -1, None)
    storage.copy = _Content(layout, value)
    return Array(storage, layout, 0)


def _value_of(operand: Operand) -> _Link | int | str:
    if isinstance(operand, _Number):
        return operand.place
    if not isinstance(operand, Array):
        if math.isnan(operand.real):
            raise StandInError
        return float(operand.real).hex()
    content = operand.storage.copy
    if not isinstance(content, _Content) or content.layout is not operand.layout or operand.offset:
        raise StandInError
    return content.value


@functools.cache
def _formula(links: tuple[_Link, ...]) -> maps.Formula:
    """Equal chains give one formula, and so share their kernels."""

    def formula(*inputs: Lanes) -> list[Lanes]:
        @functools.cache
        def computed(value: _Link | int | str) -> Lanes:
            if isinstance(value, _Link):
                return maps.as_numbers(value.formula(*map(computed, value.operands)))
            return inputs[value] if isinstance(value, int) else lanes(float.fromhex(value))

        return list(map(computed, links))

    return formula
