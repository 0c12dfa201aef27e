"""Lets an exported script do without a kernel's `display`, `!` and top-level `await`.

What is added for that is taken away again when the script is read as a notebook.
"""

from __future__ import annotations

import ast
import dis
import inspect
import re
import warnings

from tablab._notebooks import comments

_DISPLAY = """\
try:  # a notebook has this built in
    from IPython.display import display
except ImportError:
    display = print
"""
_SHELL = r'''def _shell(line, captures=False):  # a notebook runs the lines that begin with "!"
    import contextlib, re, subprocess, sys
    caller = sys._getframe(1)
    with contextlib.suppress(Exception):  # as there, a line with an unknown name is left alone
        braced = re.sub(
            r"'[^']*'|\$\$|\$(\w+(?:\.\w+)*)",
            lambda part: "{%s}" % part[1] if part[1] else part[0].replace("$$", "$"),
            line,
        )
        line = eval(f'rf"""{braced} """', caller.f_globals, caller.f_locals)
    if captures:
        return subprocess.getoutput(line).splitlines()
    sys.stdout.flush()
    subprocess.run(line, shell=True)
'''
# One loop serves all cells, since one may await a task that another has started.
_LOOP = """\
import asyncio  # a notebook has a running loop
_loop = asyncio.new_event_loop()
"""
_OPENING = "async def _cell():  # a notebook can await outside a function\n"
_CLOSING = "\n    globals().update(locals())\n_loop.run_until_complete(_cell())"
_WRAPPED = re.compile(
    f"{re.escape(_OPENING)}    global [\\w, ]+\n(.*){re.escape(_CLOSING)}", re.DOTALL
)
_FUTURE = re.compile(r"(?:.*^from __future__ import [^\n(]*\n)?", re.DOTALL | re.MULTILINE)


class Adapter:
    """Give it the code of each cell in turn, as a script holds it."""

    def __init__(self) -> None:
        self._has_display = self._has_shell = self._has_loop = False

    def adapt(self, code: str) -> str:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(code)
                compiled = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        except (SyntaxError, ValueError, RecursionError):
            return code
        stored = {
            step.argval
            for step in dis.get_instructions(compiled)
            if step.opname in ("STORE_NAME", "DELETE_NAME", "STORE_GLOBAL")
        }
        names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        start = ""
        if not self._has_display and "display" in names - stored:
            start = _DISPLAY
        self._has_display |= "display" in names | stored
        if not self._has_shell and "_shell" in names - stored:
            start += _SHELL
        self._has_shell |= "_shell" in names | stored
        if compiled.co_flags & inspect.CO_COROUTINE:
            start += "" if self._has_loop else _LOOP
            self._has_loop = True
            return start + _wrap(code, stored - _annotated(tree))
        future = _FUTURE.match(code)
        place = future.end() if future else 0
        return code[:place] + start + code[place:]


def restore(code: str) -> str:
    future = _FUTURE.match(code)
    place = future.end() if future else 0
    code = code[:place] + code[place:].removeprefix(_DISPLAY).removeprefix(_SHELL).removeprefix(
        _LOOP
    )
    wrapped = _WRAPPED.fullmatch(code)
    if not wrapped:
        return code
    in_strings = comments.lines_in_strings(wrapped[1])
    lines = enumerate(wrapped[1].split("\n"))
    return "\n".join(line if i in in_strings else line.removeprefix("    ") for i, line in lines)


def _annotated(tree: ast.Module) -> set[str]:
    """Python lets no annotated name be declared global."""
    targets = (node.target for node in ast.walk(tree) if isinstance(node, ast.AnnAssign))
    return {target.id for target in targets if isinstance(target, ast.Name)}


def _wrap(code: str, names: set[str]) -> str:
    in_strings = comments.lines_in_strings(code)
    lines = enumerate(code.split("\n"))
    body = "\n".join(line if i in in_strings or not line else f"    {line}" for i, line in lines)
    return f"{_OPENING}    global {', '.join(sorted(names)) or '_'}\n{body}{_CLOSING}"
