"""A run that is advanced piece by piece."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from tablab.sim import _tensors
from tablab.sim._audit import Series
from tablab.sim._problem import SMALL_SYSTEM
from tablab.sim._solution import Solution
from tablab.sim._trace.node import Array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from tablab.sim._model import Model


class Run:
    """What `Model.start` gives. It is at time `t` in state `y`; `y` and `params` may be changed."""

    def __init__(self, model: Model) -> None:
        if _tensors.found_in(model._options):
            raise TypeError("gradients do not pass from piece to piece: give numbers, not tensors")
        if len(model._settings.delays):
            raise ValueError("a model with delays needs its past, so solve it in one piece")
        if any(event.terminal > 1 for event in model._settings.events):
            raise ValueError("events are not counted across pieces: `terminal` must be a bool")
        self._model, options = copy.copy(model), model._options
        self._model._series = Series()
        self._direction = model._settings.schedule.direction
        # Each piece ends by rounding the state, which in float32 would lose small steps for good.
        is_small = not model._sweep.is_ensemble and model._y0.size <= SMALL_SYSTEM
        is_free = options["dtype"] is None and options["device"] != "gpu"
        self._fixed = {"dtype": "float64", "device": "cpu"} if is_small and is_free else {}
        self.reset()

    def reset(self) -> None:
        """Go back to the model's start, with its parameters."""
        model = self._model
        sweep, start = model._options["sweep"] or {}, np.atleast_1d(model._options["y0"])
        if model._sweep.is_ensemble:
            start = np.broadcast_to(start, (model._sweep.members, *start.shape))
            start = np.reshape(sweep.get("y0", start), start.shape)
        self.t: float = model._settings.schedule.start
        self.y: Array = start * 1.0
        self.params = dict(model.params)
        self.ending: str | None = None
        self._seeds = np.random.default_rng(model._options["seed"])

    def advance(
        self,
        duration: float,
        params: Mapping[str, object] | None = None,
        t_eval: ArrayLike | None = None,
    ) -> Solution:
        """Go on for `duration`, and give that piece. `params` hold from now on.

        After a terminal event or a failure, `ending` says why the run can go no further.
        """
        if self.ending is not None:
            raise RuntimeError(f"this run has ended; reset() starts it again. {self.ending}")
        if not 0 < duration < math.inf:
            raise ValueError(f"duration must be a positive number, got {duration!r}")
        model, end = self._model, self.t + self._direction * duration
        start: dict[str, object] = {"y0": self.y}
        if model._sweep.is_ensemble:
            start = {"y0": None, "sweep": {**model._options["sweep"], "y0": self.y}}
        piece = model.solve(
            t_span=(self.t, end),
            t_eval=t_eval,
            params={**self.params, **(params or {})},
            seed=int(self._seeds.integers(2**63)),
            **start,
            **self._fixed,
        )
        self.params.update(params or {})
        self.t, self.y = end, np.array(piece.y_final)
        if np.any(piece.status):
            self.ending = piece.message
            self.t = end if model._sweep.is_ensemble else piece.t_final
        return piece

    def __repr__(self) -> str:
        return f"<Run at t = {self.t:.7g}{f'. {self.ending}' if self.ending else ''}>"
