"""torchvision and torchaudio on our torch, in a process that also has them on real PyTorch."""

import contextlib
import sys

from tablab import _standins

_ours = {}


def _take_modules():
    heads = ("torch", "torchaudio", "torchvision")
    names = [name for name in sys.modules if name.partition(".")[0] in heads]
    return {name: sys.modules.pop(name) for name in names}


@contextlib.contextmanager
def as_in_the_kernel():
    """Inside, those three names import what they do in the kernel."""
    real, finders, path = _take_modules(), sys.meta_path[:], sys.path[:]
    sys.modules.update(_ours)
    _standins.install()
    try:
        yield
    finally:
        _ours.update(_take_modules())
        sys.modules.update(real)
        sys.meta_path[:], sys.path[:] = finders, path
