"""The errors and warnings of the simulation package."""

from __future__ import annotations

import linecache
import sys
import warnings
from types import FrameType

_LIBRARIES = ("tablab", "numpy", "scipy")


class TraceError(TypeError):
    """A model does something that cannot be turned into a GPU program."""


class NeedsCpuError(ValueError):
    """A problem that the CPU solver can run and the GPU kernels cannot."""


def is_library(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES


def refusal(problem: str, remedy: str) -> TraceError:
    """An error that quotes the line of the model that is running now."""
    frame, _ = _user_frame()
    path, number = frame.f_code.co_filename, frame.f_lineno
    line = linecache.getline(path, number, frame.f_globals).strip()
    place = f'File "{path}", line {number}, in {frame.f_code.co_name}'
    return TraceError(f"{problem}\n  {place}\n    {line}\n{remedy}")


def warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=_user_frame()[1] + 1)


def _user_frame() -> tuple[FrameType, int]:
    frame, depth = sys._getframe(1), 0
    while is_library(frame) and frame.f_back is not None:
        frame, depth = frame.f_back, depth + 1
    return frame, depth
