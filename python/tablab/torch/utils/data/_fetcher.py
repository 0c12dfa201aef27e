"""The part of a DataLoader that makes batches, of which each worker has a copy."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from tablab.torch.utils.data._collate import default_collate
from tablab.torch.utils.data.dataset import collated_batch, samples_at
from tablab.torch.utils.data.sampler import BatchSampler

# What `fetch` gives when an iterable dataset has no more.
END = object()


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
        samples = self.dataset
        if self.batch_size is not None:
            samples = BatchSampler(samples, self.batch_size, self.drop_last)
        yield from map(self.collate, samples)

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
