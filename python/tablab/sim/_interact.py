"""Sliders for a model's parameters."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

from tablab.sim._model import Model, Options
from tablab.sim._progress import notebook_shell
from tablab.sim._solution import Solution
from tablab.sim._trace.equations import Function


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
    the middle. `plot` turns a solution into anything that a notebook can display, or draws it
    with matplotlib. The other arguments are those of `solve`, or one `Model`.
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
        from IPython.display import display

        from tablab.sim._picture import Picture
        from tablab.sim._sliders import Sliders

        self._model, self._plot = model, plot
        self._controls, self._picture = Sliders(model, ranges), Picture()
        self.sliders = self._controls.widgets
        self._solve()
        if notebook_shell() is not None:
            display(self._controls.box)
        self._draw()
        # A slider sends no new value until the last one has been handled, and then only its
        # latest, so the positions that a drag passes meanwhile are never solved.
        for slider in self.sliders.values():
            slider.observe(self._follow, "value")

    def _solve(self) -> None:
        self.solution = self._model.solve(params=self._controls.values(), progress=False)

    def _draw(self) -> None:
        self._picture.show(lambda: self._plot(self.solution))
        # Our own plots give the reason themselves.
        is_silent = self.solution.success or self._plot is Solution.plot
        self._controls.say("" if is_silent else self.solution.message)

    def _follow(self, change: object) -> None:
        try:
            # A warning would be printed anew at each position of a drag.
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                self._solve()
                self._draw()
        except (Exception, KeyboardInterrupt) as error:
            self._controls.say(f"The plot is out of date. {type(error).__name__}: {error}")

    def _ipython_display_(self) -> None:
        """The sliders are on show already."""
