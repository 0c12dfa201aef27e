"""Writing PyTorch's zip format: a pickle, and beside it the bytes of each storage."""

from __future__ import annotations

import io
import pickle
import zipfile
from collections.abc import Callable
from types import FunctionType
from typing import IO, Any

from tablab.torch._serialization import names
from tablab.torch.storage import LEGACY_NAMES, TypedStorage, bytes_of
from tablab.torch.torch_version import TorchVersion


class _Pickler(pickle._Pickler):
    """The Python pickler, since the C one cannot write an object under another module's name."""

    write: Callable[[bytes], object]

    def __init__(self, file: IO[bytes], protocol: int) -> None:
        super().__init__(file, protocol)
        self.storages: dict[int, tuple[str, TypedStorage]] = {}
        self._written_names: dict[Any, tuple[str, str] | None] = {}

    def persistent_id(self, value: Any) -> Any:
        if not isinstance(value, TypedStorage):
            return None
        key, first = self.storages.setdefault(value.identity, (str(len(self.storages)), value))
        if first.dtype is not value.dtype:
            raise RuntimeError(
                "Cannot save multiple tensors that view the same data as different types"
            )
        count = len(value) * (1 if value.dtype in LEGACY_NAMES else value.dtype.itemsize)
        return "storage", names.StorageClass(value.dtype), key, str(value.device), count

    def save(self, value: Any, save_persistent_id: bool = True) -> None:
        if isinstance(value, TorchVersion):
            # As plain text, which a `weights_only` load accepts.
            value = str(value)
        if isinstance(value, (type, FunctionType, names.StorageClass, *names.CONSTANTS)):
            if value not in self._written_names:
                self._written_names[value] = names.written_name(value)
            if written := self._written_names[value]:
                self.write(pickle.GLOBAL + "".join(f"{part}\n" for part in written).encode())
                return
        super().save(value, save_persistent_id)  # type: ignore[misc]


class Archive:
    """Pickles at once, so that an object that cannot be saved fails before a file is touched."""

    def __init__(self, value: Any, protocol: int) -> None:
        self._pickle = io.BytesIO()
        pickler = _Pickler(self._pickle, protocol)
        pickler.dump(value)
        self._storages = dict(pickler.storages.values())

    def write(self, file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w") as archive:

            def add(name: str, content: Any) -> None:
                archive.writestr(zipfile.ZipInfo(f"archive/{name}"), content)

            add("data.pkl", self._pickle.getvalue())
            add("byteorder", "little")
            for key, storage in self._storages.items():
                add(f"data/{key}", bytes_of(storage.elements).data)
            add("version", "3\n")
