"""NumPy arrays in safetensors files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tablab._engine.transfer import share
from tablab._standins.safetensors import torch as _tensors
from tablab.torch._tensor import wrap

_Arrays = Mapping[str, NDArray[Any]]


def _as_tensors(arrays: _Arrays) -> dict[str, Any]:
    return {name: wrap(share(np.asarray(array, order="C"))) for name, array in arrays.items()}


def save(tensor_dict: _Arrays, metadata: Mapping[str, str] | None = None) -> bytes:
    return _tensors.save(_as_tensors(tensor_dict), metadata)


def save_file(
    tensor_dict: _Arrays, filename: Any, metadata: Mapping[str, str] | None = None
) -> None:
    _tensors.save_file(_as_tensors(tensor_dict), filename, metadata)


def load(data: bytes) -> _Arrays:
    return {name: tensor.numpy() for name, tensor in _tensors.load(data).items()}


def load_file(filename: Any) -> _Arrays:
    return {name: tensor.numpy() for name, tensor in _tensors.load_file(filename).items()}
