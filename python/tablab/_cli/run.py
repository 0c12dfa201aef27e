"""`tablab run`: executes a notebook or script in a headless browser."""

from __future__ import annotations

import argparse
import copy
import time
from pathlib import Path
from typing import Any

from tablab import _notebooks
from tablab._cli import allowances, parameters, terminal
from tablab._cli.errors import KernelError, KernelTimeout, UsageError
from tablab._cli.headless import HeadlessKernel, Message
from tablab._cli.recorder import Recorder
from tablab._notebooks.text import TextFile

Cell = dict[str, Any]

_WIDGET = "application/vnd.jupyter.widget-view+json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [options] [-- ARGS]"
    parser.epilog = (
        "ARGS become sys.argv[1:]. Exit status: 0, 1 if a cell failed, 2 for a bad call."
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="an .ipynb or .py file")
    parser.add_argument("--output", type=Path, metavar="OUT.ipynb", help="save with the outputs")
    parser.add_argument(
        "--device",
        choices=("auto", "gpu", "cpu"),
        default="auto",
        help="gpu fails without a WebGPU adapter, and cpu hides it",
    )
    parser.add_argument(
        "--folder", type=Path, help="what cells can reach, if more than the file's own folder"
    )
    parser.add_argument("--timeout", type=float, metavar="S", help="seconds for the whole run")
    parser.add_argument(
        "-p",
        "--parameter",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help='override a value of the cell tagged "parameters"',
    )
    allowances.add_arguments(parser)
    parser.set_defaults(passed_on=[])


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    folder, directory = _place(arguments.file, arguments.folder)
    notebook, document = _read(arguments.file, as_cells=bool(arguments.parameter))
    values = {name: parameters.parse_value(value) for name, value in arguments.parameter}
    parameters.inject(notebook["cells"], values)
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    for cell in cells:
        cell.update(outputs=[], execution_count=None)
    job = _Job(arguments, is_script=document is None)
    try:
        with HeadlessKernel(
            folder,
            "cpu" if arguments.device == "cpu" else "auto",
            directory=directory,
            permissions=allowances.permissions(arguments),
            boot_seconds=arguments.timeout,
        ) as kernel:
            if arguments.device == "gpu" and job.ask(kernel, "kernel_info", {})["adapter"] is None:
                raise KernelError("the browser offers no WebGPU adapter: see `tablab doctor`")
            succeeded = job.run(kernel, cells)
    except KernelTimeout:
        if arguments.timeout is None:
            raise
        raise KernelError(f"timed out after {arguments.timeout:g} s") from None
    finally:
        # What ran before a failure is kept, but a kernel that never started overwrites nothing.
        if arguments.output and job.has_started:
            job.recorder.flush()
            _write(arguments.output, notebook, document)
    return 0 if succeeded else 1


class _Job:
    def __init__(self, arguments: argparse.Namespace, is_script: bool) -> None:
        self._arguments = arguments
        self._is_script = is_script
        self._started = time.monotonic()
        self.recorder = Recorder()
        self.has_started = False

    def run(self, kernel: HeadlessKernel, cells: list[Cell]) -> bool:
        self.has_started = True
        name = self._arguments.file.name
        extras: Message = {"argv": [name, *self._arguments.passed_on]}
        if self._is_script:
            extras["script"] = name
        succeeded = True
        for cell in cells:
            tags = parameters.tags(cell)
            if "skip-execution" in tags or not cell["source"].strip():
                continue
            cell["outputs"] = self.recorder.begin_cell()
            reply = self.ask(kernel, "execute", {"code": cell["source"], **extras})
            cell["execution_count"], extras = reply.get("execution_count"), {}
            succeeded = reply["status"] == "ok" or "raises-exception" in tags
            if not succeeded or reply.get("exited"):
                break
        if self._arguments.output:
            self._settle_widgets(kernel, cells)
        self.ask(kernel, "shutdown", {})
        return succeeded

    def _settle_widgets(self, kernel: HeadlessKernel, cells: list[Cell]) -> None:
        """A widget's output has its first state. The page in the browser knows its last."""
        self.recorder.flush()
        for outputs in (cell["outputs"] for cell in cells):
            places = [i for i, each in enumerate(outputs) if _WIDGET in each.get("data", ())]
            if places:
                reply = self.ask(kernel, "stills", {"views": [outputs[i] for i in places]})
                for place, stills in zip(places[::-1], reply["outputs"][::-1], strict=True):
                    outputs[place : place + 1] = stills

    def ask(self, kernel: HeadlessKernel, name: str, content: Message) -> Message:
        def listen(message: Message) -> None:
            terminal.relay(kernel, message)
            if self._arguments.output:
                self.recorder.record(message["msg_type"], message["content"])

        limit = self._arguments.timeout
        left = limit and limit - (time.monotonic() - self._started)
        return kernel.request(name, content, listen, left)


def _check(arguments: argparse.Namespace) -> None:
    if arguments.file.suffix.lower() not in (".ipynb", ".py"):
        raise UsageError(f"{arguments.file} is neither an .ipynb nor a .py file")
    if arguments.timeout is not None and not arguments.timeout > 0:
        raise UsageError("--timeout must be a positive number of seconds")
    output = arguments.output
    if output and output.suffix.lower() != ".ipynb":
        raise UsageError(f"--output must name an .ipynb file, not {output}")
    if output and (output.is_dir() or not output.parent.is_dir()):
        raise UsageError(f"cannot write {output}: it is a folder, or its folder does not exist")


def _place(file: Path, folder: Path | None) -> tuple[Path, str]:
    """The folder to open, and the way from it to the working directory."""
    if folder is None:
        return file.parent, ""
    try:
        return folder, "/".join(file.parent.resolve().relative_to(folder.resolve()).parts)
    except ValueError:
        raise UsageError(f"--folder {folder} does not contain {file}") from None


def _read(path: Path, as_cells: bool) -> tuple[_notebooks.Notebook, _notebooks.Document | None]:
    """A script has no document, and is one cell. With parameters, its `# %%` cells are needed."""
    try:
        if as_cells or path.suffix.lower() == ".ipynb":
            document = _notebooks.read(path)
            return copy.deepcopy(document.notebook), document
        with path.open("rb") as file:
            source = "".join(TextFile(file, is_python=True))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except _notebooks.NotebookError as error:
        raise UsageError(f"cannot read {path}: {error}") from None
    cell = {"cell_type": "code", "id": "script", "metadata": {}, "source": source}
    return _notebooks.new_notebook([{**cell, "outputs": [], "execution_count": None}]), None


def _write(path: Path, notebook: _notebooks.Notebook, like: _notebooks.Document | None) -> None:
    try:
        _notebooks.write(path, notebook, like)
    except (OSError, _notebooks.NotebookError) as error:
        raise UsageError(f"cannot write {path}: {error}") from None
