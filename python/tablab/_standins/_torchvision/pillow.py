"""`PIL` as torchvision sees it: Pillow is loaded only once an image is made or read.

The kernel has to fetch Pillow, and models, ops and transforms of tensors work without it.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from types import ModuleType


class _Deferred(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        module = sys.modules.get(self.__name__) or importlib.import_module(self.__name__)
        found = getattr(module, name)
        # Libraries replace Pillow's functions, but not its classes and constants.
        if name[0].isupper():
            setattr(self, name, found)
        return found


class _LikePillows(type):
    def __instancecheck__(cls, instance: object) -> bool:
        real = sys.modules.get("PIL.Image")
        return real is not None and isinstance(instance, real.Image)

    def __subclasscheck__(cls, subclass: type) -> bool:
        real = sys.modules.get("PIL.Image")
        return subclass is cls or (real is not None and issubclass(subclass, real.Image))

    def __repr__(cls) -> str:
        return "<class 'PIL.Image.Image'>"


class _AnyImage(metaclass=_LikePillows):
    """Stands for `PIL.Image.Image` in tests of type."""


class _Drawing:
    """The base of torchvision's subclass of `ImageDraw`."""

    def __init__(self, image: object, mode: str | None = None) -> None:
        self._real = importlib.import_module("PIL.ImageDraw").ImageDraw(image, mode)

    def __getattr__(self, name: str) -> object:
        return getattr(self._real, name)


class _Version:
    def split(self, separator: str) -> list[str]:
        version: str = importlib.import_module("PIL").__version__
        return version.split(separator)


__version__ = _Version()
Image, ImageColor, ImageDraw, ImageEnhance, ImageFont, ImageOps = (
    _Deferred(f"PIL.Image{name}") for name in ("", "Color", "Draw", "Enhance", "Font", "Ops")
)
# What torchvision reads while it is imported.
vars(Image).update(Image=_AnyImage, NEAREST=0, BILINEAR=2, BICUBIC=3)
vars(ImageDraw).update(ImageDraw=_Drawing)


def adapt(kernels: ModuleType) -> None:
    """v2 looks its kernels up by class, and has those for Pillow under `_AnyImage`."""
    find: Callable[..., object] = kernels._get_kernel

    def get_kernel(functional: object, input_type: type, **options: bool) -> object:
        is_ours = issubclass(input_type, _AnyImage)
        if is_ours and _AnyImage in kernels._KERNEL_REGISTRY.get(functional, ()):
            input_type = _AnyImage
        return find(functional, input_type, **options)

    vars(kernels)["_get_kernel"] = get_kernel
