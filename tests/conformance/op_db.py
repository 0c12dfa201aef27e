"""Turns the entries of PyTorch's op_db into cases, and runs them on our side."""

import contextlib
import functools
import inspect
import os
import random
import warnings
from dataclasses import dataclass

import numpy as np

import torch
from conformance import replay, values
from conformance.isolation import ForbidRealTorch
from conformance.padded_products import PaddedProducts
from conformance.record import FAIL, FALLBACK, PASS

DTYPES = ("float32", "int64", "bool", "float16", "bfloat16")
SEED = int(os.environ.get("TABLAB_CONFORMANCE_SEED", "0"))  # Chooses the shares that CI runs.

_SAMPLE_SEED = 1234  # PyTorch seeds its generators with this before each sample.
# Tolerances for other back ends and for compilers say nothing about eager CPU or CUDA results.
_FOREIGN_SUITES = ("Inductor", "Consistency", "DTensor", "Fusion", "NNC", "Jit", "mps")
_CANCELLING = (
    "linalg.householder_product",
    "linalg.multi_dot",
    "nn.functional.multi_head_attention_forward",
)


@dataclass
class Verdict:
    status: str
    samples: int
    reason: str = ""
    error: Exception | None = None


@functools.cache
def entries():
    """Every entry that real PyTorch can run on the CPU in one of our dtypes, by full name."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from torch.testing._internal.common_methods_invocations import op_db
    torch.set_num_threads(1)
    return {entry.full_name: entry for entry in op_db if dtypes_of(entry)}


def dtypes_of(entry):
    supported = entry.supported_dtypes("cpu")
    return [name for name in DTYPES if getattr(torch, name) in supported]


def granted_tolerance(entry, dtype):
    """The widest (rtol, atol) that the entry's own decorators give this dtype."""
    rtol = atol = 0
    for info in entry.decorators:
        scope = f"{getattr(info, 'cls_name', '')} {getattr(info, 'test_name', '')}"
        if getattr(info, "device_type", None) not in (None, "cpu", "cuda"):
            continue
        if any(suite in scope for suite in _FOREIGN_SUITES):
            continue
        if getattr(info, "dtypes", None) and dtype not in info.dtypes:
            continue
        for decorator in getattr(info, "decorators", [info]):
            kind = type(decorator).__name__
            if kind == "toleranceOverride" and dtype in decorator.d:
                rtol = max(rtol, decorator.d[dtype].rtol)
                atol = max(atol, decorator.d[dtype].atol)
            elif kind == "precisionOverride" and dtype in decorator.d:
                atol = max(atol, decorator.d[dtype])
    return rtol, atol


def _generate(entry, dtype, requires_grad):
    """What `entry.sample_inputs` gives, without its slow walks of the call stack."""

    def reseed():
        torch.default_generator.manual_seed(_SAMPLE_SEED)
        random.seed(_SAMPLE_SEED)
        np.random.seed(_SAMPLE_SEED)

    reseed()
    samples = []
    for sample in entry.sample_inputs_func(entry, "cpu", dtype, requires_grad):
        samples.append(sample)
        reseed()
    return samples


def _samples(entry, dtype):
    """All samples; in float32 they ask for gradients."""
    plain = _generate(entry, dtype, requires_grad=False)
    if dtype != torch.float32 or dtype not in entry.supported_backward_dtypes("cpu"):
        return plain
    differentiable = _generate(entry, dtype, requires_grad=True)
    # A few entries leave samples out when gradients are wanted.
    return differentiable if len(differentiable) == len(plain) else differentiable + plain


def _is_method(entry):
    try:
        return not callable(values.look_up(torch, entry.name))
    except AttributeError:
        return hasattr(torch.Tensor, entry.name)


def _make_case(entry, dtype, index, sample):
    arguments, keywords = values.pack(torch, ((sample.input, *sample.args), sample.kwargs))
    kinds = {type(leaf) for _, leaf in values.leaves((arguments, keywords), "")}
    if not kinds & {values.PackedTensor, values.TargetDevice} and entry.name != "broadcast_shapes":
        keywords["device"] = values.TargetDevice()
    return replay.Case(
        name=entry.name,
        full_name=entry.full_name,
        index=index,
        arguments=arguments,
        keywords=keywords,
        is_method=_is_method(entry),
        is_random=inspect.isfunction(entry.op) and "wrapper_set_seed" in entry.op.__code__.co_names,
        has_defined_values=not entry.has_nondeterministic_output,
        tolerance=granted_tolerance(entry, dtype),
        with_gradients=dtype == torch.float32,
    )


def _reference(entry, case, widen=False):
    """PyTorch's result, or None where PyTorch itself rejects the sample."""
    # op_db's entry for rand_like calls randn_like.
    call = torch.rand_like if entry.name == "rand_like" else entry.op
    is_padded = entry.name in _CANCELLING and torch.backends.cpu.get_cpu_capability() != "AVX512"
    with warnings.catch_warnings(), PaddedProducts() if is_padded else contextlib.nullcontext():
        warnings.simplefilter("ignore")
        try:
            return replay.evaluate(torch, call, case, widen=widen)
        except (RuntimeError, TypeError, ValueError, IndexError):
            return None


def precise_result(case):
    # Double precision draws other random numbers, so it cannot judge a random op.
    return None if case.is_random else _reference(entries()[case.full_name], case, widen=True)


def cases(name, dtype_name, limit=None, seed=0):
    """The entry's cases with PyTorch's results: all of them, or a seeded choice of `limit`."""
    entry, dtype = entries()[name], getattr(torch, dtype_name)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        samples = list(enumerate(_samples(entry, dtype)))
    if limit is not None and limit < len(samples):
        samples = random.Random(f"{seed} {name}").sample(samples, limit)
    for index, sample in samples:
        case = _make_case(entry, dtype, index, sample)
        case.expected = _reference(entry, case)
        if case.expected is not None:
            yield case
        elif dtype == torch.float32:
            # The counts rest on float32, so none of its samples may be passed over.
            raise NotImplementedError(f"no reference result for {case.describe()}")


class _LazyPrecise:
    """Computes the double-precision result on demand, outside the tripwire."""

    def __init__(self, case):
        self._case = case

    @functools.cached_property
    def _result(self):
        with torch._C.DisableTorchFunction():
            return precise_result(self._case)

    def __call__(self):
        return self._result


def _count_fallbacks(device):
    if device == "cpu":
        return 0
    import tablab.gpu

    return tablab.gpu.stats().fallbacks


def run_entry(library, name, device, dtype_name, limit=None, seed=0):
    """An entry passes only if every sample does."""
    fallbacks, count, case = _count_fallbacks(device), 0, None
    try:
        for case in cases(name, dtype_name, limit, seed):
            with ForbidRealTorch():
                replay.check(library, case, device, _LazyPrecise(case))
            count += 1
    except Exception as error:
        where = case.describe() if case else "samples"
        return Verdict(FAIL, count, f"{where}: {type(error).__name__}: {error}", error)
    if count == 0:
        return Verdict(FAIL, 0, "PyTorch accepts none of the samples")
    return Verdict(FALLBACK if _count_fallbacks(device) > fallbacks else PASS, count)
