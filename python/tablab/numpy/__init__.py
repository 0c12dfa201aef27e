"""NumPy on the GPU. Its default float is float32, and float64 data is never narrowed silently.

Every NumPy function is here under its own name. One with no GPU form runs in NumPy, warns once
and counts in `tablab.gpu.stats().fallbacks`.
"""

from __future__ import annotations

import typing as _typing

import numpy as _np

from tablab._engine.fallback import FallbackWarning
from tablab.numpy import (  # noqa: F401  (importing a module registers its functions)
    _creation,
    _dispatch,
    _indexing,
    _joining,
    _manipulation,
    _namespace,
    _pointwise,
    _reductions,
    _sorting,
    _statistics,
    _ufuncs,
    _views,
    fft,
    lib,
    linalg,
    random,
)
from tablab.numpy._array import API_VERSION as __array_api_version__  # noqa: F401
from tablab.numpy._array import asnumpy, get_array_module, ndarray
from tablab.numpy._grids import c_, mgrid, ogrid, r_  # noqa: F401
from tablab.numpy._info import Info as __array_namespace_info__  # noqa: F401
from tablab.numpy._iteration import nditer  # noqa: F401
from tablab.numpy._types import set_float64

__all__ = [
    "FallbackWarning",
    "asnumpy",
    "fft",
    "get_array_module",
    "linalg",
    "ndarray",
    "random",
    "set_float64",
]

# Programs read this to learn which of NumPy's functions there are.
__version__ = _np.__version__

_INSTEAD_OF_CUPY = {
    "cuda": "tablab.gpu.synchronize() waits for the GPU, and tablab.devices lists the devices",
    "fuse": "elementwise work is always fused",
    "get_default_memory_pool": "tablab.gpu.stats() tells the memory in use",
    **dict.fromkeys(
        ("ElementwiseKernel", "ReductionKernel", "RawKernel", "RawModule"),
        "array expressions are fused into kernels, and tablab.debug.Kernel runs WGSL of your own",
    ),
}


def __getattr__(name: str) -> _typing.Any:
    if name in _INSTEAD_OF_CUPY:
        raise AttributeError(f"{__name__} lacks CuPy's {name}: {_INSTEAD_OF_CUPY[name]}")
    value = globals()[name] = _namespace.counterpart(_np, name, __name__)
    return value


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in _np.__all__ if name[0] != "_")})
