"""DataLoader workers, without processes: they take turns in this one.

Each has what a process would: its own copy of the dataset and of the variables that its code uses,
its own random state and modes, and `get_worker_info()`.

Large arrays are only lent, read-only. A worker that tries to write to one starts again with more
of them copied, and repeats its turns so far, which its seeds make come out the same.
"""

from __future__ import annotations

import copy
import dataclasses
import math
import random
import re
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from types import CodeType
from typing import Any, TypeVar

import numpy as np

from tablab import _forked, _stop
from tablab.torch import _sharing, _thread_modes
from tablab.torch._ops import gpu_random
from tablab.torch._random.generator import default_generator
from tablab.torch._random.mersenne import Mersenne
from tablab.torch.utils.data._fetcher import Fetcher
from tablab.torch.utils.data._fork import Fork

_Result = TypeVar("_Result")
_COPIED_BYTES = 1 << 20
_REFUSED_WRITE = re.compile("read-?only|not write?able", re.IGNORECASE)
# Python names its tools 0, 1, 2 and 5.
_MONITOR = 4


@dataclasses.dataclass(frozen=True)
class WorkerInfo:
    id: int
    num_workers: int
    seed: int
    dataset: Any


def get_worker_info() -> WorkerInfo | None:
    process = _forked.current
    return process.info if isinstance(process, _Process) else None


class _WroteToLoan(BaseException):
    """Not an Exception, which datasets often catch in order to skip a damaged sample."""


class Worker:
    _process: _Process
    _turns_done: int

    def __init__(self, number: int, count: int, base_seed: int, fetcher: Fetcher) -> None:
        info = WorkerInfo(number, count, base_seed + number, None)
        modes = _thread_modes.current()
        self._budget = _COPIED_BYTES
        self._begin(lambda budget: _Process(fetcher, info, Chance(info), modes, budget))
        self.run(lambda own: own.initialize(number))

    def run(self, turn: Callable[[Fetcher], _Result]) -> _Result:
        """Call `turn` as the worker, with the worker's own fetcher."""
        while True:
            try:
                while self._turns_done < len(self._turns):
                    self._process.run(self._turns[self._turns_done])
                    self._turns_done += 1
                result = self._process.run(turn)
            except _WroteToLoan:
                self._budget *= 16
                self._process, self._turns_done = self._start(self._budget), 0
            else:
                if self._process.has_loans:
                    self._turns.append(turn)
                    self._turns_done += 1
                return result

    def fetch(self, index: object) -> Any:
        """The batch is the caller's alone, as one that came from another process would be."""
        batch = self.run(lambda own: own.fetch(index))
        if self._process.fetcher.makes_new_batches:
            return batch
        return Fork(math.inf, follows_code=False).copy(batch)

    def forget_turns(self) -> None:
        """Between the epochs of a persistent worker, so that it never has to repeat many."""
        if self._process.has_loans:
            self._begin(self._process.fork)

    def _begin(self, start: Callable[[int], _Process]) -> None:
        self._start, self._process = start, start(self._budget)
        self._turns: list[Callable[[Fetcher], object]] = []
        self._turns_done = 0


class Chance:
    """The generators' states that are not in force. They start as PyTorch seeds a worker's."""

    def __init__(self, info: WorkerInfo) -> None:
        self._cpu, self._gpu = Mersenne(info.seed), gpu_random.Stream(info.seed)
        self._python = random.Random(info.seed).getstate()
        base_seed = info.seed - info.id
        entropy = [info.id, base_seed & 0xFFFFFFFF, base_seed >> 32, 0]
        words = np.random.SeedSequence(entropy).generate_state(4)
        self._numpy = np.random.RandomState(words).get_state(legacy=False)

    def swap(self) -> None:
        self._cpu = default_generator._swap_stream(self._cpu)
        self._gpu = gpu_random.swap_stream(self._gpu)
        python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)
        random.setstate(self._python)
        np.random.set_state(self._numpy)
        self._python, self._numpy = python_state, numpy_state


class _Process:
    def __init__(
        self,
        fetcher: Fetcher,
        info: WorkerInfo,
        chance: Chance,
        modes: _thread_modes.Modes,
        budget: int,
    ) -> None:
        fork = Fork(budget)
        self.fetcher = fork.copy(fetcher)
        self.has_loans = fork.has_loans
        self._gpu_loans = fork.gpu_loans
        self._variables = list(fork.variables.values())
        self.info = dataclasses.replace(info, dataset=self.fetcher.dataset)
        self._chance = chance
        self._modes = modes

    def fork(self, budget: int) -> _Process:
        state = self.info, copy.deepcopy(self._chance), self._modes
        return self.run(
            lambda own: _Process(dataclasses.replace(own, _batches=None), *state, budget)
        )

    def run(self, turn: Callable[[Fetcher], _Result]) -> _Result:
        versions = [tensor._version for tensor in self._gpu_loans]
        result = _stop.whole(self._run, turn)
        if versions != [tensor._version for tensor in self._gpu_loans]:
            raise RuntimeError(
                "A DataLoader worker changed a GPU tensor in place, which later epochs would see. "
                "Compute a new tensor (x = x / 2, not x /= 2), or keep the data on the CPU."
            )
        return result

    def _run(self, turn: Callable[[Fetcher], _Result]) -> _Result:
        outer, outer_modes = _forked.switch_to(self), _thread_modes.swap(self._modes)
        try:
            with _RefusalWatch() if self.has_loans else nullcontext():
                return _stop.stoppable(partial(turn, self.fetcher))
        finally:
            self._modes = _thread_modes.swap(outer_modes)
            _forked.switch_to(outer)

    def swap(self) -> None:
        for variable in self._variables:
            variable.swap()
        self._chance.swap()


def _is_refused_write(error: BaseException | None) -> bool:
    kinds = ValueError, TypeError, BufferError, RuntimeError
    return isinstance(error, kinds) and bool(_REFUSED_WRITE.search(str(error)))


class _RefusalWatch:
    """Turns a refused write into `_WroteToLoan`; from Python 3.12, also one that is caught."""

    def __enter__(self) -> None:
        self._has_seen = False
        self._token = _sharing.keeps_read_only.set(True)
        monitoring = getattr(sys, "monitoring", None)
        self._monitoring = monitoring if monitoring and not monitoring.get_tool(_MONITOR) else None
        if monitoring := self._monitoring:
            monitoring.use_tool_id(_MONITOR, "DataLoader")
            monitoring.register_callback(_MONITOR, monitoring.events.RAISE, self._on_raise)
            monitoring.set_events(_MONITOR, monitoring.events.RAISE)

    def _on_raise(self, code: CodeType, offset: int, error: BaseException) -> None:
        if _is_refused_write(error):
            self._has_seen = True
            raise _WroteToLoan

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        _sharing.keeps_read_only.reset(self._token)
        if self._monitoring:
            self._monitoring.set_events(_MONITOR, 0)
            self._monitoring.free_tool_id(_MONITOR)
        if self._has_seen or _is_refused_write(error):
            raise _WroteToLoan
