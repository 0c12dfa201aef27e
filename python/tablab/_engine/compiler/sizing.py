"""Finds a kernel for each of a schedule's groups, and where a plan finds the numbers for them."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from tablab import _gpu
from tablab._engine.compiler.builder import Kernel
from tablab._engine.compiler.guards import Guards
from tablab._engine.compiler.kernels import leader_of, write_kernel
from tablab._engine.compiler.nodes import Extent, Node, Outline, places_of
from tablab._engine.compiler.schedule import Recipe, schedule_of
from tablab._engine.compiler.symbols import with_symbols
from tablab._engine.forms import SIZE, WORK, WORKGROUPS, Form, RoutineForm

# In multiply-adds, for one element. It bounds a dispatch's time, so it suits a sine or a load.
_WORK_PER_OP = 32


class Sizing:
    """It serves each tape of this outline whose numbers pass its `guards`.

    `workgroups` and `outputs` are places among those numbers, for each of the schedule's uses and
    outputs. A use's work is the number at `works`, times its weight.
    """

    def __init__(self, outline: Outline, extent: Extent, live: bytes, numbers: list[int]) -> None:
        device = _gpu.get_device()
        self.places = places = places_of([each for each in outline if not isinstance(each, int)])
        forms, starts = places.parts, places.starts
        self.schedule, comparer = schedule_of(outline, extent, live, places, numbers)
        self.kernels: list[Kernel] = []
        grids = []
        for recipe, nodes, _, _ in self.schedule.uses:
            own = [forms[node] for node in nodes]
            traits = device.workgroup_size, device.has_exact_float16, comparer.walks_alike(nodes)
            self.kernels.append(_kernel(recipe, *traits, *own))
            leader = nodes[leader_of(own)]
            is_routine = isinstance(own[0], RoutineForm)
            work, weight = (WORK, 1) if is_routine else (SIZE, len(own) * _WORK_PER_OP)
            grids.append((starts[leader] + WORKGROUPS, starts[leader] + work, weight))
        self.workgroups, self.works, self.weights = np.array(grids, np.intp).reshape(-1, 3).T.copy()
        outputs = [starts[n] + forms[n].first_output + which for n, which in self.schedule.outputs]
        self.outputs = np.array(outputs, np.intp)
        self.guards = Guards(comparer)


@lru_cache(4096)
def _kernel(
    recipe: Recipe, threads: int, has_exact_float16: bool, alike: tuple[int, ...], *forms: Form
) -> Kernel:
    pairs = zip(with_symbols(forms, alike), recipe.arguments, strict=True)
    return write_kernel([Node(form, *each) for form, each in pairs], recipe.bound, threads)
