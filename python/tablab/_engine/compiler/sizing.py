"""Parts a group of nodes into its kernel's form, which has no size in it, and its numbers."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, count, starmap
from math import prod
from operator import attrgetter, itemgetter
from struct import Struct
from typing import Any, NamedTuple

from tablab import _gpu
from tablab._engine.compiler import symbols
from tablab._engine.compiler.builder import Kernel
from tablab._engine.compiler.kernels import write_kernel
from tablab._engine.compiler.nodes import Node
from tablab._engine.compiler.schedule import Recipe
from tablab._engine.compiler.symbols import Symbol
from tablab._engine.layout import Shape
from tablab._engine.memo import memoize
from tablab._engine.steps import Access, Pattern, ReduceStep, RoutineStep, Step

# Past this many workgroups, each thread of a map takes several blocks.
_ENOUGH_WORKGROUPS = 4096
_MAX_BLOCKS_PER_THREAD = 4
# In multiply-adds, for one element. It bounds a dispatch's time, so it suits a sine or a load.
_WORK_PER_OP = 32

_accesses_of, _form_of, _walk_of = attrgetter("accesses"), attrgetter("form"), itemgetter(2, 3)
_pack_part = Struct("<2q").pack


class SizedKernel(NamedTuple):
    """The kernel runs in `parts` dispatches, each of so much `work`.

    `numbers` take two words each. They are those that the kernel's symbols stand for, and then
    each dispatch's first workgroup and its count of them.
    """

    kernel: Kernel
    parts: int
    work: int
    numbers: bytes


# How a kernel's threads cover its work: the workgroups and the work, and then the parameters and
# the patterns that its template knows by name.
_Grid = tuple[int, int, Mapping[str, int | float], Mapping[str, Pattern]]


@memoize
def sized_kernel(recipe: Recipe, submit_work: int, *steps: Step) -> SizedKernel:
    """`steps` has one for each of the recipe's nodes."""
    device, size = _gpu.get_device(), steps[0].size
    workgroups, work, parameters, patterns = _grid(steps, device.workgroup_size)
    walks = list(map(_walk_of, chain.from_iterable(map(_accesses_of, steps))))
    distinct = dict.fromkeys(walks)
    forms, sizes = zip(*starmap(symbols.walk, (*patterns.values(), *distinct)), strict=True)
    known = _kernels(
        recipe,
        device.workgroup_size,
        device.has_exact_float16,
        size % 4 == 0,
        symbols.equalities(walks),
        *map(_form_of, steps),
        *parameters,
        *map(type, parameters.values()),
        *patterns,
        *forms,
    )
    if not known:
        known.append(_write(recipe, steps, parameters, [*patterns, *distinct], forms))
    kernel, pack = known[0]
    most = device.adapter.limits["maxComputeWorkgroupsPerDimension"]
    share = min(most, -(-workgroups // (1 + 2 * work // submit_work)))
    parts = -(-workgroups // share)
    numbers = pack(size, *parameters.values(), *chain.from_iterable(sizes))
    for first in range(0, workgroups, share):
        numbers += _pack_part(first, min(share, workgroups - first))
    return SizedKernel(kernel, parts, work // parts, numbers)


@lru_cache(4096)
def _kernels(*form: Hashable) -> list[tuple[Kernel, Callable[..., bytes]]]:
    return []


def _write(
    recipe: Recipe,
    steps: Sequence[Step],
    parameters: Mapping[str, int | float],
    walks: Sequence[str | tuple[Shape, Shape]],
    forms: Sequence[object],
) -> tuple[Kernel, Callable[..., bytes]]:
    """The kernel, and what packs its numbers. A walk is a pattern's name, or an access's."""
    places = count()
    size = Symbol(next(places), steps[0].size % 4 == 0)
    named = {k: Symbol(next(places), None, isinstance(v, float)) for k, v in parameters.items()}
    filled = {walk: symbols.filled(form, places) for walk, form in zip(walks, forms, strict=True)}
    patterns = {name: Pattern(*each) for name, each in filled.items() if isinstance(name, str)}
    nodes = [
        Node(_without_sizes(step, size, filled.__getitem__), *arguments)
        for step, arguments in zip(steps, recipe.arguments, strict=True)
    ]
    kernel = write_kernel(nodes, recipe.bound, _gpu.get_device().workgroup_size, named, patterns)
    floats = {symbol.place for symbol in named.values() if symbol.is_float}
    codes = ["f4x" if place in floats else "q" for place in range(next(places))]
    return kernel, Struct("<" + "".join(codes)).pack


def _grid(steps: Sequence[Step], threads: int) -> _Grid:
    head = steps[0]
    if isinstance(head, RoutineStep):
        return head.workgroups, head.work, head.parameters, head.patterns
    size, work = head.size, head.size * len(steps) * _WORK_PER_OP
    reductions = [step for step in steps if isinstance(step, ReduceStep)]
    if not reductions:
        blocks = max(1, min(size // (4 * threads * _ENOUGH_WORKGROUPS), _MAX_BLOCKS_PER_THREAD))
        return -(-size // (4 * threads * blocks)), work, {"size": size, "blocks": blocks}, {}
    geometry = reductions[0].geometry
    outputs = prod(geometry.kept[0])
    tiles = -(-outputs // (threads // geometry.lanes * reductions[0].abreast))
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
    return tiles * geometry.splits, work, parameters, patterns


def _without_sizes(step: Step, size: Symbol, hide: Callable[[Any], Any]) -> Step:
    """A step of the same class that has nothing but what its form tells."""

    def blind(access: Access) -> Access:
        sizes, strides = hide(_walk_of(access))
        return access._replace(sizes=sizes, strides=strides)

    bare = copy.copy(step)
    vars(bare).clear()
    vars(bare).update(step.form.traits, size=size)
    bare.reads, bare.writes = tuple(map(blind, step.reads)), tuple(map(blind, step.writes))
    return bare
