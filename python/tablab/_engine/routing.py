"""The place where a layer above may take over heavy float32 work on CPU arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tablab._engine.array import Array
from tablab._engine.dtypes import Values

# Multiply-adds below which no other way can beat NumPy.
WORTH_ASKING = 1 << 15
# What every adapter can bind. An op whose intermediates are larger is routed part by part.
LARGEST_SCRATCH_BYTES = 128 << 20

# Given an op's name, its multiply-adds, its CPU inputs and its result's size in bytes, says
# whether to run it on the GPU. The result then comes straight back, and no GPU copy is kept.
prefers_gpu: Callable[[str, int, Sequence[Array], int], bool] = lambda *_: False  # noqa: E731

# The product of two float32 stacks of matrices, for matmul and convolution on the CPU.
host_product: Callable[[Values, Values], Any] = np.matmul
