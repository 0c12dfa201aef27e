"""WebAssembly SIMD for the CPU in a browser, where NumPy has neither BLAS nor vector maths.

Products and common functions take the place of NumPy's own loops, so all code gains by them. The
other kernels serve the engine, and are made when first needed. web/src/kernel/simd.ts links them.
"""

from __future__ import annotations

import ctypes
import importlib
import math
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType

import numpy as np

# No other part of the engine: any of its modules may be in the midst of importing NumPy.
from tablab._engine.simd import assembly, formulas, lanes
from tablab._engine.simd.assembly import Int
from tablab._engine.simd.lanes import Lanes

IS_AVAILABLE = sys.platform == "emscripten"
# Where a ufunc keeps its table of loops.
_LOOPS_OFFSET = 24


def speed_up_numpy(may_relax: bool = True) -> None:
    """`may_relax` multiplies and adds in one step, if the browser can."""
    lanes.is_relaxed = may_relax and linker().has_relaxed_simd()
    linker().replace_product(loop_of(np.matmul, "ff->f"), 4, lanes.is_relaxed)
    linker().replace_product(loop_of(np.matmul, "dd->d"), 8, lanes.is_relaxed)
    for name in ("exp", "log", "tanh", "sin", "cos"):
        largest = formulas.LARGEST_ANGLE if name in ("sin", "cos") else math.inf
        code = assembly.module(partial(_write_for_vectors, getattr(formulas, name)))
        linker().replace_function(loop_of(getattr(np, name), "f->f"), code, largest)


def linker() -> ModuleType:
    return importlib.import_module("_tablab_simd")


def _write_for_vectors(
    formula: Callable[[Lanes], Lanes], source: Int, target: Int, end: Int
) -> None:
    for offset in assembly.repeat(end - source, 16):
        formula(Lanes.load(source + offset)).store(target + offset)


def loop_of(ufunc: np.ufunc, types: str) -> int:
    """Its place in WebAssembly's table of functions."""
    loops = ctypes.c_uint32.from_address(id(ufunc) + _LOOPS_OFFSET).value
    return ctypes.c_uint32.from_address(loops + 4 * ufunc.types.index(types)).value
