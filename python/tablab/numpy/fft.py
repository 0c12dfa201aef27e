"""`numpy.fft` for GPU arrays."""

from __future__ import annotations

import typing as _typing

import numpy as _np

from tablab.numpy import _fft, _namespace  # noqa: F401  (importing it registers its functions)


def __getattr__(name: str) -> _typing.Any:
    return _namespace.counterpart(_np.fft, name, __name__)


def __dir__() -> list[str]:
    return list(_np.fft.__all__)
