import contextlib
import importlib
import os
import subprocess
import sys

import pytest

import torch
from support.libraries import as_in_the_kernel
from support.oracle import assert_same


@pytest.fixture(scope="session")
def installed_aside(request):
    """Gives the folder of a package that is installed apart from the environment."""

    def install(requirement, *dependencies):
        folder = request.config.cache.mkdir(requirement.replace("==", "-"))
        if not any(folder.iterdir()):
            command = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder]
            done = subprocess.run(
                [*command, requirement, *dependencies], capture_output=True, text=True
            )
            if done.returncode:
                (pytest.fail if os.environ.get("CI") else pytest.skip)(done.stderr)
        return folder

    return install


@pytest.fixture(scope="session")
def real_vision(installed_aside):
    """Real torchvision, from a folder of its own.

    Its compiled ops do not load beside every build of PyTorch, and its import then fails, which
    would break other libraries if it were installed. Its Python parts are all that is needed.
    """
    folder = installed_aside("torchvision==0.28.0")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        # This module describes the compiled ops to PyTorch, and is the part that fails.
        patch.setitem(sys.modules, "torchvision._meta_registrations", type(sys)("unused"))
        patch.setitem(sys.modules, "torchvision._autograd_registrations", type(sys)("unused"))
        importlib.import_module("torchvision.transforms.v2")
    return sys.modules["torchvision"]


def _ours(name, *parts):
    """With the parts that a test will name: afterwards they would import real PyTorch."""
    with as_in_the_kernel():
        return __import__(name, fromlist=parts)


@pytest.fixture
def our_vision():
    return _ours("torchvision", "datasets", "io", "models", "ops", "tv_tensors")


def _comparing(name):
    """As `assert_same`, for a `program(torch, library)`."""

    def check(program, **options):
        def run(library):
            with contextlib.nullcontext() if library is torch else as_in_the_kernel():
                return program(library, importlib.import_module(name))

        assert_same(run, **options)

    return check


@pytest.fixture
def assert_same_vision(real_vision):
    return _comparing("torchvision")


@pytest.fixture(scope="session")
def real_audio(installed_aside):
    """Real torchaudio. Without its compiled files it runs its filters' loops in Python."""
    folder = installed_aside("torchaudio==2.11.1")
    for compiled in (folder / "torchaudio/lib").glob("*torchaudio*"):
        compiled.unlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return importlib.import_module("torchaudio")


@pytest.fixture
def our_audio():
    return _ours("torchaudio", "functional")


@pytest.fixture
def assert_same_audio(real_audio):
    return _comparing("torchaudio")
