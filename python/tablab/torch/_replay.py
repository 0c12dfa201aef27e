"""A snapshot of the default generators, for code that runs a function more than once."""

from __future__ import annotations

from tablab.torch._ops import gpu_random
from tablab.torch._random.generator import Generator, default_generator


class RandomState:
    def __init__(self, *others: Generator) -> None:
        self._states = [(each, each.get_state()) for each in (default_generator, *others)]
        self._gpu = gpu_random.get_state()

    def restore(self) -> None:
        for generator, state in self._states:
            generator.set_state(state)
        gpu_random.set_state(self._gpu)
