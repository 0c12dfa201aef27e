"""What a solver is given and what it gives back, whichever device it runs on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tablab.sim._methods import Method
from tablab.sim._schedule import Schedule
from tablab.sim._system import System
from tablab.sim._trace.node import Array, Node, Shape

if TYPE_CHECKING:
    from tablab.sim._cpu.stepper import Step

# Step control, as in SciPy.
SAFETY = 0.9
MIN_FACTOR = 0.2
MAX_FACTOR = 10.0
# A switch that is met again within this share of the next step acts at that step's end.
CHATTER = 1 / 16
# The share of the first step at which a hit at the start lies. Zero would mean not yet searched.
AT_ONCE = 2.0**-60
# Up to this many states, one GPU thread runs a whole trajectory.
SMALL_SYSTEM = 64
# Below this, float32 loses a state's changes.
SUNK = 1e-34
# Three factors of this size, or of its inverse, stay within float32.
ORDINARY = 1e12
# What is small but above this is seldom a unit, and often the rounding in a value such as sin(pi).
RESIDUE = 1e-18
# Float32 holds a difference of this share of a number to two digits.
UNRESOLVED = 6e-6

_HASHED_WORDS, _MOST_SEARCHED = 2048, 64
# Whether the large tables with these digests have extreme numbers.
_searched: dict[int, bool] = {}

# Told the share of the run that is done.
Progress = Callable[[float], None]


class Ending(IntEnum):
    RUNNING = 0
    FINISHED = 1
    EVENT = 2
    NOT_FINITE = 3
    STEP_TOO_SMALL = 4
    OUT_OF_STEPS = 5
    EVENTS_PILE_UP = 6


class Event(NamedTuple):
    direction: int
    # The run ends at this many hits; 0 is never.
    terminal: int
    # False for a switch, whose reset changes only sensitivities, and along which a state may slide.
    bounces: bool = True


class Entries(NamedTuple):
    """A sparse matrix."""

    rows: Array
    columns: Array
    values: Array


@dataclass(frozen=True, eq=False)
class Sweep:
    """`table` has a column for each member. `rows` gives each name's first row and its shape.

    Like a problem's `y0`, the table keeps all the digits that it was given.
    """

    table: Array
    rows: dict[str, tuple[int, Shape]]
    is_ensemble: bool

    @property
    def members(self) -> int:
        return int(self.table.shape[1])

    @property
    def height(self) -> int:
        return max((first + prod(shape) for first, shape in self.rows.values()), default=0)

    @cached_property
    def digest(self) -> int:
        """Stands for the table. To hash all of a large one would take as long as its upload."""
        raw = np.ravel(self.table).view(np.uint8)
        words, rest = raw[: len(raw) // 8 * 8].view(np.uint64), raw[len(raw) // 8 * 8 :]
        sample = words[:: len(words) // _HASHED_WORDS + 1]
        return hash((self.table.shape, sample.tobytes(), int(words.sum()), rest.tobytes()))

    @cached_property
    def is_extreme(self) -> bool:
        """Whether a member has a number whose products may leave float32's range."""
        if self.table.size <= _HASHED_WORDS:
            return _has_extremes(self.table)
        if self.digest not in _searched:
            if len(_searched) >= _MOST_SEARCHED:
                _searched.clear()
            _searched[self.digest] = _has_extremes(self.table)
        return _searched[self.digest]


def _has_extremes(table: Array) -> bool:
    # The tails of a pulse on a grid are tiny and harmless.
    sizes = abs(table).max(0) if len(table) > 4 * SMALL_SYSTEM else abs(table)
    sizes = sizes[(sizes < RESIDUE) | (sizes > ORDINARY)]
    return bool(sizes.size and ((sizes > 0) & (sizes < np.inf)).any())


@dataclass(frozen=True, eq=False)
class Settings:
    method: Method
    schedule: Schedule
    dtype: np.dtype[Any]
    device: str
    first_step: float
    max_step: float
    max_steps: int
    rtol: float
    atol: Array
    events: tuple[Event, ...]
    event_slots: int
    mass: Entries | None = None
    delays: tuple[float, ...] = ()
    history: Callable[[float], ArrayLike] | None = None
    # Elapsed times at which an adaptive step must end.
    stops: tuple[float, ...] = ()
    # Whether float32 is only the default, and gives way if it is too coarse.
    may_widen: bool = False
    # The rest serve SciPy's calls. Whether an event function that starts at zero is a hit:
    counts_start: bool = False
    keeps_steps: bool = False
    prefers_plain: bool = False
    # Whether a write to `y` lasts. SciPy's multistep methods keep only that of their first call.
    keeps_writes: bool = True
    # The method to change to if the problem turns out stiff.
    when_stiff: Method | None = None
    # Where the Jacobian of a model that is not traced can be other than zero.
    sparsity: Entries | None = None
    # The user's own Jacobian of such a model, from a time and a state.
    jacobian: Callable[[float, Array], Entries] | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    system: System
    constants: list[Any]
    y0: Array
    sweep: Sweep
    settings: Settings
    seed: tuple[int, int]
    # The members' numbers in the whole ensemble, when this is a part of it. They select the noise.
    # Only the CPU takes numbers that have gaps.
    numbers: Array | None = None
    # Whether products are known to leave float32's range.
    is_wide: bool = False

    @property
    def projection(self) -> Node | None:
        """The state to go on from after each step, if the model corrects it."""
        if not self.system.writes_state:
            return None
        start = self.settings.schedule.start
        return self.system.projection(self.constants, self.y0, self.sweep.table, start)

    def starts(self, members: slice | Array = slice(None)) -> Array:
        """The initial states in float64, as (states, members)."""
        size, rows = self.system.size, self.sweep.rows
        states = (
            self.sweep.table[rows["y0"][0] :][:size] if "y0" in rows else self.y0.reshape(-1, 1)
        )
        if states.shape[1] < self.sweep.members:
            states = np.broadcast_to(states, (size, self.sweep.members))
        return states[:, members].astype(np.float64, order="C")

    def is_like(self, other: Problem) -> bool:
        """Whether no more than the values in their tables can differ. A new y0 has new settings."""
        is_same = self.settings is other.settings and self.constants is other.constants
        return is_same and self.seed == other.seed and self.is_wide == other.is_wide

    def in_float64(self) -> Problem:
        return replace(self, settings=replace(self.settings, dtype=np.dtype(np.float64)))

    def part(self, members: slice | Array) -> Problem:
        numbers = np.arange(self.sweep.members) if self.numbers is None else self.numbers
        sweep = Sweep(self.sweep.table[:, members], self.sweep.rows, self.sweep.is_ensemble)
        return replace(self, sweep=sweep, numbers=numbers[members].copy())


class Ledger(NamedTuple):
    """How each member ended. `rejected` counts resets too, which also repeat part of a step."""

    ending: Array
    steps: Array
    rejected: Array
    elapsed: Array
    state: Array  # (members, states)


class Hits(NamedTuple):
    """Slots past a member's count hold anything."""

    counts: Array  # (members, events)
    elapsed: Array  # (members, events, slots)
    state: Array  # (members, events, slots, states)


class Outcome:
    """The results of a run. A GPU run overrides the getters, to read only what is asked for."""

    device = "cpu"
    layout = "NumPy"
    dtype: np.dtype[Any] = np.dtype(np.float32)
    # The times of an open schedule.
    step_elapsed: Array | None = None
    # Of a single run on the CPU: its steps, if they were asked for, and how many were implicit.
    taken: Sequence[Step] = ()
    implicit_attempts: int | None = None
    # At each of those steps, the attempts so far and the implicit ones among them.
    counts: Sequence[tuple[int, int]] = ()

    def __init__(self, states: Array, ledger: Ledger, hits: Hits) -> None:
        self._states, self._ledger, self._hits = states, ledger, hits
        self.dtype = states.dtype

    @property
    def all_finished(self) -> bool:
        """True if that is known without the ledger."""
        return False

    def when_known(self, then: Callable[[], None]) -> None:
        """Calls `then` as soon as the endings can be had without a wait of their own."""
        then()

    def states(self) -> Array:
        """(members, states, saves), with NaN at the times that a member did not reach."""
        return self._states

    def sample(self, saves: Array, members: Array) -> Array:
        """A few of the states, as (states, saves, members)."""
        return self.states()[members[:, None], :, saves].T

    def ledger(self) -> Ledger:
        return self._ledger

    def hits(self) -> Hits:
        return self._hits

    def risen(self, members: Array) -> Array:
        """For each, whether a state fell below `SUNK` on the GPU and then grew again."""
        return np.zeros(len(members), bool)

    def failures(self) -> Array:
        """The members that failed."""
        if self.all_finished:
            return np.empty(0, np.intp)
        return np.flatnonzero(self.ledger().ending > Ending.EVENT)

    def with_members(self, members: Array, other: Outcome) -> Outcome:
        """With these members' results taken from another run."""
        mixed = self.on_host()
        for ours, theirs in zip(mixed._arrays(), other.on_host()._arrays(), strict=True):
            ours[members] = theirs
        mixed.device = "+".join(sorted({self.device, other.device}))
        return mixed

    def _arrays(self) -> list[Array]:
        return [self._states, *self._ledger, *self._hits]

    def on_host(self) -> Outcome:
        """With everything read, so that it can be pickled."""
        read = Outcome(self.states(), self.ledger(), self.hits())
        read.device, read.layout, read.step_elapsed = self.device, self.layout, self.step_elapsed
        return read

    def moments(self) -> tuple[Array, Array, Array]:
        """Over the members that are not NaN: count, mean and summed squared deviation."""
        states = self.states()
        count = (~np.isnan(states)).sum(0)
        with np.errstate(all="ignore"):
            mean = np.nansum(states, 0, np.float64) / count
            return count, mean, np.nansum((states - mean) ** 2, 0)

    def ranked(self, ranks: Array) -> Array:
        """The values at these places (any, states, saves) in the members' order, NaN last."""
        return np.take_along_axis(np.sort(self.states(), 0), ranks, 0)


def barely_moves(states: Array, least: float = 1e-12) -> bool:
    """Whether some of these (states, times, members) move, but none by a hundred roundings."""
    high, low = np.fmax.reduce(states, 1), np.fmin.reduce(states, 1)
    motion, size = high - low, abs(high)
    return bool(
        (motion <= UNRESOLVED * size).all() and (not least or (motion > least * size).any())
    )


def joined(parts: Sequence[Outcome]) -> Outcome:
    whole = Outcome(
        np.concatenate([part.states() for part in parts]),
        Ledger(*map(np.concatenate, zip(*(part.ledger() for part in parts), strict=True))),
        Hits(*map(np.concatenate, zip(*(part.hits() for part in parts), strict=True))),
    )
    whole.device = "+".join(sorted({part.device for part in parts}))
    whole.layout = parts[0].layout
    return whole


def check_output_size(problem: Problem, limit: int, where: str) -> None:
    settings, members, states = problem.settings, problem.sweep.members, problem.system.size
    saves, itemsize = settings.schedule.saves, settings.dtype.itemsize
    needed = members * states * saves * itemsize
    if needed > limit:
        raise MemoryError(
            f"the output would take {needed / 1e9:.3g} GB ({members:,} x {states:,} states x "
            f"{saves:,} times), but {where} holds {limit / 1e9:.3g} GB. Choose fewer times with "
            f"t_eval; t_eval=[{settings.schedule.end:g}] keeps the final state alone."
        )
    logged = members * len(settings.events) * settings.event_slots * (states + 2) * itemsize
    if logged > limit:
        raise MemoryError(
            f"the events would take {logged / 1e9:.3g} GB, but {where} holds "
            f"{limit / 1e9:.3g} GB. Lower max_events from {settings.event_slots}."
        )
