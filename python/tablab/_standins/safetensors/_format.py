"""Reading and writing the file."""

from __future__ import annotations

import itertools
import json
import math
import os
import threading
from collections.abc import Mapping
from typing import IO, Any, NamedTuple, Self

from tablab._engine import dtypes
from tablab.torch._serialization.reading import read_elements
from tablab.torch._tensor import Tensor
from tablab.torch.storage import bytes_of

_DTYPES = {
    "BOOL": dtypes.bool_,
    "U8": dtypes.uint8,
    "I8": dtypes.int8,
    "I16": dtypes.int16,
    "U16": dtypes.uint16,
    "F16": dtypes.float16,
    "BF16": dtypes.bfloat16,
    "I32": dtypes.int32,
    "U32": dtypes.uint32,
    "F32": dtypes.float32,
    "C64": dtypes.complex64,
    "F64": dtypes.float64,
    "I64": dtypes.int64,
    "U64": dtypes.uint64,
}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}
_METADATA = "__metadata__"
# transformers reads from a pool, whose threads share a file's position and the GPU's queue.
_reading = threading.RLock()


class SafetensorError(Exception):
    pass


class _Entry(NamedTuple):
    start: int
    end: int
    code: str
    shape: list[int]


def _entry(name: str, fields: Any) -> _Entry:
    start, end = fields["data_offsets"]
    entry = _Entry(start, end, fields["dtype"], fields["shape"])
    if entry.code not in _DTYPES:
        raise SafetensorError(f"{name} has the dtype {entry.code}, which tablab does not have")
    whole = all(type(number) is int and number >= 0 for number in (start, end, *entry.shape))
    if not whole or end - start != math.prod(entry.shape) * _DTYPES[entry.code].itemsize:
        raise SafetensorError(f"The shape of {name} does not match its size in bytes")
    return entry


class Reader:
    def __init__(self, file: IO[bytes], as_numpy: bool = False, device: Any = "cpu") -> None:
        self._file = file
        self._as_numpy = as_numpy
        self._device = device
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        self._data_start = 8 + int.from_bytes(file.read(8), "little")
        if self._data_start > size:
            raise SafetensorError("The file is truncated, or not a safetensors file")
        try:
            header = json.loads(file.read(self._data_start - 8))
            self._metadata: dict[str, str] | None = header.pop(_METADATA, None)
            self._entries = {name: _entry(name, fields) for name, fields in header.items()}
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise SafetensorError(f"Not a safetensors file: invalid header ({error!r})") from error
        spans = [(0, 0), *sorted(entry[:2] for entry in self._entries.values())]
        if any(before[1] != after[0] for before, after in itertools.pairwise(spans)):
            raise SafetensorError("The file's tensors overlap or leave gaps")
        if (needed := self._data_start + spans[-1][1]) != size:
            raise SafetensorError(f"The file is truncated or padded: {size} bytes, not {needed}")

    def keys(self) -> list[str]:
        return sorted(self._entries)

    def offset_keys(self) -> list[str]:
        return sorted(self._entries, key=self._entries.__getitem__)

    def metadata(self) -> dict[str, str] | None:
        return self._metadata

    def get_tensor(self, name: str) -> Any:
        entry = self._find(name)
        with _reading:
            self._file.seek(self._data_start + entry.start)
            tensor = read_elements(self._file, math.prod(entry.shape), _DTYPES[entry.code])
            tensor = tensor.view(entry.shape).detach()
            return tensor.numpy() if self._as_numpy else tensor.to(self._device)

    def get_tensors(self) -> dict[str, Any]:
        return {name: self.get_tensor(name) for name in self.offset_keys()}

    def get_slice(self, name: str) -> _Slice:
        return _Slice(self, name)

    def _find(self, name: str) -> _Entry:
        if name not in self._entries:
            raise SafetensorError(f"File does not contain tensor {name}")
        return self._entries[name]


class _Slice:
    def __init__(self, reader: Reader, name: str) -> None:
        self._reader = reader
        self._name = name
        self._entry = reader._find(name)

    def get_shape(self) -> list[int]:
        return list(self._entry.shape)

    def get_dtype(self) -> str:
        return self._entry.code

    def __getitem__(self, index: Any) -> Any:
        with _reading:
            return self._reader.get_tensor(self._name)[index]


class safe_open(Reader):
    """Whatever the `backend`, a tensor is read from the file when it is asked for."""

    def __init__(
        self, filename: Any, framework: str, device: Any = "cpu", *, backend: str = "mmap"
    ) -> None:
        if framework not in ("pt", "torch", "pytorch", "np", "numpy"):
            raise SafetensorError(f"framework {framework} is not supported: use 'pt' or 'np'")
        file = open(filename, "rb")  # noqa: SIM115
        try:
            super().__init__(file, framework in ("np", "numpy"), device)
        except BaseException:
            file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()


def write(
    file: IO[bytes], tensors: Mapping[str, Tensor], metadata: Mapping[str, str] | None
) -> None:
    header: dict[str, Any] = {}
    if metadata is not None:
        if not all(isinstance(text, str) for pair in metadata.items() for text in pair):
            raise TypeError("metadata must map strings to strings")
        header[_METADATA] = dict(metadata)
    for name, tensor in tensors.items():
        if name == _METADATA or not isinstance(tensor, Tensor) or tensor.dtype not in _CODES:
            raise ValueError(f"Key `{name}` is reserved, or not a tensor that safetensors can hold")
    # Widest first, which keeps every tensor aligned.
    order = sorted(tensors, key=lambda name: (-tensors[name].dtype.itemsize, name))
    end = 0
    for name in order:
        tensor = tensors[name]
        start, end = end, end + tensor.numel() * tensor.dtype.itemsize
        shape = list(tensor.shape)
        header[name] = {"dtype": _CODES[tensor.dtype], "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for name in order:
        file.write(bytes_of(tensors[name]).data)
