"""Invertible maps, with the log-determinants that a change of variables needs."""

# ruff: noqa: F403 - each file lists its public names in `__all__`
from tablab.torch.distributions import _event_transforms, _transform
from tablab.torch.distributions._event_transforms import *
from tablab.torch.distributions._transform import *

_InverseTransform = _transform._Inverse

# Libraries import this list. A type checker cannot follow it, and has no need to.
globals()["__all__"] = [*_event_transforms.__all__, *_transform.__all__]
