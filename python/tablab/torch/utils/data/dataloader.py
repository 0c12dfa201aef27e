"""Batches from a dataset."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from tablab.torch._random.generator import Generator
from tablab.torch.utils.data._collate import default_collate, default_convert
from tablab.torch.utils.data._fetcher import END, Fetcher, started
from tablab.torch.utils.data._workers import Worker
from tablab.torch.utils.data.dataset import IterableDataset
from tablab.torch.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    draw_seed,
)

_Sample = TypeVar("_Sample", covariant=True)
_collate_fn_t = Callable[[list[Any]], Any]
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
        fetcher = Fetcher(
            self.dataset,
            self.collate_fn,
            self.worker_init_fn,
            self.batch_sampler is not None,
            self.batch_size,
            self.drop_last,
        )
        if isinstance(self.dataset, IterableDataset):
            workers = self._start_workers(fetcher)
            return _BaseDataLoaderIter(self, _take_turns(workers) if workers else fetcher.stream())
        indices, are_running = started(self._index_sampler), bool(self._workers)
        workers = self._start_workers(fetcher)
        if not workers:
            return _BaseDataLoaderIter(self, map(fetcher.fetch, indices))
        # A sampler draws when PyTorch's does: again for new workers, and some batches ahead.
        if not are_running:
            indices = started(self._index_sampler)
        ahead = itertools.islice(indices, (self.prefetch_factor or 2) * len(workers))
        indices = _read_ahead(indices, deque(ahead))
        return _BaseDataLoaderIter(self, map(Worker.fetch, itertools.cycle(workers), indices))

    def _start_workers(self, fetcher: Fetcher) -> list[Worker]:
        if self._workers:
            for worker in self._workers:
                worker.forget_turns()
            return self._workers
        # Drawn even with no workers to seed, as in PyTorch.
        base_seed, count = draw_seed(self.generator), self.num_workers
        workers = [Worker(number, count, base_seed, fetcher) for number in range(count)]
        if self.persistent_workers:
            self._workers = workers
        return workers


def _read_ahead(indices: Iterator[Any], ahead: deque[Any]) -> Iterator[Any]:
    while ahead:
        ahead.extend(itertools.islice(indices, 1))
        yield ahead.popleft()


def _take_turns(workers: list[Worker]) -> Iterator[Any]:
    for worker in workers:
        worker.run(Fetcher.rewind)
    return map(_next_turn, itertools.repeat(deque(workers)))


def _next_turn(waiting: deque[Worker]) -> Any:
    while waiting:
        waiting.rotate(-1)
        if (batch := waiting[-1].fetch(None)) is not END:
            return batch
        waiting.pop()
    raise StopIteration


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
