"""Unpicklers: one that trusts the file, and one that builds only data."""

from __future__ import annotations

import _compat_pickle
import collections
import pickle
from collections.abc import Callable
from typing import IO, Any

import numpy as np

import tablab.torch as torch
from tablab.torch import _utils
from tablab.torch._serialization import names

# What the user has vouched for, by the name that a file gives it.
safe_globals: dict[str, Any] = {}


def name_of(value: Any) -> str:
    return ".".join(names.written_name(value) or (value.__module__, value.__qualname__))


class TrustingUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if names.is_stood_in_for(module):
            return names.resolve(module, name)
        return super().find_class(module, name)


def _refusal(what: str) -> pickle.UnpicklingError:
    return pickle.UnpicklingError(
        f"Weights only load failed: the file uses {what}, and loading that could run code. If you "
        "trust the file, pass weights_only=False to torch.load, or allow the class with "
        "torch.serialization.add_safe_globals."
    )


def _latin1(text: str, encoding: str) -> bytes:
    if encoding != "latin1":
        raise _refusal(f"the codec {encoding}")
    return text.encode("latin1")


def _numeric_dtype(code: str, *flags: object) -> np.dtype[Any]:
    dtype = np.dtype(code, copy=True)
    if dtype.kind not in "biufc":
        raise _refusal(f"NumPy values of dtype {dtype}")
    return dtype


def _numpy_scalar(dtype: np.dtype[Any], content: bytes | str) -> Any:
    content = content.encode("latin1") if isinstance(content, str) else content
    return np.frombuffer(content, _numeric_dtype(dtype.str))[0]


def _numpy_array(content: bytes, dtype: np.dtype[Any], shape: Any, order: Any) -> Any:
    return np.frombuffer(content, _numeric_dtype(dtype.str)).reshape(shape, order=order)


# NumPy's own builders could make arrays of pointers, so ours take their place.
_NUMPY = {
    "multiarray._reconstruct": lambda *ignored: np.empty(0),
    "multiarray.scalar": _numpy_scalar,
    "numeric._frombuffer": _numpy_array,
}
_PLAIN: dict[str, Any] = {
    "_codecs.encode": _latin1,
    "builtins.bytearray": bytearray,
    "builtins.bytes": bytes,
    "builtins.complex": complex,
    "builtins.frozenset": frozenset,
    "builtins.set": set,
    "collections.Counter": collections.Counter,
    "collections.OrderedDict": collections.OrderedDict,
    "numpy.dtype": _numeric_dtype,
    "numpy.ndarray": None,
    "torch.torch_version.TorchVersion": str,
    **{f"numpy.{core}.{name}": _NUMPY[name] for core in ("core", "_core") for name in _NUMPY},
}


def _builds_tensors(value: Any) -> bool:
    return (
        isinstance(value, (names.StorageClass, *names.CONSTANTS))
        or getattr(value, "__module__", None) == _utils.__name__
        or any(
            value is kind for kind in (torch.Size, torch.device, torch.Tensor, torch.nn.Parameter)
        )
    )


def _is_vouched_for(value: Any) -> bool:
    return any(value is allowed for allowed in safe_globals.values())


class DataUnpickler(pickle._Unpickler):
    """The Python unpickler, since the C one cannot refuse to set an object's state."""

    stack: list[Any]

    def find_class(self, module: str, name: str) -> Any:
        module = _compat_pickle.IMPORT_MAPPING.get(module, module)
        full_name = f"{module}.{name}"
        for table in (_PLAIN, safe_globals):
            if full_name in table:
                return table[full_name]
        if names.is_stood_in_for(module):
            value = names.resolve(module, name)
            if _builds_tensors(value) or _is_vouched_for(value):
                return value
        raise _refusal(f"GLOBAL {full_name}")

    def get_extension(self, code: int) -> None:
        raise _refusal("a pickle extension code")

    def _load_checked_build(self) -> None:
        target, state = self.stack[-2:]
        if isinstance(target, np.dtype):
            allowed = tuple(state[2:]) == (None, None, None, -1, -1, 0)
        else:
            plain = type(target) in (collections.OrderedDict, np.ndarray)
            allowed = plain or _is_vouched_for(type(target))
        if not allowed:
            raise _refusal(f"the state of a {type(target).__name__}")
        pickle._Unpickler.dispatch[pickle.BUILD[0]](self)  # type: ignore[arg-type]

    dispatch: dict[int, Callable[[Any], None]] = {  # type: ignore[misc]  # noqa: RUF012
        **pickle._Unpickler.dispatch,
        pickle.BUILD[0]: _load_checked_build,
    }


def load_plain_data(file: IO[bytes], **options: Any) -> Any:
    return DataUnpickler(file, **options).load()
