"""A model that is not traced: each of its functions is one node, which calls it for each member."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tablab.sim._trace.node import Array, Shape


@dataclass(frozen=True, eq=False)
class PythonCall:
    """The arguments are the time, the state, and a value for each of `names`."""

    function: Callable[..., object]
    shared: Mapping[str, object]
    names: Sequence[str]
    shape: Shape
    # Gives the array for what the function returned, or raises.
    read: Callable[[object], Array]

    def __call__(self, t: Array, y: Array, *own: Array) -> Array:
        results = np.empty((*self.shape, len(t)))
        values = self.shared
        for member in range(len(t)):
            if own:
                pairs = zip(self.names, own, strict=True)
                values = {**values, **{name: array[..., member][()] for name, array in pairs}}
            state = y[..., member].copy()
            results[..., member] = self.read(self.function(t[member], state, **values))
            # As in SciPy, a model may clamp its state or hold a boundary by writing to it.
            y[..., member] = state
        return results


def with_types(
    function: Callable[..., object], types: Mapping[str, type], /, *args: object, **params: Any
) -> object:
    """A sweep's table holds floats, but a count or a mask must arrive as it was given."""
    for name, kind in types.items():
        value = params[name].astype(kind)
        params[name] = int(value) if kind is int and not value.shape else value[()]
    return function(*args, **params)


def as_array(result: object) -> Array:
    """As in a trace, a number may stand beside arrays: `[v, 0]`."""
    try:
        array = np.asarray(result)
    except ValueError:
        if not isinstance(result, (list, tuple)):
            raise
        array = np.array(np.broadcast_arrays(*map(as_array, result)))
        array = array.reshape(-1) if array.size == len(array) else array
    return array.astype(np.float64) if array.dtype == object else array
