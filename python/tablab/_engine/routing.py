"""The place where a layer above decides whether work on CPU arrays goes to the GPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tablab._engine.array import Array

# Multiply-adds below which no other way can beat NumPy.
WORTH_ASKING = 1 << 15
# The layer above keeps lighter ops on the CPU, so they spare themselves the question.
least_work = 0


@dataclass(slots=True)
class Tally:
    """What part of an offload did: ops, their multiply-adds and bytes, and transfers in bytes."""

    ops: int = 0
    work: int = 0
    bytes: int = 0
    reads: int = 0
    uploaded: int = 0
    downloaded: int = 0


# Given an op's name, its multiply-adds, its CPU inputs and its result's size in bytes, says
# whether to begin an offload to the GPU.
prefers_gpu: Callable[[str, int, Sequence[Array], int], bool] = lambda *_: False  # noqa: E731
# Given what the offload did since it was last asked, says whether it should go on.
still_pays: Callable[[Tally], bool] = lambda _: False  # noqa: E731
# Hears why an offload had to end.
failed: Callable[[Exception], None] = lambda _: None  # noqa: E731


@contextmanager
def turned_off() -> Iterator[None]:
    global prefers_gpu
    decide, prefers_gpu = prefers_gpu, lambda *_: False
    try:
        yield
    finally:
        prefers_gpu = decide
