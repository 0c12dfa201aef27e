"""A solution that knows Modelica's names, and computes the variables that are not states."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tablab.sim._modelica import terms
from tablab.sim._modelica.source import Source
from tablab.sim._modelica.system import Params, System, covers
from tablab.sim._modelica.terms import Variable
from tablab.sim._solution import Solution
from tablab.sim._tensors import as_numbers, is_tensor
from tablab.sim._trace import indexing
from tablab.sim._trace.node import Array, Node, Shape

if TYPE_CHECKING:
    from tablab.sim._plot.figure import Figure
    from tablab.sim._plot.kinds import Quantity

_NAME = re.compile(r"(der\()?(.+?)(?:\[(-?\d+(?:,-?\d+)*)\])?(?(1)\))")
_MOST_LINES = 12
# Variables are computed for about this many states' numbers at a time.
_BATCH = 1 << 20


class ModelicaSolution(Solution):
    _source: Source

    @cached_property
    def _system(self) -> System:
        return self._source.compile()

    @property
    def names(self) -> list[str]:
        """A name for each entry of the state's first axis."""
        return self._system.layout.labels()

    def __getitem__(self, name: str) -> Array:
        """Any variable over time, with indices from 1: `sol["r.i"]`, `sol["u[3,4]"]`."""
        if self._is_state(name):
            return super().__getitem__(name)
        if is_tensor(self.y):
            raise TypeError(f"{name} is not a state, and only states have gradients")
        values = self._values(name, range(self._members))
        return values if self._is_ensemble else values[0]

    def plot(self, *quantities: Quantity, kind: str | None = None, **options: Any) -> Figure:
        """As `Solution.plot`, for any variable."""
        shown: list[Quantity] = []
        for each in quantities or self._main_names():
            shown += self._entries(each) if isinstance(each, str) and kind != "field" else [each]
        if kind is None and isinstance(shown[0], str):
            variable, index = self._find(shown[0])
            is_many = self._is_ensemble and options.get("member") is None
            kind = "field" if len(index) < len(variable.shape) else "band" if is_many else "time"
        if not quantities and kind in ("phase", "3d"):
            shown = shown[: 2 if kind == "phase" else 3]
        return super().plot(*(shown if quantities else shown[:_MOST_LINES]), kind=kind, **options)

    def _main_names(self) -> list[str]:
        system = self._system
        variables = [each for each in system.flat.variables if not each.is_given and each.size]
        chosen = [each for each in variables if each in system.states] or variables
        fields = [each.name for each in chosen if each.size > _MOST_LINES]
        return fields[:1] or [each.name for each in chosen]

    def _entries(self, name: str) -> list[str]:
        """A short array is drawn as a curve for each element."""
        variable, index = self._find(name)
        if index or variable.size > _MOST_LINES or variable.role == "der":
            return [name]
        return [variable.label(i) for i in range(variable.size)]

    def _find(self, name: str) -> tuple[Variable, Shape]:
        if not isinstance(name, str):
            raise TypeError(f"a solution is indexed by a variable's name, got {name!r}; see `.y`")
        system, parts = self._system, _NAME.fullmatch(name.replace(" ", ""))
        known = {part.variable.name: part.variable for part in system.layout.parts}
        known |= system.variables
        if parts is None or parts[2] not in known:
            close = difflib.get_close_matches(name, known, 8, 0)
            raise KeyError(f"no variable is named {name!r}; the nearest are {', '.join(close)}")
        variable = known[parts[2]]
        index = tuple(int(each) - 1 for each in parts[3].split(",")) if parts[3] else ()
        fits = all(0 <= i < size for i, size in zip(index, variable.shape, strict=False))
        if not fits or len(index) > len(variable.shape):
            raise IndexError(f"{name!r} is not in size {list(variable.shape)}; indices start at 1")
        if parts[1]:
            rest = map(terms.counter, variable.shape[len(index) :])
            if not covers(
                system.states, terms.read(variable, [*map(terms.constant, index), *rest])
            ):
                raise KeyError(f"the model has no {name}")
        return variable.der if parts[1] else variable, index

    def _is_state(self, name: str) -> bool:
        variable, index = self._find(name)
        layout = self._system.layout
        return layout.row_of(variable) is not None or layout.positions(variable)[index].min() >= 0

    def _locate(self, name: str) -> tuple[Any, ...]:
        (variable, index), layout = self._find(name), self._system.layout
        if (row := layout.row_of(variable)) is not None:
            return row, *index
        if not self._is_state(name):
            raise KeyError(f"{name} is not a state")
        places = np.unravel_index(layout.positions(variable)[index], layout.shape)
        return tuple(each if each.ndim else int(each) for each in places)

    def _values(self, name: str, members: Sequence[int]) -> Array:
        if self._is_state(name):
            return super()._values(name, members)
        system, (variable, index) = self._system, self._find(name)

        def formula(t: Node, state: Node, params: Params) -> Node:
            whole = system.values(t, state, params).of(variable)
            return indexing.read(whole, index) if index else whole

        states = self._states if self._is_ensemble else self._states[None]
        params = {key: as_numbers(value) for key, value in self.params.items()}
        history = {
            key: np.stack([np.asarray(each.get(key, now)) for each in self._params_by_time], -1)
            for key, now in params.items()
            if len({id(each.get(key, now)) for each in self._params_by_time}) > 1
        }
        cases = np.repeat(members, len(self.t)), np.tile(np.arange(len(self.t)), len(members))
        pieces = 1 + len(cases[0]) * system.layout.size // _BATCH
        found = []
        for member, step in zip(
            *(np.array_split(each, min(pieces, len(each))) for each in cases), strict=True
        ):
            swept = {
                key: self._sweep.table[row : row + np.prod(shape, dtype=int), member].reshape(
                    *shape, -1
                )
                for key, (row, shape) in self._sweep.rows.items()
                if key != "y0"
            }
            swept |= {key: values[..., step] for key, values in history.items()}
            at = np.moveaxis(states[member, ..., step], 0, -1)
            values = system.compute(formula, self.t[step], at, params, swept)
            found.append(np.where(np.isnan(at[(0,) * (at.ndim - 1)]), np.nan, values))
        joined = np.concatenate(found, -1).astype(states.dtype)
        return np.moveaxis(joined.reshape(*joined.shape[:-1], len(members), -1), -2, 0)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the text, which is compiled again when a name is next used."""
        return {name: each for name, each in super().__getstate__().items() if name != "_system"}
