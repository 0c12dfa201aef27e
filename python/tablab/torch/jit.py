"""TorchScript. Scripted and traced code runs as the Python that it is, and is saved as a pickle."""

from __future__ import annotations

import builtins
import copy
import os
import types
import typing
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO, Final, TypeVar

import tablab.torch as torch
from tablab.torch._aliases import add_submodules as _add_submodules
from tablab.torch._graph import user_level
from tablab.torch.futures import Future
from tablab.torch.nn import Module

__all__ = [
    "Final",
    "Future",
    "ScriptModule",
    "TracerWarning",
    "annotate",
    "export",
    "fork",
    "ignore",
    "interface",
    "is_scripting",
    "is_tracing",
    "isinstance",
    "load",
    "save",
    "script",
    "script_if_tracing",
    "script_method",
    "trace",
    "unused",
    "wait",
]

_Result = TypeVar("_Result")


class TracerWarning(Warning):
    """Libraries filter it. Nothing is traced here."""


class ScriptModule(Module):
    """The base class of modules in older programs."""


def script(obj: Any, *args: Any, **kwargs: Any) -> Any:
    """A module is copied, and shares its tensors with the copy. Anything else is returned."""
    if not builtins.isinstance(obj, Module):
        return obj
    held = [each for module in obj.modules() for each in vars(module).values()]
    held += [x for each in held if builtins.isinstance(each, dict) for x in each.values()]
    made = copy.deepcopy(obj, {id(x): x for x in held if not builtins.isinstance(x, Module | dict)})
    if not hasattr(type(made), "save"):
        vars(made)["save"] = partial(save, made)
    return made


def trace(func: Any, *args: Any, **kwargs: Any) -> Any:
    """As `script`. A module stays in the mode that it was traced in, training or evaluation."""
    made = script(func)
    for module in made.modules() if builtins.isinstance(made, Module) else ():
        vars(module)["train"] = partial(_unchanged, module)
    return made


def _unchanged(module: Module, mode: bool = True) -> Module:
    return module


script_method = script_if_tracing = export = unused = interface = script
_overload = _overload_method = _script_if_tracing = script


def fork(func: Callable[..., _Result], *args: Any, **kwargs: Any) -> Future[_Result]:
    """Call the function at once, as PyTorch does outside TorchScript."""
    future: Future[_Result] = Future()
    future.set_result(func(*args, **kwargs))
    return future


def wait(future: Future[_Result]) -> _Result:
    """The result of a `fork`."""
    return future.wait()


def ignore(drop: Any = False, **kwargs: Any) -> Any:
    return drop if callable(drop) else script


def annotate(the_type: Any, the_value: Any) -> Any:
    return the_value


def isinstance(obj: object, target_type: Any) -> bool:
    """As Python's, for types such as `List[Tensor]` too."""
    origin, parts = typing.get_origin(target_type), typing.get_args(target_type)
    if type(target_type) is tuple or origin in (typing.Union, types.UnionType):
        return any(isinstance(obj, each) for each in parts or target_type)
    if origin is None or not parts or not builtins.isinstance(obj, origin):
        return builtins.isinstance(obj, origin or target_type)
    if origin is tuple:
        return len(obj) == len(parts) and all(map(isinstance, obj, parts))
    if origin is dict:
        return all(all(map(isinstance, pair, parts)) for pair in obj.items())
    return all(isinstance(each, parts[0]) for each in obj)


def is_scripting() -> bool:
    return False


is_tracing = is_scripting


def save(m: Module, f: str | os.PathLike[str] | BinaryIO) -> None:
    warnings.warn(
        "tablab has no TorchScript, so this file holds the pickled module. Loading it takes the "
        "module's classes, and tablab's torch.jit.load. For other programs, save a state_dict.",
        stacklevel=user_level(),
    )
    torch.save(m, f)


def load(f: str | os.PathLike[str] | BinaryIO, map_location: object = None) -> Module:
    module = torch.load(f, map_location, weights_only=False)
    if not builtins.isinstance(module, Module):
        raise RuntimeError("this file holds no TorchScript module: use torch.load")
    return module


_annotations = types.ModuleType(f"{__name__}.annotations")
vars(_annotations).update({name: getattr(typing, name) for name in typing.__all__})
vars(_annotations).update({f"BroadcastingList{length}": list for length in range(1, 7)})
_add_submodules(__name__, {"annotations": _annotations})
