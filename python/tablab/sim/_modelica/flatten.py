"""Collects the equations of a model and of all its components."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import NamedTuple

from tablab.sim._modelica import arrays, terms
from tablab.sim._modelica.arrays import Index, Value, scalar
from tablab.sim._modelica.expressions import Expressions, Group, Locals
from tablab.sim._modelica.instances import Instance, Scope
from tablab.sim._modelica.syntax import ModelicaError, Tree, at_line, unsupported
from tablab.sim._modelica.terms import ONE, ZERO, Axes, Equation, Read, Term, Variable, apply


class Action(NamedTuple):
    """A "reinit", a "terminate" or the failure of an "assert", which happens if `guard` holds."""

    kind: str
    guard: Term
    line: int
    args: tuple[Term, ...] = ()


class Branch(NamedTuple):
    """The condition of `when sample(start, interval)` has the op "sample"."""

    condition: Term
    equations: list[Equation]
    actions: list[Action]
    line: int


class When(NamedTuple):
    branches: list[Branch]
    line: int


class Link(NamedTuple):
    """Two connected numbers, each with whether its connector is the connecting model's own."""

    ends: tuple[tuple[Read, bool], ...]
    line: int


Item = Equation | Action | When | Link


class Flat:
    def __init__(self, expressions: Expressions) -> None:
        self._expressions = expressions
        self.variables: list[Variable] = []
        self.equations: list[Equation] = []
        self.initial: list[Equation] = []
        self.whens: list[When] = []
        self.asserts: list[Action] = []
        self._links: list[Link] = []
        self._add(expressions.top)
        self._connect()

    def _add(self, instance: Instance) -> None:
        expressions = self._expressions
        for name in instance.components:
            if isinstance(member := expressions.member(instance, name), Group):
                for each in member.members.values():
                    self._add(each)
                continue
            self.variables.append(member)
            if member.is_given:
                expressions.definition(member)
            else:
                steps = expressions.assignments(member)
                self.equations += [Equation(*step, step.target.axes) for step in steps]
        for owner in instance.classes:
            scope = Scope(instance, owner)
            for item in self._block(owner.equations, scope, {}):
                if isinstance(item, Equation):
                    self.equations.append(item)
                elif isinstance(item, When):
                    self.whens.append(item)
                elif isinstance(item, Link):
                    self._links.append(item)
                elif item.kind == "assert":
                    self.asserts.append(item)
                else:
                    raise unsupported(f"`{item.kind}` outside `when`", item.line)
            for item in self._block(owner.initial_equations, scope, {}):
                if not isinstance(item, Equation):
                    raise unsupported("this among the initial equations", item.line)
                self.initial.append(item)

    def _block(self, trees: Sequence[Tree], scope: Scope, local: Locals) -> list[Item]:
        found = []
        for tree in trees:
            with at_line(tree.line):
                found += self._items(tree, scope, local)
        return found

    def _items(self, tree: Tree, scope: Scope, local: Locals) -> list[Item]:
        value = partial(self._expressions.value, scope=scope, local=local)
        match tree.kind, tree.parts:
            case "block", [*trees]:
                return self._block(trees, scope, local)
            case "=", [left, right] if left.kind == "tuple" and right.kind == "call":
                outputs = self._expressions.call(right, scope, local)
                if len(outputs) < len(left.parts):
                    raise ModelicaError(f"{right.text} has only {len(outputs)} outputs")
                pairs = zip(map(value, left.parts), outputs, strict=False)
                return [each for a, b in pairs for each in _equate(a, b, tree.line)]
            case "=", [left, right]:
                return [*_equate(value(left), value(right), tree.line)]
            case "for", [_, body]:
                values = self._expressions.loop_range(tree, scope, local)

                def turn(index: Index) -> list[Item]:
                    inner = {**local, tree.text: scalar(values.at(index))}
                    items = self._block([body], scope, inner)
                    if any(isinstance(item, (When, Link)) for item in items):
                        terms.uniform(index[0])
                    return items

                return [_within(axes, item) for axes, item in terms.over(values.shape, turn)]
            case "if", [condition, *arms]:
                return self._choose(value(condition).term, arms, scope, local)
            case "when", [*_]:
                return [When([*self._branches(tree, scope, local)], tree.line)]
            case "connect", [*names]:
                ends = [self._ends(name, scope, local) for name in names]
                if ends[0].keys() != ends[1].keys():
                    raise ModelicaError("these connectors do not have the same variables")
                return [Link((end, ends[1][key]), tree.line) for key, end in ends[0].items()]
            case "call", [target, new] if tree.text == "reinit":
                pairs_ = _equate(value(target), value(new), tree.line)
                return [Action("reinit", ONE, tree.line, (e.left, e.right)) for e in pairs_]
            case "call", [_] if tree.text == "terminate":
                return [Action("terminate", ONE, tree.line)]
            case "call", [condition, _] if tree.text == "assert":
                return [Action("assert", apply("logical_not", value(condition).term), tree.line)]
        raise unsupported(f"this call of {tree.text}")

    def _choose(self, condition: Term, arms: list[Tree], scope: Scope, local: Locals) -> list[Item]:
        expressions = self._expressions
        condition = expressions.settled(condition)

        def merged(is_strict: bool) -> list[Item]:
            chosen, other = (self._block([arm], scope, local) for arm in arms)
            return _merge(condition, chosen, other, is_strict)

        if not expressions.is_parametric(condition, "Real", "Integer", "Boolean"):
            return merged(is_strict=False)
        # Merged arms leave a Real parameter free to change, and a round mask in one piece.
        if len(condition.axes) > 1 or not expressions.is_parametric(
            condition, "Integer", "Boolean"
        ):
            with suppress(ModelicaError):
                return merged(is_strict=True)
        return self._block([arms[not terms.uniform(expressions.fixed(condition))]], scope, local)

    def _branches(self, tree: Tree, scope: Scope, local: Locals) -> Iterator[Branch]:
        value = partial(self._expressions.value, scope=scope, local=local)
        while tree.kind == "when":
            test, body, tree = tree.parts
            with at_line(test.line):
                if (test.kind, test.text, len(test.parts)) == ("call", "sample", 2):
                    condition = Term("sample", tuple(value(each).term for each in test.parts))
                    self._expressions.parameters_in(condition, "a sample's time")
                elif (found := value(test)).shape:
                    raise unsupported("a list of conditions")
                else:
                    condition = found.term
            branch = Branch(condition, [], [], test.line)
            for item in self._block([body], scope, local):
                if isinstance(item, Equation):
                    branch.equations.append(item)
                elif isinstance(item, Action) and item.kind != "assert":
                    branch.actions.append(item)
                else:
                    raise unsupported("this inside `when`", item.line)
            yield branch

    def _ends(self, name: Tree, scope: Scope, local: Locals) -> dict[str, tuple[Read, bool]]:
        """A connector's numbers, by their names within it."""
        expressions = self._expressions

        def numbers(found: Value | Group, path: str) -> Iterator[tuple[str, Term]]:
            if isinstance(found, Value):
                yield from ((f"{path}[{i}]", t) for i, t in enumerate(arrays.elements(found)))
                return
            for index, instance in found.members.items():
                for part in instance.components:
                    member = expressions.member(instance, part)
                    inner = arrays.whole(member) if isinstance(member, Variable) else member
                    yield from numbers(inner, f"{path}{index}.{part}")

        ends = {}
        for path, term in numbers(expressions.reference(name, scope, local), ""):
            if not isinstance(term, Read) or "connector" not in self._prefixes(term):
                raise ModelicaError(f"{name.text} is not a connector")
            if term.variable.role in ("parameter", "constant"):
                raise unsupported("a parameter in a connector")
            is_own = "connector" in scope.instance.declared(name.parts[0].text).prefixes
            ends[path] = term, is_own
        return ends

    def _prefixes(self, term: Read) -> frozenset[str]:
        return self._expressions.declared[term.variable].prefixes

    def _connect(self) -> None:
        """Connected potentials are equal and flows sum to zero. An unconnected flow is zero."""
        parents: dict[Hashable, Hashable] = {}
        ends: dict[Hashable, tuple[Read, bool, int]] = {}

        def root(key: Hashable) -> Hashable:
            while parents.setdefault(key, key) != key:
                key = parents[key]
            return key

        for link in self._links:
            if len({"flow" in self._prefixes(term) for term, _ in link.ends}) > 1:
                raise ModelicaError("a flow is connected to what is not one", link.line)
            ends |= {(term.key, is_own): (term, is_own, link.line) for term, is_own in link.ends}
            a, b = (root((term.key, is_own)) for term, is_own in link.ends)
            parents[b] = a
        sets = defaultdict(list)
        for key, end in ends.items():
            sets[root(key)].append(end)
        for members in sets.values():
            first, _, line = members[0]
            if "flow" in self._prefixes(first):
                flows = [apply("negative", term) if is_own else term for term, is_own, _ in members]
                self.equations.append(Equation(reduce(partial(apply, "add"), flows), ZERO, line))
            else:
                self.equations += [Equation(first, term, line) for term, _, line in members[1:]]
        for variable in self.variables:
            if "flow" in self._expressions.declared[variable].prefixes:
                for term in arrays.elements(arrays.whole(variable)):
                    if (terms.signature(term), False) not in ends:
                        self.equations.append(Equation(term, ZERO, variable.line))


def residual(equation: Equation) -> Term:
    return apply("subtract", equation.left, equation.right)


def _equate(left: Value, right: Value, line: int) -> list[Equation]:
    arrays.check_shapes(left.shape, right.shape)
    pieces = terms.over(left.shape, lambda index: [(left.at(index), right.at(index))])
    return [Equation(*sides, line, axes) for axes, sides in pieces]


def _within(axes: Axes, item: Item) -> Item:
    return item._replace(axes=axes + item.axes) if isinstance(item, Equation) else item


def _merge(condition: Term, chosen: list[Item], other: list[Item], is_strict: bool) -> list[Item]:
    """Both arms of an `if` as one. Strictly, their equations must have the same left sides."""
    merged: list[Item] = []
    arms: list[list[Equation]] = [[], []]
    guards = (condition, apply("logical_not", condition))
    for guard, items, equations in zip(guards, (chosen, other), arms, strict=True):
        for item in items:
            if isinstance(item, Action):
                merged.append(item._replace(guard=apply("logical_and", guard, item.guard)))
            elif isinstance(item, Equation):
                equations.append(item)
            else:
                raise unsupported("this inside an `if` that is decided during the run", item.line)
    merged += _take_pairs(condition, *arms)
    if is_strict and any(arms):
        raise ModelicaError("the arms of this `if` give different variables")
    arms = [[one for each in arm for one in terms.one_by_one(each)] for arm in arms]
    if len(arms[0]) != len(arms[1]):
        raise ModelicaError("the arms of this `if` have different numbers of equations")
    merged += _take_pairs(condition, *arms)
    for a, b in zip(*arms, strict=True):
        merged.append(Equation(apply("where", condition, residual(a), residual(b)), ZERO, a.line))
    return merged


def _take_pairs(condition: Term, chosen: list[Equation], other: list[Equation]) -> list[Equation]:
    """Joins the equations that have the same left side, and removes them from the lists."""
    partners = {_subject(each): each for each in other if isinstance(each.left, Read)}
    pairs = [(a, b) for a in chosen if (b := partners.pop(_subject(a), None))]
    for arm, side in ((chosen, 0), (other, 1)):
        taken = {id(pair[side]) for pair in pairs}
        arm[:] = [each for each in arm if id(each) not in taken]
    return [
        a._replace(right=apply("where", condition, a.right, terms.moved(b.right, b.axes, a.axes)))
        for a, b in pairs
    ]


def _subject(equation: Equation) -> Hashable:
    left, _, _, axes = equation
    if not isinstance(left, Read):
        return None
    places = tuple(axes.index(axis) if axis in axes else axis for axis in left.axes)
    return left.variable, places, terms.sizes(axes), left.positions.tobytes()
