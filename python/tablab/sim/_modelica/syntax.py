"""A Modelica text as trees that know their lines."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple


class ModelicaError(ValueError):
    """Without a line, it gets that of the innermost `at_line`."""

    def __init__(self, problem: str, line: int = 0) -> None:
        super().__init__(problem)
        self.line = line


def unsupported(what: str, line: int = 0) -> ModelicaError:
    return ModelicaError(f"{what} is not supported", line)


@contextmanager
def at_line(line: int) -> Iterator[None]:
    try:
        yield
    except ModelicaError as error:
        error.line = error.line or line
        raise


class Tree(NamedTuple):
    """An expression, an equation or a statement. parser.py shows the parts of each kind."""

    kind: str
    line: int
    parts: tuple[Tree, ...] = ()
    text: str = ""


class Modifier(NamedTuple):
    """`each final a.b(inner) = value`."""

    path: tuple[str, ...]
    value: Tree | None
    inner: tuple[Modifier, ...]
    line: int
    is_each: bool = False
    is_final: bool = False


class Component(NamedTuple):
    """A declaration, or with no name a base class."""

    name: str
    type_name: str
    prefixes: frozenset[str]
    sizes: tuple[Tree, ...]
    modifier: Modifier


@dataclass(eq=False)
class Class:
    name: str
    kind: str
    line: int
    parent: Class | None
    is_partial: bool = False
    classes: dict[str, Class] = field(default_factory=dict)
    components: dict[str, Component] = field(default_factory=dict)
    bases: list[Component] = field(default_factory=list)
    # The full name for each short one, and the packages whose names are all imported.
    imports: dict[str, str] = field(default_factory=dict)
    opened: list[str] = field(default_factory=list)
    equations: list[Tree] = field(default_factory=list)
    initial_equations: list[Tree] = field(default_factory=list)
    statements: list[Tree] = field(default_factory=list)
    experiment: tuple[Modifier, ...] = ()

    @property
    def full_name(self) -> str:
        outer = self.parent.full_name if self.parent else ""
        return f"{outer}.{self.name}" if outer else self.name
