"""Runs one program on real PyTorch and on ours, and compares what it returns."""

import functools
import inspect
import warnings

import tablab.torch
import torch
from conformance import values


def same_as_pytorch(program=None, *, tolerance=(1e-5, 1e-5)):
    """Make a test of `program(torch, **parameters)`, which returns a nest of tensors and values."""
    if program is None:
        return functools.partial(same_as_pytorch, tolerance=tolerance)

    def run(library, parameters):
        library.manual_seed(0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return values.observe(library, program(library, **parameters))

    def test(**parameters):
        expected = run(torch, parameters)
        assert any(value is not None for value in expected.values())
        values.assert_matches(run(tablab.torch, parameters), expected, tolerance=tolerance)

    signature = inspect.signature(program)
    test.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
    return test


def outcome(function, *args, **kwargs):
    """The name of the exception that a call raises, or "ok"."""
    try:
        function(*args, **kwargs)
    except Exception as error:
        return type(error).__name__
    return "ok"
