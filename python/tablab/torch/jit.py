"""TorchScript. Scripted and traced code runs as the Python that it is, and is saved as a pickle."""

from __future__ import annotations

import os
import typing
import warnings
from functools import partial
from typing import Any, BinaryIO, Final

import tablab.torch as torch
from tablab.torch._aliases import add_submodules as _add_submodules
from tablab.torch.nn import Module

__all__ = [
    "Final",
    "ScriptModule",
    "annotate",
    "export",
    "ignore",
    "interface",
    "is_scripting",
    "is_tracing",
    "load",
    "save",
    "script",
    "script_if_tracing",
    "script_method",
    "trace",
    "unused",
]


class ScriptModule(Module):
    """The base class of modules in older programs."""


def script(obj: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(obj, Module) and not hasattr(obj, "save"):
        vars(obj)["save"] = partial(save, obj)
    return obj


trace = script_method = script_if_tracing = export = unused = interface = script
_overload = _overload_method = script


def ignore(drop: Any = False, **kwargs: Any) -> Any:
    return drop if callable(drop) else script


def annotate(the_type: Any, the_value: Any) -> Any:
    return the_value


def is_scripting() -> bool:
    return False


is_tracing = is_scripting


def save(m: Module, f: str | os.PathLike[str] | BinaryIO) -> None:
    warnings.warn(
        "tablab has no TorchScript, so this file holds the pickled module. Loading it takes the "
        "module's classes, and tablab's torch.jit.load. For other programs, save a state_dict.",
        stacklevel=2,
    )
    torch.save(m, f)


def load(f: str | os.PathLike[str] | BinaryIO, map_location: object = None) -> Module:
    module = torch.load(f, map_location, weights_only=False)
    if not isinstance(module, Module):
        raise RuntimeError("this file holds no TorchScript module: use torch.load")
    return module


_add_submodules(__name__, {"annotations": typing})
