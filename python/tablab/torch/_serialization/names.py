"""Translating between tablab's modules and the names that PyTorch's pickles hold."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from tablab._engine import dtypes
from tablab.torch import _device, _utils
from tablab.torch._serialization import vision
from tablab.torch._tensor import Tensor
from tablab.torch.storage import LEGACY_NAMES

_OURS = "tablab.torch"
_STORAGE_DTYPES = {name: dtype for dtype, name in LEGACY_NAMES.items()}
_STORAGE_DTYPES["UntypedStorage"] = dtypes.uint8
CONSTANTS = (dtypes.DType, _device.layout, _device.memory_format)
# Where PyTorch's compiled functions claim to live.
_COMPILED = {"torch._C._nn": "torch.nn.functional"}
# Those functions of our `_utils` that PyTorch keeps in another module.
_ELSEWHERE = {"_rebuild_from_type_v2": "torch._tensor", "_get_layout": "torch.serialization"}


class StorageClass:
    """Stands for `torch.FloatStorage` and its kin, which a file uses only to name a dtype."""

    def __init__(self, dtype: dtypes.DType) -> None:
        self.dtype = dtype


def is_stood_in_for(module: str) -> bool:
    head = module.partition(".")[0]
    return head in ("torch", "torchvision") or module.startswith(vision.OWN_MODULES)


def _is_public(module: str) -> bool:
    return (module + ".").startswith(_OURS + ".") and "._" not in module


def written_name(value: Any) -> tuple[str, str] | None:
    """The module and name under which PyTorch has this object of ours, or None for any other."""
    if value is Tensor:
        return "torch", "Tensor"
    if isinstance(value, CONSTANTS):
        return "torch", repr(value).removeprefix("torch.")
    if isinstance(value, StorageClass):
        name = LEGACY_NAMES.get(value.dtype)
        return ("torch", name) if name else ("torch.storage", "UntypedStorage")
    home, name = getattr(value, "__module__", None) or "", getattr(value, "__name__", "")
    if home == _utils.__name__:
        return _ELSEWHERE.get(name, "torch._utils"), name
    if (home + ".").startswith(_OURS + "."):
        public = sorted(filter(_is_public, sys.modules), key=len)
        # A name of a private module is taken from the public one that offers it.
        for module in [home] * _is_public(home) + public:
            if vars(sys.modules[module]).get(name) is value:
                return "torch" + module.removeprefix(_OURS), name
    return None


def resolve(module: str, name: str) -> Any:
    """Our object for a name in PyTorch or torchvision."""
    if module.partition(".")[0] != "torch":
        return vision.resolve(module, name)
    if module in ("torch", "torch.cuda", "torch.storage") and name in _STORAGE_DTYPES:
        return StorageClass(_STORAGE_DTYPES[name])
    if name.startswith(("_rebuild_", "_get_layout")) and name in vars(_utils):
        return vars(_utils)[name]
    _, *path = _COMPILED.get(module, module).split(".")
    # tablab may keep it in another file, so the packages above are tried too.
    for depth in range(len(path), -1, -1):
        try:
            return getattr(importlib.import_module(".".join([_OURS, *path[:depth]])), name)
        except (ModuleNotFoundError, AttributeError):
            continue
    raise NotImplementedError(f"The file needs {module}.{name}, which tablab does not have")
