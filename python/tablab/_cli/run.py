"""`tablab run`: executes a notebook or script in a headless browser."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from tablab._cli.errors import KernelError, UsageError
from tablab._cli.headless import HeadlessKernel, Message


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="an .ipynb or .py file")
    parser.add_argument("--device", choices=("auto", "gpu", "cpu"), default="auto")
    parser.add_argument("--timeout", type=float, metavar="S", help="seconds for the whole run")


def run(arguments: argparse.Namespace) -> int:
    cells = _read_cells(arguments.file)
    device = "cpu" if arguments.device == "cpu" else "auto"
    with HeadlessKernel(arguments.file.parent, device) as kernel:
        if arguments.device == "gpu" and kernel.request("kernel_info", {})["adapter"] is None:
            raise KernelError("--device gpu was given, but the browser offers no WebGPU adapter")
        for code in cells:
            if kernel.request("execute", {"code": code}, _show, arguments.timeout)["status"] != "ok":
                return 1
    return 0


def _read_cells(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix != ".ipynb":
            return [text]
        return ["".join(c["source"]) for c in json.loads(text)["cells"] if c["cell_type"] == "code"]
    except (OSError, ValueError, KeyError) as error:
        raise UsageError(f"cannot read {path}: {error}") from None


def _show(message: Message) -> None:
    content = message["content"]
    if message["msg_type"] == "stream":
        stream = sys.stdout if content["name"] == "stdout" else sys.stderr
        print(content["text"], end="", file=stream, flush=True)
    elif message["msg_type"] == "error":
        print("\n".join(content["traceback"]), file=sys.stderr)
