"""A snapshot of the default generators, for code that runs a function more than once."""

from __future__ import annotations

from tablab.torch._ops import gpu_random
from tablab.torch._random.generator import default_generator


class RandomState:
    def __init__(self) -> None:
        self._cpu = default_generator.get_state()
        self._gpu = gpu_random.get_state()

    def restore(self) -> None:
        default_generator.set_state(self._cpu)
        gpu_random.set_state(self._gpu)

    def is_current(self) -> bool:
        now = RandomState()
        return bool(self._gpu.equal(now._gpu) and self._cpu.equal(now._cpu))
