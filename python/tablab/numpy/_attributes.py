"""What an array's `flags` and `flat` give."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from tablab._engine.dtypes import Values

if TYPE_CHECKING:
    from tablab.numpy._array import ndarray

_FLAG_NAMES = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable"}


class Flags:
    __slots__ = ("_owner",)

    def __init__(self, owner: ndarray) -> None:
        self._owner = owner

    @property
    def c_contiguous(self) -> bool:
        return self._owner._array.layout.contiguous

    contiguous = c_contiguous

    @property
    def f_contiguous(self) -> bool:
        return self._owner.transpose()._array.layout.contiguous

    @property
    def writeable(self) -> bool:
        return self._owner._writable

    @writeable.setter
    def writeable(self, value: bool) -> None:
        self._owner._writable = bool(value)

    def __getitem__(self, name: str) -> bool:
        return bool(getattr(self, self._attribute(name)))

    def __setitem__(self, name: str, value: bool) -> None:
        setattr(self, self._attribute(name), value)

    def __repr__(self) -> str:
        return "".join(f"  {name.upper()} : {self[name]}\n" for name in _FLAG_NAMES.values())

    def _attribute(self, name: str) -> str:
        attribute = _FLAG_NAMES.get(name, name.lower())
        if not hasattr(self, attribute):
            raise KeyError(f"a GPU array has no flag {name!r}")
        return attribute


class Flat:
    """The elements in C order, to read and to write."""

    def __init__(self, owner: ndarray) -> None:
        self._owner = owner

    def __len__(self) -> int:
        return self._owner.size

    def __iter__(self) -> Iterator[ndarray]:
        return iter(self._owner.ravel())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Values:
        return self._owner.ravel().__array__(dtype, copy)

    def __eq__(self, other: object) -> Any:
        return self._owner.ravel() == other

    def __ne__(self, other: object) -> Any:
        return self._owner.ravel() != other

    __hash__: Any = None

    def __getitem__(self, key: object) -> ndarray:
        found = self._owner.ravel()[key]
        return found.copy() if found.ndim else found

    def __setitem__(self, key: object, value: Any) -> None:
        elements = self._owner.ravel()
        if np.ndim(value):
            # The values are taken in order, and over again if they are too few.
            values = elements.__array_namespace__().asarray(value, elements.dtype).ravel()
            shape = elements[key].shape
            count = math.prod(shape)
            if values.size != count:
                values = np.tile(values, -(-count // max(values.size, 1)))[:count]
            value = values.reshape(shape)
        elements[key] = value
        # Where `ravel` gave a view, this has nothing left to copy.
        self._owner[...] = elements.reshape(self._owner.shape)
