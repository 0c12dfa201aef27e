"""Batches from a dataset."""

from __future__ import annotations

import contextlib
import copy
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from tablab.torch._random.generator import Generator
from tablab.torch.utils.data._collate import default_collate, default_convert
from tablab.torch.utils.data._workers import Worker
from tablab.torch.utils.data.dataset import IterableDataset, collated_batch, samples_at
from tablab.torch.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    draw_seed,
)

_Sample = TypeVar("_Sample", covariant=True)
_FIXED = ("batch_size", "batch_sampler", "sampler", "drop_last", "dataset", "persistent_workers")


class DataLoader(Generic[_Sample]):
    """Loads in this process. The options for pinning memory and for waiting have no effect."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        if num_workers < 0:
            raise ValueError("num_workers option should be non-negative")
        ordered = shuffle or sampler is not None
        if isinstance(dataset, IterableDataset):
            if ordered or batch_sampler is not None:
                raise ValueError(
                    "DataLoader with IterableDataset: expected unspecified shuffle, sampler and "
                    "batch_sampler options"
                )
        elif sampler is None:
            sampler = (
                RandomSampler(dataset, generator=generator)
                if shuffle
                else SequentialSampler(dataset)
            )
        elif shuffle:
            raise ValueError("sampler option is mutually exclusive with shuffle")
        if batch_sampler is not None:
            if batch_size != 1 or ordered or drop_last:
                raise ValueError(
                    "batch_sampler option is mutually exclusive with batch_size, shuffle, sampler, "
                    "and drop_last"
                )
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(
                dataset if sampler is None else sampler, batch_size, drop_last
            )
        elif drop_last:
            raise ValueError("batch_size=None option is mutually exclusive with drop_last")
        self.dataset = dataset
        self.batch_size = batch_size
        self.sampler: Any = sampler
        self.batch_sampler: Any = batch_sampler
        self.num_workers = num_workers
        self.collate_fn = collate_fn or (
            default_convert if batch_sampler is None else default_collate
        )
        self.pin_memory = pin_memory
        self.drop_last = drop_last
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.multiprocessing_context = multiprocessing_context
        self.generator = generator
        self.prefetch_factor = prefetch_factor or (2 if num_workers else None)
        self.persistent_workers = persistent_workers
        self.pin_memory_device = pin_memory_device
        self.in_order = in_order
        self._workers: list[Worker] = []

    def __setattr__(self, name: str, value: object) -> None:
        if name in _FIXED and "_workers" in vars(self):
            raise ValueError(f"{name} attribute should not be set after DataLoader is initialized")
        super().__setattr__(name, value)

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        return len(self.dataset if self._index_sampler is None else self._index_sampler)

    def __iter__(self) -> Iterator[Any]:
        if isinstance(self.dataset, IterableDataset):
            workers = self._start_workers()
            batches = self._take_turns(workers) if workers else self._stream(self.dataset)
            return _BaseDataLoaderIter(self, batches)
        indices = iter(self._index_sampler)
        workers = self._start_workers()
        if not workers:
            return _BaseDataLoaderIter(self, map(self._fetch, indices))
        # PyTorch sends workers their first indices at once, so that is when shuffling draws.
        indices = itertools.chain(list(itertools.islice(indices, 1)), indices)
        return _BaseDataLoaderIter(self, map(self._fetch_as, itertools.cycle(workers), indices))

    def _start_workers(self) -> list[Worker]:
        if self._workers:
            return self._workers
        # Drawn even with no workers to seed, as in PyTorch.
        base_seed = draw_seed(self.generator)
        workers = []
        for number in range(self.num_workers):
            iterable = isinstance(self.dataset, IterableDataset)
            dataset = copy.copy(self.dataset) if iterable else self.dataset
            workers.append(Worker(number, self.num_workers, base_seed, dataset))
            if self.worker_init_fn is not None:
                with workers[-1]:
                    self.worker_init_fn(number)
        if self.persistent_workers:
            self._workers = workers
        return workers

    def _fetch(self, index: Any) -> Any:
        if self.batch_sampler is None:
            return self.collate_fn(self.dataset[index])
        if self.collate_fn is default_collate and isinstance(index, list):
            batch = collated_batch(self.dataset, index)
            if batch is not None:
                return batch
        return self.collate_fn(samples_at(self.dataset, index))

    def _fetch_as(self, worker: Worker, index: Any) -> Any:
        with worker:
            return self._fetch(index)

    def _stream(self, dataset: Iterable[Any]) -> Iterator[Any]:
        if self.batch_size is not None:
            dataset = BatchSampler(dataset, self.batch_size, self.drop_last)
        yield from map(self.collate_fn, dataset)

    def _take_turns(self, workers: list[Worker]) -> Iterator[Any]:
        waiting = deque((worker, self._stream(worker.dataset)) for worker in workers)
        while waiting:
            worker, batches = waiting.popleft()
            with contextlib.suppress(StopIteration):
                with worker:
                    batch = next(batches)
                waiting.append((worker, batches))
                yield batch


class _BaseDataLoaderIter:
    """An iterator with a length, which progress bars ask for."""

    def __init__(self, loader: DataLoader[Any], batches: Iterator[Any]) -> None:
        self._loader = loader
        self._batches = batches

    def __iter__(self) -> _BaseDataLoaderIter:
        return self

    def __next__(self) -> Any:
        return next(self._batches)

    def __len__(self) -> int:
        return len(self._loader)


class _MultiProcessingDataLoaderIter(_BaseDataLoaderIter):
    """Libraries test for this kind, whose workers they must stop. None is ever made."""
