"""A layer-by-layer check of a transformer's key/value cache."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab.debug import _values
from tablab.debug._display import Displayed, Table, View
from tablab.debug._health import issues_of
from tablab.debug._inspect import Inspection, inspect
from tablab.torch._tensor import Tensor

_POSITIONS_SHOWN = 8


@dataclass(frozen=True)
class CacheLayer:
    """One layer of the cache. `keys` and `values` describe its first `length` positions."""

    layer: int
    length: int
    capacity: int
    keys: Inspection
    values: Inspection
    stale_positions: list[int]
    issues: list[str]


@dataclass(frozen=True, repr=False)
class CacheReport(Displayed):
    """What `kv_cache_report` found."""

    healthy: bool
    issues: list[str]
    layers: list[CacheLayer]

    def __bool__(self) -> bool:
        return self.healthy

    def _view(self) -> View:
        headers = ["layer", "positions", "keys max_abs", "keys std", "values max_abs", "values std"]
        rows = [
            (
                x.layer,
                f"{x.length} of {x.capacity}",
                x.keys.max_abs,
                x.keys.std,
                x.values.max_abs,
                x.values.std,
            )
            for x in self.layers
        ]
        title = f"{'Healthy' if self.healthy else 'Unhealthy'} cache of {len(rows)} layers"
        return View(title, self.healthy, self.issues, [Table(headers, rows)])


def _pairs(cache: Any, dim: int) -> list[list[Tensor]]:
    """Each layer's keys and values, with positions first."""

    def positions_first(x: Any) -> Tensor:
        tensor = _values.as_tensor(x)
        return (torch.tensor(_values.to_numpy(x)) if tensor is None else tensor).movedim(dim, 0)

    pairs = []
    for layer in getattr(cache, "layers", cache):
        if isinstance(layer, Mapping):
            layer = list(layer.values())
        elif hasattr(layer, "keys") and hasattr(layer, "values"):
            layer = layer.keys, layer.values
        if (
            not hasattr(layer, "__len__")
            or len(layer) != 2
            or not all(map(_values.is_array, layer))
        ):
            raise TypeError("a cache is a sequence with one (keys, values) pair for each layer")
        pairs.append([positions_first(part) for part in layer])
    if not pairs:
        raise ValueError("the cache has no layers")
    return pairs


def _positions(flags: Tensor, start: int = 0) -> list[int]:
    """The positions at which any flag is set."""
    per_position = flags.unsqueeze(-1).flatten(1).any(1)
    return [start + int(place) for place in np.flatnonzero(_values.to_numpy(per_position))]


def _listed(positions: list[int]) -> str:
    more = len(positions) - _POSITIONS_SHOWN
    return str(positions[:_POSITIONS_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _stale_positions(
    part: Tensor, length: int, fresh: Tensor | None, rtol: float, atol: float
) -> dict[str, list[int]]:
    used = part[:length].float()
    written = set(_positions(used != 0))
    found = {
        "were never written": [place for place in range(len(used)) if place not in written],
        "hold data beyond the length": _positions(part[length:] != 0, length),
    }
    if fresh is not None:
        expected = fresh[:length].to(used.device, used.dtype)
        if expected.shape != used.shape:
            raise ValueError(
                f"the reference does not have the cache's shape for its {length} positions"
            )
        close = (used - expected).abs() <= atol + rtol * expected.abs()
        found["differ from the reference"] = _positions(~close | used.isnan() | expected.isnan())
    return found


def kv_cache_report(
    cache: Any,
    *,
    length: int | None = None,
    reference: Any = None,
    sequence_dim: int = -2,
    rtol: float = 1e-3,
    atol: float = 1e-3,
) -> CacheReport:
    """Check a sequence of (keys, values) pairs, one for each layer.

    `length` is how many positions should be filled; by default all of the first layer's. Entries
    are stale if they are still zero within that length, are not zero beyond it, or differ from
    `reference`: the cache that a fresh pass over the same tokens makes.
    """
    pairs = _pairs(cache, sequence_dim)
    fresh: Any = (
        [(None, None)] * len(pairs) if reference is None else _pairs(reference, sequence_dim)
    )
    if len(fresh) != len(pairs):
        raise ValueError(f"the cache has {len(pairs)} layers, but the reference has {len(fresh)}")
    length = len(pairs[0][0]) if length is None else length
    if length < 0:
        raise ValueError(f"length must not be negative, but is {length}")
    layers = []
    for number, (pair, fresh_pair) in enumerate(zip(pairs, fresh, strict=True)):
        issues, stale, inspections = [], set(), []
        for name, part, fresh_part in zip(("keys", "values"), pair, fresh_pair, strict=True):
            inspections.append(inspect(part[:length].movedim(0, sequence_dim)))
            issues += [f"{name}: {issue}" for issue in issues_of(inspections[-1])]
            if len(part) < length:
                issues.append(f"{name}: short: {len(part)} positions where {length} are expected")
            found = _stale_positions(part, min(length, len(part)), fresh_part, rtol, atol)
            for reason, positions in found.items():
                if positions:
                    issues.append(f"{name}: stale: positions {_listed(positions)} {reason}")
                    stale.update(positions)
        capacity = len(pair[0])
        layers.append(
            CacheLayer(
                number,
                min(length, capacity),
                capacity,
                inspections[0],
                inspections[1],
                sorted(stale),
                issues,
            )
        )
    every_issue = [f"layer {layer.layer} {issue}" for layer in layers for issue in layer.issues]
    return CacheReport(not every_issue, every_issue, layers)
