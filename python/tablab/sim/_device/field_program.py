"""Builds the kernels that run a large system, parallel over its states."""

from __future__ import annotations

from typing import NamedTuple

from tablab._gpu import Shader, wgsl
from tablab.sim._device import formulas
from tablab.sim._device.ensemble_program import check_implicit_size
from tablab.sim._device.field_plan import runs_by_length, stored_nodes
from tablab.sim._device.index import Index, variable
from tablab.sim._device.inputs import Constants
from tablab.sim._device.lowering import Block, Scalar
from tablab.sim._device.wide import Watched, Wide
from tablab.sim._errors import NeedsCpuError
from tablab.sim._problem import SMALL_SYSTEM, Problem
from tablab.sim._trace.node import Node

_MOST_PASSES = 256
# A thread takes several cells of a cheap stencil: with one, a GPU waits on memory half the time.
_CELLS_PER_THREAD = 4
_CHEAP_STENCIL = 150
_COMBINE = {
    "add": "a + b",
    "multiply": "a * b",
    "maximum": "f32_max(a, b)",
    "minimum": "f32_min(a, b)",
}


class Kernel(NamedTuple):
    shader: Shader
    workgroups: int


class _Group(NamedTuple):
    length: int
    starts: list[int]
    lines: list[str]
    results: list[str]
    cost: int


class FieldProgram:
    def __init__(self, problem: Problem, threads: int, is_wide: bool) -> None:
        system, settings = problem.system, problem.settings
        method = self._method = settings.method
        check_implicit_size(problem)
        if settings.events:
            raise NeedsCpuError(f"events need a system of at most {SMALL_SYSTEM} states on the GPU")
        self._size, self._threads = system.size, threads
        self.constants = Constants(system.constant_shapes, [settings.atol.shape], is_wide)
        self._is_wide, self.is_watched = is_wide, False
        stored = stored_nodes(system.derivative)
        if len(stored) > _MOST_PASSES:
            raise NeedsCpuError(f"the model needs {len(stored)} passes over its arrays per stage")
        projection = problem.projection
        projected = [*dict.fromkeys([*stored_nodes(projection), projection])] if projection else []
        self.scratch_size = max(sum(node.size for node in nodes) for nodes in (stored, projected))
        self._scratch: dict[Node, int] = {}
        self._stage_cost = 0
        self._carries = settings.schedule.is_long
        # The carries are kept after the slopes.
        self.slope_arrays = method.stages + self._carries
        self._control_access = "r" if method.error else "u"
        # They leave the corrected state last in the scratch array, for `settle` to copy back.
        self.projecting = [self._pass(node) for node in projected]
        self._scratch = {}
        self.passes = [self._pass(node) for node in stored]

        runs = runs_by_length(system.derivative, len(method.tables))
        groups = [self._group(system.derivative, *entry) for entry in runs.items()]
        self._stage_cost += sum(group.length * (group.cost + 20) for group in groups)
        self.step_cost = self._stage_cost * method.stages
        cells = _CELLS_PER_THREAD if sum(group.cost for group in groups) < _CHEAP_STENCIL else 1
        self.stage_groups = -(-max(runs) // (threads * cells))
        tolerance = variable("i", 0, system.size) if settings.atol.ndim else Index(0)
        atol = self.constants.read(self.constants.first_extra, tolerance)
        self.stages = [self._stage(i, groups, cells, atol) for i in range(method.stages)]

        everywhere = -(-system.size // threads)
        swept_y0 = problem.sweep.rows.get("y0")
        self.begin = Kernel(self._shader("save", "begin", "uur", swept_y0=swept_y0), everywhere)
        if projected:
            offset = sum(node.size for node in projected[:-1])
            self.settle = Kernel(self._shader("save", "settle", "uur", offset=offset), everywhere)
        access = "uurrrr" if method.error else "uurrr"
        self.save = Kernel(self._shader("save", "save", access, slope_of=_stored_slope), everywhere)
        if method.error:
            control = self._shader("control", "control", "rru", stage_groups=self.stage_groups)
            self.control = Kernel(control, 1)

    def _shader(self, template: str, kind: str, access: str, **values: object) -> Shader:
        source = wgsl.render(
            f"sim/field_{template}",
            **formulas.template_values(self._method, self._is_wide),
            **values,
            kind=kind,
            size=self._size,
            scratch_size=self.scratch_size,
            threads=self._threads,
        )
        return Shader(f"sim {self._method.name} {kind}", source, "rr" + access)

    def _pass(self, node: Node) -> Kernel:
        source, columns = (
            (node.args[0], node.args[0].shape[-1]) if node.op == "reduce" else (node, 1)
        )
        row, column = variable("row", 0, node.size - 1), variable("column", 0, columns - 1)
        block, (result,) = self._lower(source, [row.affine(columns, 0).plus(column)])
        offset = sum(earlier.size for earlier in self._scratch)
        self._scratch[node] = offset
        self._stage_cost += source.size * (block.cost + 4)
        is_wide = columns >= self._threads
        shader = self._shader(
            "stage",
            "wide reduction" if is_wide else "pass",
            f"r{self._control_access}u",
            lines=block.lines,
            result=result,
            rows=node.size,
            columns=columns,
            offset=offset,
            combine=_COMBINE[node.detail if node.op == "reduce" else "add"],
        )
        return Kernel(shader, node.size if is_wide else -(-node.size // self._threads))

    def _lower(self, node: Node, positions: list[Index]) -> tuple[Block, list[str]]:
        block = (Wide if self._is_wide else Watched)(self._load, self._scratch)
        results = [block.flat(node, position) for position in positions]
        self.is_watched |= isinstance(block, Watched) and block.alarm is not None
        return block, results

    def _group(self, derivative: Node, length: int, starts: list[int]) -> _Group:
        cell = variable("cell", 0, length - 1)
        block, results = self._lower(derivative, [cell.affine(1, start) for start in starts])
        return _Group(length, starts, block.lines, results, block.cost)

    def _stage(self, stage: int, groups: list[_Group], cells: int, atol: str) -> Kernel:
        method = self._method
        is_last = stage == method.stages - 1
        rows = [table.b if is_last else table.a[stage + 1] for table in method.tables]
        shader = self._shader(
            "stage",
            "stage",
            f"r{self._control_access}rruu",
            stage=stage,
            is_last=is_last,
            carries=is_last and self._carries,
            ends_step=stage == method.stages - 1 - method.reuses_last_stage,
            measures_error=is_last and method.error is not None,
            groups=groups,
            cells=cells,
            stage_groups=self.stage_groups,
            atol=atol,
            combine=_COMBINE["add"],
            weights_of=lambda start: rows[start * len(rows) // self._size],
            slope_of=lambda j: "slope" if j == stage else _stored_slope(j),
        )
        return Kernel(shader, self.stage_groups)

    def _load(self, node: Node, position: Index) -> Scalar:
        if node in self._scratch:
            return f"scratch[scratch_element({position.affine(1, self._scratch[node])})]"
        match node.op:
            case "time":
                return "t"
            case "state":
                return f"source[element({position})]"
            case "noise":
                return f"noise({position})"
            case "swept":
                return f"swept_value({position.affine(1, node.detail)})"
        return self.constants.load(node, position)


def _stored_slope(stage: int) -> str:
    return f"slopes[slope_element({stage}u, i)]"
