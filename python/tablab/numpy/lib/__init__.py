"""`numpy.lib`, where `stride_tricks` makes views of GPU arrays."""

from __future__ import annotations

import typing as _typing

import numpy as _np

from tablab.numpy.lib import stride_tricks as stride_tricks


def __getattr__(name: str) -> _typing.Any:
    return getattr(_np.lib, name)
