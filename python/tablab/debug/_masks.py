"""Tells a deliberate mask, as attention and sampling use, from values that have blown up."""

from __future__ import annotations

import math

import numpy as np

from tablab.debug import _values
from tablab.debug._inspect import Inspection, inspect
from tablab.debug._watching import unwatched


def without_mask(array: object, found: Inspection) -> Inspection:
    """The statistics of `array` with zeros for its mask, or `found` if it has none.

    A mask is minus infinity, the type's lowest number or a round one such as -1e9, and it leaves
    some values alone.
    """
    limits = None if array is None else _values.float_limits(found.dtype)
    if limits is None or found.nan_count or found.min is None or "complex" in found.dtype:
        return found
    filler = -math.inf if found.inf_count else found.min
    is_round = filler < -1e3 and math.isclose(filler, float(f"{filler:.0e}"), rel_tol=1e-6)
    if not (filler <= -limits[1] or is_round) or filler == found.max:
        return found
    tensor = _values.as_tensor(array)
    if tensor is not None:
        with unwatched():
            return inspect(tensor.detach().masked_fill(tensor == filler, 0))
    values = _values.to_numpy(array)
    return inspect(np.where(values == filler, 0, values))
