"""Complex values inside a model, as pairs of traced arrays. Solvers see only real numbers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from tablab._algorithms.numpy_api.primitives import Forms
from tablab.sim._errors import refusal
from tablab.sim._trace import build
from tablab.sim._trace.array import (
    Composite,
    Traced,
    apply,
    is_complex,
    lift,
    matmul,
    new_array,
    traced,
)
from tablab.sim._trace.node import Shape, literal

_Function = Callable[..., Any]

# These treat the two parts of their first argument alike and apart.
_LINEAR = frozenset(
    {"reshape", "ravel", "flatten", "transpose", "swapaxes", "moveaxis", "squeeze", "expand_dims"}
    | {"roll", "flip", "tile", "repeat", "diag", "diagonal", "trace", "copy", "broadcast_to"}
    | {"linalg.diagonal", "linalg.trace", "fft.fftshift", "fft.ifftshift"}
    | {"sum", "mean", "cumsum", "gradient", "zeros_like", "empty_like", "atleast_1d", "item"}
)
_JOINING = frozenset({"concatenate", "stack", "hstack", "vstack"})
_BILINEAR = frozenset({"dot", "outer", "linalg.outer", "inner", "kron"})


def _operator(name: str) -> tuple[_Function, _Function, _Function]:
    def in_place(self: Complex, other: object) -> Any:
        if not self.real.is_array:
            return _RULES[name](self, other)
        self[...] = _RULES[name](self, other)
        return self

    return (lambda a, b: _RULES[name](a, b)), (lambda a, b: _RULES[name](b, a)), in_place


class Complex(Composite):
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, real: object, imag: object) -> None:
        a, b = map(_floats, (real, imag))
        shape = np.broadcast_shapes(a.shape, b.shape)
        self.real, self.imag = (
            part if part.shape == shape else Traced(build.broadcast(part.node, shape))
            for part in (a, b)
        )

    dtype = np.dtype(complex)

    @property
    def parts(self) -> tuple[Traced, Traced]:
        return self.real, self.imag

    @property
    def shape(self) -> Shape:
        return self.real.shape

    def conjugate(self) -> Complex:
        return Complex(self.real.copy(), -self.imag)

    conj = conjugate

    def __len__(self) -> int:
        return len(self.real)

    def __iter__(self) -> Iterator[Complex]:
        return map(Complex, self.real, self.imag)

    def __getitem__(self, key: object) -> Complex:
        return Complex(self.real[key], self.imag[key])

    def __setitem__(self, key: object, value: object) -> None:
        self.real[key], self.imag[key] = (part.copy() for part in as_complex(value).parts)

    def __getattr__(self, name: str) -> Any:
        if name in ("ndim", "size"):
            return getattr(self.real, name)
        if name == "T":
            return Complex(self.real.T, self.imag.T)
        if name in _LINEAR:
            return lambda *a, **k: Complex(*(getattr(part, name)(*a, **k) for part in self.parts))
        if name == "dot":
            return partial(np.dot, self)
        raise AttributeError(f"a complex array inside a model has no attribute {name!r}")

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        raise _unsupported("A real NumPy array")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return self.real.__array_ufunc__(ufunc, method, *inputs, **options)

    def __array_function__(
        self, function: _Function, types: object, args: Any, options: Any
    ) -> Any:
        return self.real.__array_function__(function, types, args, options)

    __add__, __radd__, __iadd__ = _operator("add")
    __sub__, __rsub__, __isub__ = _operator("subtract")
    __mul__, __rmul__, __imul__ = _operator("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operator("divide")
    __pow__, __rpow__, __ipow__ = _operator("power")
    __matmul__, __rmatmul__, __imatmul__ = _operator("matmul")
    __eq__ = _operator("equal")[0]
    __ne__ = _operator("not_equal")[0]

    def __neg__(self) -> Complex:
        return Complex(-self.real, -self.imag)

    def __abs__(self) -> Traced:
        return apply("hypot", *self.parts)


def _floats(part: object) -> Traced:
    array = traced(part)
    return Traced(build.retyped(array.node, False)) if array.node.is_whole else array


def call_ufunc(name: str, *inputs: object) -> Any:
    if name not in _RULES:
        raise _unsupported(f"`{name}`")
    return _RULES[name](*inputs)


def call_function(name: str, forms: Forms, args: Any, options: dict[str, Any]) -> Any:
    """`forms` are those for real arrays."""
    first, *rest = args
    if name in ("real", "imag", "shape", "ndim", "size") and not rest:
        return getattr(first, name)
    if name in _BILINEAR or name == "vdot":
        first = as_complex(first).conj() if name == "vdot" else first
        return _product(forms[name], first, *rest, **options)
    if name == "where":
        pairs = zip(*(as_complex(arm).parts for arm in rest), strict=True)
        return Complex(*(apply(name, first, *pair) for pair in pairs))
    if name == "angle" and not rest and not options:
        return _angle(first)
    if name == "linalg.norm" and not rest and "ord" not in options:
        return forms[name](abs(first), **options)
    if is_complex([*rest, *options.values()]) or name not in (_LINEAR | _JOINING):
        raise _unsupported(f"`{name}`")
    if name in _JOINING:
        parts: Any = zip(*(as_complex(each).parts for each in first), strict=True)
    else:
        parts = as_complex(first).parts
    options.pop("dtype", None)
    return Complex(*(forms[name](part, *rest, **options) for part in parts))


def _unsupported(what: str) -> Exception:
    return refusal(
        f"{what} cannot take a complex value that varies.",
        "Write it with the real and imaginary parts.",
    )


def as_complex(value: Any) -> Complex:
    if isinstance(value, Complex):
        return value
    if isinstance(value, (list, tuple)) and value:
        pairs = zip(*(as_complex(item).parts for item in value), strict=True)
        return Complex(*map(list, pairs))
    # A zero that is part of the program costs nothing.
    zero = Traced(literal(0))
    if not is_complex(value):
        return Complex(value, zero)
    return Complex(zero if type(value) is complex and not value.real else value.real, value.imag)


def stand_in(value: object) -> Traced | Complex:
    """A new array with these elements."""
    if is_complex(value):
        return Complex(*(new_array(part.node) for part in as_complex(value).parts))
    return new_array(lift(value))


def _partwise(function: _Function, a: object, b: object) -> Complex:
    return Complex(*map(function, as_complex(a).parts, as_complex(b).parts))


def _product(times: _Function, a: object, b: object) -> Complex:
    if not is_complex(b):
        return Complex(*(times(part, b) for part in as_complex(a).parts))
    if not is_complex(a):
        return Complex(*(times(a, part) for part in as_complex(b).parts))
    (p, q), (r, s) = as_complex(a).parts, as_complex(b).parts
    return Complex(times(p, r) - times(q, s), times(p, s) + times(q, r))


def _divide(a: object, b: object) -> Complex:
    if not is_complex(b):
        return _product(operator.truediv, a, b)
    divisor = as_complex(b)
    return _divide(divisor.conj() * a, divisor.real**2 + divisor.imag**2)


def _angle(z: Complex) -> Traced:
    return apply("arctan2", z.imag, z.real)


def _exp(z: Complex) -> Complex:
    return _product(
        operator.mul, Complex(*(apply(f, z.imag) for f in ("cos", "sin"))), np.exp(z.real)
    )


def _log(z: Complex) -> Complex:
    return Complex(apply("log", abs(z)), _angle(z))


def _power(base: object, exponent: Any) -> Complex:
    z = as_complex(base)
    if not isinstance(exponent, (Traced, Complex)) and np.ndim(exponent) == 0:
        if exponent in range(1, 17):
            return reduce(operator.mul, [z] * int(exponent.real), as_complex(Traced(literal(1))))
        if exponent in range(-16, 0):
            return _divide(1.0, _power(z, -exponent))
    if is_complex(exponent):
        return _exp(_log(z) * exponent)
    return _product(operator.mul, _exp(Complex(0.0, _angle(z) * exponent)), abs(z) ** exponent)


def _is_equal(a: object, b: object) -> Any:
    return operator.and_(*map(operator.eq, as_complex(a).parts, as_complex(b).parts))


_RULES: dict[str, _Function] = {
    "add": partial(_partwise, operator.add),
    "subtract": partial(_partwise, operator.sub),
    "multiply": partial(_product, operator.mul),
    "matmul": partial(_product, matmul),
    "divide": _divide,
    "power": _power,
    "square": lambda z: z * z,
    "sqrt": lambda z: _power(z, 0.5),
    "negative": operator.neg,
    "absolute": abs,
    "conjugate": Complex.conjugate,
    "exp": _exp,
    "log": _log,
    "sin": lambda z: (_exp(1j * z) - _exp(-1j * z)) * -0.5j,
    "cos": lambda z: (_exp(1j * z) + _exp(-1j * z)) * 0.5,
    "equal": _is_equal,
    "not_equal": lambda a, b: ~_is_equal(a, b),
}
