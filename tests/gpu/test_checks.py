"""Runs tests/checks on the native executor, there with WebGPU's default limits, and in Chromium."""

import gc
import shutil
from pathlib import Path

import pytest

import checks
from checks import bridge, counts, pitfalls
from tablab import _gpu
from tablab._engine import tape
from tablab._gpu.executor import AdapterRequest


def over(*modules):
    found = [
        pytest.param(function, id=f"{module.__name__[7:]}-{name[6:]}")
        for module in modules
        for name, function in vars(module).items()
        if name.startswith("check_")
    ]
    return pytest.mark.parametrize("check", found)


@over(bridge, counts, pitfalls)
def test_natively(device, check):
    # Garbage of earlier tests must not free its buffers in the middle of a count.
    gc.collect()
    check()


def reopen(portable):
    tape.flush()
    _gpu.get_device().reopen(AdapterRequest(portable=portable))
    tape.forget_plans()


@pytest.fixture(scope="class")
def default_limits():
    reopen(portable=True)
    yield
    reopen(portable=False)


@pytest.mark.slow
class TestWithDefaultLimits:
    @over(pitfalls)
    def test_natively(self, default_limits, device, check):
        assert device.max_bindings == 8 and not device.adapter.features
        check()


@pytest.fixture(scope="module")
def kernel_with_checks(kernel):
    shutil.copytree(
        Path(checks.__file__).parent,
        kernel.server.folder / "checks",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    return kernel


@over(bridge, counts, pitfalls)
def test_in_the_browser(kernel_with_checks, check):
    module = check.__module__
    kernel_with_checks.run(f"import gc, {module}; gc.collect(); {module}.{check.__name__}()", 280)
