"""The v2 transforms, which find the images in any nest of inputs and treat them all alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab._standins.torchvision import _images, tv_tensors
from tablab._standins.torchvision.transforms import _base, _layout, _pipeline, _tone
from tablab._standins.torchvision.transforms._geometry import InterpolationMode as InterpolationMode
from tablab._standins.torchvision.transforms.v2 import functional as functional
from tablab.torch._tensor import Tensor
from tablab.torch.utils._pytree import tree_leaves, tree_map


class _Nested(_base.Transform):
    # Which forms of an image the transform acts on. The others pass through.
    _takes_pil = True
    _takes_tensors = True
    _takes_arrays = False

    def forward(self, *inputs: Any) -> Any:
        nest = inputs if len(inputs) > 1 else inputs[0]
        images = self._images_among(tree_leaves(nest))
        drawn = self._draw(images[0]) if images else _base.UNCHANGED
        if drawn is _base.UNCHANGED:
            return nest
        chosen = {id(image) for image in images}
        return tree_map(lambda x: self._wrapped(x, drawn) if id(x) in chosen else x, nest)

    def _images_among(self, leaves: list[Any]) -> list[Any]:
        """A plain tensor is an image only if it is the first, and nothing else is an image."""
        images = [x for x in leaves if isinstance(x, tv_tensors.Image) or _images.is_pil(x)]
        images = images or [leaf for leaf in leaves if isinstance(leaf, Tensor)][:1]
        arrays = [leaf for leaf in leaves if self._takes_arrays and isinstance(leaf, np.ndarray)]
        return arrays + [
            x for x in images if (self._takes_tensors if isinstance(x, Tensor) else self._takes_pil)
        ]

    def _wrapped(self, image: Any, drawn: Any) -> Any:
        result = self._transform(image, drawn)
        keeps_type = isinstance(image, tv_tensors.Image) and isinstance(result, Tensor)
        return tv_tensors.Image(result) if keeps_type else result


class Compose(_pipeline.Compose):
    def __call__(self, *inputs: Any) -> Any:
        several = len(inputs) > 1
        for transform in self.transforms:
            result = transform(*inputs)
            inputs = result if several else (result,)
        return inputs if several else inputs[0]


class RandomApply(_pipeline.RandomApply):
    def forward(self, *inputs: Any) -> Any:
        return Compose(self.transforms if _base.chance(self.p) else [])(*inputs)


class RandomChoice(_pipeline.RandomChoice):
    def __call__(self, *inputs: Any) -> Any:
        weights = self.p or [1.0] * len(self.transforms)
        shares = torch.tensor([weight / sum(weights) for weight in weights], device="cpu")
        return self.transforms[int(shares.multinomial(1))](*inputs)


class Identity(_Nested):
    def _draw(self, image: Any) -> Any:
        return _base.UNCHANGED


class Lambda(_Nested, _pipeline.Lambda):
    def __init__(self, lambd: Callable[[Any], Any], *types: type) -> None:
        super().__init__(lambd)
        self.types = types or (object,)

    def _images_among(self, leaves: list[Any]) -> list[Any]:
        images = {id(image) for image in super()._images_among(leaves)}
        allowed = (leaf for leaf in leaves if id(leaf) in images or not isinstance(leaf, Tensor))
        return [leaf for leaf in allowed if isinstance(leaf, self.types)]

    def _wrapped(self, image: Any, drawn: Any) -> Any:
        return self.lambd(image)


class ToImage(_Nested):
    _takes_arrays = True

    def _transform(self, image: Any, drawn: Any) -> Any:
        return functional.to_image(image)


class ToPureTensor(_Nested):
    _takes_pil = False

    def _wrapped(self, image: Any, drawn: Any) -> Any:
        return image.as_subclass(Tensor)


class ToDtype(_Nested):
    _takes_pil = False

    def __init__(self, dtype: Any, scale: bool = False) -> None:
        super().__init__()
        if not isinstance(dtype, torch.dtype):
            raise NotImplementedError(f"tablab's ToDtype takes one torch.dtype as dtype: {dtype}")
        self.dtype = dtype
        self.scale = scale

    def _transform(self, image: Any, drawn: Any) -> Any:
        return functional.to_dtype(image, self.dtype, self.scale)


class ConvertImageDtype(ToDtype):
    def __init__(self, dtype: Any = torch.float32) -> None:
        super().__init__(dtype, scale=True)


class ToTensor(_Nested, _pipeline.ToTensor):
    _takes_tensors = False
    _takes_arrays = True


class PILToTensor(_Nested, _pipeline.PILToTensor):
    _takes_tensors = False


class ToPILImage(_Nested, _pipeline.ToPILImage):
    _takes_pil = False
    _takes_arrays = True


class RandomCrop(_Nested, _layout.RandomCrop):
    @staticmethod
    def _corner(spare_rows: int, spare_columns: int) -> tuple[int, int]:
        """Unlike v1, this draws nothing for a side that has no room."""
        top = _base.below(spare_rows + 1) if spare_rows else 0
        return top, _base.below(spare_columns + 1) if spare_columns else 0


class GaussianBlur(_Nested, _tone.GaussianBlur): ...


class CenterCrop(_Nested, _layout.CenterCrop): ...


class ColorJitter(_Nested, _tone.ColorJitter): ...


class Grayscale(_Nested, _tone.Grayscale): ...


class Normalize(_Nested, _tone.Normalize): ...


class Pad(_Nested, _layout.Pad): ...


class RandomAffine(_Nested, _layout.RandomAffine): ...


class RandomErasing(_Nested, _layout.RandomErasing): ...


class RandomGrayscale(_Nested, _tone.RandomGrayscale): ...


class RandomHorizontalFlip(_Nested, _layout.RandomHorizontalFlip): ...


class RandomInvert(_Nested, _tone.RandomInvert): ...


class RandomResizedCrop(_Nested, _layout.RandomResizedCrop):
    _resize = staticmethod(functional.resize)


class RandomRotation(_Nested, _layout.RandomRotation): ...


class RandomVerticalFlip(_Nested, _layout.RandomVerticalFlip): ...


class Resize(_Nested, _layout.Resize):
    _resize = staticmethod(functional.resize)
