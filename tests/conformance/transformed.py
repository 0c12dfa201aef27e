"""op_db's samples under vmap and forward mode.

`python -m conformance.transformed PATTERN ...`, from `tests`, checks every sample of those entries.
The reference for vmap is a loop on real PyTorch, which cannot batch some ops by itself.
"""

import fnmatch
import sys
import warnings

import numpy as np

import torch
from conformance import calls, op_db, values

BATCH = 2
# What PyTorch's vmap refuses too, although a loop can do it.
REFUSALS = ("can output dynamic shape", "Batch norm got a batched", "cannot be resized in place")
TOLERANCE = (1e-3, 1e-3)


def looped(function, in_dims):
    def mapped(*arguments):
        pairs = list(zip(arguments, in_dims, strict=True))
        rows = [function(*[x if dim is None else x[n] for x, dim in pairs]) for n in range(BATCH)]
        return [torch.stack(column) for column in zip(*rows, strict=True)]

    return mapped


def mapper(library):
    return looped if library is torch else library.vmap


class Sample:
    """A case as a function of its tensors, which gives a list of tensors."""

    def __init__(self, library, call, case, device):
        self.library, self.call, self.case, self.device = library, call, case, device
        made = {}
        values.unpack(library, (case.arguments, case.keywords), device, made)
        self.packed, self.tensors = list(made), [each.detach() for each in made.values()]
        self.free = [n for n, each in enumerate(made) if each.requires_grad]

    def __call__(self, *tensors):
        given = dict(zip(self.packed, tensors, strict=True))
        packed = self.case.arguments, self.case.keywords
        arguments, keywords = values.unpack(self.library, packed, self.device, given)
        output = self.call(*arguments, **keywords)
        output = calls.UP_TO_SIGN.get(self.case.name, lambda same: same)(output)
        leaves = [leaf for _, leaf in values.leaves(output, "")]
        return [each for each in leaves if isinstance(each, self.library.Tensor)]

    def of_free(self, tensors):
        """The inexact results, as a function of the inputs that have gradients."""

        def function(*free):
            given = dict(zip(self.free, free, strict=True))
            results = self(*[given.get(n, each) for n, each in enumerate(tensors)])
            return tuple(each for each in results if each.is_floating_point() or each.is_complex())

        return function, tuple(tensors[n] for n in self.free)

    def batch(self, chosen):
        """The tensors and their `in_dims`. The second sample is like the first, and as valid."""

        def stacked(x):
            other = x * 0.75 if x.is_floating_point() else x.flip(-1) if x.ndim else x
            return self.library.stack([x, other])

        dims = tuple(0 if n in chosen else None for n in range(len(self.tensors)))
        pairs = zip(self.tensors, dims, strict=True)
        return [x.clone() if dim is None else stacked(x) for x, dim in pairs], dims

    def directions(self, tensors, batch=()):
        def one(seed, x):
            numbers = np.random.default_rng(seed).integers(-8, 9, (*batch, *x.shape)) / 8
            return self.library.from_numpy(np.array(numbers)).to(x.device, x.dtype)

        return tuple(one(seed, x) for seed, x in enumerate(tensors))


def vmap_then_backward(sample, chosen):
    tensors, dims = sample.batch(chosen)
    free = [tensors[n].requires_grad_() for n in sample.free]
    results = mapper(sample.library)(sample, dims)(*tensors)
    return [each.detach() for each in results], values.gradients(sample.library, results, free)


def gradient_of_each_sample(sample, chosen):
    def gradients(*tensors):
        function, free = sample.of_free(tensors)
        results, pull = sample.library.func.vjp(function, *free)
        return list(pull(sample.directions(results)))

    tensors, dims = sample.batch(chosen)
    return mapper(sample.library)(gradients, dims)(*tensors)


def several_cotangents(sample, chosen):
    function, free = sample.of_free(sample.tensors)
    results, pull = sample.library.func.vjp(function, *free)
    mapped = mapper(sample.library)(lambda *each: list(pull(each)), (0,) * len(results))
    return mapped(*sample.directions(results, (BATCH,)))


def tangents(sample, tensors, directions):
    function, free = sample.of_free(tensors)
    if sample.library is torch:
        # PyTorch's forward mode lacks some ops, and has other values where there is no derivative.
        return list(torch.autograd.functional.jvp(function, free, directions)[1])
    return list(sample.library.func.jvp(function, free, directions)[1])


def several_tangents(sample, chosen):
    directions = sample.directions([sample.tensors[n] for n in sample.free], (BATCH,))
    dims = (0,) * len(directions)
    mapped = mapper(sample.library)(lambda *each: tangents(sample, sample.tensors, each), dims)
    return mapped(*directions)


def tangent_of_each_sample(sample, chosen):
    directions = sample.directions([sample.tensors[n] for n in sample.free])
    tensors, dims = sample.batch(chosen)
    return mapper(sample.library)(lambda *each: tangents(sample, each, directions), dims)(*tensors)


def programs(count, has_gradients):
    """Each program, with the inputs that it batches."""
    everything = range(count)
    choices = [everything, *([[0], range(1, count)] if count > 1 else [])]
    yield from ((vmap_then_backward, chosen) for chosen in choices)
    if has_gradients:
        yield from ((gradient_of_each_sample, chosen) for chosen in choices)
        yield from ((each, ()) for each in (several_cotangents, several_tangents))
        yield tangent_of_each_sample, choices[-1]


def check(library, name, device="cpu", limit=None, seed=0):
    """The number of programs that were compared. It raises at the first that differs."""
    if "sparse" in name:
        # The second sample's indices would be out of order, which crashes real PyTorch.
        return 0
    compared = 0
    for case in op_db.cases(name, "float32", limit, seed):
        changes_inputs = any(label.startswith("changed") for label in case.expected)
        # In a loop, each sample would start at the same place in the batch's memory.
        is_absolute = "storage_offset" in case.keywords
        if case.is_random or changes_inputs or is_absolute or not case.has_defined_values:
            continue
        call = calls.find_call(library, case.name, case.full_name, case.is_method)
        theirs = Sample(torch, op_db.entries()[name].op, case, "cpu")
        ours = Sample(library, call, case, device)
        for program, chosen in programs(len(ours.tensors), ours.free) if ours.tensors else ():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                try:
                    expected = values.observe(torch, program(theirs, chosen))
                except (RuntimeError, ValueError, IndexError, TypeError, AssertionError):
                    continue
                if not expected:
                    continue
                try:
                    actual = values.observe(library, program(ours, chosen))
                    values.assert_matches(actual, expected, tolerance=TOLERANCE)
                except Exception as error:
                    if any(each in str(error) for each in REFUSALS):
                        continue
                    error.add_note(f"{program.__name__}{list(chosen)} of {case.describe()}")
                    raise
            compared += 1
    return compared


if __name__ == "__main__":
    import tablab.torch

    for name in op_db.entries():
        if any(fnmatch.fnmatch(name, pattern) for pattern in sys.argv[1:]):
            print(name, check(tablab.torch, name))
