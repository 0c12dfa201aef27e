"""Small NumPy calls that take or give integers. integers.py runs these in a kernel."""

from __future__ import annotations

import importlib
import shutil
import sys
import tempfile
import timeit
from types import ModuleType

_SETUP = """
x, grid = np.cos(np.arange(16.0)), np.cos(np.arange(64.0)).reshape(8, 8)
picks, counts, mask, rising = np.array([3, 1, 4, 1, 5]), np.arange(16) % 3, x > 0, np.sort(x)
random, generator, numbers, spare = np.random, np.random.default_rng(0), [3, 1, 4, 1, 5], x.copy()
many = np.arange(100) % 16
"""
CALLS = {
    "index": "x[picks]",
    "index-100": "x[many]",
    "index-rows": "grid[picks]",
    "index-twice": "grid[picks, picks]",
    "index-by-list": "x[numbers]",
    "assign": "spare[picks] = 1.0",
    "take": "x.take(picks)",
    "np.take": "np.take(x, picks)",
    "put": "spare.put(picks, 1.0)",
    "take_along_axis": "np.take_along_axis(x, picks, 0)",
    "repeat": "x.repeat(counts)",
    "bincount": "np.bincount(picks)",
    "argsort": "x.argsort()",
    "argmax": "x.argmax()",
    "argmax-rows": "grid.argmax(1)",
    "nonzero": "mask.nonzero()",
    "where": "np.where(mask)",
    "count_nonzero": "np.count_nonzero(mask)",
    "searchsorted": "rising.searchsorted(x)",
    "searchsorted-one": "rising.searchsorted(0.5)",
    "unique": "np.unique(picks, return_counts=True)",
    "randint": "random.randint(10)",
    "randint-many": "random.randint(0, 10, 5)",
    "choice": "random.choice(10, 5)",
    "choice-from": "random.choice(x, 5, replace=False)",
    "permutation": "random.permutation(10)",
    "binomial": "random.binomial(10, 0.5)",
    "poisson-many": "random.poisson(3.0, 5)",
    "integers": "generator.integers(0, 10, 5)",
    "array": "np.array(numbers)",
    "arange": "np.arange(16)",
    "add": "picks + 1",
    "sum": "picks.sum()",
}
_BURST_SECONDS = 0.002


def second_numpy(wheel: str) -> ModuleType:
    """Loads the NumPy in this wheel beside the one that is imported."""
    import numpy.random  # noqa: F401

    def set_aside() -> dict[str, ModuleType]:
        names = [name for name in sys.modules if name.partition(".")[0] == "numpy"]
        return {name: sys.modules.pop(name) for name in names}

    folder = tempfile.mkdtemp()
    shutil.unpack_archive(wheel, folder, "zip")
    own, finders = set_aside(), sys.meta_path[:]
    sys.path.insert(0, folder)
    # The kernel's own finders would adjust it as it loads.
    sys.meta_path[:] = [each for each in finders if "tablab" not in type(each).__module__]
    try:
        for name in ("numpy.random", "numpy.ma"):
            importlib.import_module(name)
        # Its C code looks some modules up by name on first use.
        seconds(sys.modules["numpy"])
        return sys.modules["numpy"]
    finally:
        set_aside()
        sys.modules.update(own)
        sys.path.remove(folder)
        sys.meta_path[:] = finders


def seconds(*modules: ModuleType) -> dict[str, list[float]]:
    """Each call's time in each NumPy. They take turns, in bursts that are seldom interrupted."""
    found = {}
    for name, call in CALLS.items():
        timers = [timeit.Timer(call, _SETUP, globals={"np": each}) for each in modules]
        count = round(_BURST_SECONDS / max(timers[0].timeit(20) / 20, 3e-7)) + 1
        turns = [[timer.timeit(count) / count for timer in timers] for _ in range(3)]
        found[name] = [min(times) for times in zip(*turns, strict=True)]
    return found
