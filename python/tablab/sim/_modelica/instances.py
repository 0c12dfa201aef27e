"""Finds classes by name, and what a component holds once bases and modifiers are applied."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from tablab.sim._modelica.syntax import Class, Component, ModelicaError, Modifier, Tree

_PLAIN_TYPES = ("Real", "Integer", "Boolean")
_UNIT_PACKAGES = ("Modelica.Units.SI.", "Modelica.Units.NonSI.", "Modelica.SIunits.")
_DEEPEST = 40


class Scope(NamedTuple):
    """Where an expression is: in which instance, and in the text of which class."""

    instance: Instance
    owner: Class


@dataclass(frozen=True)
class Setting:
    """The modifiers of one element, merged. `index` picks its part of an array of components."""

    line: int = 0
    value: tuple[Tree, Scope] | None = None
    index: tuple[int, ...] = ()
    inner: Mapping[str, Setting] = field(default_factory=dict)
    is_each: bool = False
    is_final: bool = False

    def over(self, other: Setting) -> Setting:
        if other.is_final and (self.value or self.inner):
            raise ModelicaError(f"this modifies what line {other.line} made final", self.line)
        inner = {**other.inner}
        for name, setting in self.inner.items():
            inner[name] = setting.over(inner[name]) if name in inner else setting
        chosen = self if self.value or (self.inner and not other.value) else other
        return replace(chosen, inner=inner, is_final=self.is_final or other.is_final)

    def element(self, index: tuple[int, ...]) -> Setting:
        """For one of an array of components."""
        inner = {
            name: replace(each, is_each=False) if each.is_each else each._picked(index)
            for name, each in self.inner.items()
        }
        return replace(self, inner=inner)

    def _picked(self, index: tuple[int, ...]) -> Setting:
        inner = {n: s if s.is_each else s._picked(index) for n, s in self.inner.items()}
        return replace(self, index=self.index + index, inner=inner)


def setting_of(modifier: Modifier, scope: Scope) -> Setting:
    inner: dict[str, Setting] = {}
    for each in modifier.inner:
        name, *rest = each.path
        setting = setting_of(each, scope)
        for part in reversed(rest):
            setting = Setting(each.line, inner={part: setting}, is_each=each.is_each)
        inner[name] = setting.over(inner[name]) if name in inner else setting
    value = (modifier.value, scope) if modifier.value else None
    return Setting(modifier.line, value, (), inner, modifier.is_each, modifier.is_final)


def lineage(owner: Class, depth: int = 0) -> Iterator[Class]:
    """The class and all that it extends."""
    if depth > _DEEPEST:
        raise ModelicaError(f"{owner.name} extends itself", owner.line)
    yield owner
    for base in owner.bases:
        if isinstance(found := find_class(base.type_name, owner, inherits=False), Class):
            yield from lineage(found, depth + 1)


def holder_of(name: str, owner: Class, inherits: bool = True) -> tuple[Class | None, list[str]]:
    """The class in which a dotted name begins, and its parts. Imports are written out."""
    first, *rest = name.split(".")
    scope: Class | None = owner
    while scope is not None:
        for each in lineage(scope) if inherits or scope is not owner else [scope]:
            if first in each.classes or first in each.components:
                return scope, [first, *rest]
        candidates = [scope.imports[first]] if first in scope.imports else []
        for full in candidates or [f"{package}.{first}" for package in scope.opened]:
            root = scope
            while root.parent:
                root = root.parent
            *path, last = parts = full.split(".")
            if parts[0] not in root.classes:
                if candidates or _is_in_library(full):
                    return None, [*parts, *rest]
            elif (package := descend(root, path)) and _declares(package, last):
                return root, [*parts, *rest]
        scope = scope.parent
    return None, [first, *rest]


def _is_in_library(full: str) -> bool:
    package, _, name = full.rpartition(".")
    is_unit = full.startswith(_UNIT_PACKAGES) and name[0].isupper() and name != "Modelica"
    return (
        is_unit
        or (package == "Modelica.Constants" and name.islower() and len(name) < 3)
        or (full == "Modelica.Constants.g_n")
    )


def _declares(owner: Class, name: str) -> bool:
    return any(name in each.classes or name in each.components for each in lineage(owner))


def descend(owner: Class, path: list[str]) -> Class | None:
    if not path:
        return owner
    found = next((c.classes[path[0]] for c in lineage(owner) if path[0] in c.classes), None)
    return found and descend(found, path[1:])


def find_class(name: str, owner: Class, inherits: bool = True) -> Class | str:
    """A class of the text, or else the full name. The library's units are "Real"."""
    if name in _PLAIN_TYPES:
        return name
    holder, parts = holder_of(name, owner, inherits)
    if holder and (found := holder.classes.get(parts[0]) or descend(holder, parts[:1])):
        return descend(found, parts[1:]) or name
    full = ".".join(parts)
    return "Real" if full.startswith(_UNIT_PACKAGES) else full


class Declared(NamedTuple):
    """A component with its type followed down to a plain one, or to a class with elements."""

    type: Class | str
    prefixes: frozenset[str]
    sizes: list[tuple[Tree, Scope]]
    setting: Setting
    line: int


def _type_of(component: Component, owner: Class) -> Class | str:
    found = find_class(component.type_name, owner, inherits=bool(component.name))
    if isinstance(found, str) and found not in _PLAIN_TYPES:
        is_library = found.startswith("Modelica.")
        reason = "only the library's units, constants and Math are" if is_library else "it is not"
        problem = f"the class {found} is unknown: {reason} built in"
        raise ModelicaError(problem, component.modifier.line)
    return found


@dataclass(eq=False)
class Instance:
    """`prefixes` are those that pass on to its elements, and "connector" within one."""

    name: str
    type: Class
    setting: Setting = field(default_factory=Setting)
    prefixes: frozenset[str] = frozenset()

    @cached_property
    def classes(self) -> list[Class]:
        """Its bases and then its own class, each once."""
        return list(dict.fromkeys(reversed([*lineage(self.type)])))

    @cached_property
    def components(self) -> dict[str, tuple[Component, Class, Setting]]:
        if self.name.count(".") > _DEEPEST:
            raise ModelicaError(f"{self.type.name} contains itself", self.type.line)
        return self._gather(self.classes[-1], self.setting)

    def _gather(self, owner: Class, outer: Setting) -> dict[str, tuple[Component, Class, Setting]]:
        scope = Scope(self, owner)
        found: dict[str, tuple[Component, Class, Setting]] = {}
        entries: list[tuple[Component, Class, Setting]] = []
        for base in owner.bases:
            if isinstance(parent := _type_of(base, owner), str):
                raise ModelicaError(f"{owner.name} cannot extend {parent}", base.modifier.line)
            entries += self._gather(parent, setting_of(base.modifier, scope)).values()
        entries += [(c, owner, setting_of(c.modifier, scope)) for c in owner.components.values()]
        for entry in entries:
            if found.setdefault(entry[0].name, entry) != entry:
                raise ModelicaError(f"{entry[0].name} is declared twice", entry[0].modifier.line)
        for name, setting in outer.inner.items():
            if name not in found:
                raise ModelicaError(f"{owner.name} has no {name} to modify", setting.line)
            found[name] = (*found[name][:2], setting.over(found[name][2]))
        return found

    def declared(self, name: str) -> Declared:
        component, owner, setting = self.components[name]
        prefixes, line = self.prefixes | component.prefixes, component.modifier.line
        sizes = [(size, Scope(self, owner)) for size in component.sizes]
        found = _type_of(component, owner)
        while isinstance(found, Class):
            prefixes |= {"connector"} if found.kind == "connector" else set()
            family = [*lineage(found)]
            if len(found.bases) != 1 or any(each.components or each.equations for each in family):
                break
            base, scope = found.bases[0], Scope(Instance(found.full_name, found), found)
            prefixes |= base.prefixes
            sizes += [(size, scope) for size in base.sizes]
            own = setting_of(base.modifier, scope)
            inner = {n: replace(each, is_each=True) for n, each in own.inner.items()}
            setting, found = setting.over(replace(own, inner=inner)), _type_of(base, found)
        if isinstance(found, Class):
            if found.is_partial or found.kind in ("function", "package"):
                raise ModelicaError(f"{found.name} is not a complete model", line)
            if any(base.sizes or base.prefixes for each in family for base in each.bases):
                raise ModelicaError(f"put the sizes and prefixes of {found.name} here", line)
        return Declared(found, prefixes, sizes, setting, line)
