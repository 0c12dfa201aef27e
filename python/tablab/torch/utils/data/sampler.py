"""The orders in which a dataset is read. Random ones draw exactly what PyTorch's draw."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

import tablab.torch as torch
from tablab.torch._random.generator import Generator

_Index = TypeVar("_Index", covariant=True)
_DRAWS_AT_ONCE = 32


def _check_positive(name: str, value: object) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value <= 0:
        raise ValueError(f"{name} should be a positive integer value, but got {name}={value}")


def _drawn_by(generator: Generator | None) -> dict[str, Any]:
    return {"generator": generator, "device": "cpu" if generator is None else generator.device}


def draw_seed(generator: Generator | None) -> int:
    device = _drawn_by(generator)["device"]
    return int(torch.empty((), dtype=torch.int64, device=device).random_(generator=generator))


class Sampler(Generic[_Index]):
    def __init__(self, data_source: object = None) -> None:
        """Older subclasses pass their data up. It is not kept."""

    def __iter__(self) -> Iterator[_Index]:
        raise NotImplementedError


class SequentialSampler(Sampler[int]):
    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source = data_source
        self.replacement = replacement
        self._num_samples = num_samples
        self.generator = generator
        _check_positive("num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size = len(self.data_source)
        source = _drawn_by(self.generator or Generator().manual_seed(draw_seed(None)))
        rounds, rest = divmod(self.num_samples, _DRAWS_AT_ONCE if self.replacement else size)
        # The last round is drawn even when none of it is used, which later epochs can tell.
        for count in [_DRAWS_AT_ONCE if self.replacement else size] * rounds + [rest]:
            if self.replacement:
                yield from torch.randint(size, (count,), **source).tolist()
            elif count or self.generator:
                yield from torch.randperm(size, **source).tolist()[:count]

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices = indices
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        indices = self.indices.tolist() if hasattr(self.indices, "tolist") else self.indices
        for position in torch.randperm(len(indices), **_drawn_by(self.generator)).tolist():
            yield indices[position]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    def __init__(
        self,
        weights: Sequence[float],
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        _check_positive("num_samples", num_samples)
        device = _drawn_by(generator)["device"]
        self.weights = torch.as_tensor(weights, dtype=torch.float64, device=device)
        if self.weights.dim() != 1:
            raise ValueError(f"weights should be a 1d sequence, got {tuple(self.weights.shape)}")
        self.num_samples = num_samples
        self.replacement = replacement
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        picks = self.weights.multinomial(
            self.num_samples, self.replacement, generator=self.generator
        )
        yield from picks.tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[Any]]):
    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        _check_positive("batch_size", batch_size)
        self.sampler: Any = sampler
        self.batch_size = batch_size
        self.drop_last = drop_last

    def __iter__(self) -> Iterator[list[Any]]:
        indices = iter(self.sampler)
        least = self.batch_size if self.drop_last else 1
        while len(batch := list(itertools.islice(indices, self.batch_size))) >= least:
            yield batch

    def __len__(self) -> int:
        padding = 0 if self.drop_last else self.batch_size - 1
        return (len(self.sampler) + padding) // self.batch_size
