"""Batches of sequences with different lengths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.nn.functional._arguments import table


class _PackedFields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_PackedFields):
    """Sequences interleaved step by step, longest first: step t has `batch_sizes[t]` rows."""

    def __new__(
        cls,
        data: Tensor,
        batch_sizes: Tensor,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if batch_sizes.is_cuda:
            raise ValueError("batch_sizes should always be on CPU.")
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        data = self.data.to(*args, **kwargs)
        orders = (None if order is None else order.to(data.device) for order in self[2:])
        return self if data is self.data else type(self)(data, self.batch_sizes, *orders)

    def cuda(self) -> Self:
        return self.to("cuda")

    def cpu(self) -> Self:
        return self.to("cpu")

    def float(self) -> Self:
        return self.to(torch.float32)

    def double(self) -> Self:
        return self.to(torch.float64)

    def half(self) -> Self:
        return self.to(torch.float16)

    @property
    def is_cuda(self) -> bool:
        return self.data.is_cuda


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The permutation that undoes this one."""
    return None if permutation is None else permutation.argsort()


def pack_padded_sequence(
    input: Tensor, lengths: Any, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Drop the padding of a (time, batch, ...) tensor."""
    steps = input.transpose(0, 1) if batch_first else input
    counts = np.array(torch.as_tensor(lengths).tolist(), dtype=np.int64)
    if counts.shape != (steps.shape[1],):
        raise RuntimeError(
            "Expected `len(lengths)` to be equal to batch_size, "
            f"but got {counts.size} (batch_size={steps.shape[1]})"
        )
    if counts.size == 0 or counts.min() <= 0 or counts.max() > steps.shape[0]:
        raise RuntimeError(
            f"Length of all samples has to be greater than 0 and at most {steps.shape[0]}, "
            f"but got {counts.tolist()}"
        )
    if enforce_sorted and (np.diff(counts) > 0).any():
        raise RuntimeError(
            "`lengths` array must be sorted in decreasing order when `enforce_sorted` is True. "
            "Pass `enforce_sorted=False` if it is not."
        )
    order = np.argsort(-counts, kind="stable")
    present = np.arange(counts.max())[:, None] < counts[order]
    times, ranks = np.nonzero(present)
    data = steps.flatten(0, 1).index_select(0, table(times * len(counts) + order[ranks], input))
    batch_sizes = torch.tensor(present.sum(1).tolist(), device="cpu")
    if enforce_sorted:
        return PackedSequence(data, batch_sizes)
    return PackedSequence(data, batch_sizes, table(order, input), table(np.argsort(order), input))


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo `pack_padded_sequence`. Returns the padded batch and the lengths."""
    data, sizes = sequence.data, sequence.batch_sizes.tolist()
    if total_length is not None:
        if total_length < len(sizes):
            raise ValueError(
                "Expected total_length to be at least the length of the longest sequence in input, "
                f"but got total_length={total_length} and max sequence length being {len(sizes)}"
            )
        sizes += [0] * (total_length - len(sizes))
    present = np.arange(sizes[0]) < np.array(sizes)[:, None]
    # Padding reads one extra row after the data.
    rows = np.where(present, present.cumsum().reshape(present.shape) - 1, data.shape[0])
    lengths = present.sum(0)
    if sequence.unsorted_indices is not None:
        order = sequence.unsorted_indices.tolist()
        rows, lengths = rows[:, order], lengths[order]
    rows = rows.T if batch_first else rows
    extended = torch.cat([data, data.new_full((1, *data.shape[1:]), padding_value)])
    padded = extended.index_select(0, table(rows.ravel(), data)).reshape(
        *rows.shape, *data.shape[1:]
    )
    return padded, torch.tensor(lengths.tolist(), device="cpu")


def pad_sequence(
    sequences: Sequence[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack sequences of different lengths, padding them to the longest."""
    if padding_side not in ("left", "right"):
        raise RuntimeError(
            f"Expected padding_side to be one of left or right, but got {padding_side}."
        )
    sequences = list(sequences)
    if not sequences:
        raise RuntimeError("received an empty list of sequences")
    longest, first = max(map(len, sequences)), sequences[0]
    shape = (len(sequences), longest) if batch_first else (longest, len(sequences))
    padded = first.new_full((*shape, *first.shape[1:]), padding_value)
    for index, sequence in enumerate(sequences):
        span = (
            slice(len(sequence))
            if padding_side == "right"
            else slice(longest - len(sequence), None)
        )
        padded[(index, span) if batch_first else (span, index)] = sequence
    return padded


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False
) -> list[Tensor]:
    """Undo `pad_sequence`."""
    rows = padded_sequences.unbind(0 if batch_first else 1)
    return [row[:length].clone() for row, length in zip(rows, lengths.tolist(), strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of sequences."""
    return pack_padded_sequence(
        pad_sequence(sequences), list(map(len, sequences)), False, enforce_sorted
    )


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undo `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
