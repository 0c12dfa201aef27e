"""`torch.save` and `torch.load`, on the same files as PyTorch's."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
from collections.abc import Iterable, Iterator
from typing import Any

from tablab.torch._serialization import unpickling
from tablab.torch._serialization.files import replacing
from tablab.torch._serialization.reading import Reader
from tablab.torch._serialization.writing import Archive

DEFAULT_PROTOCOL = 2
# Libraries annotate with the type of `map_location`.
MAP_LOCATION = object


def _check_pickle_module(module: Any) -> None:
    if module not in (None, pickle):
        raise NotImplementedError("tablab supports only `pickle` as pickle_module")


def save(
    obj: object,
    f: Any,
    pickle_module: Any = pickle,
    pickle_protocol: int = DEFAULT_PROTOCOL,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write tensors, or anything that pickles, to a file that PyTorch can load too."""
    _check_pickle_module(pickle_module)
    if not _use_new_zipfile_serialization:
        raise NotImplementedError("tablab does not support _use_new_zipfile_serialization=False")
    is_path = isinstance(f, (str, os.PathLike))
    if not is_path and not hasattr(f, "write"):
        raise AttributeError("expected 'f' to be string, path, or a file-like object with 'write'")
    archive = Archive(obj, pickle_protocol)
    with replacing(f) if is_path else contextlib.nullcontext(f) as file:
        archive.write(file)


def load(
    f: Any,
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Unless `weights_only=False`, a file can hold only tensors, numeric arrays and plain data.

    `mmap` is accepted, and the file is read whole.
    """
    _check_pickle_module(pickle_module)
    if weights_only is None:
        weights_only = pickle_module is None
    kind = unpickling.DataUnpickler if weights_only else unpickling.TrustingUnpickler
    unpickler = functools.partial(kind, **{"encoding": "utf-8", **pickle_load_args})
    with open(f, "rb") if isinstance(f, (str, os.PathLike)) else contextlib.nullcontext(f) as file:
        return Reader(unpickler, map_location).load(file)


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let `weights_only` loads use these classes and functions, or `(object, name)` pairs."""
    for entry in safe_globals:
        value, name = entry if isinstance(entry, tuple) else (entry, unpickling.name_of(entry))
        unpickling.safe_globals[name] = value


def get_safe_globals() -> list[Any]:
    return list(unpickling.safe_globals.values())


def clear_safe_globals() -> None:
    unpickling.safe_globals.clear()


@contextlib.contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    before = dict(unpickling.safe_globals)
    add_safe_globals(safe_globals)
    try:
        yield
    finally:
        clear_safe_globals()
        unpickling.safe_globals.update(before)
