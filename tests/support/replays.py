"""Checks each replay of an op's preparation against the preparation itself."""

import sys
from collections import Counter
from functools import partial
from operator import itemgetter
from types import FunctionType, MethodType

from tablab._engine import drift, replays
from tablab._engine.layout import Layout
from tablab._engine.steps import Step


def plain(value):
    """Values that compare equal if the objects would act alike."""
    if isinstance(value, Layout):
        return value.shape, value.strides, value.dtype, value.gpu, value.shift
    if isinstance(value, Step):
        return value.form, value.numbers, plain(value.outputs), value.shapes, value.weight
    if isinstance(value, tuple | list):
        return isinstance(value, list), *map(plain, value)
    if isinstance(value, MethodType):
        return plain([value.__func__, value.__self__])
    if isinstance(value, partial):
        return plain([value.func, value.args])
    if isinstance(value, FunctionType):
        return value.__code__, plain([cell.cell_contents for cell in value.__closure__ or ()])
    return repr(value) if isinstance(value, float | itemgetter) else (type(value), value)


def check_replays(monkeypatch):
    """Traces as early as can be. The result counts the checks, by function and by outcome."""
    counts, trace = Counter(), replays._trace

    def checked_trace(function, arguments, numbers, family):
        counts["traced"] += 1
        replay = trace(function, arguments, numbers, family)

        def checked(*numbers):
            found = replay(*numbers)
            if found is not NotImplemented:
                given = sys._getframe(1).f_locals["arguments"]
                assert plain(found) == plain(function(*given)), (function, given)
                counts.update(["replayed", function.__name__])
            return found

        return checked

    monkeypatch.setattr(drift, "is_on", lambda: True)
    monkeypatch.setattr(replays, "_trace", checked_trace)
    return counts
