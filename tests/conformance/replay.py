"""Runs one recorded sample on a library and checks it against PyTorch's recorded result."""

import pickle
import warnings
from dataclasses import dataclass

import numpy as np

from conformance import calls, values
from conformance.values import Mismatch, Observed

SEED = 42  # What op_db's wrappers seed the generator with before a random op.


@dataclass
class Case:
    """One sample of one entry, and what PyTorch made of it."""

    name: str
    full_name: str
    index: int
    arguments: tuple
    keywords: dict
    is_method: bool
    is_random: bool
    has_defined_values: bool
    tolerance: tuple
    with_gradients: bool
    expected: dict | None = None
    precise: dict | None = None

    def describe(self):
        shown = [_describe(argument) for argument in self.arguments]
        shown += [f"{key}={_describe(value)}" for key, value in self.keywords.items()]
        return f"sample {self.index} ({', '.join(shown)})"


def _describe(value):
    if isinstance(value, values.PackedTensor):
        return f"{value.dtype}{list(value.shape)}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe, value))}]"
    if isinstance(value, values.TargetDevice):
        return "device"
    return getattr(value, "path", None) or repr(value)


def evaluate(library, call, case, device="cpu", widen=False):
    """The outputs, the gradients and the inputs that the call changed."""
    tensors = {}
    packed = (case.arguments, case.keywords)
    arguments, keywords = values.unpack(library, packed, device, tensors, widen)
    if case.is_random:
        library.manual_seed(SEED)
    output = call(*arguments, **keywords)
    if isinstance(output, library.Tensor) and output.layout != library.strided:
        output = values.sparse_parts(output)
    if case.name in calls.UP_TO_SIGN:
        output = calls.UP_TO_SIGN[case.name](output)
    found = values.observe(library, output)
    if case.with_gradients:
        inputs = [tensor for source, tensor in tensors.items() if source.requires_grad]
        found |= values.observe(library, values.gradients(library, output, inputs), "gradient")
    for position, (source, tensor) in enumerate(tensors.items()):
        if _was_changed(source, tensor):
            found |= values.observe(library, tensor, f"changed input {position}")
    return found


def _was_changed(source, tensor):
    now = values.to_numpy(tensor)
    if now.shape != source.shape:
        return True
    strides = [stride * source.storage.itemsize for stride in source.strides]
    before = np.lib.stride_tricks.as_strided(source.storage[source.offset :], now.shape, strides)
    if now.tobytes() == before.tobytes():
        return False
    if source.dtype not in values.TOLERANCES:
        return True
    # PyTorch rewrites some running statistics with the same values, but for rounding.
    return not np.allclose(now, before, values.TOLERANCES[source.dtype][0], 0, equal_nan=True)


def check(library, case, device, precise=None):
    """Raise unless the library gives PyTorch's result on the device."""
    call = calls.find_call(library, case.name, case.full_name, case.is_method)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # NumPy's floating-point warnings must not leak to users: PyTorch has none.
        warnings.filterwarnings("error", ".* encountered in ", RuntimeWarning)
        actual = evaluate(library, call, case, device)
    for label, result in actual.items():
        if isinstance(result, Observed) and result.device != device:
            raise Mismatch(f"{label} is on {result.device}, expected {device}")
    values.assert_matches(
        actual,
        case.expected,
        tolerance=case.tolerance,
        precise=precise or (lambda: case.precise),
        compare_values=case.has_defined_values,
    )


def replay_file(library, path, stop_early=False):
    """Check a pickled list of (case, device). Returns how many ran, and the failures."""
    with open(path, "rb") as file:
        recorded = pickle.load(file)
    failures = []
    for case, device in recorded:
        try:
            check(library, case, device)
        except Exception as error:
            failures.append(f"{case.full_name} on {device}, {case.describe()}: {error!r}")
            if stop_early:
                break
    return len(recorded), failures
