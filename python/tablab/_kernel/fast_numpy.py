"""Puts plain NumPy's products and common float32 functions on WebAssembly SIMD."""

from __future__ import annotations

import functools
from types import ModuleType

from tablab._kernel.workspace import after_import

# Below this, planning the product takes longer than NumPy's own loop.
_WORTH_PLANNING = 4096


def install() -> None:
    after_import("numpy", _speed_up)


def _speed_up(numpy: ModuleType) -> None:
    from numpy import einsum, ndarray

    from tablab._engine import simd

    simd.speed_up_numpy()
    plain = numpy._core.einsumfunc.c_einsum

    def unoptimized(*operands: object, **options: object) -> object:
        if len(operands) == 3:
            equation, a, b = operands
            if (
                type(a) is ndarray
                and type(b) is ndarray
                and a.size + b.size >= _WORTH_PLANNING
                and {a.dtype.char, b.dtype.char} <= {"f", "d"}
                and isinstance(equation, str)
                and _multiplies_matrices(equation)
                and not options
            ):
                return einsum(equation, a, b, optimize=True)
        return plain(*operands, **options)

    numpy._core.einsumfunc.c_einsum = unoptimized


@functools.lru_cache(256)
def _multiplies_matrices(equation: str) -> bool:
    """Whether the operands share an index that is summed, and each has one of its own."""
    inputs, _, output = equation.replace(" ", "").partition("->")
    left, _, right = inputs.partition(",")
    first, second = set(left), set(right)
    return bool(first - second and second - first and (first & second) - {".", *output})
