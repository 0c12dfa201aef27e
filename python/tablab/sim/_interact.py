"""Sliders for a model's parameters."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

from tablab.sim._model import Model, Options
from tablab.sim._progress import notebook_shell
from tablab.sim._solution import Solution
from tablab.sim._trace.equations import Function

_POSITIONS = 200


def interact(
    f: Function | Model,
    t_span: Any = None,
    y0: Any = None,
    *,
    sliders: Mapping[str, Sequence[float]],
    plot: Callable[[Solution], Any] = Solution.plot,
    **options: Unpack[Options],
) -> Controls:
    """Show a slider for each parameter named in `sliders`, over a plot that follows them.

    A slider is (low, high) or (low, high, step), and gives whole numbers only when all three are
    integers. It starts at the parameter's value in `params`, else at its default in `f`, else in
    the middle. `plot` turns a solution into anything that a notebook can display. The other
    arguments are those of `solve`, or one `Model`.
    """
    if not isinstance(f, Model):
        return Controls(Model(f, t_span, y0, **options), sliders, plot)
    if t_span is not None or y0 is not None or options:
        raise TypeError("a Model has its own t_span, y0 and options; pass only sliders and plot")
    return Controls(f, sliders, plot)


class Controls:
    """`sliders` has the ipywidgets by name, and `solution` is the one on show."""

    def __init__(
        self, model: Model, ranges: Mapping[str, Sequence[float]], plot: Callable[[Solution], Any]
    ) -> None:
        try:
            import ipywidgets
            from IPython.display import display
        except ImportError as error:
            raise ImportError("sim.interact needs ipywidgets: pip install ipywidgets") from error
        self._model, self._plot = model, plot
        self.sliders = {
            name: _slider(ipywidgets, name, bounds, _start(model, name))
            for name, bounds in ranges.items()
        }
        self._note = ipywidgets.Label()
        picture = self._run()
        self._handle = None
        if notebook_shell() is not None:
            display(ipywidgets.VBox([*self.sliders.values(), self._note]))
            # Not an Output widget: a display that is updated stays in the saved notebook.
            self._handle = display(picture, display_id=True)
        # A slider sends no new value until the last one has been handled, and then only its
        # latest, so the positions that a drag passes meanwhile are never solved.
        for slider in self.sliders.values():
            slider.observe(self._follow, "value")

    def _run(self) -> Any:
        params = {name: slider.value for name, slider in self.sliders.items()}
        self.solution = self._model.solve(params=params, progress=False)
        self._note.value = "" if self.solution.success else self.solution.message
        return self._plot(self.solution)

    def _follow(self, change: object) -> None:
        try:
            picture = self._run()
        except (Exception, KeyboardInterrupt) as error:
            self._note.value = f"The plot is out of date. {type(error).__name__}: {error}"
            return
        if self._handle is not None:
            self._handle.update(picture)

    def _ipython_display_(self) -> None:
        """The sliders are on show already."""


def _start(model: Model, name: str) -> Any:
    parameter = inspect.signature(model._f).parameters.get(name)
    has_default = parameter is not None and parameter.default is not parameter.empty
    return model.params.get(name, parameter.default if parameter and has_default else None)


def _slider(widgets: Any, name: str, bounds: Sequence[float], start: float | None) -> Any:
    if len(bounds) not in (2, 3) or not bounds[0] < bounds[1] or min(bounds[2:], default=1) <= 0:
        raise ValueError(
            f"the slider {name!r} must be (low, high) or (low, high, step): {bounds!r}"
        )
    low, high, step = (*bounds, (bounds[1] - bounds[0]) / _POSITIONS)[:3]
    if start is None:
        start = low + round((high - low) / 2 / step) * step
    if not low <= start <= high:
        raise ValueError(f"{name} starts at {start}, outside its slider's range ({low}, {high})")
    shared = {
        "min": low,
        "max": high,
        "step": step,
        "description": name,
        "layout": {"width": "480px", "max_width": "100%"},
    }
    if all(isinstance(number, int) for number in (low, high, step)) and start == int(start):
        return widgets.IntSlider(int(start), **shared)
    return widgets.FloatSlider(start, readout_format=".4g", **shared)
