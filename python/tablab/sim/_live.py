"""A run that goes on in real time, steered with sliders and keys."""

from __future__ import annotations

import math
import warnings
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from tablab.sim._model import Model
from tablab.sim._problem import SMALL_SYSTEM
from tablab.sim._progress import notebook_shell
from tablab.sim._solution import Solution
from tablab.sim._trace.node import Array

# A slow model falls behind the clock, rather than take ever longer frames to catch up.
_LONGEST_FRAME = 0.1
_FIRST_FRAME = 1 / 30
_WINDOW_SAMPLES = 1500


def live(
    model: Model,
    *,
    sliders: Mapping[str, Sequence[float]] | None = None,
    keys: Mapping[str, Mapping[str, float]] | None = None,
    plot: Callable[[Solution], object] = Solution.plot,
    speed: float = 1.0,
    window: float | None = None,
) -> Live:
    """Run `model` without end, at `speed` units of its time a second, with Pause and Reset.

    `sliders` and `plot` are as in `interact`. `keys={"ArrowUp": {"thrust": 1}}` sets parameters
    while a key is held. `plot` gets the last `window` of time: by default the length of `t_span`,
    or for a large system only the present. The run goes on between cells.
    """
    if not isinstance(model, Model):
        raise TypeError(f"live takes a sim.Model, not a {type(model).__name__}")
    if model._options["sweep"]:
        raise ValueError("live shows one run, and this model has a sweep")
    if not 0 < speed < math.inf:
        raise ValueError(f"speed must be a positive number, got {speed!r}")
    if window is not None and not 0 <= window < math.inf:
        raise ValueError(f"window must be a length of time, got {window!r}")
    return Live(model, sliders or {}, keys or {}, plot, speed, window)


class Live:
    """`run` is the run, `solution` what is on show, and `sliders` has the ipywidgets by name."""

    def __init__(
        self,
        model: Model,
        ranges: Mapping[str, Sequence[float]],
        keys: Mapping[str, Mapping[str, float]],
        plot: Callable[[Solution], object],
        speed: float,
        window: float | None,
    ) -> None:
        from IPython.display import display

        from tablab.sim._picture import Picture
        from tablab.sim._sliders import Clock, Sliders

        self.run, self.speed = model.start(), speed
        if window is None:
            window = model._settings.schedule.span if model._y0.size <= SMALL_SYSTEM else 0
        self._model, self._keys, self._plot, self._window = model, keys, plot, window
        self._released = {name: model._default_of(name) for each in keys.values() for name in each}
        for name, value in self._released.items():
            if value is None and name not in ranges:
                raise ValueError(f"{name} needs a value for when no key is held: put it in params")
        self._controls, self._picture = Sliders(model, ranges), Picture()
        self.sliders = self._controls.widgets
        self._recent: deque[tuple[Array, Array]] = deque()
        self._recent_params: list[Mapping[str, object]] = []
        self._owed = 0.0
        self._clock = Clock(keys, self._tick, self.reset)
        self._advance_first()
        if notebook_shell() is not None:
            self._controls.box.children = (self._clock, *self._controls.box.children)
            display(self._controls.box)
        self._draw()

    def step(self, seconds: float, held: Collection[str] = ()) -> None:
        """Let `seconds` of real time pass with these keys held, and draw."""
        self._owed += seconds * self.speed
        dt = self._model._settings.schedule.dt
        # Whole steps give the numbers of one unbroken run.
        duration = dt * math.floor(self._owed / dt + 1e-9) if dt else self._owed
        if duration > 0 and self.run.ending is None:
            self._owed -= duration
            self._advance(duration, held)
            self._draw()

    def reset(self) -> None:
        """Start again, with the sliders where they are."""
        self.run.reset()
        self._recent.clear()
        self._owed = 0.0
        self._advance_first()
        self._draw()

    def _advance_first(self) -> None:
        self._advance(self._model._settings.schedule.dt or _FIRST_FRAME * self.speed, ())

    def _advance(self, duration: float, held: Collection[str]) -> None:
        params = {**self._released, **self._controls.values()}
        for key in held:
            params.update(self._keys.get(key, {}))
        saves = math.ceil(_WINDOW_SAMPLES * duration / self._window) if self._window else 1
        shares = np.arange(1, saves + 1) / saves
        times = self.run.t + self.run._direction * duration * shares
        piece = self.run.advance(duration, params, times)
        if len(piece.t):
            self._recent.append((piece.t, piece._states))
            self._recent_params += [piece.params] * len(piece.t)
        if self.run.ending is not None and (piece.success or not self._recent):
            self._recent.append((np.array([self.run.t]), self.run.y[..., None]))
            self._recent_params.append(piece.params)
        while len(self._recent) > 1 and abs(self.run.t - self._recent[0][0][-1]) > self._window:
            self._recent.popleft()
        t, y = (np.concatenate(parts, -1) for parts in zip(*self._recent, strict=True))
        recent = np.abs(t - t[-1]) <= self._window
        del self._recent_params[: -int(recent.sum())]
        vars(piece).update(t=t[recent], _states=y[..., recent])
        piece._params_by_time = tuple(self._recent_params)
        self.solution = piece

    def _draw(self) -> None:
        self._picture.show(lambda: self._plot(self.solution))
        self._clock.time, self._clock.has_ended = self.run.t, self.run.ending is not None
        self._controls.say(self.run.ending or "")

    def _tick(self, seconds: float, held: Collection[str]) -> None:
        try:
            # A warning would be printed anew in each frame.
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                self.step(min(seconds, _LONGEST_FRAME), held)
        except KeyboardInterrupt:
            self._clock.is_running = False
        except Exception as error:
            self._clock.is_running = False
            self._controls.say(f"The run is paused. {type(error).__name__}: {error}")

    def _ipython_display_(self) -> None:
        """It is on show already."""
