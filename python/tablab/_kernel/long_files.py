"""Refuses at once to read more than memory can hold. packaging/files.wat sees to `read`."""

from __future__ import annotations

import functools
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import BinaryIO

from tablab._kernel.builtin_methods import wrap_methods
from tablab._kernel.workspace import after_import

_MEMORY_BYTES = 2**32
_ON_DISK = (io.TextIOWrapper, io.BufferedReader, io.BufferedRandom, io.FileIO)


def install() -> None:
    wrap_methods(io.IOBase.__bases__[0], {"readlines": _checking_lines})
    after_import("numpy", _check_fromfile)


def _checking_lines(read: Callable[..., object]) -> Callable[..., object]:
    def readlines(file: io.IOBase, hint: int | None = -1, /) -> object:
        if type(file) in _ON_DISK and hint in (None, -1, 0):
            # Such a class may also wrap a pipe, or a part of an archive.
            with suppress(OSError, AttributeError):
                descriptor = file.fileno()
                size = os.fstat(descriptor).st_size - os.lseek(descriptor, 0, os.SEEK_CUR)
                if size >= _MEMORY_BYTES:
                    raise MemoryError(
                        f"{size:,} bytes do not fit in the 4 GiB that Python has in a browser: "
                        "loop over the file's lines"
                    )
        return read(file, hint)

    return readlines


def _check_fromfile(numpy: ModuleType) -> None:
    """It counts a file's items in 32 bits, and would read only what is left over."""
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
        size = count
        if count < 0 and not sep:
            if isinstance(file, (str, bytes, os.PathLike)):
                size = os.stat(file).st_size - offset
            else:
                size = os.fstat(file.fileno()).st_size - file.tell() - offset
        if size > sys.maxsize:
            raise MemoryError(
                "the data does not fit in one array, which holds less than 2 GiB in a browser: "
                "read a part at a time, with np.fromfile's count= and offset="
            )
        return read(file, dtype, count, sep, offset, **options)

    vars(numpy)["fromfile"] = fromfile
