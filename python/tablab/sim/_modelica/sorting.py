"""Finds which unknown each equation gives, and in which order."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from tablab.sim._modelica import terms
from tablab.sim._modelica.flatten import residual
from tablab.sim._modelica.syntax import ModelicaError, unsupported
from tablab.sim._modelica.terms import Equation, Read, Step, Term, Variable, apply
from tablab.sim._trace.node import Array

# Past this, an implicit method's sparse algebra beats an unrolled elimination.
_LARGEST_SOLVE = 16
_LARGEST_GAIN = 64
_UNKNOWN_FACTOR = 8


class Sorter:
    """`unknown` marks the flat elements of each variable that no step has given yet."""

    def __init__(self, unknown: Mapping[Variable, Array]) -> None:
        self.unknown = {variable: mask.copy() for variable, mask in unknown.items() if mask.any()}
        self.steps: list[Step] = []
        # Unknowns with no formula. Each becomes a state, with a value that must stay zero.
        self.implicit: list[Step] = []

    def sort(self, equations: Sequence[Equation]) -> None:
        """Arrays stay whole, but for those in a loop of equations that need each other."""
        rest = self.take_first(equations, is_explicit=False)
        last: list[tuple[Equation, Read]] = []
        while any(each.axes for each in rest) and (found := self._last(rest)):
            last += found.values()
            rest = [each for i, each in enumerate(rest) if i not in found]
        if sum(math.prod(terms.sizes(each.axes)) for each in rest) > terms.MOST_EQUATIONS:
            line = max(rest, key=lambda each: terms.sizes(each.axes)).line
            problem = f"over {terms.MOST_EQUATIONS:,} equations would have to be solved together"
            raise ModelicaError(f"{problem}, or do not match the unknowns", line)
        self._sort_scalars([one for each in rest for one in terms.one_by_one(each)])
        for equation, target in reversed(last):
            self._solve(equation, target)

    def take_first(self, equations: Sequence[Equation], is_explicit: bool) -> list[Equation]:
        """Solves equations that have one unknown for as long as there are any. Gives the others."""
        pending = [(each, terms.reads(each.left, each.right)) for each in equations]
        while is_explicit or any(each.axes for each, _ in pending):
            waiting = []
            for equation, reads in pending:
                reads = self._open(reads)
                is_ready = len(reads) == 1 and self._can_give(equation, reads[0])
                if is_ready and (not is_explicit or _formula(equation, reads[0])):
                    self._solve(equation, reads[0])
                else:
                    waiting.append((equation, reads))
            if len(waiting) == len(pending):
                break
            pending = waiting
        return [equation for equation, _ in pending]

    def _open(self, reads: Sequence[Read]) -> list[Read]:
        masks = self.unknown
        return [r for r in reads if r.variable in masks and masks[r.variable][r.positions].any()]

    def _can_give(self, equation: Equation, target: Read) -> bool:
        if set(target.axes) != set(equation.axes):
            return False
        hits = np.bincount(target.positions.ravel()) if target.axes else np.ones(1)
        return bool(hits.max() == 1 and self.unknown[target.variable][target.positions].all())

    def _last(self, equations: Sequence[Equation]) -> dict[int, tuple[Equation, Read]]:
        """Those with an unknown that is nowhere else."""
        reads = [self._open(terms.reads(each.left, each.right)) for each in equations]
        uses = {variable: np.zeros(variable.size, int) for variable in self.unknown}
        for each in (each for row in reads for each in row):
            uses[each.variable][each.positions] += 1
        found = {}
        for i, equation in enumerate(equations):
            for each in reads[i]:
                if uses[each.variable][each.positions].max() == 1 and self._can_give(
                    equation, each
                ):
                    found[i] = equation, each
                    self.unknown[each.variable][each.positions] = False
                    break
        return found

    def _solve(self, equation: Equation, target: Read) -> None:
        self.unknown[target.variable][target.positions] = False
        if (value := _formula(equation, target)) is None:
            self._leave_implicit(Step(target, residual(equation), equation.line))
        else:
            self.steps.append(Step(target, value, equation.line))

    def _leave_implicit(self, step: Step) -> None:
        if step.target.variable.type_name != "Real":
            raise unsupported(f"an implicit equation for {step.target.variable.name}", step.line)
        self.implicit.append(step)

    def _sort_scalars(self, equations: Sequence[Equation]) -> None:
        reads = [self._open(terms.reads(each.left, each.right)) for each in equations]
        targets = {each.key: each for row in reads for each in row}
        # With the derivatives asked for first, a missing equation is blamed on another variable.
        needs = [[r.key for r in sorted(row, key=lambda r: not r.variable.origin)] for row in reads]
        giver: dict[Hashable, int] = {}
        for i, equation in enumerate(equations):
            if not _augment(i, needs, giver):
                raise ModelicaError(
                    "this equation has no unknown left to give. Either there are too many "
                    "equations, or it ties states together (an index above 1), which is not "
                    "supported",
                    equation.line,
                )
        for key in giver:
            self.unknown[targets[key].variable][targets[key].positions] = False
        for variable, mask in self.unknown.items():
            if mask.any():
                name = variable.label(int(mask.argmax()))
                raise ModelicaError(f"no equation is left to give {name}", variable.line)
        gives = {i: targets[key] for key, i in giver.items()}
        for block in _strong_components([[giver[key] for key in row] for row in needs]):
            if len(block) == 1:
                self._solve(equations[block[0]], gives[block[0]])
            else:
                self._solve_loop([equations[i] for i in block], [gives[i] for i in block])

    def _solve_loop(self, equations: list[Equation], targets: list[Read]) -> None:
        """Guesses a few unknowns, gets the others from them, and solves what is left for those."""
        unknown = {each.key: each for each in targets}
        rows = [(each, terms.reads(each.left, each.right)) for each in equations]
        # How much each unknown so far magnifies a rounding error in the guesses.
        gains: dict[Hashable, float] = {}
        guesses: list[Read] = []
        steps: list[Step] = []
        while unknown:
            rows = [(e, [each for each in reads if each.key in unknown]) for e, reads in rows]
            choices = (
                (i, gain)
                for i, (equation, reads) in enumerate(rows)
                if len(reads) == 1 and (gain := _gain(equation, reads[0], gains)) <= _LARGEST_GAIN
            )
            if (choice := next(choices, None)) is None:
                equation, reads = min((row for row in rows if row[1]), key=lambda row: len(row[1]))
                hardest = min(reads, key=lambda each: bool(_factor(equation, each)))
                guesses.append(unknown.pop(hardest.key))
                gains[hardest.key] = 1
            else:
                equation, (target,) = rows.pop(choice[0])
                value = _formula(equation, unknown.pop(target.key))
                assert value is not None
                steps.append(Step(target, value, equation.line))
                gains[target.key] = choice[1]
        left = [equation for equation, _ in rows]
        if values := _solve_linear([*map(residual, left)], guesses, steps):
            self.steps += map(Step, guesses, values, [each.line for each in left])
        else:
            for guess, equation in zip(guesses, left, strict=True):
                self._leave_implicit(Step(guess, residual(equation), equation.line))
        self.steps += steps


def _formula(equation: Equation, target: Read) -> Term | None:
    form = terms.linear_form(residual(equation), target)
    if form is None or terms.number(form[0]) == 0:
        return None
    return apply("divide", apply("negative", form[1]), form[0])


def _factor(equation: Equation, target: Read) -> float | None:
    form = terms.linear_form(residual(equation), target)
    return form and terms.number(form[0])


def _gain(equation: Equation, target: Read, gains: Mapping[Hashable, float]) -> float:
    """Along a chain of sums errors grow exponentially, which pivoting would prevent."""
    # A factor that is not a plain number may be zero, so nothing is divided by one.
    if not (own := _factor(equation, target)):
        return math.inf
    others = [each for each in terms.reads(equation.left, equation.right) if each.key in gains]
    if len(others) == 1:
        return gains[others[0].key]
    factors = [_factor(equation, each) or _UNKNOWN_FACTOR * own for each in others]
    return sum(max(abs(k / own), 1) * gains[r.key] for k, r in zip(factors, others, strict=True))


def _solve_linear(rows: list[Term], guesses: list[Read], steps: list[Step]) -> list[Term] | None:
    if len(guesses) > _LARGEST_SOLVE:
        return None
    known: dict[Hashable, Term] = {}

    def substituted(root: Term) -> Term:
        return terms.rewritten(root, lambda t: known.get(t.key) if isinstance(t, Read) else None)

    for step in steps:
        known[step.target.key] = substituted(step.value)
    keys = {guess.key for guess in guesses}
    matrix, right = [], []
    for rest in map(substituted, rows):
        for guess in guesses:
            form = terms.linear_form(rest, guess)
            if form is None or any(each.key in keys for each in terms.reads(form[0])):
                return None
            matrix.append(form[0])
            rest = form[1]
        right.append(apply("negative", rest))
    if len(guesses) == 1:
        return [Term("divide", (*right, *matrix))]
    solution = Term("solve", (*matrix, *right))
    return [Term("item", (solution, terms.constant(i))) for i in range(len(guesses))]


def _augment(start: int, needs: Sequence[Sequence[Hashable]], giver: dict[Hashable, int]) -> bool:
    """Finds an unknown for one more equation, moving others to their alternatives."""
    asked_by: dict[Hashable, tuple[int, Hashable]] = {}
    queue: list[tuple[int, Hashable]] = [(start, None)]
    for equation, held in queue:
        for key in needs[equation]:
            if key in asked_by:
                continue
            asked_by[key] = equation, held
            if key in giver:
                queue.append((giver[key], key))
                continue
            while key is not None:
                giver[key], key = asked_by[key]
            return True
    return False


def _strong_components(needs: Sequence[Sequence[int]]) -> Iterator[list[int]]:
    """Each after those that it needs, by Kosaraju's two searches."""
    users = defaultdict(list)
    for node, row in enumerate(needs):
        for other in row:
            users[other].append(node)
    finished, seen = [], set()
    pending = [(node, False) for node in range(len(needs))]
    while pending:
        node, is_done = pending.pop()
        if is_done:
            finished.append(node)
        elif node not in seen:
            seen.add(node)
            pending += [(node, True), *((user, False) for user in users[node])]
    for node in reversed(finished):
        if node in seen:
            seen.remove(node)
            block = [node]
            for member in block:
                block += (fresh := seen.intersection(needs[member]))
                seen -= fresh
            yield block
