"""The Array API's inspection object."""

from __future__ import annotations

from typing import Any

import numpy as np

from tablab.numpy import _types


class Info:
    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> str:
        return _types.device_name()

    def devices(self) -> tuple[str, ...]:
        return (_types.device_name(),)

    def default_dtypes(self, *, device: object = None) -> dict[str, _types.DType]:
        _types.check_device(device)
        return {
            "real floating": _types.FLOAT32,
            "complex floating": _types.COMPLEX64,
            "integral": _types.INT64,
            "indexing": _types.INT64,
        }

    def dtypes(self, *, device: object = None, kind: Any = None) -> dict[str, _types.DType]:
        _types.check_device(device)
        standard = np.__array_namespace_info__().dtypes(kind=kind)
        return {name: np.dtype(dtype) for name, dtype in standard.items()}
