"""The widgets that steer a model: sliders for its parameters, and the bar of a live run."""

from __future__ import annotations

import html
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Integral
from typing import TypedDict

import ipywidgets
import traitlets

from tablab.sim._model import Model

_POSITIONS = 200


class Sliders:
    """`widgets` has them by name, and `box` shows them over a line for messages."""

    def __init__(self, model: Model, ranges: Mapping[str, Sequence[float]]) -> None:
        self._starts = {name: model._default_of(name) for name in ranges}
        label_width = f"{max(map(len, ranges), default=0) + 2}ch"
        self.widgets = {
            name: _slider(name, bounds, self._starts[name], label_width)
            for name, bounds in ranges.items()
        }
        self._note = ipywidgets.HTML()
        self.box = ipywidgets.VBox([*self.widgets.values(), self._note])

    def values(self) -> dict[str, float]:
        """A parameter that began as an integer is one again wherever its value is whole."""
        found = {name: slider.value for name, slider in self.widgets.items()}
        return {
            name: int(value)
            if isinstance(self._starts[name], Integral) and value % 1 == 0
            else value
            for name, value in found.items()
        }

    def say(self, text: str) -> None:
        self._note.value = html.escape(text)


class _Frame(TypedDict):
    seconds: float
    held: list[str]


class Clock(ipywidgets.DOMWidget):  # type: ignore[misc]
    """web/src/widgets/clock.ts draws it, and asks for each frame."""

    _model_module = traitlets.Unicode("tablab").tag(sync=True)
    _view_module = traitlets.Unicode("tablab").tag(sync=True)
    _model_name = traitlets.Unicode("ClockModel").tag(sync=True)
    _view_name = traitlets.Unicode("ClockView").tag(sync=True)
    bindings = traitlets.List(traitlets.Unicode()).tag(sync=True)
    time = traitlets.Float().tag(sync=True)
    is_running = traitlets.Bool(True).tag(sync=True)
    has_ended = traitlets.Bool().tag(sync=True)

    def __init__(
        self,
        keys: Collection[str],
        tick: Callable[[float, Collection[str]], None],
        reset: Callable[[], None],
    ) -> None:
        super().__init__(bindings=list(keys))

        def answer(widget: object, asked: _Frame, buffers: object) -> None:
            if "reset" in asked:
                reset()
            else:
                tick(asked["seconds"], asked["held"])

        self.on_msg(answer)


def _round_step(span: float) -> float:
    """1, 2 or 5 times a power of ten, so that a drag meets round values."""
    exponent = math.floor(math.log10(span / _POSITIONS))
    steps = (float(f"{digit}e{exponent}") for digit in (5, 2, 1))
    return next(step for step in steps if step <= span / _POSITIONS * 1.001)


def _slider(
    name: str, bounds: Sequence[float], start: float | None, label_width: str
) -> ipywidgets.ValueWidget:
    is_range = len(bounds) in (2, 3) and -math.inf < bounds[0] < bounds[1] < math.inf
    if not is_range or min(bounds[2:], default=1) <= 0:
        raise ValueError(
            f"the slider {name!r} must be (low, high) or (low, high, step): {bounds!r}"
        )
    low, high, step = (*bounds, _round_step(bounds[1] - bounds[0]))[:3]
    if start is None:
        start = low + round((high - low) / 2 / step) * step
    if not low <= start <= high:
        raise ValueError(f"{name} starts at {start}, outside its slider's range ({low}, {high})")
    shared = {
        "min": low,
        "max": high,
        "step": step,
        "description": name,
        "style": {"description_width": label_width},
        "layout": {"width": f"calc(400px + {label_width})", "max_width": "100%"},
    }
    if all(isinstance(number, Integral) for number in (low, high, step)) and start == int(start):
        return ipywidgets.IntSlider(int(start), **shared)
    digits = max(4, math.ceil(math.log10(max(-low, high) / step)) + 1)
    return ipywidgets.FloatSlider(float(start), readout_format=f".{digits}g", **shared)
