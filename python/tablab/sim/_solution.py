"""The result of a run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tablab.sim._errors import warn
from tablab.sim._names import StateNames
from tablab.sim._problem import Ending, Hits, Ledger, Outcome, Problem, Sweep
from tablab.sim._tensors import as_numbers
from tablab.sim._trace.node import Array

if TYPE_CHECKING:
    from tablab.sim._plot.figure import Figure

_STATUS = np.array([-1, 0, 1, -1, -1, -1, -1])
_REASONS = {
    Ending.FINISHED: "reached the end of t_span",
    Ending.EVENT: "was ended by an event",
    Ending.NOT_FINITE: "stopped because the state or its derivative is not finite",
    Ending.STEP_TOO_SMALL: "stopped because the step size fell to nothing",
    Ending.OUT_OF_STEPS: "used up max_steps",
    Ending.EVENTS_PILE_UP: "stopped because an event repeats faster than the clock can resolve",
}
_ADVICE = {
    Ending.NOT_FINITE: " The solution may blow up there, or the step be too large for it.",
    Ending.STEP_TOO_SMALL: " The solution may blow up there.",
    Ending.OUT_OF_STEPS: " Raise max_steps to go on.",
}
_STIFF_ADVICE = ' If the problem is stiff, use the implicit method="rosenbrock".'


@dataclass(frozen=True)
class Details:
    """What ran. `requested` has the same settings as they were given, with None for a default."""

    method: str
    device: str
    layout: str
    dtype: str
    dt: float | None
    last_dt: float | None
    rtol: float | None
    atol: Any
    max_steps: int
    seed: int | None
    seconds: float
    requested: Mapping[str, Any]


class Solution:
    """Laid out as SciPy's, with time last. An ensemble's members are one more, first axis.

    Arrays are read from the GPU on first use.
    """

    # A pickle may lack it.
    _is_complex = False
    # Of a run that saved only its two ends, so that a plot can find what lay between.
    _repeatable: Problem | None = None
    _remark = ""
    # In a live run, the parameters that held at each saved time.
    _params_by_time: Sequence[Mapping[str, object]] = ()

    def __init__(
        self,
        problem: Problem,
        outcome: Outcome,
        details: Details,
        params: dict[str, Any],
        names: Callable[[], StateNames],
        is_complex: bool,
    ) -> None:
        self._is_complex = is_complex
        self._outcome = outcome
        self._schedule = problem.settings.schedule
        self._repeatable = problem if self._schedule.has_only_ends else None
        self._is_implicit = problem.settings.method.rosenbrock is not None
        self._dead_end = problem.system.tape.dead_end
        self._shape = problem.system.shape[is_complex:]
        self._is_ensemble = problem.sweep.is_ensemble
        self._members = problem.sweep.members
        self._sweep = problem.sweep
        self._find_names = names
        self.details = details
        self.params = params

    @cached_property
    def t(self) -> Array:
        """The saved times. A single run has only those that it reached."""
        if self._outcome.step_elapsed is not None:
            elapsed = self._outcome.step_elapsed
            times = self._schedule.time_at(elapsed)
            times[-1] = times[-1] if self._stopped_alone else self._schedule.end
            return times
        return self._cut_short[0] if self._stopped_alone else self._schedule.times.copy()

    @cached_property
    def y(self) -> Array:
        """(*state, times), or (members, *state, times) with NaN where a member had stopped.

        It is a tensor if the run was given one.
        """
        return self._states

    @cached_property
    def _states(self) -> Array:
        is_cut = self._stopped_alone and self._outcome.step_elapsed is None
        states = self._cut_short[1] if is_cut else self._outcome.states()
        return self._own(self._shaped(states, 1))  # type: ignore[no-any-return]

    @cached_property
    def status(self) -> Any:
        """0 at the end of t_span, 1 at a terminal event, -1 after a failure; one per member."""
        return self._own(_STATUS[self._endings])

    @property
    def success(self) -> bool:
        """Whether no member failed."""
        return self._outcome.all_finished or bool(np.all(self.status >= 0))

    @property
    def message(self) -> str:
        """Why the run ended, and when."""
        if not self._is_ensemble:
            return self.reason(0)
        endings, first, counts = np.unique(self._endings, return_index=True, return_counts=True)
        return " ".join(
            f"{count:,} of {self._members:,} members {_REASONS[Ending.FINISHED]}."
            if ending == Ending.FINISHED
            else f"{self.reason(member)} ({count:,} ended so.)"
            for ending, member, count in zip(endings, first, counts, strict=True)
        )

    def reason(self, member: int) -> str:
        """Why one member ended, and when."""
        ending = Ending(self._endings[member])
        subject = f"Member {member}" if self._is_ensemble else "The run"
        if ending == Ending.FINISHED:
            return f"{subject} {_REASONS[ending]}."
        advice = _ADVICE.get(ending, "")
        if ending == Ending.NOT_FINITE and self._dead_end:
            advice = f" The model may have taken the path on which it {self._dead_end}."
        elif advice and not self._is_implicit:
            advice += _STIFF_ADVICE
        reached = self._schedule.time_at(self._ledger.elapsed[member])
        return f"{subject} {_REASONS[ending]} at t = {reached:.7g}.{advice}"

    @property
    def t_final(self) -> Any:
        """The time that each member reached."""
        return self._own(self._schedule.time_at(self._ledger.elapsed))

    @property
    def y_final(self) -> Any:
        """The state at `t_final`."""
        return self._own(self._shaped(self._ledger.state.astype(self.details.dtype), 1))

    @property
    def steps(self) -> Any:
        """How many steps each member took."""
        return self._own(self._ledger.steps)

    @property
    def rejected_steps(self) -> Any:
        """How many more it had to repeat, for their error or after a reset."""
        return self._own(self._ledger.rejected)

    @property
    def t_events(self) -> list[Array] | None:
        """For each event, its times. An ensemble has (members, hits), padded with NaN."""
        return self._per_event(lambda hits: self._schedule.time_at(hits.elapsed))

    @property
    def y_events(self) -> list[Array] | None:
        """For each event, the state at each of its times, before any reset."""
        return self._per_event(lambda hits: self._shaped(hits.state, 3))

    @property
    def names(self) -> list[str]:
        """A name for each entry of the state's first axis."""
        return self._names.labels()

    def __getitem__(self, name: str) -> Array:
        """One state over time: `sol["x"]`, `sol["u"]`, `sol["u[3,4]"]`."""
        return self.y[(slice(None),) * self._is_ensemble + self._locate(name)]

    def mean(self) -> Array:
        """The mean over the members that reached each time, as (*state, times)."""
        return self._statistic(self._moments[1])

    def std(self, ddof: int = 0) -> Array:
        """The standard deviation over the members that reached each time."""
        count, _, squares = self._moments
        return abs(self._statistic(np.sqrt(squares / np.where(count > ddof, count - ddof, np.nan))))

    def quantile(self, q: Any) -> Array:
        """As `np.nanquantile` over the members: exact, with the axes of `q` first."""
        levels = np.asarray(q, np.float64)
        if self._is_complex:
            raise TypeError("complex states have no order, and so no quantiles")
        if not np.all((levels >= 0) & (levels <= 1)):
            raise ValueError(f"quantiles must be from 0 to 1, got {q!r}")
        places = levels.reshape(-1, 1, 1) * np.maximum(self._moments[0] - 1, 0)
        ranks = np.concatenate([np.floor(places), np.ceil(places)]).astype(np.intp)
        low, high = np.split(self._outcome.ranked(ranks).astype(np.float64), 2)
        return self._statistic(low + (high - low) * (places % 1), levels.shape)

    def plot(
        self,
        *quantities: str | Callable[[Array], Any],
        kind: str | None = None,
        title: str | None = None,
        limits: tuple[float, float] | None = None,
        member: int | None = None,
        points: Mapping[str, tuple[Any, Any]] | None = None,
    ) -> Figure:
        """Draw the states, or the `quantities`: names, or functions of one member's `y`.

        `kind` is "time", "phase", "band", "field" or "bifurcation"; by default it suits the
        data. `limits` fixes the vertical axis or the colours, `member` picks one of an ensemble,
        and `points` adds measurements as {label: (times, values)}.
        """
        from tablab.sim._plot.kinds import Request, plot

        return plot(Request(self, quantities, member, title, limits, points or {}), kind)

    def __repr__(self) -> str:
        members = f"{self._members:,} members, " if self._is_ensemble else ""
        ran = f"{self.details.method} on the {self.details.device.upper()}"
        return (
            f"<Solution: {members}state {self._shape}, {len(self.t):,} times, {ran} in "
            f"{self.details.seconds * 1000:.3g} ms. {self.message}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no GPU buffers, no tensors and not the model's function."""
        read = {"_outcome": self._outcome.on_host(), "_names": self._names, "_find_names": None}
        read["_repeatable"] = None
        read["params"] = {name: as_numbers(value) for name, value in self.params.items()}
        return {name: value for name, value in (vars(self) | read).items() if name != "y"}

    def _warn_of_failures(self) -> None:
        if len(self._outcome.failures()):
            warn(self.message)

    def _twin(self, outcome: Outcome, sweep: Sweep) -> Solution:
        """From a solution that nobody has read, that of another run of the same kind."""
        twin, details = object.__new__(type(self)), object.__new__(Details)
        vars(details).update(vars(self.details))
        vars(twin).update(vars(self), _outcome=outcome, _sweep=sweep, details=details)
        return twin

    def _locate(self, name: str) -> tuple[int, ...]:
        if not isinstance(name, str):
            raise TypeError(f"a solution is indexed by a state's name, got {name!r}; see `.y`")
        index = self._names.locate(name)
        if len(index) > len(self._shape):
            raise IndexError(f"{name!r} has too many indices for a state of shape {self._shape}")
        return index

    def _is_state(self, name: str) -> bool:
        """A Modelica model also names what it computes from its states."""
        return True

    def _values(self, name: str, members: Sequence[int]) -> Array:
        """(members, ..., times)."""
        states, index = self._states[... if self._is_ensemble else None], self._locate(name)
        return np.array([states[member][index] for member in members])

    @cached_property
    def _names(self) -> StateNames:
        return self._find_names()

    @cached_property
    def _ledger(self) -> Ledger:
        return self._outcome.ledger()

    @cached_property
    def _endings(self) -> Array:
        if self._outcome.all_finished:
            return np.full(self._members, Ending.FINISHED, np.int8)
        return self._ledger.ending

    @property
    def _stopped_alone(self) -> bool:
        return not self._is_ensemble and bool(self._endings[0] != Ending.FINISHED)

    @cached_property
    def _cut_short(self) -> tuple[Array, Array]:
        states = self._outcome.states()
        reached = int(np.count_nonzero(~np.isnan(states[0, 0])))
        times, states = self._schedule.times[:reached].copy(), states[..., :reached]
        if self.status == 1 and not self._schedule.is_chosen:
            final = self._ledger.state[..., None].astype(states.dtype)
            return np.append(times, self.t_final), np.concatenate([states, final], -1)
        return times, states

    @cached_property
    def _hits(self) -> Hits:
        hits = self._outcome.hits()
        if hits.counts.size and hits.counts.max() > hits.elapsed.shape[2]:
            warn(
                f"An event happened {hits.counts.max()} times, and only the first "
                f"{hits.elapsed.shape[2]} were kept. Pass max_events={hits.counts.max()}."
            )
        return hits

    @cached_property
    def _moments(self) -> tuple[Array, Array, Array]:
        if not self._is_ensemble:
            raise ValueError("statistics are taken over the members of a sweep; this is one run")
        moments = self._outcome.moments()
        if missing := self._members - int(moments[0].min()):
            times = self._schedule.times[(moments[0] < self._members).any(0)]
            warn(
                f"The statistics leave out up to {missing:,} of {self._members:,} members, which "
                f"had stopped, from t = {times[0]:.7g} on. `status` and `message` say why."
            )
        return moments

    def _per_event(self, select: Callable[[Hits], Array]) -> list[Array] | None:
        if not self._hits.counts.size:
            return None
        with np.errstate(all="ignore"):
            values = select(self._hits)
        found = []
        for event, count in enumerate(self._hits.counts.T):
            kept = values[:, event, : count.max()].copy()
            kept[np.arange(kept.shape[1]) >= count[:, None]] = np.nan
            found.append(self._own(kept))
        return found

    def _statistic(self, values: Array, leading: Sequence[int] = ()) -> Array:
        rows = values.astype(self.details.dtype).reshape(*leading, *values.shape[-2:])
        return self._shaped(rows, len(leading))

    def _shaped(self, values: Array, axis: int) -> Array:
        """With the model's own state in place of the solver's, which lies flat along this axis."""
        if self._is_complex:
            real, imag = np.split(values, 2, axis)
            values = real + 1j * imag
        return values.reshape(*values.shape[:axis], *self._shape, *values.shape[axis + 1 :])

    def _own(self, values: Array) -> Any:
        """Without the members' axis, unless this is an ensemble."""
        if self._is_ensemble:
            return values
        return values[0] if values.ndim > 1 else values[0].item()
