"""`numpy.linalg` for GPU arrays."""

from __future__ import annotations

import typing as _typing

import numpy as _np

from tablab.numpy import _linalg, _namespace  # noqa: F401  (importing it registers its functions)


def __getattr__(name: str) -> _typing.Any:
    return _namespace.counterpart(_np.linalg, name, __name__)


def __dir__() -> list[str]:
    return list(_np.linalg.__all__)
