"""PyTorch needs this context to index by a mapped scalar. Here `vmap` is a loop, and does not."""

from contextlib import nullcontext

TransformGetItemToIndex = nullcontext
