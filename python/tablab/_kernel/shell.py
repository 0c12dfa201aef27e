"""IPython's shell, with its outputs sent to the page as Jupyter messages."""

from __future__ import annotations

import asyncio
import sys
import traceback
import warnings
from collections.abc import Mapping
from types import TracebackType
from typing import Any

from IPython.core import page
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.text import SList
from traitlets.config import Config

from tablab._kernel import host, workspace
from tablab._kernel.outputs import Outlet
from tablab._kernel.results import MAX_RESULTS, ResultBudget

_MACHINERY = ("tablab._kernel", "IPython.core.interactiveshell", "IPython.core.magic", "decorator")


class _Publisher(DisplayPublisher):  # type: ignore[misc]
    def publish(
        self,
        data: Mapping[str, object],
        metadata: object = None,
        *,
        transient: object = None,
        update: bool = False,
        **_: object,
    ) -> None:
        content = {"data": data, "metadata": metadata or {}, "transient": transient or {}}
        self.shell.outlet.show("update_display_data" if update else "display_data", content)

    def clear_output(self, wait: bool = False) -> None:
        self.shell.outlet.show("clear_output", {"wait": wait})


class _ResultHook(DisplayHook):  # type: ignore[misc]
    def write_output_prompt(self) -> None:
        """The page draws the prompt."""

    def write_format_data(self, data: Mapping[str, object], metadata: object = None) -> None:
        content = {"data": data, "metadata": metadata or {}, "execution_count": self.prompt_count}
        self.shell.outlet.show("execute_result", content)

    def log_output(self, data: object) -> None:
        """IPython would keep a copy of every output for ever."""

    def update_user_ns(self, result: object) -> None:
        super().update_user_ns(result)
        self.shell.result_budget.admit(self.prompt_count, result)


class Shell(InteractiveShell):  # type: ignore[misc]
    outlet: Outlet
    result_budget: ResultBudget

    def init_hooks(self) -> None:
        super().init_hooks()
        self.set_hook("show_in_pager", page.as_hook(self._page), 99)

    def init_virtualenv(self) -> None:
        """There is none in a browser."""

    def enable_gui(self, gui: str | None = None) -> None:
        if gui not in (None, "inline"):
            raise UsageError(f"there are no {gui} windows in a browser: use %matplotlib inline")

    def enable_matplotlib(self, gui: str | None = None) -> Any:
        if gui not in (None, "auto", "inline", "agg"):
            print(f"Figures are shown inline: there is no {gui} back end here.", file=sys.stderr)
        return super().enable_matplotlib("agg" if gui == "agg" else "inline")

    def set_next_input(self, text: str, replace: bool = False) -> None:
        payload = {"source": "set_next_input", "text": text, "replace": replace}
        self.payload_manager.write_payload(payload)

    def system(self, command: str) -> None:
        from tablab._kernel import commands

        self.user_ns["_exit_code"] = commands.run(self.var_expand(command, depth=1))

    def getoutput(self, command: str, split: bool = True, depth: int = 0) -> Any:
        from tablab._kernel import commands

        status, text = commands.capture(self.var_expand(command, depth=depth + 1))
        self.user_ns["_exit_code"] = status
        return SList(text.splitlines()) if split else text

    def get_parent(self) -> dict[str, object]:
        """The request in progress, which is how an Output widget knows that it can capture."""
        return {"header": {"msg_id": host.parent_id}}

    def excepthook(self, kind: Any, error: Any, frames: TracebackType | None) -> None:
        """Pyodide calls this for any exception that crosses JavaScript, and captures the text."""
        traceback.print_exception(kind, error, frames, file=sys.__stderr__)

    def showtraceback(self, exc_tuple: Any = None, *arguments: Any, **options: Any) -> None:
        kind, error, frames = exc_tuple or sys.exc_info()
        if isinstance(error, (KeyboardInterrupt, asyncio.CancelledError)) and not self.call_pdb:
            self._show_stop(frames)
        elif isinstance(error, (BaseExceptionGroup, UsageError)):
            # IPython prints these as plain text, which a notebook would not count as a failure.
            lines = traceback.format_exception(kind, error, _past_machinery(frames))
            brief = isinstance(error, UsageError)
            self._showtraceback(type(error), error, [f"UsageError: {error}"] if brief else lines)
        elif isinstance(error, SystemExit):
            if error.code not in (None, 0):
                self._showtraceback(SystemExit, error, [f"SystemExit: {error.code}"])
        else:
            workspace.add_hint(error)
            super().showtraceback(exc_tuple, *arguments, **options)

    def show_failure(self, error: BaseException) -> None:
        """Show an error that belongs to no line of the cell."""
        kind = type(error)
        self._showtraceback(kind, error, self.InteractiveTB.get_exception_only(kind, error))

    def _show_stop(self, frames: TracebackType | None) -> None:
        """Only the user's own lines: parsing every library on the way would make Stop slow."""
        lines = []
        for frame, number in traceback.walk_tb(frames):
            if frame.f_globals is self.user_global_ns:
                file = frame.f_code.co_filename
                label = self.compile.format_code_name(file) or ("File", file)
                source = traceback.FrameSummary(file, number, "").line
                lines.append(f"{' '.join(label)}, line {number}\n    {source}")
        self._showtraceback(KeyboardInterrupt, "", [*lines, "\x1b[31mKeyboardInterrupt\x1b[39m"])

    def _showtraceback(self, kind: type[BaseException], error: object, lines: list[str]) -> None:
        content = {"ename": kind.__name__, "evalue": describe(error), "traceback": lines}
        self.outlet.show("error", content)

    def _format_exception_for_storage(self, *arguments: object, **options: object) -> None:
        """IPython would format each traceback a second time, and keep it for ever."""

    def _page(self, text: object, start: int = 0, screen_lines: int = 0) -> None:
        data = text if isinstance(text, dict) else {"text/plain": text}
        self.payload_manager.write_payload({"source": "page", "data": data})


def describe(error: object) -> str:
    try:
        return str(error)
    except Exception:
        return "<exception str() failed>"


def _past_machinery(frames: TracebackType | None) -> TracebackType | None:
    while frames and str(frames.tb_frame.f_globals.get("__name__")).startswith(_MACHINERY):
        frames = frames.tb_next
    return frames


def create_shell(outlet: Outlet) -> Shell:
    config = Config()
    config.HistoryManager.enabled = False
    config.IPCompleter.use_jedi = False
    shell: Shell = Shell.instance(
        config=config,
        display_pub_class=_Publisher,
        displayhook_class=_ResultHook,
        cache_size=2 * MAX_RESULTS,
    )
    shell.outlet, shell.result_budget = outlet, ResultBudget(shell)
    shell.push({"exit": sys.exit, "quit": sys.exit}, interactive=False)
    warnings.filterwarnings("ignore", "To exit: use 'exit'")
    return shell
