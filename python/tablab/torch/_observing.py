"""Shows each call of an op to the profiler and the FLOP counter, as the program made it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from tablab.torch._interception import Interceptor, Op, Rank
from tablab.torch._public import computing_ops, public_ops

_RENAMED = {"truediv": "div", "mod": "remainder", "getitem": "index", "setitem": "index_put_"}
_OPERATORS = ("add", "sub", "mul", "truediv", "matmul", "pow", "mod")
_RENAMED |= {f"r{name}": _RENAMED.get(name, name) for name in _OPERATORS}
_RENAMED |= {f"i{name}": f"{_RENAMED.get(name, name)}_" for name in _OPERATORS}
_ALSO_WORK = ("backward", "grad", "item")


class Call(NamedTuple):
    """`name` is the op's plain name, which for `a * b` is "mul". `caller` is a module's."""

    name: str
    arguments: tuple[object, ...]
    options: Mapping[str, object]
    caller: str


# It gets the call, and a function that carries it out.
Observer = Callable[[Call, Callable[[], object]], object]
_observers: list[Observer] = []


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    _interceptor.hold()
    _observers.append(observer)
    try:
        yield
    finally:
        _observers.remove(observer)
        _interceptor.release()


def _show(
    function: Op, proceed: Op, arguments: tuple[object, ...], options: dict[str, object]
) -> object:
    name = public_ops()[function].rpartition(".")[2]
    if name.startswith("__"):
        name = _RENAMED.get(name[2:-2], name[2:-2])
    call = Call(name, arguments, options, str(sys._getframe(2).f_globals.get("__name__")))
    run = partial(proceed, *arguments, **options)
    for observer in _observers:
        run = partial(observer, call, run)
    return run()


def _observed_ops() -> list[Op]:
    others = (op for op, name in public_ops().items() if name.rpartition(".")[2] in _ALSO_WORK)
    return [*computing_ops(), *others]


_interceptor = Interceptor(Rank.OBSERVERS, _observed_ops, _show)
