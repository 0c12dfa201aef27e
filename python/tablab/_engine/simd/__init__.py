"""WebAssembly SIMD for the CPU in a browser, where NumPy has neither BLAS nor vector maths.

Products and common functions take the place of NumPy's own loops, so all code gains by them.
web/src/kernel/simd.ts links them.
"""

from __future__ import annotations

import ctypes
import functools
import importlib
import math
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tablab._engine.simd import formulas, lanes

# Not the engine's name for it: any of its modules may be in the midst of importing NumPy.
Values = NDArray[Any]
_Function = Callable[[Values], Values]

# Where a ufunc keeps its table of loops.
_LOOPS_OFFSET = 24


def speed_up_numpy() -> None:
    replace_products(fused=True)
    for name in ("exp", "log", "tanh", "sin", "cos"):
        largest = formulas.LARGEST_ANGLE if name in ("sin", "cos") else math.inf
        code = lanes.assemble(getattr(formulas, name))
        _linker().replace_function(_loop(getattr(np, name), "f->f"), code, largest)


def replace_products(fused: bool) -> None:
    """`fused` multiplies and adds in one step, if the browser can."""
    _linker().replace_product(_loop(np.matmul, "ff->f"), 4, fused)
    _linker().replace_product(_loop(np.matmul, "dd->d"), 8, fused)


def accelerated(function: _Function) -> _Function:
    """In a browser, float32 goes to the formula of the same name."""
    if sys.platform != "emscripten":
        return function

    @functools.wraps(function)
    def call(x: Values) -> Values:
        x = np.asarray(x)
        if x.dtype != np.float32:
            return function(x)
        # Both are dense, and in the same order.
        source = x if x.flags.forc else x.copy("K")
        result = np.empty_like(source)
        _compiled(function.__name__)(_address(source), 4, _address(result), 4, x.size)
        return result

    return call


@functools.cache
def _compiled(name: str) -> Callable[[int, int, int, int, int], None]:
    run: Callable[..., None] = _linker().compile_function(lanes.assemble(getattr(formulas, name)))
    return run


def _linker() -> ModuleType:
    return importlib.import_module("_tablab_simd")


def _loop(ufunc: np.ufunc, types: str) -> int:
    """Its place in WebAssembly's table of functions."""
    loops = ctypes.c_uint32.from_address(id(ufunc) + _LOOPS_OFFSET).value
    return ctypes.c_uint32.from_address(loops + 4 * ufunc.types.index(types)).value


def _address(values: Values) -> int:
    return int(values.__array_interface__["data"][0])
