"""The part of a DataLoader that makes batches, of which each worker has a copy."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tablab.torch.utils.data._collate import default_collate
from tablab.torch.utils.data.dataset import collated_batch, samples_at

# What `fetch` gives when an iterable dataset has no more.
END = object()


def started(source: Iterable[Any]) -> Iterator[Any]:
    """`iter(source)`, behind a wrapper: its own `__iter__` may shuffle and start again."""
    return itertools.chain(map(next, itertools.repeat(iter(source))))


@dataclasses.dataclass
class Fetcher:
    """With `is_batched`, an index is a list of them. `batch_size` is for iterable datasets."""

    dataset: Any
    collate: Callable[[Any], Any]
    worker_init: Callable[[int], None] | None
    is_batched: bool
    batch_size: int | None
    drop_last: bool
    _batches: Iterator[Any] | None = None

    @property
    def makes_new_batches(self) -> bool:
        return self.is_batched and self.collate is default_collate

    def initialize(self, worker: int) -> None:
        if self.worker_init is not None:
            self.worker_init(worker)

    def rewind(self) -> None:
        self._batches = self.stream()

    def stream(self) -> Iterator[Any]:
        """It is no generator, so that a program can skip a batch that raises."""
        samples = started(self.dataset)
        if (size := self.batch_size) is None:
            return map(self.collate, samples)
        batches = iter(lambda: list(itertools.islice(samples, size)), [])
        kept = (lambda batch: len(batch) == size) if self.drop_last else None
        return map(self.collate, filter(kept, batches))

    def fetch(self, index: Any) -> Any:
        """The batch at this index, or after `rewind` the next of the stream."""
        if self._batches is not None:
            return next(self._batches, END)
        if not self.is_batched:
            return self.collate(self.dataset[index])
        if self.collate is default_collate and isinstance(index, list):
            batch = collated_batch(self.dataset, index)
            if batch is not None:
                return batch
        return self.collate(samples_at(self.dataset, index))
