"""Gives expressions their meaning. Variables come into being as they are first named."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from tablab.sim._modelica import arrays, functions, instances, terms
from tablab.sim._modelica.arrays import Index, OutOfRangeError, Value, scalar
from tablab.sim._modelica.evaluate import Values, numbers_of
from tablab.sim._modelica.instances import Declared, Instance, Scope, Setting
from tablab.sim._modelica.syntax import Class, ModelicaError, Tree, at_line, unsupported
from tablab.sim._modelica.terms import Constant, Read, Step, Term, Variable, constant
from tablab.sim._trace.node import Shape

_ATTRIBUTES = {"start", "fixed", "min", "max", "nominal", "unit", "displayUnit", "quantity"}
_ATTRIBUTES |= {"stateSelect", "unbounded"}
_CONSTANTS = {
    **{"pi": math.pi, "e": math.e, "g_n": 9.80665, "c": 299792458.0, "h": 6.62607015e-34},
    **{"k": 1.380649e-23, "q": 1.602176634e-19, "N_A": 6.02214076e23, "R": 8.31446261815324},
    **{"sigma": 5.670374419e-8, "G": 6.6743e-11, "T_zero": -273.15, "eps": 1e-15},
    **{"D2R": math.pi / 180, "R2D": 180 / math.pi},
}

# The indices of loops, and the variables of a function.
Locals = Mapping[str, Value]


class Group(NamedTuple):
    """A component that has elements, or an array of them."""

    shape: Shape
    members: dict[Shape, Instance]


class Expressions:
    """`given` has the user's values of parameters."""

    def __init__(self, top: Class, given: Mapping[str, object]) -> None:
        self.top, self.given = Instance("", top), given
        self.declared: dict[Variable, Declared] = {}
        # The parameters that have decided sizes, indices or which equations there are.
        self.structural: set[Variable] = set()
        self.calls: list[Class] = []
        self._members: dict[tuple[Instance, str], Variable | Group] = {}
        self._packages: dict[Class, Instance] = {}
        self._definitions: dict[Variable, list[Step]] = {}
        self._open: set[str] = set()
        self.values = Values(self.definition, given)

    def member(self, instance: Instance, name: str) -> Variable | Group:
        if (instance, name) not in self._members:
            if name not in instance.components:
                raise ModelicaError(f"{instance.name} has no element {name}")
            declared, full = instance.declared(name), f"{instance.name}.{name}".lstrip(".")
            with at_line(declared.line), self._once(f"the size of {full}"):
                self._members[instance, name] = self._create(full, declared, instance is self.top)
        return self._members[instance, name]

    @contextmanager
    def _once(self, what: str) -> Iterator[None]:
        if what in self._open:
            raise ModelicaError(f"{what} depends on itself")
        self._open.add(what)
        try:
            yield
        finally:
            self._open.remove(what)

    def _create(self, name: str, declared: Declared, is_top: bool) -> Variable | Group:
        prefixes, setting = declared.prefixes, declared.setting
        shape = tuple(self._size(name, i, declared) for i in range(len(declared.sizes)))
        terms.check_size(shape)
        if isinstance(declared.type, Class):
            if setting.value:
                raise unsupported("a value for a whole record or model", setting.line)
            if math.prod(shape) > terms.MOST_EQUATIONS:
                raise ModelicaError(f"{name} has over {terms.MOST_EQUATIONS:,} components")
            passed = prefixes & {"parameter", "constant", "connector", "flow"}
            members = {
                i: Instance(
                    Variable(name, shape, 0).label(position),
                    declared.type,
                    setting.element(i) if i else setting,
                    passed,
                )
                for position, i in enumerate(np.ndindex(shape))
            }
            return Group(shape, members)
        for attribute in setting.inner.keys() - _ATTRIBUTES:
            raise ModelicaError(
                f"{name} has no attribute {attribute}", setting.inner[attribute].line
            )
        is_input = is_top and "input" in prefixes and not setting.value
        role = min(
            prefixes & {"constant", "parameter"}, default="input" if is_input else "variable"
        )
        variable = Variable(name, shape, declared.line, role, declared.type)
        self.declared[variable] = declared
        return variable

    def _size(self, name: str, axis: int, declared: Declared) -> int:
        tree, scope = declared.sizes[axis]
        if tree.kind != ":":
            return self.integer(self.value(tree, scope, {}))
        if name in self.given:
            shape = np.asarray(self.given[name]).shape
        else:
            shape = self._set_value(declared.setting).shape if declared.setting.value else ()
        if axis >= len(shape):
            raise ModelicaError(f"{name} needs a value that gives its size")
        return int(shape[axis])

    def _set_value(self, setting: Setting) -> Value:
        assert setting.value
        value, count = self.value(*setting.value, {}), len(setting.index)
        if not count:
            return value
        if len(value.shape) < count:
            raise ModelicaError("one value for many components needs `each`", setting.line)
        return self._subscripted(value, [scalar(constant(i + 1)) for i in setting.index])

    def assignments(self, variable: Variable, attribute: str = "") -> list[Step]:
        """Those that give a variable its declared value, or that of an attribute."""
        setting = self.declared[variable].setting
        setting = setting.inner.get(attribute, Setting()) if attribute else setting
        if not setting.value:
            return []
        with at_line(setting.line):
            value = self._set_value(setting)
            if value.shape or not attribute:
                arrays.check_shapes(variable.shape, value.shape)

            def step(index: Index) -> list[Step]:
                term = value.at(index[: len(value.shape)])
                return [Step(terms.read(variable, index), term, setting.line)]

            return [each for _, each in terms.over(variable.shape, step)]

    def definition(self, variable: Variable) -> list[Step]:
        """How a parameter or an input is computed when the user gives no value."""
        if variable not in self._definitions:
            with at_line(variable.line), self._once(f"the value of {variable.name}"):
                steps = self.assignments(variable) or self.assignments(variable, "start")
                if variable.role != "input" and self.is_fixed(variable) is False:
                    raise unsupported("a parameter with fixed = false")
                is_set = steps or not variable.size or variable.name in self.given
                if not is_set and variable.role != "input":
                    raise ModelicaError(f"{variable.name} has no value: give it one in params")
                for step in steps:
                    for each in self.parameters_in(step.value, f"the value of {variable.name}"):
                        self.definition(each)
                self._definitions[variable] = steps
        return self._definitions[variable]

    def is_fixed(self, variable: Variable) -> bool | None:
        steps = self.assignments(variable, "fixed")
        found = {bool(v) for step in steps for v in self.fixed(step.value).value.flat}
        if len(found) > 1:
            raise unsupported("`fixed` for only some elements", variable.line)
        return found.pop() if found else None

    def parameters_in(self, term: Term, what: str) -> list[Variable]:
        found = [each.variable for each in terms.reads(term)]
        moving = [each.name for each in found if not each.is_given]
        if moving or terms.TIME in terms.walk([term]):
            raise ModelicaError(f"{what} must be constant, but depends on {[*moving, 'time'][0]}")
        return found

    def is_parametric(self, term: Term, *types: str) -> bool:
        return terms.TIME not in terms.walk([term]) and all(
            each.variable.role in ("parameter", "constant") and each.variable.type_name in types
            for each in terms.reads(term)
        )

    def fixed(self, term: Term) -> Constant:
        """Its value now. The parameters behind it can no longer change."""
        if isinstance(term, Constant):
            return term
        pending = self.parameters_in(term, "a size, an index or a range")
        while pending:
            if (variable := pending.pop()) not in self.structural:
                steps = [] if variable.name in self.given else self.definition(variable)
                self.structural.add(variable)
                pending += [each.variable for step in steps for each in terms.reads(step.value)]
        return constant(numbers_of(self.values.term(term)), term.axes)

    def settled(self, condition: Term) -> Term:
        """One that depends only on loops and on what is fixed already, such as `i == n`."""
        used = {each.variable for each in terms.reads(condition)}
        if not used <= self.structural or terms.TIME in terms.walk([condition]):
            return condition
        return terms.apply("not_equal", self.fixed(condition), terms.ZERO)

    def integer(self, value: Value) -> int:
        found = terms.uniform(self.fixed(value.term))
        if found % 1 or found < 0:
            raise ModelicaError(f"a size or an index is needed, but this is {found:g}")
        return int(found)

    def value(self, tree: Tree, scope: Scope, local: Locals) -> Value:
        def part(i: int) -> Value:
            return self.value(tree.parts[i], scope, local)

        def parts(of: Tree = tree) -> list[Value]:
            return [self.value(each, scope, local) for each in of.parts]

        with at_line(tree.line):
            match tree.kind:
                case "number":
                    return scalar(constant(float(tree.text)))
                case "end" if "end" in local:
                    return local["end"]
                case "name":
                    if isinstance(found := self.reference(tree, scope, local), Value):
                        return found
                    raise unsupported(f"the whole of {tree.text} as a value")
                case "operator":
                    return arrays.operate(tree.text, *parts())
                case "if":
                    return self.choice(part(0).term, lambda: part(1), lambda: part(2))
                case "range":
                    return self._range(*parts())
                case "array":
                    return arrays.stack(parts())
                case "matrix":
                    rows = [[*map(arrays.as_matrix, parts(row))] for row in tree.parts]
                    return arrays.concatenate(0, [arrays.concatenate(1, row) for row in rows])
                case "for":
                    return self._comprehension(tree, scope, local)
                case "call":
                    return self.call(tree, scope, local)[0]
            raise unsupported(f"this {tree.kind} expression")

    def choice(self, condition: Term, *arms: Callable[[], Value]) -> Value:
        def taken() -> Value:
            return arms[not terms.uniform(self.fixed(condition))]()

        condition = self.settled(condition)
        # One arm may read past the end of an array where the other is taken.
        is_fixed = self.is_parametric(condition, "Real", "Integer", "Boolean")
        if terms.number(condition) is not None:
            return taken()
        try:
            a, b = (arm() for arm in arms)
            if a.shape != b.shape and is_fixed:
                return taken()
            arrays.check_shapes(a.shape, b.shape)
            return arrays.mapped("where", scalar(condition), a, b)
        except OutOfRangeError:
            if not is_fixed:
                raise
            return taken()

    def _range(self, *bounds: Value) -> Value:
        start, *middle, stop = (terms.uniform(self.fixed(bound.term)) for bound in bounds)
        step = middle[0] if middle else 1.0
        if not step or not math.isfinite(span := (stop - start) / step):
            raise ModelicaError("this range has no end")
        count = max(math.floor(span + 1e-10) + 1, 0)
        return Value((count,), lambda i: constant(start + step * i[0].value, i[0].axes))

    def loop_range(self, tree: Tree, scope: Scope, local: Locals) -> Value:
        values = self.value(tree.parts[0], scope, local)
        if len(values.shape) != 1:
            raise ModelicaError("`for` needs a vector to go through")
        return values

    def _comprehension(self, tree: Tree, scope: Scope, local: Locals) -> Value:
        values, local = self.loop_range(tree, scope, local), dict(local)

        def item(index: Index) -> Value:
            return self.value(tree.parts[1], scope, {**local, tree.text: scalar(values.at(index))})

        inner = item([terms.ZERO]).shape if values.shape[0] else ()

        def at(index: Index) -> Term:
            arrays.check_shapes((found := item(index[:1])).shape, inner)
            return found.at(index[1:])

        return Value(values.shape + inner, at)

    def _reduction(self, op: str, tree: Tree, scope: Scope, local: Locals) -> Term:
        if tree.kind != "for":
            return self.value(tree, scope, local).term
        values = self.loop_range(tree, scope, local)

        def at(index: Index) -> Term:
            inner = {**local, tree.text: scalar(values.at(index))}
            return self._reduction(op, tree.parts[1], scope, inner)

        return arrays.reduce(op, values.shape, at)

    def call(self, tree: Tree, scope: Scope, local: Locals) -> list[Value]:
        """All of its outputs."""
        found = instances.find_class(tree.text, scope.owner)
        if found in arrays.REDUCTIONS and [part.kind for part in tree.parts] == ["for"]:
            op = arrays.REDUCTIONS[str(found)]
            return [scalar(self._reduction(op, tree.parts[0], scope, local))]
        args = [self.value(each, scope, local) for each in tree.parts if each.kind != "named"]
        named = {
            each.text: self.value(each.parts[0], scope, local)
            for each in tree.parts
            if each.kind == "named"
        }
        if isinstance(found, Class):
            return functions.call(self, found, args, named)
        if named:
            raise unsupported(f"the function {found} with named arguments")
        if found in ("der", "pre") and len(args) == 1:
            return [Value(args[0].shape, lambda i: _shadow(str(found), args[0].at(i)))]
        return [arrays.built_in(found.removeprefix("Modelica.Math."), args, self.integer)]

    def reference(self, tree: Tree, scope: Scope, local: Locals) -> Value | Group:
        first, *rest = tree.parts
        found: Value | Variable | Group
        if first.text in local:
            found = local[first.text]
        elif tree.text == "time":
            found = scalar(terms.TIME)
        else:
            holder, path = instances.holder_of(tree.text, scope.owner)
            if holder is scope.owner and path[0] in scope.instance.components:
                if holder.kind == "function":
                    raise ModelicaError(f"{first.text} is used before it has a value")
                found = self.member(scope.instance, first.text)
            else:
                found, count = self._constant(holder, path)
                first, *rest = tree.parts[max(len(tree.parts) - count, 0) :]
        found = self.select(found, first, scope, local)
        for part in rest:
            if isinstance(found, Value) or found.shape:
                raise unsupported(f"`.{part.text}` on a number or on an array of components")
            found = self.select(self.member(found.members[()], part.text), part, scope, local)
        return found

    def _constant(
        self, holder: Class | None, path: list[str]
    ) -> tuple[Value | Variable | Group, int]:
        """One from outside the instance, and how many of the path's last parts are components."""
        name = ".".join(path)
        if holder is None:
            if path[:-1] == ["Modelica", "Constants"] and path[-1] in _CONSTANTS:
                return scalar(constant(_CONSTANTS[path[-1]])), 1
            raise ModelicaError(f"{name} is not declared")
        while len(path) > 1 and (inner := instances.descend(holder, path[:1])):
            holder, path = inner, path[1:]
        package = self._packages.setdefault(holder, Instance(holder.full_name, holder))
        if (
            path[0] not in package.components
            or "constant" not in package.declared(path[0]).prefixes
        ):
            raise ModelicaError(f"{name} is neither declared here nor a constant")
        return self.member(package, path[0]), len(path)

    def select(
        self, found: Value | Variable | Group, part: Tree, scope: Scope, local: Locals
    ) -> Value | Group:
        """Applies the subscripts of one part of a name."""
        found = arrays.whole(found) if isinstance(found, Variable) else found
        if not part.parts:
            return found
        if len(part.parts) > len(found.shape):
            raise ModelicaError(f"{part.text} has size {list(found.shape)}: too many subscripts")
        subscripts = [
            self._range(scalar(terms.ONE), scalar(constant(size)))
            if tree.kind == ":"
            else self.value(tree, scope, {**local, "end": scalar(constant(size))})
            for tree, size in zip(part.parts, found.shape, strict=False)
        ]
        if isinstance(found, Value):
            return self._subscripted(found, subscripts)
        index = tuple(self.integer(each) - 1 for each in subscripts)
        if index not in found.members:
            raise OutOfRangeError(f"{part.text} has no component {[i + 1 for i in index]}")
        return Group((), {(): found.members[index]})

    def _subscripted(self, value: Value, subscripts: Sequence[Value]) -> Value:
        def at(index: Index) -> Term:
            rest, inner = list(index), []
            for subscript, size in zip(subscripts, value.shape, strict=False):
                place = self.fixed(subscript.at([rest.pop(0) for _ in subscript.shape]))
                wrong = (place.value < 1) | (place.value > size) | (place.value % 1 != 0)
                if wrong.any():
                    raise OutOfRangeError(f"index {place.value[wrong][0]:g} is not in 1:{size}")
                inner.append(arrays.shifted(place, -1))
            return value.at(inner + rest)

        shape = sum((each.shape for each in subscripts), ()) + value.shape[len(subscripts) :]
        return Value(shape, at) if shape else scalar(at(()))


def _shadow(role: str, term: Term) -> Term:
    if not isinstance(term, Read) or term.variable.role != "variable":
        raise unsupported(f"`{role}` of anything but a variable")
    return term.of(term.variable.der if role == "der" else term.variable.pre)
