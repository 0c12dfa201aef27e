"""Finds on the GPU the members of a sweep that rounding may harm most, among all of them.

Its bound knows nothing of damping, so it only adds members to the audit's sample. Each derivative
names its own, or a stiff one that is harmless would hide the others.
"""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tablab import _gpu
from tablab._gpu import wgsl
from tablab.sim._audit.sample import TOLERANCE, chosen_saves, outputs_of, points
from tablab.sim._device import inputs
from tablab.sim._device.ensemble import Saves
from tablab.sim._device.ensemble_program import THREADS
from tablab.sim._device.index import Index
from tablab.sim._device.lowering import Block, Scalar, text
from tablab.sim._device.precision import needs_wide_range
from tablab.sim._device.wide import Wide
from tablab.sim._errors import NeedsCpuError
from tablab.sim._problem import Ending, Problem
from tablab.sim._trace import build
from tablab.sim._trace.derivative import rounding_bound
from tablab.sim._trace.node import Array, Node
from tablab.sim._trace.rounding import EPSILON

_PLACE_MASK = (1 << 22) - 1
# More would take seconds to compile.
_MOST_COST, _MOST_ROWS, _MOST_WIDE_LINES = 15_000, 256, 300


class _Program(NamedTuple):
    shader: _gpu.Shader
    constants: inputs.Constants
    rows: int


class Screen:
    """`worst` has up to `most` members, and `doubtful` all that the bound does not clear."""

    def __init__(self, problem: Problem, saves: Saves, program: _Program, most: int) -> None:
        gpu, members = _gpu.get_device(), problem.sweep.members
        group = min(-(-members // max(most // program.rows, 1)), _PLACE_MASK)
        shape = (-(-members // group), program.rows)
        inline, data = program.constants.pack([*problem.constants, problem.y0], gpu)
        times = np.stack(points(problem, chosen_saves(problem)), 1)
        job = [saves.save_stride, saves.state_stride, group, len(times)]
        job += inputs.job_record(problem, inline)[len(job) :]
        self._members, self._flags = members, gpu.allocate(4 * members)
        worst = inputs.upload(gpu, np.zeros(shape, np.uint32))
        buffers = [data, inputs.sweep_buffer(gpu, problem.sweep)]
        buffers += [inputs.upload(gpu, times.astype(np.float32)), saves.buffer, self._flags, worst]
        gpu.dispatch(program.shader, gpu.linear_grid(-(-members // THREADS)), buffers, job)
        found = inputs.download(gpu, worst, shape).view(np.uint32)
        named = (found & _PLACE_MASK).astype(np.intp) + group * np.arange(len(found))[:, None]
        by_rank = np.argsort(found, None)[::-1][: np.count_nonzero(found)]
        self.worst = np.array([*dict.fromkeys(named.flat[by_rank].tolist())][:most], np.intp)

    def doubtful(self) -> Array:
        flags = inputs.download(_gpu.get_device(), self._flags, (self._members,))
        return np.flatnonzero(flags.view(np.uint32))


def screen(problem: Problem, saves: Saves, most: int, has_range: bool) -> Screen | None:
    """None for a model that is too large. `has_range` tells that no product can be lost."""
    programs, is_wide = problem.system.programs, needs_wide_range(problem)
    if (key := (Screen, is_wide, problem.sweep.rows.get("y0"))) not in programs:
        programs[key] = None
        with suppress(NeedsCpuError):
            programs[key] = _program(problem, is_wide, has_range)
    return programs[key] and Screen(problem, saves, programs[key], most)


def _program(problem: Problem, is_wide: bool, has_range: bool) -> _Program | None:
    system, swept_y0 = problem.system, problem.sweep.rows.get("y0")
    constants = inputs.Constants(system.constant_shapes, [system.shape], is_wide)

    def load(node: Node, position: Index) -> Scalar:
        if node.op == "swept":
            return f"swept_value({position.affine(1, node.detail)})"
        own: dict[str, Scalar] = {"time": "t", "state": f"y[{position}]", "noise": 0.0}
        return own[node.op] if node.op in own else constants.load(node, position)

    rows = build.concat([build.reshape(each, (each.size,)) for each in outputs_of(system)], 0)
    if rows.size > _MOST_ROWS:
        return None
    block = (Wide if is_wide else Block)(load)
    results = [*block.every(rows), *block.every(rounding_bound(rows))]
    if block.cost > _MOST_COST:
        return None
    wide = Wide(load)
    wide.most_lines, checks = _MOST_WIDE_LINES, []
    with suppress(NeedsCpuError):
        checks = [] if has_range else wide.every(rows)
    source = wgsl.render(
        "sim/screen",
        endings=list(Ending),
        is_wide=is_wide or bool(checks),
        wide_lines=wide.lines,
        checks=checks,
        text=text,
        size=system.size,
        rows=rows.size,
        lines=block.lines,
        results=results,
        initial=[
            f"swept_value({swept_y0[0] + i})"
            if swept_y0
            else constants.read(constants.first_extra, Index(i))
            for i in range(system.size)
        ],
        epsilon=EPSILON,
        tolerance=TOLERANCE,
        place_mask=_PLACE_MASK,
        threads=THREADS,
    )
    return _Program(_gpu.Shader("sim screen", source, "rrrrwu"), constants, rows.size)
