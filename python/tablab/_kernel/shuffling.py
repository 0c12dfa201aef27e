"""Lets NumPy shuffle a `tablab.numpy` array. It would swap views of rows, and so repeat some."""

from __future__ import annotations

from collections.abc import Sized
from types import ModuleType
from typing import TYPE_CHECKING

from tablab._kernel.builtin_methods import wrap_methods

if TYPE_CHECKING:
    from numpy.random import Generator, RandomState

    from tablab._kernel.random_integers import Draw

_OUR_ARRAYS = "tablab.numpy._array"


def install(random: ModuleType) -> None:
    wrap_methods(random.RandomState, {"shuffle": _legacy})
    wrap_methods(random.Generator, {"shuffle": _modern})
    vars(random)["shuffle"] = random.mtrand.shuffle = random.mtrand._rand.shuffle


def _legacy(shuffle: Draw) -> Draw:
    def method(self: RandomState, x: Sized) -> None:
        if type(x).__module__ != _OUR_ARRAYS:
            shuffle(self, x)
        else:
            _reorder(self, x, 0)

    return method


def _modern(shuffle: Draw) -> Draw:
    def method(self: Generator, x: Sized, axis: int = 0) -> None:
        if type(x).__module__ != _OUR_ARRAYS:
            shuffle(self, x, axis)
        else:
            _reorder(self, x, axis)

    return method


def _reorder(generator: Generator | RandomState, x: object, axis: int) -> None:
    from tablab import numpy as xp

    array = xp.asarray(x)
    array[...] = xp.take(array, generator.permutation(array.shape[axis]), axis)
