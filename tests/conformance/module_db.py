"""Runs the entries of PyTorch's module_db on our side.

    python tests/conformance/module_db.py 'nn.Conv*' --device cuda --traceback
    python tests/conformance/module_db.py --record

Each sample is checked, in training mode and in evaluation mode where they differ, for its repr,
its seeded initial weights, its outputs, the gradients of its inputs and parameters, and the state
that the call leaves behind.
"""

import argparse
import collections
import fnmatch
import functools
import random
import sys
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])

import tablab.gpu
import torch
from conformance import record, table, values
from conformance.isolation import ForbidRealTorch
from conformance.op_db import Verdict, granted_tolerance
from conformance.values import Mismatch


@functools.cache
def entries():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from torch.testing._internal.common_modules import module_db
    torch.set_num_threads(1)
    return {entry.name: entry for entry in module_db}


@dataclass
class _Sequences:
    """A PackedSequence as plain data."""

    fields: tuple


@dataclass
class _Layer:
    """A module that is passed to a constructor, as plain data."""

    path: str
    attributes: dict


def _pack(value, seen):
    if isinstance(value, torch.nn.utils.rnn.PackedSequence):
        return _Sequences(_pack(tuple(value), seen))
    if isinstance(value, torch.nn.Module):
        path = f"{type(value).__module__.removeprefix('torch.')}.{type(value).__name__}"
        return _Layer(path, _pack(vars(value), seen))
    if isinstance(value, dict):
        return type(value)((key, _pack(item, seen)) for key, item in value.items())
    if type(value) in (list, tuple):
        return type(value)(_pack(item, seen) for item in value)
    if callable(value) and getattr(torch.nn.functional, value.__name__, None) is value:
        return values.Named(f"nn.functional.{value.__name__}")
    return values.pack(torch, value, seen)


def _unpack(library, value, device, tensors, widen):
    def build(item):
        if isinstance(item, _Sequences):
            data, batch_sizes, *orders = build(item.fields)
            return library.nn.utils.rnn.PackedSequence(data, batch_sizes.cpu(), *orders)
        if isinstance(item, _Layer):
            state = build(item.attributes)
            for name, tensor in state["_parameters"].items():
                if tensor is not None:
                    state["_parameters"][name] = library.nn.Parameter(tensor)
            layer = object.__new__(values.look_up(library, item.path))
            layer.__setstate__(state)
            return layer
        if isinstance(item, dict):
            return type(item)((key, build(entry)) for key, entry in item.items())
        if type(item) in (list, tuple):
            return type(item)(map(build, item))
        return values.unpack(library, item, device, tensors, widen)

    return build(value)


@dataclass
class _Sample:
    name: str
    label: str
    constructor: tuple
    inputs: tuple
    training: bool


def _samples(name, training):
    entry = entries()[name]
    torch.manual_seed(0)
    found = entry.module_inputs_func(
        entry, device="cpu", dtype=torch.float32, requires_grad=True, training=training
    )
    for index, sample in enumerate(found):
        if sample.forward_input is not None:
            calls = (sample.constructor_input, sample.forward_input)
            packed = [_pack((call.args, call.kwargs), {}) for call in calls]
            label = f"sample {index} {sample.desc!r} in {'train' if training else 'eval'} mode"
            yield _Sample(name, label, *packed, training)


def _build(library, sample):
    """A seeded module on "cpu", and what can be seen of it."""
    args, kwargs = _unpack(library, sample.constructor, "cpu", {}, False)
    library.manual_seed(0)
    module = values.look_up(library, sample.name)(*args, **kwargs).train(sample.training)
    seen = {"repr": repr(module), "parameters": [name for name, _ in module.named_parameters()]}
    if entries()[sample.name].is_lazy:
        args, kwargs = _unpack(library, sample.inputs, "cpu", {}, False)
        module.initialize_parameters(*args, **kwargs)
    return module, values.observe(library, seen | {"state": dict(module.state_dict())}, "built")


def _call(library, module, sample, state, device, widen=False):
    # Both sides start from the same bits, whatever the rounding of their normal draws.
    module.load_state_dict(_unpack(library, state, "cpu", {}, False))
    module = module.to(device, library.float64 if widen else library.float32)
    tensors = {}
    args, kwargs = _unpack(library, sample.inputs, device, tensors, widen)
    library.manual_seed(1)
    output = module(*args, **kwargs)
    sources = [*tensors.values(), *module.parameters()]
    gradients = values.gradients(library, output, [x for x in sources if x.requires_grad])
    seen = {"output": output, "gradient": gradients, "state": dict(module.state_dict())}
    return values.observe(library, seen, "")


def _check(library, sample, device):
    reference, expected_build = _build(torch, sample)
    state = _pack({key: value.clone() for key, value in reference.state_dict().items()}, {})
    expected = _call(torch, reference, sample, state, "cpu")
    is_random = not torch.equal(torch.get_rng_state(), torch.manual_seed(1).get_state())

    @functools.cache
    def precise():
        with torch._C.DisableTorchFunction():
            return _call(torch, _build(torch, sample)[0], sample, state, "cpu", widen=True)

    with ForbidRealTorch():
        module, actual_build = _build(library, sample)
        values.assert_matches(actual_build, expected_build)
        actual = _call(library, module, sample, state, device)
    if actual.get("['output']") and actual["['output']"].device != device:
        raise Mismatch(f"the output is not on {device}")
    values.assert_matches(
        actual,
        expected,
        tolerance=granted_tolerance(entries()[sample.name], torch.float32),
        precise=None if is_random else precise,
        # The GPU has its own dropout masks; the same sample is also run in evaluation mode.
        compare_values=not (is_random and sample.training and device == "cuda"),
    )
    return is_random


def run_entry(library, name, device, limit=None, seed=0):
    """An entry passes only if every sample does."""
    fallbacks, count, sample = tablab.gpu.stats().fallbacks, 0, None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        modes = (True, False) if entries()[name].train_and_eval_differ else (True,)
        samples = [sample for training in modes for sample in _samples(name, training)]
        if limit is not None and limit < len(samples):
            samples = random.Random(f"{seed} {name}").sample(samples, limit)
        try:
            for sample in samples:
                if _check(library, sample, device) and sample.training and device == "cuda":
                    sample.training = False
                    _check(library, sample, device)
                count += 1
        except Exception as error:
            reason = f"{sample.label}: {type(error).__name__}: {error}"
            return Verdict(record.FAIL, count, reason, error)
    fell_back = device == "cuda" and tablab.gpu.stats().fallbacks > fallbacks
    return Verdict(record.FALLBACK if fell_back else record.PASS, count)


def main():
    import tablab.torch

    parser = argparse.ArgumentParser(description="Run entries of PyTorch's module_db.")
    parser.add_argument("patterns", nargs="*", default=["*"], help="names, with shell wildcards")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--traceback", action="store_true", help="show where failures were raised")
    parser.add_argument("--record", action="store_true", help="store the results")
    options = parser.parse_args()
    totals = collections.Counter()
    for name in entries():
        if not any(fnmatch.fnmatchcase(name, pattern) for pattern in options.patterns):
            continue
        verdict = run_entry(tablab.torch, name, options.device)
        totals[verdict.status] += 1
        if verdict.status != record.PASS:
            print(f"{verdict.status} {name}: {verdict.reason[:400]}", flush=True)
        if options.traceback and verdict.error:
            traceback.print_exception(verdict.error, limit=-6, file=sys.stdout)
        if options.record:
            record.update("module_db", options.device, {name: {"float32": verdict.status}})
    if options.record:
        table.write()
    print(", ".join(f"{count} {status}" for status, count in totals.items()))
    return int(not totals or totals[record.FAIL] > 0)


if __name__ == "__main__":
    sys.exit(main())
