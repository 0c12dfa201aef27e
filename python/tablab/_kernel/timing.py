"""Makes `%time` and `%timeit` measure GPU work, which is otherwise deferred or even dropped."""

from __future__ import annotations

import ast
import builtins
import sys
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from tablab import _gpu

T = TypeVar("T")
_HOOK = "_tablab_timed"
_GPU_LIBRARIES = ("torch", "tablab.numpy", "tablab.sim")


@contextmanager
def one_run(shell: Any) -> Iterator[None]:
    wait_for_gpu()
    with _ending_with(shell, wait_for_gpu):
        yield


@contextmanager
def many_runs(shell: Any) -> Iterator[None]:
    """Each run's work is started, and the clock waits for all of it."""
    device = _gpu.current_device()
    in_use = device and (
        device.pool.bytes_in_use or not sys.modules.keys().isdisjoint(_GPU_LIBRARIES)
    )
    if not in_use:
        # The hook would distort the timing of a few nanoseconds of plain Python.
        yield
        return
    plain_clock, timeit.default_timer = timeit.default_timer, _clock_after_gpu
    try:
        with _ending_with(shell, _start_gpu_work):
            yield
    finally:
        timeit.default_timer = plain_clock


def wait_for_gpu(result: T | None = None) -> T | None:
    if device := _gpu.current_device():
        device.flush_deferred()
        device.check()
    return result


def _start_gpu_work(result: T | None = None) -> T | None:
    """`result` is alive meanwhile. Once dropped, a deferred value is never computed."""
    if device := _gpu.current_device():
        device.flush_deferred()
    return result


def _clock_after_gpu() -> float:
    wait_for_gpu()
    return time.perf_counter()


@contextmanager
def _ending_with(shell: Any, hook: object) -> Iterator[None]:
    outer_hook = getattr(builtins, _HOOK, hook)
    transformer = _CallHookLast()
    setattr(builtins, _HOOK, hook)
    shell.ast_transformers.append(transformer)
    try:
        yield
    finally:
        shell.ast_transformers.remove(transformer)
        setattr(builtins, _HOOK, outer_hook)


class _CallHookLast(ast.NodeTransformer):
    def visit_Module(self, module: ast.Module) -> ast.Module:
        if module.body:
            last = module.body[-1]
            call = ast.Call(ast.Name(_HOOK, ast.Load()), [], [])
            if isinstance(last, ast.Expr):
                call.args, last.value = [last.value], ast.copy_location(call, last)
            else:
                module.body.append(ast.copy_location(ast.Expr(call), last))
        return module
