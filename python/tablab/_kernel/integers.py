"""Chooses whose integers are 64-bit. packaging/numpy_wheel.py makes NumPy ask here.

Compiled code was built for a default integer as wide as a pointer, and refuses any other array
where it wants indices. So a library that has some keeps the NumPy that it was tested with.
"""

from __future__ import annotations

import functools
import os
import site
import sys
from collections.abc import Callable
from types import ModuleType
from typing import BinaryIO

from tablab._kernel.workspace import after_import

# The caller decides.
_UNDECIDED = -1
_NARROW = 0
# `dtype=int` and sums are wide, but not `arange`, arrays of Python integers, or indices.
_WIDE_TYPE = 1
_WIDE = 2
# These are known to work so, and compute with the user's own integers.
_KNOWN = {"numpy": _UNDECIDED, "pandas": _WIDE_TYPE, "matplotlib": _WIDE, "tablab": _WIDE}


class _WidthOfFile(dict[str, int]):
    def __missing__(self, file: str) -> int:
        inside = file.removeprefix(site.getsitepackages()[0] + "/")
        self[file] = _WIDE if inside == file else _width_of_package(inside.partition("/")[0])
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
    after_import("pandas.core.series", _widen_argsort)


def _connect(numpy: ModuleType) -> None:
    own = (__file__, __file__.replace("integers.py", "random_integers.py"))
    widths = _WidthOfFile(dict.fromkeys(own, _UNDECIDED))
    numpy._core._multiarray_umath._set_numpy_warn_if_no_mem_policy(widths)
    others = vars(numpy)["__getattr__"]

    def attribute(name: str) -> object:
        return numpy.dtype(int).type if name == "int_" else others(name)

    del vars(numpy)["int_"]
    vars(numpy)["__getattr__"] = attribute
    vars(numpy)["fromfile"] = _refusing_huge_files(numpy)


def _refusing_huge_files(numpy: ModuleType) -> Callable[..., object]:
    """`fromfile` counts a file's items in 32 bits, and would read only what is left over."""
    read = numpy.fromfile

    @functools.wraps(read)
    def fromfile(
        file: str | os.PathLike[str] | BinaryIO,
        dtype: object = float,
        count: int = -1,
        sep: str = "",
        offset: int = 0,
        **options: object,
    ) -> object:
        if count < 0 and not sep:
            if isinstance(file, str | bytes | os.PathLike):
                size = os.stat(file).st_size - offset
            else:
                size = os.fstat(file.fileno()).st_size - file.tell() - offset
            if size > sys.maxsize:
                raise MemoryError(
                    f"{size:,} bytes do not fit in one array, which holds less than 2 GiB in a "
                    "browser: read a part at a time, with count= and offset="
                )
        return read(file, dtype, count, sep, offset, **options)

    return fromfile


def _widen_argsort(module: ModuleType) -> None:
    """`np.argsort` of a series ends in this method, and should give what it does for an array."""
    argsort = module.Series.argsort

    @functools.wraps(argsort)
    def widened(*arguments: object, **options: object) -> object:
        return argsort(*arguments, **options).astype("int64")

    module.Series.argsort = widened


def _widen_random(mtrand: ModuleType) -> None:
    from tablab._kernel import random_integers

    random_integers.install(mtrand)
