"""Universal functions. NumPy chooses the dtypes, and the engine or a composition computes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tablab._engine import elementwise
from tablab.numpy import _creation, _indexing, _types
from tablab.numpy._array import FORMS, ndarray, wrap
from tablab.numpy._creation import asarray, kind_of
from tablab.numpy._dispatch import NoGpuFormError, deliver, lookup, on_host
from tablab.numpy._types import BOOL, COMPLEX64, DEFAULTS, FLOAT32, HELD_AS, REAL_ON_GPU, DType

Composition = Callable[..., Any]
_Form = TypeVar("_Form", bound=Composition)

# Forms written with arrays, by ufunc and by the kind of dtype that it computes in.
COMPOSED: dict[tuple[np.ufunc, str], Composition] = {}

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
    np.conjugate: "copy",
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


def composes(function: np.ufunc, kinds: str) -> Callable[[_Form], _Form]:
    def register(form: _Form) -> _Form:
        COMPOSED.update({(function, kind): form for kind in kinds})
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
        takes_floats = any(loop.startswith("f" * self.nin + "->") for loop in function.types)
        is_plain = takes_floats and function is not np.power
        self._shortcut = _ENGINE_NAMES.get(function) if is_plain else None

    def __repr__(self) -> str:
        return f"<GPU ufunc {self.__name__!r}>"

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        try:
            if not options and len(inputs) == self.nin:
                if self._shortcut and (result := _on_floats(self._shortcut, inputs)) is not None:
                    return result
                return _compute(self._function, inputs, None)
            return self._call_with(inputs, **options)
        except NoGpuFormError:
            return on_host(self._function, *inputs, **options)

    def _call_with(self, inputs: Any, out: Any = None, dtype: Any = None, **others: Any) -> Any:
        outs = [*inputs[self.nin :], *(out if isinstance(out, tuple) else [out])]
        outs = [each for each in outs if each is not None]
        if self._function is np.vecdot and others.keys() == {"axis"} and dtype is None and not outs:
            return FORMS[np.linalg.vecdot](*inputs, **others)
        where = others.pop("where", True)
        if others or self.nout > 1 or len(outs) > 1 or len(inputs) < self.nin:
            raise NoGpuFormError
        wanted = None if dtype is None else _types.resolve(dtype)
        result = _compute(self._function, inputs[: self.nin], wanted)
        if not outs:
            return result
        target = outs[0]
        is_wider = target.dtype in _types.NARROWED and result.dtype != target.dtype
        if is_wider or not np.can_cast(result.dtype, target.dtype, "same_kind"):
            raise NoGpuFormError
        if result.shape != target.shape and result.ndim > target.ndim:
            raise ValueError(f"output of shape {target.shape} cannot hold shape {result.shape}")
        if where is not True:
            result = FORMS[np.where](where, asarray(result, target.dtype), target)
        return deliver(result, target)

    def reduce(self, array: Any, axis: Any = 0, *args: Any, **options: Any) -> Any:
        if self._function in _REDUCERS and not args and "out" not in options:
            return lookup(_REDUCERS[self._function])(array, axis=axis, **options)
        return on_host(self._function.reduce, array, axis, *args, **options)

    def accumulate(self, array: Any, axis: int = 0, *args: Any, **options: Any) -> Any:
        if self._function in _ACCUMULATORS and not args and "out" not in options:
            return lookup(_ACCUMULATORS[self._function])(array, axis=axis, **options)
        if self._function in (np.maximum, np.minimum) and not (args or options):
            return FORMS["scan"](self.__name__, asarray(array), axis)
        return on_host(self._function.accumulate, array, axis, *args, **options)

    def reduceat(self, *args: Any, **options: Any) -> Any:
        return on_host(self._function.reduceat, *args, **options)

    def outer(self, a: Any, b: Any, /, **options: Any) -> Any:
        a, b = asarray(a), asarray(b)
        return self(a[(..., *[None] * b.ndim)], b, **options)

    def at(self, a: Any, indices: Any, /, *values: Any) -> None:
        try:
            if not (isinstance(a, ndarray) and a.dtype in REAL_ON_GPU and len(values) == 1):
                raise NoGpuFormError
            if self._function not in (np.add, np.multiply, np.maximum, np.minimum):
                raise NoGpuFormError
            value = values[0] if values[0].__class__ in DEFAULTS else asarray(values[0])
            if a.dtype == BOOL or _types.promote(a.dtype, kind_of(value)) != a.dtype:
                raise NoGpuFormError
            _indexing.combine_at(a, indices, value, _ENGINE_NAMES[self._function])
        except NoGpuFormError:
            on_host(self._function.at, a, indices, *values)


FORMS["ufunc"] = Ufunc
FORMS.update({each: Ufunc(each) for each in vars(np).values() if isinstance(each, np.ufunc)})


def _on_floats(name: str, inputs: Any) -> ndarray | None:
    """The commonest call, on float32 arrays and Python floats, needs no promotion."""
    operands: list[Any] = []
    has_array = False
    for each in inputs:
        if each.__class__ is ndarray and each.dtype is FLOAT32:
            operands.append(each._array)
            has_array = True
        elif each.__class__ is float:
            operands.append(each)
        else:
            return None
    try:
        return wrap(elementwise.apply(name, *operands)) if has_array else None
    except RuntimeError:
        _check_shapes(inputs)
        raise


def _check_shapes(operands: Any) -> None:
    """Raises NumPy's error for shapes that do not broadcast, in place of the engine's."""
    np.broadcast_shapes(*(getattr(operand, "shape", ()) for operand in operands))


def _compute(function: np.ufunc, inputs: Any, dtype: DType | None) -> Any:
    operands = [
        x if x.__class__ is ndarray or x.__class__ in DEFAULTS else asarray(x) for x in inputs
    ]
    if ndarray not in map(type, operands):
        operands = _creation.promoted(*operands)
    if function is np.power and dtype is None and operands[1].__class__ in (int, float):
        base, exponent = operands
        keeps_dtype = base.dtype.kind in "fc" or (base.dtype != BOOL and exponent.__class__ is int)
        if exponent == 2 and keeps_dtype:
            function, operands = np.square, [base]
        elif exponent == 0.5 and base.dtype.kind == "f":
            function, operands = np.sqrt, [base]
        elif (
            exponent >= 0 and base.dtype.kind in "iu" and keeps_dtype and base.dtype in REAL_ON_GPU
        ):
            # With the exponent's sign known, nothing need be read back to check it.
            return primitive("pow", base, _creation.full_like(base, exponent))
    try:
        return _plan(function, dtype, *map(kind_of, operands))(*operands)
    except RuntimeError:
        if function.signature is None:
            _check_shapes(operands)
        raise


def _leave_to_numpy(*operands: Any) -> None:
    raise NoGpuFormError


@functools.lru_cache(4096, typed=True)
def _plan(function: np.ufunc, dtype: DType | None, *kinds: Any) -> Callable[..., Any]:
    given = tuple(BOOL if kind is bool else kind for kind in kinds)
    signature = (None,) * function.nin + (dtype,) * function.nout
    loop = function.resolve_dtypes(given + (None,) * function.nout, signature=signature)
    if dtype is None:
        loop = tuple(_types.by_default(each, kinds) for each in loop)
    compute, name = loop[0], _ENGINE_NAMES.get(function)
    takes_gpu_types = all(each in REAL_ON_GPU or each == COMPLEX64 for each in loop)
    if not takes_gpu_types or len(set(loop[: function.nin])) > 1:
        return _leave_to_numpy
    if form := COMPOSED.get((function, compute.kind)):
        return _composed(form, compute, function.signature is None)
    if name is None or compute == COMPLEX64 or (name, compute.itemsize) == ("nextafter", 2):
        return _leave_to_numpy
    if compute == BOOL:
        name = _FOR_BOOLEANS.get(function, name)
    if name in _COMPARISONS and compute.kind in "iu" and int in kinds and compute.itemsize < 4:
        # A comparison takes any Python integer, such as uint8 > -1.
        compute = _types.INT32
    return _direct(name, compute, [_reader(kind, compute) for kind in kinds])


def _direct(name: str, compute: DType, readers: list[Callable[[Any], Any]]) -> Callable[..., Any]:
    held = HELD_AS[compute]

    def run(*operands: Any) -> ndarray:
        inputs = [read(operand) for read, operand in zip(readers, operands, strict=True)]
        return wrap(elementwise.apply(name, *inputs, dtype=held))

    return run


def _reader(kind: Any, compute: DType) -> Callable[[Any], Any]:
    """How an operand reaches the engine, which converts between its own real types."""
    if isinstance(kind, np.dtype):
        if kind in REAL_ON_GPU:
            return lambda array: array._array
        return lambda array: asarray(array, compute)._array
    if compute == np.float16:
        return lambda number: _creation.element(number, compute)
    if compute.kind == "f":
        return float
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
