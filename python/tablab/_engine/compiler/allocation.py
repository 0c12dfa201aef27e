"""The buffers for a schedule's new slots. Sizes are rounded, so near ones share an allocation."""

from __future__ import annotations

from collections import defaultdict, deque
from functools import lru_cache
from struct import Struct
from weakref import WeakKeyDictionary

import numpy as np

from tablab import _gpu
from tablab._engine import drift, tuning
from tablab._engine.compiler.schedule import Schedule
from tablab._engine.memo import memoize
from tablab._gpu.pool import Demand

# For each schedule, the bytes of its latest allocations that found the pool short.
_shortages: WeakKeyDictionary[Schedule, deque[int]] = WeakKeyDictionary()
_SHORTAGES_KEPT = 32
_MOST_ROOM = 2 << 20


class Allocation:
    """`output_sizes` has a buffer's size for each of the schedule's outputs.

    A slot that dies passes its buffer on. The buffers are in the order in which the pool gives
    them: by size, and those that are kept first.
    """

    def __init__(self, schedule: Schedule, *output_sizes: int) -> None:
        size_of, live = dict(zip(schedule.born, output_sizes, strict=True)), schedule.live
        sizes: list[int] = []
        buffers: dict[int, int] = {}
        free: dict[int, list[int]] = defaultdict(list)
        for slot in schedule.lifetimes:
            if slot < 0:
                free[sizes[buffers[~slot]]].append(buffers[~slot])
            elif spare := free[size := size_of[slot]]:
                buffers[slot] = spare.pop()
            else:
                buffers[slot] = len(sizes)
                sizes.append(size)
        kept = {buffer: slot for slot, buffer in buffers.items() if live[slot]}
        order = sorted([*kept, *(set(range(len(sizes))) - kept.keys())], key=sizes.__getitem__)
        places = dict(zip(order, range(len(order)), strict=True))
        self.sizes = sorted(sizes)
        # For each slot that outlives the plan, the place and the size of its buffer.
        self.kept = [(slot, places[buffer], sizes[buffer]) for buffer, slot in kept.items()]
        self.temporary = [place for buffer, place in places.items() if buffer not in kept]
        self.demand = Demand(sizes, list(map(sizes.__getitem__, kept)))
        # From a program's sources to its fillers, which `pack` writes but for the pipelines.
        fixed, count = len(schedule.uses) + schedule.data_bytes // 4, len(schedule.inputs)
        own = [fixed + places[buffer] for buffer in buffers.values()]
        inputs = range(fixed + len(sizes), fixed + len(sizes) + count)
        self.fillers = np.array([*range(fixed), *own, *inputs], np.intp)
        self.pack = Struct(f"={schedule.data_bytes}s{len(sizes) + count}I").pack_into
        self._schedule = schedule

    def may_be_larger(self) -> bool:
        """Whether larger buffers should serve where the pool is short.

        They should while the schedule's sizes jump about, but not while they grow or stay.
        """
        earlier = _shortages.setdefault(self._schedule, deque(maxlen=_SHORTAGES_KEPT))
        nbytes = self.demand.bytes
        jumps = bool(earlier) and nbytes <= max(earlier) and list(earlier)[-3:] != [nbytes] * 3
        earlier.append(nbytes)
        return jumps and len(set(earlier)) > 1


allocation_for = lru_cache(2048)(Allocation)


@memoize
def buffer_size(nbytes: int) -> int:
    """A small size that is first met while sizes change gets room, so that it shares buffers."""
    size = _gpu.get_device().buffer_size(nbytes)
    if size > 8 * _MOST_ROOM or not drift.is_on():
        return size
    step = min(tuning.power_of_two_above(size), _MOST_ROOM)
    return -(-size // step) * step
