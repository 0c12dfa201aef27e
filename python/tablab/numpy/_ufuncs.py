"""Universal functions. NumPy chooses the dtypes, and the engine or a composition computes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from tablab._algorithms.numpy_api.primitives import Axes
from tablab._engine import elementwise
from tablab._engine.memo import memoize
from tablab._engine.operations import OPERATIONS
from tablab.numpy import _creation, _indexing, _mixed, _reductions, _types, _views
from tablab.numpy._array import ndarray, wrap
from tablab.numpy._creation import asarray, kind_of
from tablab.numpy._dispatch import NoFormError, check_shapes, deliver, lookup, on_host
from tablab.numpy._timestamps import Timestamps, is_wide_integer
from tablab.numpy._types import (
    BOOL,
    COMPLEX64,
    DEFAULTS,
    FLOAT32,
    HELD_AS,
    ON_GPU,
    REAL_ON_GPU,
    DType,
)

Composition = Callable[..., Any]
_Form = TypeVar("_Form", bound=Composition)

# Forms written with arrays, by the ufunc's name and the kind of dtype that it computes in.
COMPOSED: dict[tuple[str, str], Composition] = {}

_SAME_NAME = """add abs sign square maximum minimum reciprocal floor_divide remainder fmod pow sqrt
    exp expm1 log log2 log1p sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh atan2 hypot
    copysign nextafter floor ceil trunc isnan isinf isfinite signbit logical_not bitwise_and
    bitwise_or bitwise_xor"""
_ENGINE_NAMES: dict[np.ufunc, str] = {
    **{getattr(np, name): name for name in _SAME_NAME.split()},
    np.subtract: "sub",
    np.multiply: "mul",
    np.divide: "div",
    np.negative: "neg",
    np.positive: "copy",
    np.conjugate: "conj",
    np.fabs: "abs",
    np.rint: "round",
    np.equal: "eq",
    np.not_equal: "ne",
    np.less: "lt",
    np.less_equal: "le",
    np.greater: "gt",
    np.greater_equal: "ge",
    np.invert: "bitwise_not",
    np.left_shift: "shift_left",
    np.right_shift: "shift_right",
}
_FOR_BOOLEANS: dict[np.ufunc, str] = {np.add: "bitwise_or", np.invert: "logical_not"}
_COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}
_REDUCERS: dict[np.ufunc, Any] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.logical_and: np.all,
    np.logical_or: np.any,
}
_ACCUMULATORS = {np.add: np.cumsum, np.multiply: np.cumprod}


def composes(name: str, kinds: str) -> Callable[[_Form], _Form]:
    def register(form: _Form) -> _Form:
        COMPOSED.update({(name, kind): form for kind in kinds})
        return form

    return register


def primitive(name: str, *operands: ndarray) -> ndarray:
    """One engine operation on arrays of one dtype."""
    return wrap(elementwise.apply(name, *(operand._array for operand in operands)))


class Ufunc:
    """The GPU form of one of NumPy's ufuncs."""

    def __init__(self, function: np.ufunc) -> None:
        self._function = function
        self.__name__ = function.__name__
        self.__doc__ = function.__doc__
        self.nin, self.nout = function.nin, function.nout

    def __getattr__(self, name: str) -> Any:
        """What describes NumPy's ufunc, such as `identity` and `types`, describes this one."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._function, name)

    def __repr__(self) -> str:
        return f"<GPU ufunc {self.__name__!r}>"

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        if not options and len(inputs) == self.nin and (kinds := _described(inputs)):
            return prepared(self._function, *kinds)(*inputs)
        return self._call(*inputs, **options)

    def _update(self, target: ndarray, other: object) -> Any:
        """`target op= other`."""
        kinds = _described((target, other))
        if kinds and kinds[3] is None and other in _mixed.SENTINELS and target.dtype == FLOAT32:
            return self._call(target, other, out=target, dtype=FLOAT32)
        if kinds and target._writable and target.dtype in ON_GPU:
            call = prepared(self._function, *kinds)
            if call != self._call:
                result = call(target, other)
                if result.dtype == target.dtype and result.shape == target.shape:
                    elementwise.assign(target._array, result._array)
                    return target
        return self._call(target, other, out=target)

    def _call(self, *inputs: Any, **options: Any) -> Any:
        try:
            if not options and len(inputs) == self.nin:
                return _compute(self._function, inputs, None)
            return self._call_with(inputs, **options)
        except NoFormError:
            return on_host(self._function, *inputs, **options)

    def _call_with(self, inputs: Any, out: object = None, dtype: Any = None, **others: Any) -> Any:
        outs = [*inputs[self.nin :], *(out if isinstance(out, tuple) else [out])]
        outs = [each for each in outs if each is not None]
        if self._function is np.vecdot and others.keys() == {"axis"} and dtype is None and not outs:
            return self(*(_views.moveaxis(each, others["axis"], -1) for each in inputs))
        where = others.pop("where", True)
        if others or self.nout > 1 or len(outs) > 1 or len(inputs) < self.nin:
            raise NoFormError
        wanted = None if dtype is None else _types.resolve(dtype)
        result = _compute(self._function, inputs[: self.nin], wanted)
        if not outs:
            return result
        target = outs[0]
        is_wider = target.dtype in _types.NARROWED and result.dtype != target.dtype
        if is_wider or not np.can_cast(result.dtype, target.dtype, "same_kind"):
            raise NoFormError
        if result.shape != target.shape and result.ndim > target.ndim:
            raise ValueError(f"output of shape {target.shape} cannot hold shape {result.shape}")
        if self._function in _mixed.SHIFTS and where is True:
            _mixed.check_narrowing(result, target, inputs[: self.nin])
        if where is not True:
            result = _indexing.where(where, asarray(result, target.dtype), target)
        return deliver(result, target)

    def reduce(self, array: Any, axis: Axes = 0, *args: Any, **options: Any) -> Any:
        if self._function in _REDUCERS and not args and "out" not in options:
            return lookup(_REDUCERS[self._function])(array, axis=axis, **options)
        return on_host(self._function.reduce, array, axis, *args, **options)

    def accumulate(self, array: Any, axis: int = 0, *args: Any, **options: Any) -> Any:
        if self._function in _ACCUMULATORS and not args and "out" not in options:
            return lookup(_ACCUMULATORS[self._function])(array, axis=axis, **options)
        if self._function in (np.maximum, np.minimum) and not (args or options):
            return _reductions.accumulate(self.__name__, asarray(array), axis)
        return on_host(self._function.accumulate, array, axis, *args, **options)

    def reduceat(self, *args: Any, **options: Any) -> Any:
        return on_host(self._function.reduceat, *args, **options)

    def outer(self, a: ArrayLike, b: ArrayLike, /, **options: Any) -> Any:
        a, b = asarray(a), asarray(b)
        return self(a[(..., *[None] * b.ndim)], b, **options)

    def at(self, a: ArrayLike, indices: ArrayLike, /, *values: Any) -> None:
        try:
            if not (isinstance(a, ndarray) and a.dtype in ON_GPU and len(values) == 1):
                raise NoFormError
            if self._function not in (np.add, np.subtract, np.multiply, np.maximum, np.minimum):
                raise NoFormError
            value = values[0] if values[0].__class__ in DEFAULTS else asarray(values[0])
            if a.dtype == BOOL or _types.promote(a.dtype, kind_of(value)) != a.dtype:
                raise NoFormError
            name = _ENGINE_NAMES[self._function]
            if name == "sub":
                name, value = "add", -asarray(value, a.dtype)
            _indexing.combine_at(a, indices, value, name)
        except NoFormError:
            on_host(self._function.at, a, indices, *values)


form_of = functools.cache(Ufunc)


def _described(inputs: Sequence[Any]) -> list[Any]:
    """The kinds that `prepared` takes, or none if an input must be converted first."""
    kinds: list[Any] = []
    for each in inputs:
        if each.__class__ is ndarray:
            kinds += each.dtype, each._array.layout
        elif each.__class__ in DEFAULTS:
            kinds += each.__class__, None
        else:
            return []
    return kinds


@memoize
def prepared(function: np.ufunc, *described: Any) -> Callable[..., Any]:
    """The quickest way to call a ufunc: where one engine operation will do, with nothing to decide.

    Each operand is described twice: by a dtype and a layout, or by a Python type and None.
    """
    kinds, layouts = described[::2], described[1::2]
    general: Callable[..., Any] = form_of(function)._call
    arrays = [(kind, layout) for kind, layout in zip(kinds, layouts, strict=True) if layout]
    # A power's form depends on its exponent.
    if function is np.power or not arrays or any(kind not in ON_GPU for kind, _ in arrays):
        return general
    plan = _plan(function, None, *kinds)
    if not isinstance(plan, _Direct):
        return general
    shape = np.broadcast_shapes(*(layout.shape for _, layout in arrays))
    operation, held = OPERATIONS[plan.name], HELD_AS[plan.compute]
    run = elementwise.prepare(operation, [layout or float for layout in layouts], held)
    dtype, writable = (operation.result or held).stored, bool(shape)
    if len(layouts) == 1:
        return lambda a: ndarray(run(a._array), dtype, writable)
    if len(arrays) == 2:
        return lambda a, b: ndarray(run(a._array, b._array), dtype, writable)
    read_first, read_second = plan.readers

    def with_number(a: Any, b: Any) -> Any:
        try:
            return ndarray(run(read_first(a), read_second(b)), dtype, writable)
        except NoFormError:
            return general(a, b)

    return with_number


def _compute(function: np.ufunc, inputs: Any, dtype: DType | None) -> Any:
    operands = [
        x if x.__class__ is ndarray or x.__class__ in DEFAULTS else asarray(x) for x in inputs
    ]
    if ndarray not in map(type, operands):
        operands = _creation.promoted(*operands)
    if function is np.power and dtype is None and operands[1].__class__ in (int, float):
        result = _power_of_number(operands[0], operands[1])
        if result is not None:
            return result
    if dtype is None and function in _mixed.COMPARISONS:
        operands = [*_mixed.comparable(*operands)]
    if dtype is None and function in _mixed.OF_LAST_DIGITS:
        dtype = _mixed.dtype_beside_offset(*operands)
        if dtype is _types.FLOAT64:
            return on_host(function, *(asarray(each, dtype) for each in operands))
    try:
        return _plan(function, dtype, *map(kind_of, operands))(*operands)
    except RuntimeError:
        if function.signature is None:
            check_shapes(operands)
        raise


def _power_of_number(base: Any, exponent: Any) -> Any:
    """A cheaper or more exact form for this exponent, if there is one."""
    kind, is_whole = base.dtype.kind, exponent.__class__ is int
    if exponent == 2 and (kind in "fc" or (kind in "iu" and is_whole)):
        return form_of(np.square)(base)
    if exponent == 0.5 and (kind in "fc" or is_wide_integer(base.dtype)):
        return form_of(np.sqrt)(base)
    if is_whole and exponent >= 0 and kind in "iu" and base.dtype in REAL_ON_GPU:
        # With the exponent's sign known, nothing need be read back to check it.
        return primitive("pow", base, _creation.full_like(base, exponent))
    return None


def _leave_to_numpy(*operands: Any) -> None:
    raise NoFormError


@memoize
def _plan(function: np.ufunc, dtype: DType | None, *kinds: Any) -> Callable[..., Any]:
    plan = _plan_by_types(function, dtype, kinds)
    if dtype is not None:
        return plan
    divides_integers = function is np.divide and any(map(is_wide_integer, kinds))
    if not (divides_integers or _mixed.rounds_integers(kinds)):
        if isinstance(plan, _Direct) and function in _mixed.OF_LAST_DIGITS:
            return _watching_numbers(plan, function, kinds)
        return plan
    if function in _mixed.NEED_EVERY_DIGIT:
        return _mixed.unless_large(plan)
    if isinstance(plan, _Direct) and (function in _mixed.COMPARISONS or function in _mixed.SHIFTS):
        read = _mixed.read_bound if function in _mixed.COMPARISONS else _mixed.read_offset
        pairs = zip(kinds, plan.readers, strict=True)
        plan = replace(plan, readers=[read if kind is float else own for kind, own in pairs])
        if function in _mixed.COMPARISONS and float not in kinds:
            # Not a direct plan, so that each call reaches `comparable`.
            return plan.__call__
    if function in _mixed.ARITHMETIC and Timestamps.are_in_use:
        return _mixed.unless_timestamps(plan)
    return plan


def _watching_numbers(plan: _Direct, function: np.ufunc, kinds: Sequence[DType | type]) -> _Direct:
    readers = list(plan.readers)
    for place, kind in enumerate(kinds):
        if kind is int and function in _mixed.SHIFTS and is_wide_integer(plan.compute):
            readers[place] = _mixed.noting_timestamps(readers[place])
        elif (kind is int or kind is float) and plan.compute == FLOAT32:
            readers[place] = _mixed.read_offset
    return replace(plan, readers=readers)


Timestamps.forgetters += prepared.cache_clear, _plan.cache_clear  # type: ignore[attr-defined]


def _plan_by_types(
    function: np.ufunc, dtype: DType | None, kinds: Sequence[Any]
) -> Callable[..., Any]:
    given = tuple(BOOL if kind is bool else kind for kind in kinds)
    signature = (None,) * function.nin + (dtype,) * function.nout
    loop = function.resolve_dtypes(given + (None,) * function.nout, signature=signature)
    if dtype is None:
        loop = tuple(_types.by_default(each, kinds) for each in loop)
    compute, name = loop[0], _ENGINE_NAMES.get(function)
    takes_gpu_types = all(each in ON_GPU for each in loop)
    if not takes_gpu_types or len(set(loop[: function.nin])) > 1:
        return _leave_to_numpy
    if form := COMPOSED.get((function.__name__, compute.kind)):
        return _composed(form, compute, function.signature is None)
    if name is None or (name, compute.itemsize) == ("nextafter", 2):
        return _leave_to_numpy
    if compute == COMPLEX64 and "c64" not in OPERATIONS[name].wgsl:
        return _leave_to_numpy
    if compute == BOOL:
        name = _FOR_BOOLEANS.get(function, name)
    if name in _COMPARISONS and compute.kind in "iu" and int in kinds and compute.itemsize < 4:
        # A comparison takes any Python integer, such as uint8 > -1.
        compute = _types.INT32
    return _Direct(name, compute, [_reader(kind, compute) for kind in kinds])


@dataclass(frozen=True)
class _Direct:
    """One engine operation."""

    name: str
    compute: DType
    readers: list[Callable[[Any], Any]]

    def __call__(self, *operands: Any) -> ndarray:
        inputs = [read(operand) for read, operand in zip(self.readers, operands, strict=True)]
        return wrap(elementwise.apply(self.name, *inputs, dtype=HELD_AS[self.compute]))


def _reader(kind: Any, compute: DType) -> Callable[[Any], Any]:
    """How an operand reaches the engine, which converts between its own types."""
    if isinstance(kind, np.dtype):
        if kind in ON_GPU:
            return attrgetter("_array")
        return lambda array: asarray(array, compute)._array
    if compute == np.float16:
        return lambda number: _creation.element(number, compute)
    if compute.kind in "fc":
        return float if compute.kind == "f" else complex
    if compute == BOOL:
        return int
    limits = np.iinfo(compute)
    allowed = range(limits.min, limits.max + 1)
    return lambda number: int(number) if int(number) in allowed else _leave_to_numpy()


def _composed(form: Composition, compute: DType, is_elementwise: bool) -> Callable[..., Any]:
    def run(*operands: Any) -> Any:
        if not is_elementwise:
            return form(*(asarray(operand, compute) for operand in operands))
        # A number of the full shape fuses into what uses it, where a 0-d array would not.
        shape = np.broadcast_shapes(*(x.shape for x in operands if x.__class__ is ndarray))
        return form(
            *(
                asarray(x, compute) if x.__class__ is ndarray else _creation.full(shape, x, compute)
                for x in operands
            )
        )

    return run
