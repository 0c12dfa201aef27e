"""Names for annotations."""

from tablab.torch._device import device as _device

Number = int | float | bool
Device = _device | str | int | None
