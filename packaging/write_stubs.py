"""Writes the stubs that tell editors and mypy of the names that tablab.torch attaches at run time.

Run it after adding an op or changing a signature. With `--check` it only says whether they are due.
"""

from __future__ import annotations

import collections.abc
import inspect
import pkgutil
import subprocess
import sys
import types
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tablab.torch as torch
from tablab.torch import _registry

FOLDER = Path(torch.__file__).parent
NOTICE = "# Written by packaging/write_stubs.py. Do not edit."

PAIR = "ValuesAndIndices"
OPERAND = "Tensor | builtins.complex"
PARTS = "tuple[Tensor, ...]"
EXTREME = [
    "(input: Tensor) -> Tensor",
    "(input: Tensor, other: Tensor) -> Tensor",
    f"(input: Tensor, dim: builtins.int, keepdim: builtins.bool = False) -> {PAIR}",
]
ONE_OR_MORE = [
    "(tensor: Tensor, /) -> Tensor",
    f"(tensors: Sequence[Tensor], /) -> {PARTS}",
    f"(first: Tensor, second: Tensor, /, *others: Tensor) -> {PARTS}",
]
IN_PLACE_OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
MEDIAN = [EXTREME[0], EXTREME[2]]
# The ops whose result depends on how they are called.
OVERLOADS = {
    **{"max": EXTREME, "min": EXTREME, "median": MEDIAN, "nanmedian": MEDIAN},
    **dict.fromkeys(("atleast_1d", "atleast_2d", "atleast_3d"), ONE_OR_MORE),
    "nonzero": [
        "(input: Tensor, *, as_tuple: Literal[False] = False) -> Tensor",
        f"(input: Tensor, *, as_tuple: Literal[True]) -> {PARTS}",
    ],
    "torch.where": [
        f"(condition: Tensor) -> {PARTS}",
        f"(condition: Tensor, input: {OPERAND}, other: {OPERAND}) -> Tensor",
    ],
}
# The ops that share a function with others, or whose result's class is made at run time.
RESULTS = {
    **dict.fromkeys(("sort", "topk", "kthvalue", "mode", "cummax", "cummin"), PAIR),
    **dict.fromkeys(("var", "std"), "Tensor"),
    **dict.fromkeys(("var_mean", "std_mean"), "tuple[Tensor, Tensor]"),
}
# What `**options` holds in a function that makes a tensor, so that a wrong name is seen.
FACTORY_OPTIONS = [
    *("dtype", "layout", "device", "requires_grad", "pin_memory", "memory_format", "size", "out")
]
OTHER_OPTIONS = {
    **dict.fromkeys(("randint", "randint_like"), (*FACTORY_OPTIONS, "low", "high")),
    "histogram": ("range", "weight", "density", "out"),
    "scatter": ("value", "reduce", "out"),
}


class Stub:
    def __init__(self) -> None:
        self.imports = {"import builtins", "from typing import Any, Literal, overload"}

    def name_of(self, hint: Any) -> str:
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if hint is None or hint is types.NoneType or hint is ...:
            return "..." if hint is ... else "None"
        if isinstance(hint, list):
            return f"[{', '.join(map(self.name_of, hint))}]"
        if origin in (types.UnionType, typing.Union):
            return " | ".join(map(self.name_of, arguments))
        if origin is typing.Literal:
            return f"Literal[{', '.join(map(repr, arguments))}]"
        if origin is not None:
            return f"{self.name_of(origin)}[{', '.join(map(self.name_of, arguments))}]"
        if hint is Any or not isinstance(hint, type):
            return "Any"
        if hint.__module__ == "builtins":
            # Tensor has methods called `int` and `float`, and torch has dtypes called so.
            return f"builtins.{hint.__name__}"
        if hint is torch.Tensor:
            self.imports.add("from tablab.torch._tensor import Tensor")
            return "Tensor"
        if hint.__module__ == collections.abc.__name__:
            self.imports.add(f"from collections.abc import {hint.__name__}")
            return hint.__name__
        home, name = home_of(hint)
        self.imports.add(f"from {home} import {name} as _{name}")
        return f"_{name}"

    def signature(self, function: Callable[..., Any], like: Callable[..., Any] | None) -> str:
        """`like` lends its annotations to a function that has none."""
        hints = {**(hints_of(like) if like else {}), **hints_of(function)}
        parameters = [
            each.replace(
                annotation=Text(self.name_of(hints.get(each.name, Any))),
                default=each.default if is_literal(each.default) else Text("..."),
            )
            for each in inspect.signature(function).parameters.values()
        ]
        if parameters and parameters[-1].name == "options" and function.__name__[0] != "_":
            keyword = parameters.pop().replace(
                kind=inspect.Parameter.KEYWORD_ONLY, default=Text("...")
            )
            taken = {each.name for each in parameters}
            names = OTHER_OPTIONS.get(function.__name__, FACTORY_OPTIONS)
            parameters += [keyword.replace(name=name) for name in names if name not in taken]
        result = RESULTS.get(function.__name__) or self.name_of(hints.get("return", Any))
        return str(inspect.Signature(parameters, return_annotation=Text(result)))

    def text(self, *lines: str) -> str:
        source = "\n".join([NOTICE, *sorted(self.imports), *lines])
        for command in (["check", "--fix-only"], ["format"]):
            run = [sys.executable, "-m", "ruff", *command, "-q", "--stdin-filename"]
            source = subprocess.check_output([*run, FOLDER / "_.pyi"], input=source, text=True)
        return source


class Text(str):
    """Stands in a signature as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def is_literal(value: object) -> bool:
    is_plain = isinstance(value, int | float | str | None) and repr(value) not in ("inf", "-inf")
    return is_plain or value is inspect.Parameter.empty


def hints_of(function: Callable[..., Any]) -> dict[str, Any]:
    return typing.get_type_hints(inspect.unwrap(function))


def home_of(kind: type) -> tuple[str, str]:
    """Where a class is defined, which its `__module__` may hide."""
    for name, module in sorted(sys.modules.items()):
        for attribute, value in vars(module).items() if name.startswith("tablab.") else ():
            if value is kind and f"\nclass {attribute}" in inspect.getsource(module):
                return name, attribute
    return kind.__module__, kind.__name__


def definitions(name: str, signatures: list[str], doc: str | None) -> Iterator[str]:
    for signature in signatures:
        if len(signatures) > 1:
            yield "@overload"
        yield f"def {name}{signature}:"
        yield f'    """{doc.splitlines()[0]}"""' if doc else "    ..."


def out_of_place(name: str) -> Callable[..., Any] | None:
    found = getattr(torch.Tensor, name[:-1], None)
    return found if name.endswith("_") and inspect.isfunction(found) else None


def as_method(signature: str) -> str:
    _, comma, rest = signature.partition(") ->")[0].partition(", ")
    return f"(self{comma}{rest}) ->{signature.partition(') ->')[2]}"


def methods() -> str:
    stub, lines = Stub(), []
    written = inspect.getsource(sys.modules["tablab.torch._tensor"])
    for name, member in sorted(vars(torch.Tensor).items()):
        if f"    def {name}(" in written:
            continue
        if isinstance(member, property):
            result = stub.name_of(hints_of(member.fget)["return"])
            lines += ["@property", *definitions(name, [f"(self) -> {result}"], member.__doc__)]
            if member.fset:
                lines += [f"@{name}.setter", f"def {name}(self, value: {result}) -> None: ..."]
        elif inspect.isfunction(member):
            signatures = OVERLOADS.get(name) or [stub.signature(member, out_of_place(name))]
            if name.removeprefix("__i").removesuffix("__") in IN_PLACE_OPERATORS:
                # So that `weight -= step` leaves a Parameter.
                signatures = [each.replace("-> Tensor", "-> Self") for each in signatures]
            header, *body = definitions(name, [*map(as_method, signatures)], member.__doc__)
            is_comparison = name in ("__eq__", "__ne__")
            lines += [header + "  # type: ignore[override]" * is_comparison, *body]
    stub.imports.add("from typing import NamedTuple, Self")
    pair = [f"class {PAIR}(NamedTuple):", "    values: Tensor", "    indices: Tensor"]
    return stub.text(*pair, "class Methods:", *(f"    {line}" for line in lines))


def with_out(signature: str) -> str:
    given, _, result = signature.partition(") -> ")
    if "out:" in given or "**" in given or "/" in given or result not in ("Tensor", PAIR):
        return signature
    return f"{given}, {'' if '*' in given else '*, '}out: Any = None) -> {result}"


def functions() -> str:
    stub, lines = Stub(), []
    exported = sorted(set(_registry.EXPORTED))
    for name in exported:
        value = getattr(torch, name)
        if not inspect.isfunction(value):
            # Programs write `torch.LongTensor` as a type.
            is_type = name.endswith("Tensor")
            lines.append(
                f"class {name}(Tensor): ..." if is_type else f"{name}: {stub.name_of(type(value))}"
            )
            continue
        signatures = OVERLOADS.get(name) or OVERLOADS.get(f"torch.{name}")
        signatures = signatures or [stub.signature(value, out_of_place(name))]
        if not name.endswith("_"):
            signatures = [*map(with_out, signatures)]
        lines += definitions(name, signatures, value.__doc__)
    lazy = {name: module for module, names in torch._LAZY.items() for name in names}
    packages = [each.name for each in pkgutil.iter_modules([FOLDER]) if each.name[0] != "_"]
    stub.imports.add(f"from tablab.torch._methods import {PAIR}")
    stub.imports |= {f"from tablab.torch.{module} import {name}" for name, module in lazy.items()}
    stub.imports |= {f"import tablab.torch.{name} as {name}" for name in [*packages, "_C"]}
    return stub.text(f"__all__ = {sorted({*exported, *lazy, *packages, '_C'})}", *lines)


def main() -> None:
    stubs = {FOLDER / "_methods.pyi": methods(), FOLDER / "_functions.pyi": functions()}
    due = [path for path, text in stubs.items() if not path.exists() or path.read_text() != text]
    if due and "--check" in sys.argv:
        sys.exit("The stubs are out of date. Run: python packaging/write_stubs.py")
    for path in due:
        path.write_text(stubs[path])


if __name__ == "__main__":
    main()
