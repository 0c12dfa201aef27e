"""Batching rules. Each handles one level, and calls ops again for any levels below it.

Ops that are composed of others need none.
"""

from tablab.torch.func._rules import (  # noqa: F401 - importing them registers their rules
    elementwise,
    gradients,
    indexing,
    layers,
    matrices,
    randomness,
    reductions,
    views,
)
