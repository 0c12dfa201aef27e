"""Optimizers whose update is a formula of tensors and numbers, queued for a whole group at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter
from typing import Any, TypeAlias

from tablab._engine import composite
from tablab._engine.array import Array
from tablab._engine.layout import Layout
from tablab._engine.memo import memoize
from tablab._engine.simd import chains
from tablab.torch._tensor import Tensor, wrap
from tablab.torch.optim._update_rule import Options, UpdateRule, options_of

# It takes flags, then the parameter, its gradient and its state, then the numbers. It may branch
# on the flags alone, and do no arithmetic on the numbers themselves.
Formula: TypeAlias = Callable[[Any, Sequence[Tensor], Sequence[float]], None]
_layout_of = attrgetter("layout")


class FormulaRule(UpdateRule):
    def _step_group(self, group: dict[str, Any]) -> None:
        options = options_of(group)
        cohorts: dict[float, list[Array]] = defaultdict(list)
        width = 0
        for parameter in group["params"]:
            grad = parameter._grad
            if grad is not None:
                stage, state = self._advance(parameter, options)
                cohorts[stage] += parameter._array, grad._array, *state
                width = 2 + len(state)
        for stage, arrays in cohorts.items():
            formula, flags, numbers = self._formula(stage, options)
            # Where parameters have skipped steps, the same cohort may never form again.
            count = len(arrays) if len(cohorts) == 1 else width
            for first in range(0, len(arrays), count):
                part = arrays[first : first + count]
                update = _updater(formula, flags, width, len(numbers), *map(_layout_of, part))
                update(*part, *map(float, numbers))

    def _advance(self, parameter: Tensor, options: Options) -> tuple[float, Sequence[Array]]:
        """Count a step. The result is the stage, which decides the numbers, and the state."""
        raise NotImplementedError

    def _formula(self, stage: float, options: Options) -> tuple[Formula, Any, Sequence[float]]:
        """The formula, its flags and its numbers."""
        raise NotImplementedError


@memoize
def _updater(formula: Formula, flags: Any, width: int, numbers: int, *layouts: Layout) -> Any:
    def update(*operands: Any) -> None:
        tensors = [wrap(array) for array in operands[: len(layouts)]]
        for first in range(0, len(tensors), width):
            formula(flags, tensors[first : first + width], operands[len(layouts) :])

    if any(layout.gpu for layout in layouts):
        return composite.prepare(update, *layouts, *[float] * numbers)
    starts = range(0, len(layouts), width)
    loops = [_cpu_updater(formula, flags, numbers, *layouts[n : n + width]) for n in starts]

    def update_each(*operands: Array) -> None:
        shared = operands[len(layouts) :]
        for first, loop in zip(starts, loops, strict=True):
            loop(*operands[first : first + width], *shared)

    return update_each


@memoize
def _cpu_updater(
    formula: Formula, flags: Hashable, numbers: int, *layouts: Layout
) -> Callable[..., object]:
    """One pass over a parameter and its state."""

    def update(*operands: Any) -> None:
        formula(flags, [*map(wrap, operands[: len(layouts)])], operands[len(layouts) :])

    return chains.fuse(update, *layouts, *[float] * numbers)
