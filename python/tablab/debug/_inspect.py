"""A whole array in a few numbers."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import Any

import tablab.torch as torch
from tablab._engine.dtypes import Values
from tablab.debug import _display, _summary, _values
from tablab.debug._display import Displayed, Table, View, show

_SNAPSHOT_VERSION = 1


@dataclass(frozen=True, repr=False)
class Inspection(Displayed):
    """What `inspect` found.

    `min` to `std` and the histogram describe the finite values (the magnitudes, for a complex
    type), and are None or empty when there are none. `std` divides by their count.
    """

    shape: tuple[int, ...]
    dtype: str
    device: str
    size: int
    min: Any
    max: Any
    max_abs: Any
    mean: float | None
    std: float | None
    nan_count: int
    inf_count: int
    zero_count: int
    subnormal_count: int
    first_nonfinite: tuple[int, ...] | None
    first: list[Any]
    last: list[Any]
    histogram: list[int]

    @property
    def bin_edges(self) -> list[float]:
        """The edges of the histogram's equal bins, from `min` to `max`."""
        bins = len(self.histogram)
        shares = [edge / bins for edge in range(bins + 1)] if bins else []
        return [self.min * (1 - share) + self.max * share for share in shares]

    def __str__(self) -> str:
        numbers = ("min", "max", "mean", "std")
        parts = [f"{name}={show(getattr(self, name))}" for name in numbers]
        counts = {"nan": self.nan_count, "inf": self.inf_count}
        parts += [f"{name}={count}" for name, count in counts.items() if count]
        return f"{self.dtype}{list(self.shape)} {' '.join(parts)}"

    def _view(self) -> View:
        notes = [f"first: {show(self.first)}", f"last: {show(self.last)}"] if self.size else []
        if self.first_nonfinite is not None:
            notes.append(f"first NaN or infinity at {list(self.first_nonfinite)}")
        names = ("min", "max", "max_abs", "mean", "std", "nan_count", "inf_count", "zero_count")
        return View(
            f"{self.dtype}{list(self.shape)} on {self.device}",
            None if self.first_nonfinite is None else False,
            notes,
            [Table(names, [[getattr(self, name) for name in names]])],
            self._chart() if self.histogram else "",
        )

    def _chart(self) -> str:
        step, height, edges = 12, 64, self.bin_edges
        width = step * len(self.histogram)
        shapes = [
            _display.text(0, height + 14, show(self.min)),
            _display.text(width, height + 14, show(self.max), "end"),
        ]
        for index, count in enumerate(self.histogram):
            # A lone outlier must stay visible beside millions of ordinary values.
            tall = max(height * count / max(self.histogram), 2 if count else 0)
            tip = f"{show(edges[index])} to {show(edges[index + 1])}: {count}"
            shapes.append(_display.bar(index * step, height - tall, step - 1, tall, tip))
        return _display.svg(width, height + 18, "histogram", shapes)


def _assemble(
    shape: tuple[int, ...], dtype: str, device: str, summary: _summary.Summary, ends: Any
) -> Inspection:
    found = summary._asdict()
    if summary.first_nonfinite is not None:
        found["first_nonfinite"] = _values.position(summary.first_nonfinite, shape)
    found["histogram"] = list(summary.histogram)
    found["max_abs"] = None if summary.min is None else max(abs(summary.min), abs(summary.max))
    return Inspection(shape, dtype, device, math.prod(shape), first=ends[0], last=ends[1], **found)


def _tiny(dtype: str) -> float:
    return (_values.float_limits(dtype) or (0.0,))[0]


def inspect_values(values: Values, dtype: str, device: str, edge: int = 5) -> Inspection:
    flat = values.reshape(-1)
    ends = flat[:edge].tolist(), flat[max(flat.size - edge, 0) :].tolist()
    return _assemble(values.shape, dtype, device, _summary.on_host(flat, _tiny(dtype)), ends)


def inspect(x: Any, *, edge: int = 5) -> Inspection:
    """Statistics of all of `x`, with its first and last `edge` values.

    GPU data is reduced on the GPU, and only the results are read back.
    """
    if edge < 0:
        raise ValueError(f"edge must not be negative, but is {edge}")
    tensor = _values.resident(x)
    if tensor is None or tensor.numel() == 0 or tensor.is_complex():
        return inspect_values(
            _values.to_numpy(x), _values.dtype_name(x), _values.device_name(x), edge
        )
    dtype, flat = _values.dtype_name(tensor), tensor.reshape(-1)
    summary = _summary.on_gpu(flat, _tiny(dtype))
    ends = torch.stack([flat[:edge], flat[max(len(flat) - edge, 0) :]]).tolist()
    return _assemble(tuple(tensor.shape), dtype, str(tensor.device), summary, ends)


def plain(value: Any) -> Any:
    """Data that strict JSON can hold: it has no tuples, complex numbers, NaN or infinity."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(plain, value))
    if isinstance(value, complex):
        return plain([value.real, value.imag])
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def snapshot(x: Any, *, edge: int = 5) -> dict[str, Any]:
    """`inspect(x)` as plain data for `json.dump`. NaN and infinities become strings."""
    return {"version": _SNAPSHOT_VERSION, **plain(asdict(inspect(x, edge=edge)))}
