"""Learning-rate schedules."""

from tablab.torch.optim._cycles import CosineAnnealingWarmRestarts, CyclicLR, OneCycleLR
from tablab.torch.optim._decays import (
    ConstantLR,
    CosineAnnealingLR,
    ExponentialLR,
    LambdaLR,
    LinearLR,
    MultiplicativeLR,
    MultiStepLR,
    PolynomialLR,
    StepLR,
)
from tablab.torch.optim._plateau import ReduceLROnPlateau
from tablab.torch.optim._scheduler import LRScheduler
from tablab.torch.optim._sequences import ChainedScheduler, SequentialLR

# The name under which older programs subclass it.
_LRScheduler = LRScheduler

__all__ = [
    "ChainedScheduler",
    "ConstantLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "MultiplicativeLR",
    "OneCycleLR",
    "PolynomialLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]

# Programs tell a built-in schedule from their own by its module.
for _name in __all__:
    globals()[_name].__module__ = __name__
