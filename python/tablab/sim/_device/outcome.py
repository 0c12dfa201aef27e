"""Results that stay on the GPU until they are asked for, and statistics that never leave it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from tablab._gpu import Buffer, Device, Shader, wgsl
from tablab.sim._device.inputs import download, upload
from tablab.sim._device.script import dispatch
from tablab.sim._problem import Hits, Outcome, Problem
from tablab.sim._trace.node import Array, Shape

if TYPE_CHECKING:
    from tablab._engine.array import Array as EngineArray

# A workgroup for each saved value would idle with fewer members than this.
_FEW_MEMBERS = 32
# Mesa's software adapter silently leaves every loop after 65,535 turns in one thread.
_MOST_ON_SOFTWARE = 1 << 21
_VALUES_PER_DISPATCH = 1 << 28
_READ_WHOLE = 1 << 13


@cache
def shader_of(template: str, access: str, threads: int, kind: str = "") -> Shader:
    source = wgsl.render(f"sim/{template}", threads=threads, kind=kind)
    return Shader(f"sim {kind or template}", source, access)


@lru_cache(maxsize=64)
def view_of(
    sizes: Shape, members_first: bool, shape: Shape, members: int, *part: int
) -> Callable[[Buffer], EngineArray]:
    from tablab._engine import array, dtypes, layout, views

    whole = layout.dense(sizes, dtypes.float32, True, (2, 0, 1) if members_first else (2, 1, 0))
    model = array.Array(array.Storage(whole.nbytes, -1, None), whole, 0)
    model = views.narrow(views.narrow(model, 0, 0, members), 1, part[0], len(range(*part)), part[2])
    shaped = views.reshape(model, (*shape, sizes[2]))
    assert shaped is not None

    def of(buffer: Buffer) -> EngineArray:
        storage = array.Storage(whole.nbytes, -1, None)
        storage.buffer = buffer
        return array.Array(storage, shaped.layout, shaped.offset)

    return of


class DeviceOutcome(Outcome):
    """`output` is (saves, states, members), or with `members_first` (saves, members, states).

    The kernels report through `_flags`, which start at zero.
    """

    device = "gpu"
    members_first = False

    def __init__(self, device: Device, problem: Problem) -> None:
        self._gpu, self._problem = device, problem
        self._members, self._size = problem.sweep.members, problem.system.size
        self._saves = problem.settings.schedule.saves

    def _make_output(self, values: int, flags: int) -> None:
        device, quads = self._gpu, -(-values // 4)
        self.output, self._flags = device.allocate(16 * quads), device.allocate(4 * flags)
        threads = device.workgroup_size
        grid = device.linear_grid(-(-max(quads, flags) // threads))
        buffers = [self.output, self._flags]
        dispatch(device, shader_of("fill", "ww", threads), grid, buffers, [quads, flags])

    def states(self) -> Array:
        if self.members_first:
            shape = (self._saves, self._members, self._size)
            return download(self._gpu, self.output, shape).transpose(1, 2, 0)
        return download(self._gpu, self.output, (self._saves, self._size, self._members)).T

    def sample(self, saves: Array, members: Array) -> Array:
        if self._saves * self._size * self._members <= _READ_WHOLE:
            return super().sample(saves, members)
        gpu, shape = self._gpu, (self._size, len(saves), len(members))
        member_stride, stride = (self._size, 1) if self.members_first else (1, self._members)
        firsts = saves[:, None] * (self._size * self._members) + members * member_stride
        results, count = gpu.allocate(4 * prod(shape)), prod(shape)
        buffers = [self.output, upload(gpu, firsts.astype(np.uint32)), results]
        shader = shader_of("sample", "rrw", gpu.workgroup_size)
        grid = gpu.linear_grid(-(-count // gpu.workgroup_size))
        gpu.dispatch(shader, grid, buffers, [count, firsts.size, stride])
        return download(gpu, results, shape)

    def as_array(self, shape: Shape, part: slice, members: int | None = None) -> EngineArray:
        """`states()[:members, part]` as (*shape, times), left where they are."""
        sizes = (self._members, self._size, self._saves)
        view = view_of(
            sizes, self.members_first, shape, members or sizes[0], *part.indices(self._size)
        )
        return view(self.output)

    def hits(self) -> Hits:
        nothing = np.zeros((self._members, 0))
        return Hits(nothing, nothing, nothing)

    def moments(self) -> tuple[Array, Array, Array]:
        if self._prefers_host:
            return super().moments()
        results = self._gpu.allocate(12 * self._saves * self._size)
        self._over_members("moments", results, self._saves * self._size)
        counts, mean, squares = download(self._gpu, results, (self._saves, self._size, 3)).T
        count = counts.view(np.uint32).astype(np.int64)
        return count, np.where(count > 0, mean, np.nan), squares

    def ranked(self, ranks: Array) -> Array:
        if self._prefers_host:
            return super().ranked(ranks)
        tasks = ranks.transpose(0, 2, 1).astype(np.uint32)
        results = upload(self._gpu, tasks)
        self._over_members("ranks", results, tasks.size)
        return download(self._gpu, results, tasks.shape).transpose(0, 2, 1)

    @property
    def _prefers_host(self) -> bool:
        is_too_many = self._gpu.adapter.is_software and self._members > _MOST_ON_SOFTWARE
        return self._members < _FEW_MEMBERS or is_too_many

    def _over_members(self, kind: str, results: Buffer, tasks: int) -> None:
        gpu = self._gpu
        shader = shader_of("statistics", "ru", gpu.workgroup_size, kind)
        strides = (self._size, 1) if self.members_first else (1, self._members)
        sizes = (self._saves * self._size, self._members, self._size, *strides)
        batch = min(max(_VALUES_PER_DISPATCH // self._members, 1), 0xFFFF)
        for first in range(0, tasks, batch):
            grid = [min(batch, tasks - first)]
            gpu.dispatch(shader, grid, [self.output, results], [first, *sizes])
            gpu.submit()
