"""The part of torchvision that tutorials use: datasets, transforms, image grids and classifiers."""

from tablab._standins.torchvision import datasets, io, models, ops, transforms, tv_tensors, utils
from tablab.torch._aliases import add_submodules as _add_submodules

_add_submodules(
    __name__,
    {"io.image": io, "ops.boxes": ops, "ops.misc": ops, "transforms.transforms": transforms},
)

__all__ = ["datasets", "io", "models", "ops", "transforms", "tv_tensors", "utils"]
# The release whose behaviour the tests compare with.
__version__ = "0.28.0+tablab"


def disable_beta_transforms_warning() -> None:
    """Older tutorials call this. There is no such warning."""
