"""The sums over alignments behind the CTC loss."""

from __future__ import annotations

import numpy as np

from tablab import _gpu
from tablab._engine import dtypes, elementwise, fallback, tape, transfer, tuning
from tablab._engine.array import Array
from tablab._engine.dtypes import Values
from tablab._engine.layout import Layout, dense
from tablab._engine.memo import memoize
from tablab._engine.steps import RoutineStep

# Stands for log(0), where -inf would make differences NaN.
IMPOSSIBLE = -1e30
_WORK_PER_STATE = 500


def walk(emissions: Array, labels: Array, lengths: Array, directions: int) -> list[Array]:
    """Each sample's log likelihood, and the log weights with which paths arrive at each state.

    The operands are new and contiguous: `emissions` [frames, batch, states], int64 `labels`
    [batch, states], and int64 `lengths`, whose first rows count frames and targets. The weights
    are [directions, frames, batch, states], with 2 directions for paths from the end too. They are
    relative within a frame, and past a sample's lengths they hold anything.
    """
    layout = emissions.layout
    if layout.resident and layout.size:
        step = _step(layout, labels.layout, lengths.layout, directions)
        return tape.record_routine(step, emissions, labels, lengths)
    if layout.gpu and layout.size:
        fallback.note("ctc_loss", layout.dtype)
    results = _on_host(directions, *map(elementwise.values, (emissions, labels, lengths)))
    return [transfer.from_values(each, layout.dtype, layout.gpu) for each in results]


@memoize
def _step(emissions: Layout, labels: Layout, lengths: Layout, directions: int) -> RoutineStep:
    frames, batch, states = emissions.shape
    threads = min(max(tuning.power_of_two_above(states), 64), _gpu.get_device().workgroup_size)
    return RoutineStep(
        "alignments",
        "engine/alignments",
        inputs={
            "emissions": (emissions, "f32"),
            "labels": (labels, "vec2<u32>"),
            "lengths": (lengths, "vec2<u32>"),
        },
        outputs={
            "likelihoods": (dense((batch,), emissions.dtype, True), "f32"),
            "arrivals": (dense((directions, *emissions.shape), emissions.dtype, True), "f32"),
        },
        workgroups=directions * batch,
        constants={"threads": threads, "impossible": IMPOSSIBLE},
        parameters={"frames": frames, "batch": batch, "states": states, "size": emissions.size},
        work=_WORK_PER_STATE * directions * emissions.size,
    )


@dtypes.quietly
def _on_host(directions: int, emissions: Values, labels: Values, lengths: Values) -> list[Values]:
    frames, states = lengths[0], 2 * lengths[1] + 1
    samples = np.arange(len(labels))[:, None]
    paths = _paths(emissions, labels)
    last_two = paths[frames[:, None], samples, np.stack([states, states + 1], 1), 0]
    arrivals = [paths[1:, :, 2:, 1]]
    if directions == 2:
        steps = (frames - 1 - np.arange(len(emissions))[:, None])[..., None] % max(
            len(emissions), 1
        )
        places = (states[:, None] - 1 - np.arange(labels.shape[1])) % labels.shape[1]
        backward = _paths(emissions[steps, samples, places], labels[samples, places])
        arrivals.append(backward[1:, :, 2:, 1][steps, samples, places])
    is_state = np.arange(labels.shape[1]) < states[:, None]
    weights = np.where(is_state, np.stack(arrivals), IMPOSSIBLE)
    return [np.logaddexp.reduce(last_two, 1), weights - weights.max(-1, keepdims=True)]


def _paths(emissions: Values, labels: Values) -> Values:
    """After each number of steps, each state's weight with and without its last emission.

    Two impossible states come first.
    """
    paths = np.full((len(emissions) + 1, len(labels), labels.shape[1] + 2, 2), IMPOSSIBLE)
    paths[0, :, 2] = 0
    may_skip = labels != np.roll(labels, 2, 1)
    for step, emission in enumerate(emissions):
        before = paths[step, :, :, 0]
        skipping = np.where(may_skip, before[:, :-2], IMPOSSIBLE)
        arrival = np.logaddexp(np.logaddexp(before[:, 2:], before[:, 1:-1]), skipping)
        paths[step + 1, :, 2:, 0] = np.maximum(arrival + emission, IMPOSSIBLE)
        paths[step + 1, :, 2:, 1] = arrival
    return paths
