"""GPU buffers that go back to a capped pool when Python drops the last reference to them."""

from __future__ import annotations

from bisect import insort
from collections.abc import Sequence

from tablab._gpu.stream import Batch

SMALLEST_BYTES = 256
_SPARE_BYTES = 64 << 20


def size_class(nbytes: int) -> int:
    """Round up by at most an eighth, so that near sizes share buffers."""
    if nbytes <= SMALLEST_BYTES:
        return SMALLEST_BYTES
    step = max(SMALLEST_BYTES, 1 << ((nbytes - 1).bit_length() - 4))
    return -(-nbytes // step) * step


class Demand:
    """The sizes of the buffers that some work needs, and of those that outlive it."""

    def __init__(self, needed: Sequence[int], kept: Sequence[int]) -> None:
        self.needed = [(size, slice(needed.count(size))) for size in sorted(set(needed))]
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
        self._pool.release(self.id, self.size)


class BufferPool:
    def __init__(self, batch: Batch, poisoned: dict[int, Exception]) -> None:
        self._batch = batch
        self._poisoned = poisoned
        self._next_id = 1
        self._sizes: dict[int, int] = {}
        # Lowest id first: a steady loop then meets the same buffers, and reuses its bind groups.
        self._free: dict[int, list[int]] = {}
        self._last_used: dict[int, int] = {}
        self._clock = 0
        self._high_water = 0
        self.bytes_in_use = 0
        self.bytes_held = 0
        self.peak_bytes_in_use = self.peak_bytes_held = 0
        self.allocations = 0

    def reuse(self, size: int) -> int:
        """Take a free buffer of this size class. Zero means that there is none."""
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
        self._clock = clock = self._clock + 1
        try:
            for size, wanted in demand.needed:
                identifiers += free_lists[size][wanted]
                self._last_used[size] = clock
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
        self._count_in_use(size)
        self._high_water = max(self._high_water, self.peak_bytes_in_use)
        self.trim(self._high_water * 5 // 4 + _SPARE_BYTES - self.bytes_in_use)
        identifier = self.new_id()
        self._sizes[identifier] = size
        self._free.setdefault(size, [])
        self.bytes_held += size
        self.peak_bytes_held = max(self.peak_bytes_held, self.bytes_held)
        self.allocations += 1
        self._batch.create_buffer(identifier, size)
        return identifier

    def new_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1

    def release(self, identifier: int, size: int) -> None:
        if self._poisoned:
            self._poisoned.pop(identifier, None)
        if identifier in self._sizes:
            self.bytes_in_use -= size
            insort(self._free[size], identifier)

    def trim(self, keep_bytes: int = 0) -> None:
        """Destroy free buffers, longest unused first, until at most `keep_bytes` are free."""
        spare = sum(size * len(free) for size, free in list(self._free.items()))
        if spare <= keep_bytes:
            return
        for size in sorted(self._free, key=lambda size: self._last_used.get(size, 0)):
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
        self.bytes_in_use = self.bytes_held = self._high_water = 0

    def owns(self, identifier: int) -> bool:
        return identifier in self._sizes

    def _count_in_use(self, size: int) -> None:
        self.bytes_in_use += size
        if self.bytes_in_use > self.peak_bytes_in_use:
            self.peak_bytes_in_use = self.bytes_in_use

    def _destroy(self, identifier: int) -> None:
        self.bytes_held -= self._sizes.pop(identifier)
        self._batch.destroy_buffer(identifier)
