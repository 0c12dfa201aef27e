"""Times the GPU in short steps, for `tuning`: how many cores it has, and each tile's speed."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Generator, Iterator
from functools import partial
from itertools import islice

from tablab import _gpu
from tablab._engine import subgroup_matrices, tape, tile_trials, tuning
from tablab._engine.subgroup_matrices import MatrixTile
from tablab._gpu import wgsl

# Long enough that the wait for the GPU is a small part, and short enough for a cell to wait out.
_SAMPLE_SECONDS = 0.004
_ROUNDS = 5
_NOISE = 0.1
_MOST_GROUPS = 4096
_LENGTH = 2048

_under_way: dict[int, Iterator[None]] = {}


def take_step() -> bool:
    """Make one short measurement, if any is needed. False once there is nothing left to do."""
    if tuning.measured():
        return False
    generation = _gpu.get_device().generation
    steps = _under_way.pop(generation, None) or _measure()
    for _ in islice(steps, 1):
        _under_way[generation] = steps
    return True


def _measure() -> Iterator[None]:
    cores = yield from _count_cores()
    # Whole rounds of the largest tiles, so that no core idles at the end.
    rows, columns = 128 * cores // 4, 128 * 16
    products = {}
    tiles: list[tile_trials.AnyTile] = [*tuning.fitting(tuning.TILES), *subgroup_matrices.tiles()]
    for tile in tiles:
        yield from _compiling(tile)
    for tile in tiles:
        yield
        if tile_trials.is_sound(tile):
            products[tile] = partial(tile_trials.product_of_ones, tile, rows, columns, _LENGTH)
    # Whatever else the machine does can only add time, so the least counts.
    times = dict.fromkeys(products, math.inf)
    for _ in range(_ROUNDS):
        yield
        times = {tile: min(times[tile], _seconds(product())) for tile, product in products.items()}
    best = min((x for tile, x in times.items() if not isinstance(tile, MatrixTile)), default=1.0)
    rates = {tile.name: _unless_close(best / x, tile.rate) for tile, x in times.items()}
    tuning.remember({"cores": cores, **rates})
    tape.forget_plans()


def _unless_close(measured: float, guess: float) -> float:
    """Noise should not change a choice of tile, and with it the rounding of results."""
    return guess if math.isclose(measured, guess, rel_tol=_NOISE) else round(measured, 2)


def _compiling(tile: tile_trials.AnyTile) -> Iterator[None]:
    """Waiting for a compiler would hold up the next cell."""
    device = _gpu.get_device()
    tile_trials.compile_ahead(tile)
    while device.pipelines.compiling:
        yield
        device.synchronize()


def _count_cores() -> Generator[None, None, int]:
    """A workgroup keeps one core busy, so many take longer only once they outnumber the cores."""
    device = _gpu.get_device()
    shader = _gpu.Shader("busy", wgsl.render("engine/busy", threads=device.workgroup_size), "w")
    output = device.allocate(16)
    device.pipelines.prepare(shader)
    yield

    def seconds(groups: int, turns: int) -> float:
        return min(
            _once(partial(device.dispatch, shader, [groups], [output], [turns])) for _ in "ab"
        )

    wait, turns, groups = seconds(1, 0), 256, 4
    while seconds(1, turns) - wait < _SAMPLE_SECONDS / 2:
        turns *= 2
    while groups < _MOST_GROUPS and seconds(groups, turns) - wait < 4 * (seconds(1, turns) - wait):
        groups *= 2
        yield
    many = one = math.inf
    for _ in range(_ROUNDS):
        yield
        many, one = min(many, seconds(8 * groups, turns // 8)), min(one, seconds(1, turns))
    cores = max(round(groups * (one - wait) / (many - wait)), 1)
    # Three bits' worth, so that noise does not change how work is split.
    unit = 1 << max(cores.bit_length() - 3, 0)
    return round(cores / unit) * unit


def _once(work: Callable[[], object], times: int = 1) -> float:
    started = time.perf_counter()
    for _ in range(times):
        result = work()
        tape.flush(start=False)
        del result
    _gpu.get_device().synchronize()
    return time.perf_counter() - started


def _seconds(work: Callable[[], object]) -> float:
    first = min(_once(work), _once(work))
    more = min(int(2 * _SAMPLE_SECONDS / first), 32)
    return max(_once(work, 1 + more) - first, first / 4) / more if more > 1 else first
