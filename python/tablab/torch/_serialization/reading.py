"""Reading PyTorch's zip format, and the plain stream that it wrote before version 1.6."""

from __future__ import annotations

import io
import pickle
import struct
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any

import numpy as np

import tablab.torch as torch
from tablab import gpu
from tablab._engine.dtypes import DType
from tablab.torch._serialization.unpickling import load_plain_data
from tablab.torch._tensor import Tensor
from tablab.torch.storage import TypedStorage, from_bytes

_STREAM_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
_CHUNK = 1 << 24
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, struct.error)


def read_elements(file: IO[bytes], count: int, dtype: DType) -> Tensor:
    memory = np.empty(count * dtype.itemsize, np.uint8)
    for start in range(0, len(memory), _CHUNK):
        piece = memory[start : start + _CHUNK]
        content = file.read(len(piece))
        if len(content) != len(piece):
            raise EOFError("the values of a tensor end early")
        piece[:] = np.frombuffer(content, np.uint8)
    return from_bytes(memory, dtype)


def _placed(storage: TypedStorage, location: str, map_location: Any) -> TypedStorage:
    if callable(map_location):
        if (moved := map_location(storage, location)) is not None:
            return moved  # type: ignore[no-any-return]
    elif isinstance(map_location, dict):
        location = map_location.get(location, location)
    elif map_location is not None:
        return storage.to(map_location)
    if str(location) == "cpu":
        return storage
    if not gpu.is_available():
        raise RuntimeError(
            f"The file's tensors were on {location}, but there is no GPU here. "
            "Pass map_location='cpu' to torch.load."
        )
    # Whichever accelerator it was, there is one here.
    return storage.cuda()


class Reader:
    def __init__(self, unpickler: Callable[[IO[bytes]], Any], map_location: Any) -> None:
        self._unpickler = unpickler
        self._map_location = map_location
        self._storages: dict[str, TypedStorage] = {}

    def load(self, file: IO[bytes]) -> Any:
        name = getattr(file, "name", "The file")
        start = file.tell()
        head = file.read(512)
        file.seek(start)
        try:
            if head.startswith(b"PK"):
                with zipfile.ZipFile(file) as archive:
                    return self._load_zip(archive, name)
            if _STREAM_MAGIC in head[:32]:
                return self._load_stream(file)
        except _UNREADABLE as error:
            raise RuntimeError(f"{name} is truncated or corrupted: {error}") from error
        if not head:
            raise EOFError(f"{name} is empty")
        raise pickle.UnpicklingError(f"{name} was not written by torch.save. {_describe(head)}")

    def _unpickle(self, file: IO[bytes], elements: Callable[[str, int, DType], Tensor]) -> Any:
        def persistent_load(reference: tuple[Any, ...]) -> Any:
            if reference[0] == "module":
                return reference[1]
            _, kind, key, location, count, *view = reference
            if any(view):
                raise NotImplementedError("tablab cannot read the storage views of PyTorch 0.3")
            if key not in self._storages:
                storage = TypedStorage(elements(key, count, kind.dtype))
                self._storages[key] = _placed(storage, location, self._map_location)
            return self._storages[key]

        unpickler = self._unpickler(file)
        unpickler.persistent_load = persistent_load
        return unpickler.load()

    def _load_zip(self, archive: zipfile.ZipFile, name: str) -> Any:
        records = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
        if "constants.pkl" in records:
            raise RuntimeError(f"{name} is a TorchScript archive, which tablab cannot run")
        if "data.pkl" not in records:
            raise RuntimeError(f"{name} is a zip file, but was not written by torch.save")
        if "byteorder" in records and archive.read(records["byteorder"]) != b"little":
            raise RuntimeError(f"{name} comes from a big-endian machine, which tablab cannot read")

        def elements(key: str, count: int, dtype: DType) -> Tensor:
            record = records.get(f"data/{key}")
            if record is None or record.file_size != count * dtype.itemsize:
                raise EOFError(f"storage {key} is missing or has the wrong size")
            with archive.open(record) as content:
                return read_elements(content, count, dtype)

        return self._unpickle(io.BytesIO(archive.read(records["data.pkl"])), elements)

    def _load_stream(self, file: IO[bytes]) -> Any:
        """Five pickles: a magic number, a version, the machine, the object and its storages."""
        try:
            for _ in range(3):
                load_plain_data(file)
            value = self._unpickle(
                file, lambda key, n, dtype: torch.empty(n, dtype=dtype, device="cpu")
            )
            keys = load_plain_data(file)
        except (pickle.UnpicklingError, IndexError, ValueError, NotImplementedError) as error:
            if file.read(1):
                raise
            raise EOFError("it ends before its tensors begin") from error
        for key in keys:
            target = self._storages[key].elements
            if struct.unpack("<q", file.read(8)) != (target.numel(),):
                raise EOFError(f"storage {key} has the wrong size")
            target.copy_(read_elements(file, target.numel(), target.dtype))
        return value


def _describe(head: bytes) -> str:
    if head[8:10] == b'{"':
        return "It looks like a safetensors file: use safetensors.torch.load_file."
    if head.startswith(b"version https://git-lfs"):
        return "It is a Git LFS pointer, not the file that it points to."
    if head.lstrip().startswith(b"<"):
        return "It looks like a web page, so its download may have failed."
    if head.startswith(b"\x80"):
        return "It looks like a plain pickle: use pickle.load if you trust it."
    if head[257:262] == b"ustar":
        return "It is a tar archive, which only PyTorch 0.1 wrote."
    return f"It starts with {head[:16]!r}."
