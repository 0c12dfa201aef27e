"""Parts a group of nodes into its kernel's form, which has no size in it, and its numbers."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from itertools import count
from math import prod
from typing import Any, NamedTuple

from tablab import _gpu
from tablab._engine.compiler import symbols
from tablab._engine.compiler.builder import Kernel
from tablab._engine.compiler.kernels import write_kernel
from tablab._engine.compiler.nodes import Node
from tablab._engine.compiler.schedule import Recipe
from tablab._engine.compiler.symbols import Symbol
from tablab._engine.memo import memoize
from tablab._engine.steps import Access, MapStep, Pattern, ReduceStep, RoutineStep, Step

# Past this many workgroups, each thread of a map takes several blocks.
_ENOUGH_WORKGROUPS = 4096
_MAX_BLOCKS_PER_THREAD = 4
# In multiply-adds, for one element. It bounds a dispatch's time, so it suits a sine or a load.
_WORK_PER_OP = 32


class SizedKernel(NamedTuple):
    """`numbers` are those that the kernel's symbols stand for."""

    kernel: Kernel
    workgroups: int
    work: int
    numbers: list[int]


class _Grid(NamedTuple):
    """How a kernel's threads cover its work, and the values that its template knows by name."""

    workgroups: int
    work: int
    parameters: Mapping[str, int | float]
    patterns: Mapping[str, Pattern]


@memoize
def sized_kernel(recipe: Recipe, steps: tuple[Step, ...]) -> SizedKernel:
    """`steps` has one for each of the recipe's nodes."""
    head, threads = steps[0], _gpu.get_device().workgroup_size
    workgroups, work, parameters, patterns = _grid(steps, threads)
    walks = [(each.sizes, each.strides) for step in steps for each in step.accesses if each.sizes]
    distinct = dict.fromkeys(walks)
    parts = [symbols.walk(*each) for each in (*patterns.values(), *distinct)]
    numbers = [head.size, *map(symbols.word, parameters.values())]
    for part in parts:
        numbers += part.numbers
    forms = [part.form for part in parts]
    shelf = _shelf(
        recipe,
        threads,
        head.size % 4 == 0,
        symbols.equalities(walks),
        *[_form_of(step) for step in steps],
        *parameters,
        *map(type, parameters.values()),
        *patterns,
        *forms,
    )
    if not shelf:
        places = count()
        size = Symbol(next(places), head.size % 4 == 0)
        named = {k: Symbol(next(places), None, isinstance(v, float)) for k, v in parameters.items()}
        filled = [symbols.filled(form, places) for form in forms]
        indexers = {name: Pattern(*each) for name, each in zip(patterns, filled, strict=False)}
        hidden = dict(zip(distinct, filled[len(patterns) :], strict=True))
        nodes = [
            Node(_without_sizes(step, size, hidden.__getitem__), *arguments)
            for step, arguments in zip(steps, recipe.arguments, strict=True)
        ]
        shelf.append(write_kernel(nodes, recipe.bound, threads, named, indexers))
    return SizedKernel(shelf[0], workgroups, work, numbers)


@lru_cache(4096)
def _shelf(*form: Hashable) -> list[Kernel]:
    return []


def _grid(steps: Sequence[Step], threads: int) -> _Grid:
    head = steps[0]
    if isinstance(head, RoutineStep):
        return _Grid(head.workgroups, head.work, head.parameters, head.patterns)
    size, work = head.size, head.size * len(steps) * _WORK_PER_OP
    reductions = [step for step in steps if isinstance(step, ReduceStep)]
    if not reductions:
        blocks = max(1, min(size // (4 * threads * _ENOUGH_WORKGROUPS), _MAX_BLOCKS_PER_THREAD))
        return _Grid(-(-size // (4 * threads * blocks)), work, {"size": size, "blocks": blocks}, {})
    geometry = reductions[0].geometry
    outputs = prod(geometry.kept[0])
    tiles = -(-outputs // (threads // geometry.lanes * geometry.abreast))
    parameters: dict[str, int | float] = {
        "outputs": outputs,
        "tiles": tiles,
        "length": prod(geometry.reduced[0]),
        "lanes": geometry.lanes,
        "chunk": geometry.chunk,
    }
    for number, step in enumerate(reductions):
        if step.divisor is not None:
            parameters[f"divisor{number}"] = step.divisor
    patterns = {"kept_index": Pattern(*geometry.kept), "reduced_index": Pattern(*geometry.reduced)}
    return _Grid(tiles * geometry.splits, work, parameters, patterns)


def _traits(step: Step) -> dict[str, Any]:
    """All that the writers of kernels may know of a step, but for its size and its accesses."""
    if isinstance(step, MapStep):
        return {"operation": step.operation, "compute": step.compute, "replaces": step.replaces}
    if isinstance(step, ReduceStep):
        geometry = step.geometry._replace(
            kept=((), ()), reduced=((), ()), lanes=0, splits=0, chunk=0
        )
        return {"operation": step.operation, "finish": step.finish, "geometry": geometry}
    assert isinstance(step, RoutineStep)
    return {
        "template": step.template,
        "constants": step.constants,
        "bindings": step.bindings,
        "numbers": step.numbers,
        "emit_width": step.emit_width,
        "in_place": step.in_place,
    }


def _form_of(step: Step) -> object:
    if step.kernel_form is None:
        accesses = [(each.kind, each.dtype, each.shift, not each.sizes) for each in step.accesses]
        shared = step.name, step.faults, len(step.reads)
        step.kernel_form = symbols.token(*shared, *accesses, *_traits(step).values())
    return step.kernel_form


def _without_sizes(step: Step, size: Symbol, hide: Callable[[Any], Any]) -> Step:
    """A step of the same class that has nothing but what its form tells."""

    def blind(access: Access) -> Access:
        sizes, strides = hide((access.sizes, access.strides)) if access.sizes else ((), ())
        return access._replace(sizes=sizes, strides=strides)

    bare = copy.copy(step)
    vars(bare).clear()
    vars(bare).update(_traits(step), name=step.name, faults=step.faults, size=size)
    bare.reads, bare.writes = tuple(map(blind, step.reads)), tuple(map(blind, step.writes))
    return bare
