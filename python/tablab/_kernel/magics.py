"""The magics that differ from IPython's, because of the GPU or because there is no shell."""

from __future__ import annotations

import importlib
import os
import shlex
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import needs_local_scope, no_var_expand, output_can_be_silenced

from tablab._kernel import timing


def install(shell: Any) -> None:
    def register(name: str, kind: str, function: Any) -> None:
        shell.register_magic_function(function, kind, name)

    def run(command: str, complaint: str = "the last command ended with status {}") -> None:
        if status := _commands().run(command):
            raise UsageError(complaint.format(status))

    def pip(line: str) -> None:
        """Install packages that are pure Python or have a wasm build: `%pip install NAME`."""
        run(f"pip {line}", "pip failed")

    def conda(line: str) -> None:
        """Not available in a browser. Use `%pip install`."""
        raise UsageError("a browser cannot run conda's packages: try %pip install")

    def bash(line: str, cell: str) -> None:
        """Run the cell's lines with the built-in commands that `!line` has."""
        run(cell)

    def script(line: str, cell: str) -> None:
        """Hand the cell to a built-in command. `%%script true` is the usual way to skip one."""
        words = shlex.split(line)
        may_fail = "--no-raise-error" in words
        words = [word for word in words if word != "--no-raise-error"]
        if words in (["bash"], ["sh"]):
            command = cell
        elif words in (["python"], ["python3"]):
            command = shlex.join(["python", "-c", cell])
        else:
            command = f"echo -n {shlex.quote(cell)} | {shlex.join(words)}"
        run(f"{command}\ntrue" if may_fail else command)

    @no_var_expand  # type: ignore[untyped-decorator]
    def gpu_profile(line: str, cell: str) -> None:
        """Run the cell, and show how long each of its GPU kernels took."""
        from IPython.display import display

        from tablab import debug

        if line.strip():
            raise UsageError("%%gpu_profile takes no arguments")
        code = shell.transform_cell(cell)
        compiled = compile(code, shell.compile.cache(code, shell.execution_count - 1), "exec")
        with debug.profile() as profile:
            exec(compiled, shell.user_global_ns, shell.user_ns)
        display(profile)

    register("time", "line_cell", _waiting_for_gpu(shell, "time", timing.one_run))
    register("timeit", "line_cell", _waiting_for_gpu(shell, "timeit", timing.many_runs))
    register("pip", "line", pip)
    register("uv", "line", lambda line: run(f"uv {line}", "pip failed"))
    register("script", "cell", script)
    register("gpu_profile", "cell", gpu_profile)
    for name in ("conda", "mamba", "micromamba"):
        register(name, "line", conda)
    for name in ("bash", "sh", "shell"):
        register(name, "cell", bash)
    for name in ("python", "python2", "python3", "pypy", "perl", "ruby"):
        register(name, "cell", lambda line, cell, name=name: script(f"{name} {line}", cell))
    os.system = _system  # type: ignore[assignment]


def _waiting_for_gpu(shell: Any, name: str, context: Any) -> Any:
    original = shell.find_line_magic(name)

    def magic(line: str = "", cell: str | None = None, local_ns: object = None) -> object:
        __tracebackhide__ = True
        with context(shell):
            return original(line, cell, local_ns=local_ns)

    magic.__doc__ = original.__doc__
    return no_var_expand(needs_local_scope(output_can_be_silenced(magic)))


def _system(command: str) -> int:
    return int(_commands().run(os.fsdecode(command))) << 8


def _commands() -> Any:
    """They are imported on first use, which keeps the kernel's start short."""
    return importlib.import_module("tablab._kernel.commands")
