"""torchvision's objects in files from tablab 0.1, whose own torchvision had other attributes."""

from __future__ import annotations

import functools
import importlib
import inspect
from typing import Any

# The real transforms are pickled under longer names than these.
_TRANSFORMS = ("torchvision.transforms", "torchvision.transforms.v2")
OWN_MODULES = "tablab._standins.torchvision"


@functools.cache
def _built_again(kind: type) -> type:
    """Takes a stored transform's attributes, which were its arguments, and builds the real one."""

    def restore(self: Any, state: dict[str, Any]) -> None:
        self.__class__ = kind
        given = {**state.get("_modules", {}), **state}
        # A jitter of None was given as 0.
        off = ("brightness", "contrast", "saturation", "hue")
        given |= {name: 0 for name in off if given.get(name, 0) is None}
        names = inspect.signature(kind).parameters
        if "types" in names:
            self.__init__(given["lambd"], *given["types"])
        else:
            self.__init__(**{name: given[name] for name in names if name in given})
        vars(self).update({name: value for name, value in state.items() if name not in vars(self)})

    return type(kind.__name__, (kind,), {"__setstate__": restore})


def _preprocessing() -> type:
    kind = importlib.import_module("torchvision.transforms._presets").ImageClassification

    def restore(self: Any, state: dict[str, Any]) -> None:
        self.__class__ = kind
        self.__init__(crop_size=0)
        vars(self).update(state)

    return type(kind.__name__, (kind,), {"__setstate__": restore})


def _transformed(dataset: Any, image: object, target: object) -> object:
    pair = importlib.import_module("torchvision.datasets.vision").StandardTransform
    return pair(dataset.transform, dataset.target_transform)(image, target)


def _restore_dataset(dataset: Any, state: dict[str, Any]) -> None:
    if "classes" in state:
        dataset.class_to_idx = {name: index for index, name in enumerate(state["classes"])}
    vars(dataset).update(state)


def _weights_by_file(kind: Any, value: object) -> object:
    is_stored = isinstance(value, tuple) and len(value) == 2
    return next((each for each in kind if is_stored and f"/{value[0]}." in each.url), None)  # type: ignore[index]


def resolve(module: str, name: str) -> object:
    if module.startswith(OWN_MODULES):
        if name == "ImageClassification":
            return _preprocessing()
        raise NotImplementedError(f"The file needs {module}.{name}, which tablab does not have")
    found: Any = functools.reduce(getattr, name.split("."), importlib.import_module(module))
    if not isinstance(found, type):
        return found
    if module in _TRANSFORMS and name != "InterpolationMode":
        return _built_again(found)
    if module.startswith("torchvision.datasets."):
        found._transformed = _transformed  # type: ignore[attr-defined]
        if name.startswith("CIFAR"):
            found.__setstate__ = _restore_dataset  # type: ignore[attr-defined]
    elif name == "_DenseLayer":
        found.memory_efficient = False  # type: ignore[attr-defined]
    elif name.endswith("_Weights"):
        found._missing_ = classmethod(_weights_by_file)  # type: ignore[attr-defined]
    return found
