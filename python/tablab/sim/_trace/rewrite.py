"""Recompiles a model's functions so that its branches can merge and its tables can be looked up.

    if c: x = a         def arm(): nonlocal x; if c: x = a
                        merged(arm)
    a if c else b       merged(lambda: a if c else b)
    table[i]            Table(table)[i]

The new code stands in for the old only during a trace, and only after a simpler one has failed.
"""

from __future__ import annotations

import ast
import dis
import linecache
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from types import CodeType, FunctionType

from tablab.sim._errors import ARM
from tablab.sim._trace import merging
from tablab.sim._trace.reach import codes_in

_RUNTIME = "__merging__"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.comprehension)
# These would mean something else in a function of their own.
_BOUND_TO_SCOPE = (
    *(ast.Yield, ast.YieldFrom, ast.Await, ast.Global, ast.Nonlocal, ast.NamedExpr, ast.Try),
    *(ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.AnnAssign, ast.Match),
)
_READ_THE_SCOPE = ("super", "locals", "vars", "eval", "exec")


@contextmanager
def rewritten(functions: Iterable[FunctionType]) -> Iterator[None]:
    with ExitStack() as undo:
        for function in functions:
            old, space = function.__code__, function.__globals__
            source = "".join(linecache.getlines(old.co_filename, space))
            new = _compiled(source, old.co_filename).get(_fingerprint(old))
            if new is None or new.co_freevars != old.co_freevars:
                continue
            function.__code__ = new
            undo.callback(setattr, function, "__code__", old)
            space[_RUNTIME] = merging
            undo.callback(space.pop, _RUNTIME, None)
        yield


@lru_cache(maxsize=1024)
def _fingerprint(code: CodeType) -> str:
    """What a function does, so that a file edited since its import is never taken for it.

    A notebook compiles each statement alone, which changes how methods are called, and no more.
    """
    steps = [
        (step.opname.replace("METHOD", "ATTR"), None if step.opcode in dis.hasjrel else step.argval)
        for step in dis.get_instructions(code)
        if step.opname not in ("PUSH_NULL", "EXTENDED_ARG")
    ]
    inner = [(op, _fingerprint(a) if isinstance(a, CodeType) else a) for op, a in steps]
    return repr((code.co_name, code.co_firstlineno, code.co_varnames, inner))


@lru_cache(maxsize=32)
def _compiled(source: str, filename: str) -> dict[str, CodeType]:
    """The new code for each function of a file, by the fingerprint of its old code."""

    def by_place(tree: ast.Module) -> dict[tuple[str, int], list[CodeType]]:
        places = defaultdict(list)
        module = compile(tree, filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        for code in codes_in(module):
            if ARM not in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
                places[code.co_name, code.co_firstlineno].append(code)
        return places

    try:
        old = by_place(ast.parse(source))
        new = by_place(ast.fix_missing_locations(_Rewriter().visit(ast.parse(source))))
    except SyntaxError:
        return {}
    alike = [place for place in old if len(old[place]) == len(new[place])]
    return {_fingerprint(a): b for at in alike for a, b in zip(old[at], new[at], strict=True)}


def _in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if not isinstance(node, _SCOPES):
            yield from _in_scope(ast.iter_child_nodes(node))


def _jumps(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The statements that leave these nodes early."""
    for node in nodes:
        if isinstance(node, (ast.Return, ast.Break, ast.Continue)):
            yield node
        elif isinstance(node, (ast.For, ast.While)):
            yield from (jump for jump in _jumps(node.body) if isinstance(jump, ast.Return))
            yield from _jumps(node.orelse)
        elif not isinstance(node, _SCOPES):
            yield from _jumps(ast.iter_child_nodes(node))


def _can_move(nodes: Sequence[ast.AST]) -> bool:
    return not any(
        isinstance(node, _BOUND_TO_SCOPE)
        or (isinstance(node, ast.Name) and node.id in _READ_THE_SCOPE)
        for root in nodes
        for node in ast.walk(root)
    )


def _assigned(nodes: Sequence[ast.AST]) -> set[str]:
    names = [node for node in _in_scope(nodes) if isinstance(node, ast.Name)]
    return {name.id for name in names if not isinstance(name.ctx, ast.Load)}


def _parsed(text: str, place: ast.AST) -> list[ast.stmt]:
    tree = ast.parse(text)
    for node in ast.walk(tree):
        ast.copy_location(node, place)
    return tree.body


def _call(name: str, argument: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(_RUNTIME, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(function, [argument], []), argument)


class _ContinueToReturn(ast.NodeTransformer):
    def __init__(self, jumps: list[ast.AST]) -> None:
        self._jumps = jumps

    def visit_Continue(self, node: ast.Continue) -> ast.stmt:
        return ast.copy_location(ast.Return(), node) if node in self._jumps else node


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        # The names that the function in hand declares global. Outside functions nothing changes.
        self._globals: set[str] | None = None

    def _inside(self, node: ast.AST, declared: set[str] | None) -> ast.AST:
        outer, self._globals = self._globals, declared
        self.generic_visit(node)
        self._globals = outer
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return self._inside(node, None)

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        return self._inside(node, set())

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        body = node.body
        returns_early = any(jump is not body[-1] for jump in _jumps(body)) and _can_move(body)
        declarations = [each for each in _in_scope(body) if isinstance(each, ast.Global)]
        self._inside(node, {name for each in declarations for name in each.names})
        if returns_early:
            names = [each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)]
            own = "".join(f"{name}, " for name in names)
            text = f"def {ARM}({own}{ARM}=0): pass\nreturn {_RUNTIME}.merged({ARM}, {own})"
            node.body = _with_body(_parsed(text, body[0]), node.body)
        return node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        if self._globals is None or any(_jumps([node])) or not _can_move([node]):
            return self.generic_visit(node)
        names = _assigned([node])
        self.generic_visit(node)
        return self._arm([node], names)

    def visit_For(self, node: ast.For) -> ast.AST:
        jumps = list(_jumps(node.body))
        only_continues = {type(jump) for jump in jumps} == {ast.Continue}
        if self._globals is None or not only_continues or not _can_move(node.body):
            return self.generic_visit(node)
        names = _assigned(node.body)
        self.generic_visit(node)
        node.body = self._arm([*map(_ContinueToReturn(jumps).visit, node.body)], names)
        return node

    def _arm(self, body: list[ast.stmt], names: set[str]) -> list[ast.stmt]:
        assert self._globals is not None
        local, shared = sorted(names - self._globals), sorted(names & self._globals)
        # A name that is assigned only in the arm must still be a variable of the function.
        text = "".join(f"if 0: {name} = 0\n" for name in local)
        text += f"def {ARM}({ARM}=0): pass\n{_RUNTIME}.merged({ARM})"
        heading = [f"nonlocal {name}" for name in local] + [f"global {name}" for name in shared]
        return _with_body(_parsed(text, body[0]), _parsed("\n".join(heading), body[0]) + body)

    def _choice(self, node: ast.expr) -> ast.expr:
        can_move = self._globals is not None and _can_move([node])
        self.generic_visit(node)
        if not can_move:
            return node
        (statement,) = _parsed(f"lambda {ARM}=0: 0", node)
        assert isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Lambda)
        statement.value.body = node
        return _call("merged", statement.value)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        return self._choice(node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return self._choice(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) > 1:
            return self._choice(node)
        self.generic_visit(node)
        other = node.comparators[0]
        is_identity = isinstance(node.ops[0], (ast.Is, ast.IsNot))
        if is_identity and isinstance(other, ast.Constant) and isinstance(other.value, bool):
            node.left = _call("decided", node.left)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load) and not isinstance(node.slice, (ast.Constant, ast.Slice)):
            node.value = _call("Table", node.value)
        return node


def _with_body(statements: list[ast.stmt], body: list[ast.stmt]) -> list[ast.stmt]:
    (arm,) = (each for each in statements if isinstance(each, ast.FunctionDef))
    arm.body = body
    return statements
