"""Repeats the last run without deciding or encoding anything again.

The GPU starts at once, and the model is searched for edits meanwhile. Whatever is not as it was
makes the result None, and the caller then takes the long way.
"""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from tablab._gpu.errors import DeviceLostError
from tablab.sim._arguments import read_event
from tablab.sim._device.ensemble import EnsembleRun, FirstOfPairs, Launch
from tablab.sim._device.inputs import DeviceSweep
from tablab.sim._device.script import Call, Script, recording
from tablab.sim._problem import Sweep
from tablab.sim._progress import ProgressBar
from tablab.sim._solution import Solution
from tablab.sim._tensors import holds_tensor
from tablab.sim._trace.equations import Function
from tablab.sim._tracer import Tracer

if TYPE_CHECKING:
    from tablab._engine.array import Array as EngineArray

_BUFFER_ID, _OFFSET = attrgetter("storage.buffer.id"), attrgetter("offset")


class _Repeat:
    """`unread` is a solution of the last run, whose trace was steady."""

    def __init__(self, tracer: Tracer, launch: Launch, unread: Solution) -> None:
        assert tracer.steady is not None
        self._tracer, self._trace, self._launch = tracer, tracer.steady, launch
        # Its buffers may go.
        del unread._outcome
        self._unread = unread

    @property
    def is_valid(self) -> bool:
        return self._tracer.steady is self._trace and self._launch.is_valid


class Rerun(_Repeat):
    """Of a model with no tensors."""

    _script: Script | None = None

    def solve(
        self, options: Mapping[str, Any], events: Sequence[Function], started: float
    ) -> Solution | None:
        launch, params = self._launch, options["params"]
        if not self.is_valid or any(map(holds_tensor, params.values())):
            return None
        if self._script:
            run = EnsembleRun(launch, launch.problem.sweep, self._script.play(()))
        else:
            with recording() as calls:
                run = EnsembleRun(launch, launch.problem.sweep)
            self._script = Script(launch.gpu, calls, (), run.buffers)
        if tuple(map(read_event, events)) != launch.problem.settings.events:
            return None
        try:
            if not self._tracer.is_current(self._trace, params):
                return None
        except Exception:
            # An edit may have left a model that runs only as plain Python.
            return None
        solution = self._unread._twin(run, self._unread._sweep)
        solution.params = dict(params)
        bar = ProgressBar(options["progress"])
        try:
            run.finish(bar)
        except DeviceLostError:
            return None
        finally:
            bar.close()
        vars(solution.details)["seconds"] = time.perf_counter() - started
        solution._warn_of_failures()
        return solution


class FitStep(_Repeat):
    """The `calls` made the `sweep` of the `arrays`, and solved for its sensitivities."""

    def __init__(
        self,
        tracer: Tracer,
        unread: Solution,
        calls: Sequence[Call],
        arrays: Sequence[EngineArray],
        sweep: Sweep,
    ) -> None:
        assert isinstance(unread._outcome, FirstOfPairs)
        assert isinstance(sweep, DeviceSweep)
        pairs, given = unread._outcome.pairs, [array.storage.buffer for array in arrays]
        super().__init__(tracer, pairs.launch, unread)
        results = [sweep.buffer, sweep.alarm, *pairs.buffers]
        self._script = Script(pairs.launch.gpu, calls, given, results)
        self._places = _places(arrays)[1]

    def run(
        self, arrays: Sequence[EngineArray], params: Mapping[str, object], started: float
    ) -> tuple[Solution, EnsembleRun] | None:
        given, places = _places(arrays)
        if not self.is_valid or places != self._places:
            return None
        table, alarm, *buffers = self._script.play(given)
        if not self._tracer.is_current(self._trace, params):
            return None
        members = (first := self._unread._sweep).members
        sweep = DeviceSweep(self._launch.gpu, table, alarm, members, first)
        # It ends at once, and so never needs the table of its own copies again.
        pairs = EnsembleRun(self._launch, sweep, buffers)
        pairs.leave()
        solution = self._unread._twin(FirstOfPairs(pairs, members), sweep)
        vars(solution.details)["seconds"] = time.perf_counter() - started
        return solution, pairs


def _places(arrays: Sequence[EngineArray]) -> tuple[list[int], list[int]]:
    """The ids of their buffers. And which of them share one, and where in it each begins."""
    ids = [*map(_BUFFER_ID, arrays)]
    return ids, [*map(ids.index, ids), *map(_OFFSET, arrays)]
