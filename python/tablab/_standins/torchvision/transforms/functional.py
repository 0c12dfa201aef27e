"""Transforms as plain functions of a tensor or a PIL image."""

from tablab._standins.torchvision._images import (
    convert_image_dtype,
    get_dimensions,
    get_image_size,
    pil_to_tensor,
    to_pil_image,
    to_tensor,
)
from tablab._standins.torchvision.transforms._color import (
    adjust_brightness,
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    gaussian_blur,
    invert,
    normalize,
    rgb_to_grayscale,
)
from tablab._standins.torchvision.transforms._geometry import (
    InterpolationMode,
    affine,
    center_crop,
    crop,
    erase,
    hflip,
    pad,
    resize,
    resized_crop,
    rotate,
    vflip,
)

to_grayscale = rgb_to_grayscale

__all__ = [
    "InterpolationMode",
    "adjust_brightness",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "affine",
    "center_crop",
    "convert_image_dtype",
    "crop",
    "erase",
    "gaussian_blur",
    "get_dimensions",
    "get_image_size",
    "hflip",
    "invert",
    "normalize",
    "pad",
    "pil_to_tensor",
    "resize",
    "resized_crop",
    "rgb_to_grayscale",
    "rotate",
    "to_grayscale",
    "to_pil_image",
    "to_tensor",
    "vflip",
]
