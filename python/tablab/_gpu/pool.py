"""GPU buffers that go back to a capped pool when Python drops the last reference to them."""

from __future__ import annotations

from bisect import bisect, insort
from collections.abc import Sequence

from tablab._gpu.stream import Batch

SMALLEST_BYTES = 256
_SPARE_BYTES = 64 << 20
_MOST_OVERSIZE = 8


def size_class(nbytes: int) -> int:
    """Round up by at most an eighth, so that near sizes share buffers."""
    if nbytes <= SMALLEST_BYTES:
        return SMALLEST_BYTES
    step = max(SMALLEST_BYTES, 1 << ((nbytes - 1).bit_length() - 4))
    return -(-nbytes // step) * step


class Demand:
    """The sizes of the buffers that some work needs, and of those that outlive it."""

    def __init__(self, needed: Sequence[int], kept: Sequence[int]) -> None:
        self.sizes = sorted(set(needed))
        self.needed = [(size, slice(needed.count(size))) for size in self.sizes]
        self.kept = [(size, slice(kept.count(size))) for size in set(kept)]
        self.count = len(needed)
        self.bytes, self.kept_bytes = sum(needed), sum(kept)


class Buffer:
    __slots__ = ("__weakref__", "_pool", "id", "size")

    def __init__(self, pool: BufferPool, identifier: int, size: int) -> None:
        self._pool = pool
        self.id = identifier
        self.size = size

    def __del__(self) -> None:
        self._pool.release(self.id)


class BufferPool:
    def __init__(self, batch: Batch, poisoned: dict[int, Exception]) -> None:
        self._batch = batch
        self._poisoned = poisoned
        self._next_id = 1
        self._sizes: dict[int, int] = {}
        # Lowest id first: a steady loop then meets the same buffers, and reuses its bind groups.
        self._free: dict[int, list[int]] = {}
        self._classes: list[int] = []
        self._last_used: dict[int, int] = {}
        self._clock = 0
        self._high_water = 0
        self.bytes_in_use = 0
        self.bytes_held = 0
        self.peak_bytes_in_use = self.peak_bytes_held = 0
        self.allocations = 0

    def reuse(self, size: int, may_be_larger: bool = False) -> int:
        """Take a free buffer of this size class. Zero means that there is none.

        With `may_be_larger`, a full pool gives a larger one, and so need not destroy any.
        """
        if may_be_larger and not self._free.get(size) and self.bytes_held + size > self._cap():
            classes = self._classes
            larger = classes[bisect(classes, size) : bisect(classes, size * _MOST_OVERSIZE)]
            size = next(filter(self._free.get, larger), size)
        self._clock += 1
        self._last_used[size] = self._clock
        free = self._free.get(size)
        if not free:
            return 0
        self._count_in_use(size)
        return free.pop(0)

    def lend(self, demand: Demand) -> list[int] | None:
        """Free buffers in order of size, or None. Of each size, the first are those that are kept.

        The others stay free, so the work must be queued before anything else takes a buffer.
        """
        # Poison that reaches a buffer is cleared only by its release.
        if self._poisoned:
            return None
        free_lists = self._free
        identifiers: list[int] = []
        self._clock += 1
        self._last_used.update(dict.fromkeys(demand.sizes, self._clock))
        try:
            for size, wanted in demand.needed:
                identifiers += free_lists[size][wanted]
        except KeyError:
            return None
        if len(identifiers) < demand.count:
            return None
        for size, taken in demand.kept:
            del free_lists[size][taken]
        self.peak_bytes_in_use = max(self.peak_bytes_in_use, self.bytes_in_use + demand.bytes)
        self.bytes_in_use += demand.kept_bytes
        return identifiers

    def create(self, size: int) -> int:
        self._high_water = max(self._high_water, self.peak_bytes_in_use, self.bytes_in_use + size)
        self.trim(self._cap() - self.bytes_in_use - size)
        self._count_in_use(size)
        identifier = self.new_id()
        self._sizes[identifier] = size
        if size not in self._free:
            self._free[size], self._last_used[size] = [], self._clock
            insort(self._classes, size)
        self.bytes_held += size
        self.peak_bytes_held = max(self.peak_bytes_held, self.bytes_held)
        self.allocations += 1
        self._batch.create_buffer(identifier, size)
        return identifier

    def new_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1

    def release(self, identifier: int) -> None:
        if self._poisoned:
            self._poisoned.pop(identifier, None)
        if size := self._sizes.get(identifier):
            self.bytes_in_use -= size
            insort(self._free[size], identifier)

    def trim(self, keep_bytes: int = 0) -> None:
        """Destroy free buffers, longest unused first, until at most `keep_bytes` are free."""
        spare = self.bytes_held - self.bytes_in_use
        if spare <= keep_bytes:
            return
        for size in sorted(filter(self._free.get, self._classes), key=self._last_used.__getitem__):
            free = self._free[size]
            while free and spare > keep_bytes:
                self._destroy(free.pop())
                spare -= size

    def free_ids(self) -> set[int]:
        return set().union(*list(self._free.values()))

    def live_ids(self) -> set[int]:
        return self._sizes.keys() - self.free_ids()

    def discard(self, identifiers: set[int]) -> None:
        """Never hand these out again, because their creation may have failed."""
        self.trim()
        for identifier in identifiers & self._sizes.keys():
            self.bytes_in_use -= self._sizes[identifier]
            self._destroy(identifier)

    def forget_all(self) -> None:
        """The device is gone, and its buffers with it."""
        self._sizes.clear()
        self._free.clear()
        self._classes.clear()
        self.bytes_in_use = self.bytes_held = self._high_water = 0

    def owns(self, identifier: int) -> bool:
        return identifier in self._sizes

    def _cap(self) -> int:
        return self._high_water * 5 // 4 + _SPARE_BYTES

    def _count_in_use(self, size: int) -> None:
        self.bytes_in_use += size
        if self.bytes_in_use > self.peak_bytes_in_use:
            self.peak_bytes_in_use = self.bytes_in_use

    def _destroy(self, identifier: int) -> None:
        self.bytes_held -= self._sizes.pop(identifier)
        self._batch.destroy_buffer(identifier)
