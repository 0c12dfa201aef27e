"""The tensor subclass by which v2 transforms tell images from labels."""

from __future__ import annotations

from typing import Any

import tablab.torch as torch
from tablab._standins.torchvision import _images
from tablab.torch._tensor import Tensor, disabled_torch_function


class Image(Tensor):
    # Ops on an image give plain tensors.
    __torch_function__ = staticmethod(disabled_torch_function)

    def __new__(cls, data: Any, *, dtype: Any = None, device: Any = None) -> Image:
        tensor = _images.pil_to_tensor(data) if _images.is_pil(data) else data
        tensor = torch.as_tensor(tensor, dtype=dtype, device=device)
        if tensor.dim() < 2:
            raise ValueError(f"An image needs at least 2 dimensions, but got {tensor.dim()}")
        image: Image = (tensor[None] if tensor.dim() == 2 else tensor).as_subclass(cls)
        return image

    def __init__(self, data: Any, *, dtype: Any = None, device: Any = None) -> None:
        """`__new__` has made the whole tensor."""
