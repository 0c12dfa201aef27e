"""Runs a function's algorithm on terms, which writes it out at the place of the call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tablab.sim._modelica import arrays, terms
from tablab.sim._modelica.arrays import Value, scalar
from tablab.sim._modelica.instances import Instance, Scope
from tablab.sim._modelica.syntax import Class, ModelicaError, Tree, at_line, unsupported
from tablab.sim._trace.node import Shape

if TYPE_CHECKING:
    from tablab.sim._modelica.expressions import Expressions

# What a variable holds until it is assigned.
_UNSET = scalar(terms.constant(np.nan))


def call(
    expressions: Expressions, function: Class, args: Sequence[Value], named: Mapping[str, Value]
) -> list[Value]:
    if function.kind != "function":
        raise unsupported(f"a call of the {function.kind} {function.name}")
    if function in expressions.calls:
        raise unsupported("recursion")
    expressions.calls.append(function)
    try:
        return _Call(expressions, function).outputs(args, named)
    finally:
        expressions.calls.pop()


class _Call:
    def __init__(self, expressions: Expressions, function: Class) -> None:
        self._expressions, self._instance = expressions, Instance(function.full_name, function)
        self._scope = Scope(self._instance, function)

    def outputs(self, args: Sequence[Value], named: Mapping[str, Value]) -> list[Value]:
        instance, name = self._instance, self._instance.name
        declared = {each: instance.declared(each) for each in instance.components}
        inputs = [each for each in declared if "input" in declared[each].prefixes]
        if len(args) > len(inputs) or not named.keys() <= set(inputs[len(args) :]):
            raise ModelicaError(f"the inputs of {name} are {', '.join(inputs)}")
        local = {**dict(zip(inputs, args, strict=False)), **named}
        for each, (kind, _, sizes, setting, line) in declared.items():
            if isinstance(kind, Class):
                raise unsupported("a record in a function", line)
            if each not in local and setting.value:
                local[each] = self._expressions.value(*setting.value, dict(local))
            elif each not in local and each in inputs:
                raise ModelicaError(f"{name} needs its input {each}")
            found = local[each].shape if each in local else ()
            shape = tuple(
                found[i]
                if tree.kind == ":" and i < len(found)
                else self._expressions.integer(self._expressions.value(tree, scope, local))
                for i, (tree, scope) in enumerate(sizes)
            )
            local.setdefault(each, Value(shape, _UNSET.at))
            arrays.check_shapes(local[each].shape, shape)
        for owner in instance.classes:
            if owner.equations or owner.initial_equations:
                raise ModelicaError("a function has an algorithm, not equations", owner.line)
            self._scope = Scope(instance, owner)
            self._run(Tree("block", owner.line, tuple(owner.statements)), local)
        outputs = [local[each] for each in declared if "output" in declared[each].prefixes]
        if not outputs:
            raise ModelicaError(f"{name} has no output")
        return outputs

    def _run(self, tree: Tree, local: dict[str, Value]) -> None:
        expressions, scope = self._expressions, self._scope
        with at_line(tree.line):
            match tree.kind, tree.parts:
                case "block", [*statements]:
                    for statement in statements:
                        self._run(statement, local)
                case "=", [left, right] if left.kind == "tuple" and right.kind == "call":
                    values = expressions.call(right, scope, dict(local))
                    if len(values) < len(left.parts):
                        raise ModelicaError(f"{right.text} has only {len(values)} outputs")
                    for target, value in zip(left.parts, values, strict=False):
                        self._assign(target, value, local)
                case "=", [left, right]:
                    self._assign(left, expressions.value(right, scope, dict(local)), local)
                case "for", [_, body]:
                    outer = {tree.text: local[tree.text]} if tree.text in local else {}
                    for term in arrays.elements(expressions.loop_range(tree, scope, dict(local))):
                        local[tree.text] = scalar(term)
                        self._run(body, local)
                    local.pop(tree.text, None)
                    local.update(outer)
                case "if", [condition, *arms]:
                    self._branch(expressions.value(condition, scope, local).term, arms, local)
                case _:
                    raise unsupported(f"`{tree.text}` as a statement")

    def _branch(self, condition: terms.Term, arms: list[Tree], local: dict[str, Value]) -> None:
        if (known := terms.number(condition)) is not None:
            self._run(arms[not known], local)
            return
        chosen, other = dict(local), dict(local)
        self._run(arms[0], chosen)
        self._run(arms[1], other)
        for name in local:
            if chosen[name] is not other[name]:
                merged = arrays.mapped("where", scalar(condition), chosen[name], other[name])
                local[name] = _listed(merged.shape, arrays.elements(merged))

    def _assign(self, target: Tree, value: Value, local: dict[str, Value]) -> None:
        if target.kind != "name" or target.text not in local:
            raise ModelicaError("only a variable of the function can be assigned")
        old = local[target.text]
        items = arrays.elements(old)
        numbered = arrays.table(np.arange(len(items), dtype=float).reshape(old.shape))
        places = self._expressions.select(numbered, target.parts[0], self._scope, local)
        assert isinstance(places, Value)
        arrays.check_shapes(places.shape, value.shape)
        for place, term in zip(arrays.elements(places), arrays.elements(value), strict=True):
            items[self._expressions.integer(scalar(place))] = term
        local[target.text] = _listed(old.shape, items)


def _listed(shape: Shape, items: Sequence[terms.Term]) -> Value:
    def at(index: arrays.Index) -> terms.Term:
        places = [int(terms.uniform(each)) for each in index]
        return items[int(np.ravel_multi_index(places, shape))]

    return Value(shape, at) if shape else scalar(items[0])
