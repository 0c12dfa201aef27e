"""Publishes a function as `torch.name`, as `Tensor.name` and in its in-place forms."""

from __future__ import annotations

import sys
from collections import namedtuple
from collections.abc import Callable, Iterable
from functools import wraps
from types import FunctionType
from typing import Any, TypeVar

from tablab.torch import _mutation
from tablab.torch._facade import blame_argument, meets_first_duck
from tablab.torch._summaries import SUMMARIES
from tablab.torch._tensor import Tensor

_Function = TypeVar("_Function", bound=Callable[..., Any])
_NUMPY_SPELLINGS = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input"}
# These accumulate in it, so a sum of halves does not overflow on its way to a float.
_IN_DTYPE_OF_OUT = frozenset({"sum", "nansum", "prod", "cumsum", "cumprod"})
EXPORTED: list[str] = []
# Each op as it was written, without the wrappers that users call.
DECLARED: dict[str, Callable[..., Any]] = {}


def op(
    *,
    method: bool = True,
    inplace: bool | Callable[..., Any] = False,
    function: bool = True,
    aliases: Iterable[str] = (),
    name: str | None = None,
) -> Callable[[_Function], _Function]:
    """`inplace` may be the in-place form itself; by default that computes and then copies."""

    def publish(plain: _Function) -> _Function:
        own_name = name or plain.__name__
        plain.__name__ = plain.__qualname__ = own_name
        plain.__doc__ = plain.__doc__ or SUMMARIES.get(own_name)
        DECLARED.setdefault(own_name, plain)
        as_method = _with_numpy_spellings(plain)
        as_function = with_out(plain) if function else None
        mutator = _mutation.in_place_form(as_method) if inplace is True else inplace
        if mutator:
            mutator.__name__ = mutator.__qualname__ = f"{own_name}_"
            mutator.__doc__ = f"`{own_name}`, in place."
        for each in (own_name, *aliases):
            if as_function:
                export(each, renamed(as_function, each))
            if method:
                setattr(Tensor, each, renamed(as_method, each))
            if mutator:
                own = renamed(mutator, f"{each}_")
                setattr(Tensor, f"{each}_", own)
                export(f"{each}_", own)
        return plain

    return publish


def attribute(getter: _Function) -> _Function:
    """Publish a function as a property of `Tensor`."""
    setattr(Tensor, getter.__name__, property(getter))
    return getter


def renamed(function: _Function, name: str) -> _Function:
    """An alias is a function of its own, so that help and `__torch_function__` see its name."""
    if function.__name__ == name:
        return function

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        return function(*arguments, **options)

    call.__name__ = call.__qualname__ = name
    return call  # type: ignore[return-value]


def export(name: str, value: object) -> None:
    if isinstance(value, FunctionType) and value.__name__ == name:
        # Where pickle looks for a function that a model holds.
        value.__module__, value.__qualname__ = "tablab.torch", name
    setattr(sys.modules["tablab.torch"], name, value)
    EXPORTED.append(name)


def with_out(function: _Function) -> _Function:
    """Add `out=`, and NumPy's names for arguments."""
    names = _parameter_names(function)
    if "out" in names:
        return function
    spellings = _spellings_for(names)

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        out = None
        try:
            if not options:
                return function(*arguments)
            out = options.pop("out", None)
            if not spellings.isdisjoint(options):
                _respell(options, spellings)
            if out is not None and function.__name__ in _IN_DTYPE_OF_OUT:
                options["dtype"] = options.get("dtype") or out.dtype
            result = function(*arguments, **options)
        except Exception as error:
            if meets_first_duck(*arguments, *options.values()):
                return call(*arguments, **options)
            if (method := _sparse_method(function.__name__, *arguments[:1])) is None:
                blame_argument(error, function, arguments, options)
                raise
            result = method(*arguments, **options)
        return result if out is None else _mutation.fill_out(out, result, function.__name__)

    return call  # type: ignore[return-value]


def _sparse_method(name: str, input: object = None) -> Callable[..., Any] | None:
    """A sparse tensor's own form of an op. It is sought after a failure, so others pay nothing."""
    if not (isinstance(input, Tensor) and input._is_sparse):
        return None
    method = getattr(type(input), name, None)
    return None if method is getattr(Tensor, name, None) else method


def result_tuple(name: str, *fields: str) -> Any:
    """The class of `torch.return_types.<name>`."""

    def describe(self: tuple[Any, ...]) -> str:
        items = ",\n".join(f"{field}={value!r}" for field, value in zip(fields, self, strict=True))
        return f"torch.return_types.{name}(\n{items})"

    def build(cls: type, *values: Any) -> Any:
        return tuple.__new__(cls, values[0] if len(values) == 1 else values)

    members = {"__repr__": describe, "__new__": build, "__module__": "tablab.torch.return_types"}
    counts = dict.fromkeys(("n_fields", "n_sequence_fields"), len(fields))
    made = type(name, (namedtuple(name, fields),), {**members, **counts, "__slots__": ()})
    RESULT_TUPLES[name] = made
    return made


RESULT_TUPLES: dict[str, type] = {}


def _parameter_names(function: Callable[..., Any]) -> tuple[str, ...]:
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if code else ()


def _spellings_for(names: tuple[str, ...]) -> set[str]:
    return {each for each, own in _NUMPY_SPELLINGS.items() if own in names and each not in names}


def _respell(options: dict[str, Any], spellings: set[str]) -> None:
    for spelling in spellings.intersection(options):
        options[_NUMPY_SPELLINGS[spelling]] = options.pop(spelling)


def _with_numpy_spellings(function: Callable[..., Any]) -> Callable[..., Any]:
    names = _parameter_names(function)
    if "dim" not in names:
        return function
    spellings = _spellings_for(names)

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        if not options:
            return function(*arguments)
        if not spellings.isdisjoint(options):
            _respell(options, spellings)
        return function(*arguments, **options)

    return call
