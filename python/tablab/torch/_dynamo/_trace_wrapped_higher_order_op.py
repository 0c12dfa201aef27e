"""PyTorch needs this context to index by a mapped scalar. tablab's `vmap` does not."""

from contextlib import nullcontext

TransformGetItemToIndex = nullcontext
