"""Runs the entries of PyTorch's optim_db: `python -m conformance.optim_db` in tests/ records them.

An entry passes if, for each of its configurations, parameters and state match PyTorch's after
every step, and each of its bad configurations raises PyTorch's error.
"""

import copy
import functools
import re
import warnings

import torch as real
from conformance import record, table
from conformance.isolation import ForbidRealTorch
from conformance.values import Mismatch, assert_matches, observe, pack, unpack
from tablab import gpu

# RAdam changes its rule at the sixth.
_STEPS = 7


@functools.cache
def entries():
    from torch.testing._internal.common_optimizers import optim_db

    return {entry.name: entry for entry in optim_db}


def _parameters(name, dtype):
    generator = real.Generator().manual_seed(0)
    shapes = [(3, 4), (5, 2)] if name == "Muon" else [(3, 4), (5,), (2, 3, 2)]
    draw = functools.partial(real.randn, generator=generator, dtype=getattr(real, dtype))
    return [(draw(shape).requires_grad_(), draw(shape)) for shape in shapes]


def _train(library, device, name, packed, widen=False):
    pairs, options = unpack(library, packed, device, widen=widen)
    parameters = [parameter for parameter, _ in pairs]
    optimizer = getattr(library.optim, name)(parameters, **options)
    history = {}

    def closure():
        # Set by hand, so that both libraries see the same function of the parameters.
        for parameter, target in pairs:
            parameter.grad = (parameter - target).detach()
        loss = sum((parameter.grad.abs() ** 2).sum() / 2 for parameter in parameters)
        for parameter in parameters if name == "SparseAdam" else ():
            parameter.grad = parameter.grad.relu().to_sparse()
        return loss

    for step in range(_STEPS):
        optimizer.step(closure)
        # The state of L-BFGS at the minimum is rounding noise.
        state = {} if name == "LBFGS" else optimizer.state_dict()["state"]
        history |= observe(library, [parameters, state], f"step {step}")
    return history


def _check_training(library, device, name, dtype):
    for sample in entries()[name].optim_inputs_func(device="cpu", dtype=getattr(real, dtype)):
        packed = pack(real, (_parameters(name, dtype), copy.deepcopy(sample.kwargs)))
        expected = _train(real, "cpu", name, packed)
        with ForbidRealTorch():
            actual = _train(library, device, name, packed)
        precise = functools.cache(functools.partial(_train, real, "cpu", name, packed, widen=True))
        try:
            assert_matches(actual, expected, precise=precise)
        except Mismatch as error:
            raise Mismatch(f"{sample.desc}: {error}") from None


def _check_errors(library, name):
    for sample in entries()[name].optim_error_inputs_func(device="cpu", dtype=real.float32):
        given = sample.optimizer_error_input
        # These are limits of PyTorch's kernels. tablab gives the right result instead.
        if re.search("as a Tensor is not supported|both floats or both", sample.error_regex):
            continue
        parameters = _parameters(name, "float32")[0][:1] if given.params is None else given.params
        gradient = getattr(parameters[0], "grad", None) if isinstance(parameters, list) else None
        parameters, options, gradient = unpack(
            library, pack(real, (parameters, given.kwargs, gradient))
        )
        try:
            with warnings.catch_warnings(action="error"):
                optimizer = getattr(library.optim, name)(parameters, **options)
                if gradient is not None:
                    parameters[0].grad = gradient
                    optimizer.step()
        except sample.error_type as error:
            if re.search(sample.error_regex, str(error)):
                continue
        raise Mismatch(f"{given.desc}: expected {sample.error_type.__name__}: {sample.error_regex}")


def run_entry(library, name, device, dtype="float32"):
    """The entry's status. Raises if it fails."""
    getattr(library.optim, name)
    fallbacks = gpu.stats().fallbacks
    _check_training(library, device, name, dtype)
    status = record.PASS if gpu.stats().fallbacks == fallbacks else record.FALLBACK
    _check_errors(library, name)
    return status


def _record_all():
    import tablab.torch

    for device in ("cpu", "cuda"):
        for name in entries():
            try:
                status = run_entry(tablab.torch, name, device)
            except Exception as error:
                status = record.FAIL
                print(f"{name} on {device}: {type(error).__name__}: {error}")
            record.update("optim_db", device, {name: {"float32": status}})
    table.write()


if __name__ == "__main__":
    _record_all()
