"""Names for annotations."""

from tablab.torch._device import Size as _Size
from tablab.torch._device import device as _device
from tablab.torch._dtypes import dtype as _dtype

__all__ = ["Device", "Number", "_device", "_dtype", "_size"]

Number = int | float | bool
Device = _device | str | int | None
_size = _Size | list[int] | tuple[int, ...]
