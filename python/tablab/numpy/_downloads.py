"""What NumPy gets where it expects an array's own memory, as in `np.asarray(x)`.

That can only be a copy, and nothing reports a write to a NumPy array. So the copy is read-only for
as long as a write to it would be missed in the GPU array.
"""

from __future__ import annotations

import sys
import weakref
from types import FrameType
from typing import TYPE_CHECKING

from tablab._engine import dtypes, transfer
from tablab._engine.array import Array
from tablab._engine.dtypes import Values
from tablab._engine.layout import dense

if TYPE_CHECKING:
    from tablab.numpy._array import ndarray

_INSTALLED = ("site-packages", "dist-packages")
_OUTPUT_NAMES = ("out", "output")

# The kernel reads this to explain NumPy's error.
has_locked = False
# By the id of a locked copy. A weak reference calls back only while it is held.
_watchers: dict[int, tuple[object, object]] = {}


def guarded(copy: Values, source: ndarray) -> Values:
    """`copy`, locked unless its taker has no reason to expect a write to reach `source`."""
    global has_locked
    is_scalar = not (source.ndim or source._writable)
    if is_scalar or _is_read_by_library(source, sys._getframe(1)):
        return copy
    copy.flags.writeable, has_locked = False, True
    key, held = id(copy), [source._array]

    def unlock(_source: object) -> None:
        if _holders(held) == _BEING_FREED and (alive := watcher()) is not None:
            alive.flags.writeable = True
        held.clear()

    watcher = weakref.ref(copy, lambda _copy: _watchers.pop(key))
    _watchers[key] = watcher, weakref.ref(source, unlock)
    return copy


def _is_read_by_library(source: ndarray, frame: FrameType | None) -> bool:
    """Libraries work in place on a copy that they find is their own, as scikit-learn does."""
    while frame and _is_in(frame, "numpy.", "tablab.numpy."):
        frame = frame.f_back
    if frame is None:
        return False
    is_installed = any(folder in frame.f_code.co_filename for folder in _INSTALLED)
    if not (is_installed or _is_in(frame, "tablab.")):
        return False
    return all(frame.f_locals.get(name) is not source for name in _OUTPUT_NAMES)


def _is_in(frame: FrameType, *packages: str) -> bool:
    return f"{frame.f_globals.get('__name__')}.".startswith(packages)


def _holders(arrays: list[Array]) -> tuple[int, int]:
    """A view or a tensor that shares an array's memory holds the array, or its storage."""
    return sys.getrefcount(arrays[0]), sys.getrefcount(arrays[0].storage)


_ARRAY_ALONE, _STORAGE_ALONE = _holders([transfer.empty(dense((), dtypes.float32, False))])
# The `ndarray` still holds its array when it calls back.
_BEING_FREED = _ARRAY_ALONE + 1, _STORAGE_ALONE
