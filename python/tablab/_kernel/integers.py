"""Chooses whose integers are 64-bit. packaging/numpy_wheel.py makes NumPy ask here.

Compiled code was built for a default integer as wide as a pointer, and refuses any other array
where it wants indices. So a library that has some keeps the NumPy that it was tested with.
"""

from __future__ import annotations

import functools
import os
import site
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from tablab._kernel.workspace import after_import

if TYPE_CHECKING:
    import numpy as np

# The caller decides.
_UNDECIDED = -1
_NARROW = 0
# `dtype=int` and sums are wide, but not `arange`, arrays of Python integers, or indices.
_WIDE_TYPE = 1
_WIDE = 2
# So is `np.intp`, which a library may mean for compiled code.
_USER = 3
# These are known to work so, and compute with the user's own integers.
_KNOWN = {"numpy": _UNDECIDED, "pandas": _WIDE_TYPE, "matplotlib": _WIDE, "tablab": _WIDE}
_WRAPPERS = ("long_files.py", "random_integers.py", "pandas_positions.py")
# To these files of NumPy's, "l" is the `long` of `ctypes` or of a buffer.
_READING_C_TYPES = ("_core/_dtype_ctypes.py", "_core/_internal.py")

# Each name has its kind, and the least width of a caller for whom it has 64 bits.
_ATTRIBUTES = {
    "int_": ("i", _WIDE_TYPE),
    "_index_type": ("i", _WIDE),
    **dict.fromkeys(("intp", "long"), ("i", _USER)),
    **dict.fromkeys(("uintp", "ulong"), ("u", _USER)),
}
_SPELLINGS = {
    **dict.fromkeys(("long", "l"), ("i", _WIDE_TYPE)),
    **dict.fromkeys(("ulong", "L"), ("u", _WIDE_TYPE)),
    **dict.fromkeys(("intp", "n", "p"), ("i", _USER)),
    **dict.fromkeys(("uintp", "N", "P"), ("u", _USER)),
}
_COUNTING_UFUNCS = ("str_len", "count", "find", "rfind", "index", "rindex")


class _WidthOfFile(dict[str, int]):
    def __missing__(self, file: str) -> int:
        inside = file.removeprefix(site.getsitepackages()[0] + "/")
        if inside != file:
            self[file] = _width_of_package(inside.partition("/")[0])
        else:
            # What runs under an import's own frames is compiled code.
            self[file] = _WIDE if file.startswith("<frozen ") else _USER
        return self[file]


@functools.cache
def _width_of_package(name: str) -> int:
    if name in _KNOWN:
        return _KNOWN[name]
    folders = os.walk(os.path.join(site.getsitepackages()[0], name))
    is_compiled = any(file.endswith(".so") for _, _, files in folders for file in files)
    return _NARROW if is_compiled else _WIDE


def install() -> None:
    after_import("numpy", _connect)
    after_import("numpy.random.mtrand", _widen_random)
    after_import("numpy.random", _mend_shuffling)
    after_import("pandas", _widen_pandas)


class _Hooks(NamedTuple):
    """packaging/integer_callers.wat and its neighbours read these by their places."""

    widths: _WidthOfFile
    # A name has a meaning for each width.
    attributes: dict[str, tuple[type, ...]]
    other_attribute: Callable[[str], object]
    spellings: dict[str, tuple[np.dtype[np.integer], ...]]
    counting_ufuncs: dict[object, None]
    in_range: Callable[..., object]
    ravel_multi_index: Callable[..., object]
    unravel_index: Callable[..., object]
    entry: Callable[[object], object]


def _connect(numpy: ModuleType) -> None:
    from tablab._kernel import large_indices

    def meanings(least_width: int, narrow: str, wide: str) -> tuple[np.dtype[np.integer], ...]:
        return tuple(
            numpy.dtype(wide if width >= least_width else narrow) for width in range(_USER + 1)
        )

    own, core = vars(numpy), numpy._core._multiarray_umath
    widths = _WidthOfFile({f"{os.path.dirname(__file__)}/{name}": _UNDECIDED for name in _WRAPPERS})
    widths |= {f"{numpy.__path__[0]}/{name}": _NARROW for name in _READING_C_TYPES}
    attributes = {
        name: tuple(dtype.type for dtype in meanings(width, f"{kind}4", f"{kind}8"))
        for name, (kind, width) in _ATTRIBUTES.items()
    }
    spellings = {
        order + name: meanings(width, f"{order}{kind}4", f"{order}{kind}8")
        for name, (kind, width) in _SPELLINGS.items()
        for order in (("", *"<>=|") if len(name) == 1 else ("",))
    }
    hooks = _Hooks(
        widths,
        attributes,
        own["__getattr__"],
        spellings,
        dict.fromkeys(getattr(core, name) for name in _COUNTING_UFUNCS),
        large_indices.in_range,
        large_indices.ravel_multi_index,
        large_indices.unravel_index,
        core._set_numpy_warn_if_no_mem_policy,
    )
    hooks.entry(hooks)
    own["__getattr__"] = hooks.entry
    hidden = [name for name in attributes if own.pop(name, None)]
    listed = own["__dir__"]
    own["__dir__"] = lambda: listed() + hidden


def _widen_pandas(pandas: ModuleType) -> None:
    from tablab._kernel import pandas_positions

    pandas_positions.install(pandas)


def _mend_shuffling(random: ModuleType) -> None:
    from tablab._kernel import shuffling

    shuffling.install(random)


def _widen_random(mtrand: ModuleType) -> None:
    from tablab._kernel import random_integers

    random_integers.install(mtrand)
