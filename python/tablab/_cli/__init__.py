"""The `tablab` command. Each subcommand is a module with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from tablab import __version__
from tablab._cli.errors import KernelError, UsageError

_COMMANDS = {
    "run": "run a notebook or script in a headless browser",
    "fetch": "download packages into the cache, for use without a network",
    "export": "write a notebook as a script, or a folder as a static site",
    "doctor": "check the browser and the GPU, and say what to change",
}


def main(argv: Sequence[str] | None = None) -> int:
    try:
        command, arguments = parse(list(sys.argv[1:] if argv is None else argv))
        return int(command.run(arguments))
    except (UsageError, KernelError) as error:
        print(f"tablab: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has had enough, as `head` has. Python flushes both streams again as it exits.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return 141


def parse(words: list[str]) -> tuple[ModuleType, argparse.Namespace]:
    if words and words[0] in _COMMANDS:
        name, *words = words
        parser = argparse.ArgumentParser(prog=f"tablab {name}", description=_COMMANDS[name])
    else:
        name = "serve"
        parser = argparse.ArgumentParser(
            prog="tablab",
            description="Serve a folder of notebooks and open it in the browser.",
            epilog="\n".join(f"tablab {word:8}{summary}" for word, summary in _COMMANDS.items()),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parser.add_argument("--version", action="version", version=f"tablab {__version__}")
    command = import_module(f"{__name__}.{name}")
    command.add_arguments(parser)
    passed_on = {}
    if name == "run" and "--" in words:
        split = words.index("--")
        words, passed_on = words[:split], {"passed_on": words[split + 1 :]}
    return command, parser.parse_args(words, argparse.Namespace(**passed_on))
