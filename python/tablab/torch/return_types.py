"""The named tuples that ops such as `max` and `sort` return."""

import tablab.torch.linalg  # noqa: F401  (it makes its own)
from tablab.torch._registry import RESULT_TUPLES as _RESULT_TUPLES

globals().update(_RESULT_TUPLES)
