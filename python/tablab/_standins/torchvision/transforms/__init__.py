"""Image transforms. The random ones draw what torchvision's draw."""

from tablab._standins.torchvision.transforms import functional, v2
from tablab._standins.torchvision.transforms._geometry import InterpolationMode
from tablab._standins.torchvision.transforms._layout import (
    CenterCrop,
    Pad,
    RandomAffine,
    RandomCrop,
    RandomErasing,
    RandomHorizontalFlip,
    RandomResizedCrop,
    RandomRotation,
    RandomVerticalFlip,
    Resize,
)
from tablab._standins.torchvision.transforms._pipeline import (
    Compose,
    ConvertImageDtype,
    Lambda,
    PILToTensor,
    RandomApply,
    RandomChoice,
    ToPILImage,
    ToTensor,
)
from tablab._standins.torchvision.transforms._tone import (
    ColorJitter,
    GaussianBlur,
    Grayscale,
    Normalize,
    RandomGrayscale,
    RandomInvert,
)

__all__ = [
    "CenterCrop",
    "ColorJitter",
    "Compose",
    "ConvertImageDtype",
    "GaussianBlur",
    "Grayscale",
    "InterpolationMode",
    "Lambda",
    "Normalize",
    "PILToTensor",
    "Pad",
    "RandomAffine",
    "RandomApply",
    "RandomChoice",
    "RandomCrop",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomInvert",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomVerticalFlip",
    "Resize",
    "ToPILImage",
    "ToTensor",
    "functional",
    "v2",
]
