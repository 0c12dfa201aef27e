"""The part of torchvision that tutorials use: datasets, transforms, image grids and ResNets."""

from tablab._standins.torchvision import datasets, io, models, transforms, tv_tensors, utils

__all__ = ["datasets", "io", "models", "transforms", "tv_tensors", "utils"]
# The release whose behaviour the tests compare with.
__version__ = "0.28.0+tablab"


def disable_beta_transforms_warning() -> None:
    """Older tutorials call this. There is no such warning."""
