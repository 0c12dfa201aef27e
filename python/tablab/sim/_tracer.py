"""Keeps a model's program true to its Python, without making the GPU wait for it.

A run traces the model afresh unless all that it can read is seen to be as it was. That takes as
long as a short run does, so whatever can be checked later is checked while the GPU works.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tablab.sim._errors import TraceError
from tablab.sim._system import System, system_for
from tablab.sim._trace.comparison import Cases, disagreement
from tablab.sim._trace.equations import DRAWS, Equations, name_of
from tablab.sim._trace.snapshot import Snapshot


class OutdatedError(Exception):
    """A run was started from a trace that the model no longer gives."""


class Trace(NamedTuple):
    system: System
    constants: list[Any]
    # The constants in a form that compares exactly, NaN included.
    numbers: tuple[str | bytes, ...]
    source: int = 0

    @property
    def is_repeatable(self) -> bool:
        return hash(self.numbers) == self.system.repeatable_hash

    def is_like(self, other: Trace) -> bool:
        return self.system is other.system and self.numbers == other.numbers

    def is_same(self, other: Trace) -> bool:
        """An edit that a trace does not show may be one that has misled it."""
        return self.source == other.source and self.is_like(other)


class Tracer:
    def __init__(self, equations: Equations) -> None:
        self.equations = equations
        self._last: Trace | None = None
        # The last trace, if the one before was the same. The next will then likely be too.
        self.steady: Trace | None = None
        self._snapshot: Snapshot | None = None
        # While this holds, the model reads only its arguments, and a slider needs no second trace.
        self._purity: Snapshot | None = None

    def __getstate__(self) -> dict[str, object]:
        """A copy must not watch the lists and cells of the original."""
        return vars(self) | {"_snapshot": None, "_purity": None}

    def trace(self, params: Mapping[str, Any]) -> Trace:
        if self.steady and self._snapshot and self._snapshot.holds(params):
            return self.steady
        snapshot = Snapshot(self.equations.functions, params) if self.steady else None
        self.steady = self._snapshot = None
        trace = self._take(params)
        if self._last and trace.is_same(self._last):
            # What was made for the last trace can then be known by its identity.
            trace = self._last
            if trace.is_repeatable and trace.system.disagreements.get(trace.source) == "":
                self.steady, self._snapshot = trace, snapshot
        self._last = trace
        return trace

    def is_current(self, trace: Trace, params: Mapping[str, Any]) -> bool:
        if (found := self.trace(params)) is trace or found.is_same(trace):
            return True
        self._last = None  # or the new start would count as a second like run
        return False

    def check_current(self, trace: Trace, params: Mapping[str, Any]) -> None:
        # An edit may have left a model that runs only as plain Python.
        with suppress(Exception):
            if self.is_current(trace, params):
                return
        raise OutdatedError

    def check_new(
        self, trace: Trace, params: Mapping[str, Any], cases: Callable[[], Cases]
    ) -> None:
        self._check_repeatable(trace, params)
        system = trace.system
        if trace.source not in system.disagreements:
            found = disagreement(self.equations, params, system.tape, trace.constants, cases())
            system.disagreements[trace.source] = found
        if found := system.disagreements[trace.source]:
            raise TraceError(found)

    def _check_repeatable(self, trace: Trace, params: Mapping[str, Any]) -> None:
        if trace.is_repeatable:
            return
        if not (self._purity and self._purity.holds(params, but_numbers=True)):
            if not self._take(params).is_like(trace):
                raise TraceError(
                    f"{name_of(self.equations.derivative)} gives different results for the same "
                    f"arguments, so it draws random numbers or keeps state. {DRAWS}"
                )
            self._purity = Snapshot(self.equations.functions, params)
        trace.system.repeatable_hash = hash(trace.numbers)

    def _take(self, params: Mapping[str, Any]) -> Trace:
        recording = self.equations.trace(params)
        last, tape = self._last, recording.tape
        system = last.system if last and last.system.tape == tape else system_for(tape)
        return Trace(system, recording.constants, recording.numbers, recording.source)


class SealedTracer(Tracer):
    """For functions that nothing can edit, and that read nothing but their arguments."""

    _key: object = None

    def _take(self, params: Mapping[str, Any]) -> Trace:
        key = {n: (np.shape(v), np.asarray(v, float).tobytes()) for n, v in params.items()}
        if key != self._key:
            self._taken = super()._take(params)
            self._key = key
        return self._taken
