"""TorchScript. Scripted and traced code runs as the Python that it is, and cannot be saved."""

from __future__ import annotations

import typing
from typing import Any, Final, NoReturn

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
    return obj


trace = script_method = script_if_tracing = export = unused = interface = _overload_method = script


def ignore(drop: Any = False, **kwargs: Any) -> Any:
    return drop if callable(drop) else script


def annotate(the_type: Any, the_value: Any) -> Any:
    return the_value


def is_scripting() -> bool:
    return False


is_tracing = is_scripting


def save(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError("tablab has no TorchScript files: use torch.save on a state_dict")


load = save

_add_submodules(__name__, {"annotations": typing})
