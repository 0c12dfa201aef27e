"""Finds the first layer at which two runs of a model part."""

from __future__ import annotations

import copy
import os
import zipfile
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab._engine.dtypes import Values
from tablab.debug import _values
from tablab.debug._compare import Comparison, compare
from tablab.debug._display import Displayed, Table, View

_FORMAT = 1
_ROOT = "(model)"


@dataclass(frozen=True, repr=False)
class Recording(Displayed):
    """Every layer's output, in the order that the layers finished.

    A name is the layer's dotted path, with `#2` for its second call and `[0]` for part of a tuple.
    """

    outputs: dict[str, Values]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an `.npz` file that `compare_modules` takes as a reference."""
        arrays: dict[str, Any] = {
            f"output{n}": values for n, values in enumerate(self.outputs.values())
        }
        with open(path, "wb") as file:
            np.savez(file, format=_FORMAT, names=np.array(list(self.outputs), dtype=str), **arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Recording:
        """Read a file that `save` wrote."""
        try:
            with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
                version, names = int(archive["format"]), archive["names"].tolist()
                if version <= _FORMAT:
                    return cls({name: archive[f"output{n}"] for n, name in enumerate(names)})
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
            raise ValueError(
                f"{path} is not a whole recording from record_modules: {error}"
            ) from None
        raise ValueError(f"{path} is in format {version}, which needs a later release of tablab")

    def _view(self) -> View:
        rows = [(name, str(list(x.shape)), x.dtype) for name, x in self.outputs.items()]
        return View(
            f"Outputs of {len(rows)} layer calls", tables=[Table(["layer", "shape", "dtype"], rows)]
        )


@dataclass(frozen=True, repr=False)
class ModuleComparison(Displayed):
    """What `compare_modules` found. A layer that only one run has maps to None in `layers`."""

    match: bool
    first_mismatch: str | None
    layers: dict[str, Comparison | None]

    def __bool__(self) -> bool:
        return self.match

    def _view(self) -> View:
        rows = [
            (name, "in one run only", None, None)
            if found is None
            else (
                name,
                "match" if found else "MISMATCH",
                found.max_diff,
                f"{found.mismatch_share:.2%}",
            )
            for name, found in self.layers.items()
        ]
        worst = max(
            (found.max_diff for found in self.layers.values() if found is not None), default=0.0
        )
        if self.first_mismatch is None:
            return View(
                f"All {len(rows)} layer outputs match; the largest difference is {worst:.3g}", True
            )
        place = list(self.layers).index(self.first_mismatch)
        table = Table(
            ["layer", "result", "max_diff", "mismatch_share"], rows[max(place - 3, 0) : place + 6]
        )
        return View(
            f"The runs part at {self.first_mismatch}, output {place + 1} of {len(rows)}",
            False,
            (),
            [table],
        )


def _copied_to(value: Any, device: Any) -> Any:
    """Each run gets its own inputs, since a model may change them or append to a cache."""
    if hasattr(value, "detach"):
        return value.detach().to(device or value.device, copy=True)
    if type(value) in (list, tuple):
        return type(value)(_copied_to(item, device) for item in value)
    if type(value) is dict:
        return {key: _copied_to(item, device) for key, item in value.items()}
    return value


def record_modules(model: Any, *args: Any, **kwargs: Any) -> Recording:
    """Run `model(*args, **kwargs)` and keep every layer's output in host memory.

    Inputs are copied to the model's device. Outside the browser, real PyTorch's models work too.
    """
    if not hasattr(model, "named_modules"):
        raise TypeError(f"expected an nn.Module, but got {type(model).__name__}")
    outputs: dict[str, Values] = {}
    calls: Counter[str] = Counter()

    def keep(name: str, module: Any, inputs: Any, output: Any) -> None:
        calls[name] += 1
        label = name if calls[name] == 1 else f"{name}#{calls[name]}"
        for path, array in _values.arrays_in(output):
            outputs[label + path] = _values.to_numpy(array).copy()

    device = next((tensor.device for tensor in (*model.parameters(), *model.buffers())), None)
    args, kwargs = _copied_to((args, kwargs), device)
    handles = [
        module.register_forward_hook(partial(keep, name or _ROOT))
        for name, module in model.named_modules()
    ]
    try:
        with torch.no_grad():
            model(*args, **kwargs)
    finally:
        for handle in handles:
            handle.remove()
    return Recording(outputs)


def compare_modules(
    model: Any, reference: Any, *args: Any, rtol: float = 1e-3, atol: float = 1e-4, **kwargs: Any
) -> ModuleComparison:
    """Run `model(*args, **kwargs)` and compare each layer's output with a reference.

    The reference is another model, "cpu" or "cuda" for a copy of this one on that device, a
    `Recording`, or the path of a saved one.
    """
    if isinstance(reference, str) and reference in ("cpu", "cuda"):
        args_there, kwargs_there = _copied_to((args, kwargs), reference)
        reference = record_modules(copy.deepcopy(model).to(reference), *args_there, **kwargs_there)
    elif isinstance(reference, (str, os.PathLike)):
        reference = Recording.load(reference)
    elif not isinstance(reference, Recording):
        reference = record_modules(reference, *args, **kwargs)
    actual, expected = record_modules(model, *args, **kwargs).outputs, reference.outputs
    if not actual and not expected:
        raise ValueError("no layer returned a tensor, so there is nothing to compare")
    layers = {
        name: compare(actual[name], expected[name], rtol, atol)
        if name in actual and name in expected
        else None
        for name in actual | expected
    }
    first = next((name for name, found in layers.items() if not found), None)
    return ModuleComparison(first is None, first, layers)
