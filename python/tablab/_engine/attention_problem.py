"""What attention's kernels are given."""

from __future__ import annotations

from array import array
from typing import NamedTuple

from tablab._engine.array import Array

# The kernels' names for the numbers in a `Problem`'s draw.
DRAW = "seed_low", "seed_high", "draw"


class Options(NamedTuple):
    scale: float
    is_causal: bool
    dropout: float


class Problem(NamedTuple):
    """The operands share their leading dimensions. `mask` is added to the scores.

    With dropout, `draw` is from `Stream.reserve`.
    """

    query: Array
    key: Array
    value: Array
    mask: Array | None
    options: Options
    draw: array[int] | None


def dropout_parameters(chance: float) -> dict[str, int | float]:
    boost = 1 / (1 - chance) if chance < 1 else 0.0
    return {"threshold": min(round(chance * 2**32), 2**32 - 1), "boost": boost}
