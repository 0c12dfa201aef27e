"""Runs a .py file as `python FILE ARGS` would."""

from __future__ import annotations

import ast
import inspect
import linecache
import os
import sys
import threading
from typing import Any

from IPython.core.interactiveshell import ExecutionResult

from tablab._kernel import threads


async def run_as_main(shell: Any, source: str, name: str) -> BaseException | None:
    """The source is plain Python, with top-level `await`. No last expression is shown."""
    path = os.path.abspath(name)
    shell.user_ns.update(__file__=path, __doc__=None)
    sys.path.insert(0, os.path.dirname(path))
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    try:
        code = compile(source, path, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        shell.showsyntaxerror()
        return error
    result, older = ExecutionResult(None), threading.enumerate()
    with shell.builtin_trap:
        await shell.run_code(code, result, async_=bool(code.co_flags & inspect.CO_COROUTINE))
    if not isinstance(result.error_in_exec, KeyboardInterrupt):
        threads.wait_as_at_exit(older)
    shell.events.trigger("post_execute")
    failure: BaseException | None = result.error_in_exec
    return failure
