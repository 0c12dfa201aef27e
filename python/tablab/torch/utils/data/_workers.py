"""DataLoader workers, without processes: they take turns in this one.

Each has its own random state and `get_worker_info()`, as a process would. So seeded augmentation
and sharded iterable datasets give PyTorch's batches, and the main program's stream is untouched.
"""

from __future__ import annotations

import dataclasses
import random
from typing import Any

import numpy as np

from tablab.torch._random.generator import default_generator
from tablab.torch._random.mersenne import Mersenne


@dataclasses.dataclass(frozen=True)
class WorkerInfo:
    id: int
    num_workers: int
    seed: int
    dataset: Any


_current: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    return _current


class Worker:
    """Code in a `with` block of this runs as the worker."""

    def __init__(self, number: int, count: int, base_seed: int, dataset: Any) -> None:
        seed = base_seed + number
        self.dataset = dataset
        self._info: WorkerInfo | None = WorkerInfo(number, count, seed, dataset)
        self._stream = Mersenne(seed)
        self._python_state = random.Random(seed).getstate()
        entropy = [number, base_seed & 0xFFFFFFFF, base_seed >> 32, 0]
        words = np.random.SeedSequence(entropy).generate_state(4)
        self._numpy_state = np.random.RandomState(words).get_state(legacy=False)

    def _swap(self) -> None:
        global _current
        _current, self._info = self._info, _current
        self._stream = default_generator._swap_stream(self._stream)
        python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)
        random.setstate(self._python_state)
        np.random.set_state(self._numpy_state)
        self._python_state, self._numpy_state = python_state, numpy_state

    def __enter__(self) -> None:
        self._swap()

    def __exit__(self, *error: object) -> None:
        self._swap()
