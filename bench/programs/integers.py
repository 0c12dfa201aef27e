"""The kernel's NumPy beside the wheel that it is made from, both loaded in one kernel."""

from __future__ import annotations

import ast
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from bench.programs.integer_calls import CALLS
from bench.programs.kit import Trial
from tablab._cli.headless import HeadlessKernel

_REQUIREMENTS = Path(__file__).parents[2] / "packaging" / "kernel-requirements.txt"
_START = """
import glob, numpy, integer_calls
unchanged = integer_calls.second_numpy(*glob.glob("numpy-*.whl"))
assert (numpy.arange(1).itemsize, unchanged.arange(1).itemsize) == (8, 4)
"""
_LIMIT_SECONDS = 200


class _Kernel:
    """One for both sides. It ends when the last of their trials is released."""

    shared: Callable[[], _Kernel | None] = staticmethod(lambda: None)

    def __init__(self) -> None:
        self.timings: list[dict[str, list[float]]] = []
        resources = ExitStack()
        weakref.finalize(self, resources.close)
        folder = Path(resources.enter_context(tempfile.TemporaryDirectory()))
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--require-hashes"]
        pip += ["--python-version=3.14", "--platform=pyemscripten_2026_0_wasm32"]
        subprocess.run([*pip, "-r", _REQUIREMENTS, "-d", folder], check=True)
        shutil.copy(Path(__file__).with_name("integer_calls.py"), folder)
        self._kernel = resources.enter_context(HeadlessKernel(folder, "cpu"))
        self.printed(_START)
        _Kernel.shared = weakref.ref(self)

    def printed(self, code: str) -> str:
        parts: list[str] = []
        reply = self._kernel.request(
            "execute",
            {"code": code},
            lambda message: parts.append(message["content"].get("text", "")),
            _LIMIT_SECONDS,
        )
        assert reply["status"] == "ok", reply
        return "".join(parts)


def small_calls(side: int) -> Trial:
    """A step makes each call once. The notes have each call's median, from both sides' steps."""
    kernel = _Kernel.shared() or _Kernel()

    def step() -> float:
        code = "print(integer_calls.seconds(numpy, unchanged))"
        kernel.timings.append(ast.literal_eval(kernel.printed(code)))
        return sum(times[side] for times in kernel.timings[-1].values())

    def notes() -> dict[str, float]:
        return {name: median(each[name][side] for each in kernel.timings) for name in CALLS}

    return Trial(step, result=lambda _: [], notes=notes, times_itself=True)
