"""Puts plain NumPy's products and common float32 functions on WebAssembly SIMD."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Collection, Sequence
from types import ModuleType

from tablab._kernel.workspace import after_import

# Below this, planning the product takes longer than NumPy's own loop.
_WORTH_PLANNING = 4096


def install() -> None:
    after_import("numpy", _speed_up)


def _speed_up(numpy: ModuleType) -> None:
    from numpy import ndarray

    from tablab._engine import simd

    simd.speed_up_numpy()
    plain = numpy._core.einsumfunc.c_einsum
    is_planning = False

    def unoptimized(*operands: object, **options: object) -> object:
        nonlocal is_planning
        arrays = [each for each in operands if type(each) is ndarray]
        if (
            is_planning
            or len(arrays) < 2
            or sum(each.size for each in arrays) < _WORTH_PLANNING
            or not {each.dtype.char for each in arrays} <= {"f", "d"}
            or not options.keys() <= {"out", "dtype"}
            or not _has_product(operands, len(arrays))
        ):
            return plain(*operands, **options)
        out, dtype = options.get("out"), numpy.result_type(*arrays)
        wanted = dtype if options.get("dtype") is None else numpy.dtype(options["dtype"])
        fits = out is None or (type(out) is ndarray and out.dtype == wanted)
        if wanted not in (dtype, float) or not fits:
            return plain(*operands, **options)
        cast = [x.astype(wanted, copy=False) if type(x) is ndarray else x for x in operands]
        # The plan's own steps come back here.
        is_planning = True
        try:
            result = numpy.einsum(*cast, optimize=True)
        finally:
            is_planning = False
        if not isinstance(out, ndarray):
            # As from NumPy's own loop: a scalar, or an array whose `ravel` is a view.
            return numpy.ascontiguousarray(result) if result.ndim else result[()]
        if out.shape != result.shape:
            return plain(*operands, **options)
        out[...] = result
        return out

    numpy._core.einsumfunc.c_einsum = unoptimized


def _has_product(operands: Sequence[object], arrays: int) -> bool:
    """For either form of call: an equation and arrays, or arrays with a list of axes after each."""
    if isinstance(equation := operands[0], str):
        inputs, _, output = equation.replace(" ", "").replace(".", "").partition("->")
        return len(operands) == arrays + 1 and _multiplies_matrices(output, *inputs.split(","))
    axes = [frozenset(each) - {...} for each in operands if isinstance(each, (list, tuple))]
    kept = axes.pop() if len(operands) % 2 and axes else frozenset()
    return len(axes) == arrays == len(operands) // 2 and _multiplies_matrices(kept, *axes)


@functools.lru_cache(256)
def _multiplies_matrices(output: Collection[object], *inputs: Collection[object]) -> bool:
    """Whether two operands share an index that is summed, and each has one of its own."""
    pairs = itertools.combinations(map(set, inputs), 2)
    return any(a - b and b - a and (a & b) - set(output) for a, b in pairs)
