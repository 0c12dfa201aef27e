"""The `__torch_function__` protocol. Ops are diverted only while a mode or a taker exists."""

from __future__ import annotations

import weakref
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar

import tablab.torch as torch
from tablab._engine.array import Array
from tablab.torch._interception import Interceptor, Op, Rank
from tablab.torch._public import public_ops, public_properties
from tablab.torch._tensor import Tensor, disabled_torch_function

# PyTorch hands these operators over as the methods that they stand for.
_OPERATORS = {
    **{name: name for name in ("add", "sub", "mul", "matmul", "pow", "neg", "abs")},
    **{name: name for name in ("lt", "le", "gt", "ge", "ne")},
    **{f"i{name}": f"{name}_" for name in ("add", "sub", "mul", "pow")},
    **{"truediv": "div", "itruediv": "div_", "mod": "remainder", "imod": "remainder_"},
}
_OPERANDS = (Tensor, int, float, complex)
# The commonest arguments, which need no closer look.
_PLAIN = frozenset({Tensor, int, float, bool, str, slice, type(None)})

modes: list[Any] = []


class _State:
    calls_modes = calls_subclasses = True
    has_met_duck = False


class DisableTorchFunction:
    """Inside it, no `__torch_function__` is called."""

    _spares_modes: ClassVar[bool] = False

    def __enter__(self) -> None:
        self._before = _State.calls_modes, _State.calls_subclasses
        _State.calls_modes &= self._spares_modes
        _State.calls_subclasses = False

    def __exit__(self, *exception: object) -> None:
        _State.calls_modes, _State.calls_subclasses = self._before


class DisableTorchFunctionSubclass(DisableTorchFunction):
    """Inside it, only modes have their `__torch_function__` called."""

    _spares_modes = True


def is_enabled() -> bool:
    return _State.calls_subclasses


def has_mode() -> bool:
    return bool(modes) and _State.calls_modes


def overrides(kind: type) -> bool:
    hook = getattr(kind, "__torch_function__", disabled_torch_function)
    return kind is not Tensor and hook is not disabled_torch_function


def takers_among(arguments: Iterable[Any], found: list[Any] | None = None) -> list[Any]:
    """One argument of each overriding type, from left to right, but subclasses first."""
    found = [] if found is None else found
    for each in arguments:
        kind = type(each)
        if kind in _PLAIN:
            continue
        if overrides(kind):
            if all(type(other) is not kind for other in found):
                parents = (n for n, other in enumerate(found) if issubclass(kind, type(other)))
                found.insert(next(parents, len(found)), each)
        elif isinstance(each, (list, tuple)):
            takers_among(each, found)
    return found


def hand_over(
    function: Op, takers: list[Any], arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    kinds = tuple(map(type, takers))
    if has_mode():
        with _without_top_mode() as mode:
            result = mode.__torch_function__(function, kinds, arguments, options)
        if result is not NotImplemented:
            return result
    for each in takers:
        result = each.__torch_function__(function, kinds, arguments, options)
        if result is not NotImplemented:
            return result
    name = public_ops().get(function) or function.__name__
    if name.startswith("torch.Tensor.__") and len(arguments) == 2:
        return NotImplemented
    raise TypeError(
        f"Multiple dispatch failed for '{name}'; all __torch_function__ handlers returned "
        f"NotImplemented: {[*modes[-1:], *kinds]}"
    )


@contextmanager
def _without_top_mode() -> Iterator[Any]:
    mode = modes.pop()
    try:
        yield mode
    finally:
        modes.append(mode)


def _dispatch(
    function: Op, proceed: Op, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    takers = takers_among((*arguments, *options.values())) if _State.calls_subclasses else []
    if takers and function in _constructors() and isinstance(takers[0], Tensor):
        # A hook may use these to make its own arguments plain.
        with DisableTorchFunctionSubclass():
            return function(*arguments, **options)
    if not (takers or (modes and _State.calls_modes)):
        return proceed(*arguments, **options)
    if function in _accessors():
        function = _accessors()[function]
    elif function in _operators() and all(map(_is_operand, arguments)):
        function = _operators()[function]
    return hand_over(function, takers, arguments, options)


def _is_operand(value: object) -> bool:
    return isinstance(value, _OPERANDS) or overrides(type(value))


@cache
def _constructors() -> set[Op]:
    names = ("torch.tensor", "torch.as_tensor")
    return {function for function, name in public_ops().items() if name in names}


@cache
def _operators() -> dict[Op, Op]:
    return {getattr(Tensor, f"__{own}__"): getattr(Tensor, to) for own, to in _OPERATORS.items()}


@cache
def _accessors() -> dict[Op, Op]:
    members = public_properties().values()
    getters = {each.fget: each.__get__ for each in members if each.fget}
    return getters | {each.fset: each.__set__ for each in members if each.fset}


def _diverted() -> list[Op]:
    """A recurrent layer is one op, as in PyTorch, whatever it is made of on each device."""
    return [*public_ops(), *_accessors(), torch.nn.RNNBase._run, torch.nn.RNNCellBase._advance]


interceptor = Interceptor(Rank.OVERRIDES, _diverted, _dispatch)


def watch(tensor: Tensor) -> None:
    """Call this subclass instance's hook for as long as it lives."""
    interceptor.hold()
    weakref.finalize(tensor, interceptor.release).atexit = False


@property  # type: ignore[misc]
def guarded_array(tensor: Tensor) -> Array:
    """The `_array` of a subclass. Nothing else tells of an instance that `watch` never saw."""
    if not interceptor.holds and _State.calls_subclasses and overrides(type(tensor)):
        raise RuntimeError(
            f"a tensor became a {type(tensor).__name__} by an assignment to __class__, so its "
            "__torch_function__ would not be called. Use tensor.as_subclass(...) in tablab."
        )
    return tensor._stored


def meets_first_duck(arguments: Collection[Any]) -> bool:
    """Whether a failed call should run again, since it had a taker that is no tensor.

    Nothing tells of such a class before an op trips over it. From then on, ops stay diverted.
    """
    if _State.has_met_duck or all(isinstance(each, Tensor) for each in takers_among(arguments)):
        return False
    _State.has_met_duck = True
    interceptor.hold()
    return True


def run_as(
    kind: type[Tensor],
    function: Op,
    types: Iterable[type],
    arguments: Iterable[Any],
    options: dict[str, Any],
) -> Any:
    """What a subclass does by default: run the op, and give the results its own class."""
    if not all(issubclass(kind, each) for each in types):
        return NotImplemented
    with DisableTorchFunctionSubclass():
        result = function(*arguments, **options)
        return result if function in unconverted() else _converted(result, kind)


@cache
def unconverted() -> set[Op]:
    """These give a tensor that is stored on another, and so must not give a new object."""
    return {public_properties()["grad"].__get__}


def _converted(result: Any, kind: type[Tensor]) -> Any:
    if isinstance(result, Tensor):
        return result if isinstance(result, kind) else result.as_subclass(kind)
    if isinstance(result, (tuple, list)) and any(isinstance(each, Tensor) for each in result):
        return type(result)([_converted(each, kind) for each in result])
    return result
