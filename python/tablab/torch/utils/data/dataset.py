"""Datasets, and ways to join and split them."""

from __future__ import annotations

import itertools
import math
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

import tablab.torch as torch
from tablab.torch._graph import user_level
from tablab.torch._random.generator import Generator
from tablab.torch._tensor import Tensor

_Sample = TypeVar("_Sample", covariant=True)


def collated_batch(dataset: Any, indices: Sequence[Any]) -> Any:
    """What `default_collate` makes of these samples, if the dataset has a quicker way, or None.

    The way is a `_collated` method. It counts only beside the `__getitem__` that it stands for,
    so a subclass that changes how samples are made is read one sample at a time.
    """
    for owner in type(dataset).__mro__:
        if "_collated" in vars(owner):
            plain = len(indices) and all(type(index) is int for index in indices)
            return dataset._collated(indices) if plain else None
        if "__getitem__" in vars(owner) or "__getitems__" in vars(owner):
            break
    return None


def samples_at(dataset: Any, indices: Sequence[Any]) -> Any:
    if fetch := getattr(dataset, "__getitems__", None):
        return fetch(indices)
    return [dataset[index] for index in indices]


class Dataset(Generic[_Sample]):
    def __getitem__(self, index: Any) -> _Sample:
        raise NotImplementedError("Subclasses of Dataset should implement __getitem__.")

    def __add__(self, other: Any) -> Dataset[_Sample]:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[_Sample], Iterable[_Sample]):
    def __add__(self, other: Any) -> Dataset[_Sample]:
        return ChainDataset([self, other])


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    def __init__(self, *tensors: Tensor) -> None:
        if any(tensor.size(0) != tensors[0].size(0) for tensor in tensors):
            raise AssertionError("Size mismatch between tensors")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])

    def _collated(self, indices: Sequence[int]) -> list[Tensor] | None:
        if min(indices) < 0 or max(indices) >= len(self):
            return None
        rows = torch.from_numpy(np.array(indices, np.int64))
        return [tensor.index_select(0, rows.to(tensor.device)) for tensor in self.tensors]


class StackDataset(Dataset[Any]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if bool(args) == bool(kwargs):
            raise ValueError("Pass at least one dataset, either all by position or all by name")
        lengths = {len(dataset) for dataset in args or kwargs.values()}
        if len(lengths) > 1:
            raise ValueError("Size mismatch between datasets")
        self.datasets = args or kwargs
        self._length = lengths.pop()

    def __getitem__(self, index: Any) -> Any:
        if isinstance(self.datasets, dict):
            return {name: dataset[index] for name, dataset in self.datasets.items()}
        return tuple(dataset[index] for dataset in self.datasets)

    def __len__(self) -> int:
        return self._length


class ConcatDataset(Dataset[_Sample]):
    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not self.datasets:
            raise AssertionError("datasets should not be an empty iterable")
        if any(isinstance(dataset, IterableDataset) for dataset in self.datasets):
            raise AssertionError("ConcatDataset does not support IterableDataset")
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]

    def __getitem__(self, index: int) -> Any:
        if index < -len(self):
            raise ValueError("absolute value of index should not exceed dataset length")
        if index < 0:
            index = index + len(self)
        part = bisect_right(self.cumulative_sizes, index)
        return self.datasets[part][index - (self.cumulative_sizes[part - 1] if part else 0)]


class ChainDataset(IterableDataset[Any]):
    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = datasets

    def __iter__(self) -> Iterator[Any]:
        for dataset in self.datasets:
            if not isinstance(dataset, IterableDataset):
                raise AssertionError("ChainDataset only supports IterableDataset")
            yield from dataset

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


class Subset(Dataset[_Sample]):
    def __init__(self, dataset: Any, indices: Sequence[Any]) -> None:
        self.dataset = dataset
        self.indices = indices

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, list):
            return self.dataset[[self.indices[position] for position in index]]
        return self.dataset[self.indices[index]]

    def __getitems__(self, indices: Sequence[int]) -> Any:
        if type(self).__getitem__ is not Subset.__getitem__:
            return [self[index] for index in indices]
        return samples_at(self.dataset, [self.indices[index] for index in indices])

    def __len__(self) -> int:
        return len(self.indices)

    def _collated(self, indices: Sequence[int]) -> Any:
        if isinstance(self.indices, (Tensor, np.ndarray)):
            array: Any = self.indices
            return collated_batch(self.dataset, array[list(indices)].tolist())
        return collated_batch(self.dataset, [self.indices[index] for index in indices])


def _lengths_from_fractions(fractions: Sequence[float], total: int) -> list[int]:
    for index, fraction in enumerate(fractions):
        if not 0 <= fraction <= 1:
            raise ValueError(f"Fraction at index {index} is not between 0 and 1")
    lengths = [math.floor(total * fraction) for fraction in fractions]
    for index in range(total - sum(lengths)):
        lengths[index % len(lengths)] += 1
    if 0 in lengths:
        warnings.warn(f"Length of split at index {lengths.index(0)} is 0.", stacklevel=user_level())
    return lengths


def random_split(
    dataset: Any, lengths: Sequence[Any], generator: Generator | None = None
) -> list[Subset[Any]]:
    """Split into parts of these lengths, or of these fractions if they sum to one."""
    if math.isclose(sum(lengths), 1) and sum(lengths) <= 1:
        lengths = _lengths_from_fractions(lengths, len(dataset))
    if sum(lengths) != len(dataset):
        raise ValueError("Sum of input lengths does not equal the length of the input dataset!")
    device = "cpu" if generator is None else generator.device
    order = torch.randperm(len(dataset), generator=generator, device=device).tolist()
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [Subset(dataset, order[start:end]) for start, end in bounds]
