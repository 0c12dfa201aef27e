"""Tensors and models in safetensors files."""

from __future__ import annotations

import io
from collections.abc import Mapping
from typing import Any

from tablab._standins.safetensors._format import Reader, safe_open, write
from tablab.torch._serialization.files import replacing
from tablab.torch._tensor import Tensor
from tablab.torch.storage import TypedStorage

_Metadata = Mapping[str, str] | None


def storage_ptr(tensor: Tensor) -> int:
    return TypedStorage.of(tensor).data_ptr()


def storage_size(tensor: Tensor) -> int:
    return tensor._array.storage.nbytes


def _tied_names(tensors: Mapping[str, Any]) -> list[list[str]]:
    """The groups of names that are one and the same tensor."""
    groups: dict[Any, list[str]] = {}
    for name, tensor in tensors.items():
        if isinstance(tensor, Tensor) and tensor.numel():
            place = (tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype)
            groups.setdefault((TypedStorage.of(tensor).identity, place), []).append(name)
    return [sorted(names) for names in groups.values() if len(names) > 1]


def _untied(tensors: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
    if not isinstance(tensors, Mapping):
        raise ValueError(f"Expected a dict of [str, torch.Tensor] but received {type(tensors)}")
    if tied := _tied_names(tensors):
        raise RuntimeError(f"Some tensors share memory: {tied}. Use save_model for such models")
    return tensors


def save(tensors: Mapping[str, Tensor], metadata: _Metadata = None) -> bytes:
    file = io.BytesIO()
    write(file, _untied(tensors), metadata)
    return file.getvalue()


def save_file(tensors: Mapping[str, Tensor], filename: Any, metadata: _Metadata = None) -> None:
    with replacing(filename) as file:
        write(file, _untied(tensors), metadata)


def load(data: bytes) -> dict[str, Tensor]:
    return Reader(io.BytesIO(data)).get_tensors()


def load_file(filename: Any, device: Any = "cpu", *, backend: str = "mmap") -> dict[str, Tensor]:
    with safe_open(filename, "pt", device, backend=backend) as file:
        return file.get_tensors()


def save_model(
    model: Any, filename: Any, metadata: _Metadata = None, force_contiguous: bool = True
) -> None:
    """Tied weights are stored once, under the first of their names."""
    tensors = model.state_dict()
    dropped = {name: names[0] for names in _tied_names(tensors) for name in names[1:]}
    kept = {name: tensor for name, tensor in tensors.items() if name not in dropped}
    save_file(kept, filename, {**dropped, **(metadata or {})} or None)


def load_model(
    model: Any, filename: Any, strict: bool = True, device: Any = "cpu"
) -> tuple[set[str], list[str]]:
    tensors = load_file(filename, device)
    for names in _tied_names(model.state_dict()):
        if stored := [name for name in names if name in tensors]:
            tensors.update(dict.fromkeys(names, tensors[stored[0]]))
    missing, unexpected = model.load_state_dict(tensors, strict=strict)
    return set(missing), unexpected
