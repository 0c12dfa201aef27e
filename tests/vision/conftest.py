import importlib
import os
import subprocess
import sys

import pytest

import torch

ORACLE = "torchvision==0.28.0"


@pytest.fixture(scope="session")
def real_vision(request):
    """Real torchvision, from a folder of its own.

    Its compiled ops do not load beside every build of PyTorch, and its import then fails, which
    would break other libraries if it were installed. Its Python parts are all that is needed.
    """
    folder = request.config.cache.mkdir(ORACLE.replace("==", "-"))
    if not (folder / "torchvision").exists():
        command = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, ORACLE]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(done.stderr)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        # This module describes the compiled ops to PyTorch, and is the part that fails.
        patch.setitem(sys.modules, "torchvision._meta_registrations", type(sys)("unused"))
        patch.setitem(sys.modules, "torchvision._autograd_registrations", type(sys)("unused"))
        importlib.import_module("torchvision.transforms.v2")
    return sys.modules["torchvision"]


@pytest.fixture
def assert_same_vision(real_vision):
    """As `assert_same`, for a `program(torch, torchvision)`."""
    from support.oracle import assert_same
    from tablab._standins import torchvision

    def check(program, **options):
        assert_same(
            lambda lib: program(lib, real_vision if lib is torch else torchvision), **options
        )

    return check
