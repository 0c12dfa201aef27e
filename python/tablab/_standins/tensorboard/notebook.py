"""Asks the page for a board: web/src/tensorboard reads the files and draws them."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
from pathlib import PurePosixPath

_MIME_TYPE = "application/vnd.tablab.tensorboard.v1+json"
_OPENED_FOLDER = "/content"


def start(args_string: str) -> None:
    """Show the runs in a folder, live: `%tensorboard --logdir runs`."""
    from IPython.core.error import UsageError
    from IPython.display import display

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--logdir")
    parser.add_argument("--logdir_spec")
    try:
        # The other options are about a server.
        options, _ = parser.parse_known_args(shlex.split(args_string, comments=True))
    except (argparse.ArgumentError, ValueError) as error:
        raise UsageError(str(error)) from None
    if not (options.logdir or options.logdir_spec):
        raise UsageError("name the folder of the logs: %tensorboard --logdir runs")
    if options.logdir:
        folders = [("", options.logdir)]
    else:
        parts = (each.rpartition(":") for each in options.logdir_spec.split(","))
        folders = [(name or folder, folder) for name, _, folder in parts]
    roots = []
    for name, folder in folders:
        path = PurePosixPath(os.path.realpath(os.path.expanduser(folder)))
        if path.is_relative_to(_OPENED_FOLDER):
            roots.append({"name": name, "path": "/".join(path.relative_to(_OPENED_FOLDER).parts)})
        else:
            print(
                f"{folder} is outside the opened folder, so its logs cannot be shown.",
                file=sys.stderr,
            )
    if roots:
        logdir = options.logdir or options.logdir_spec
        text = f"TensorBoard for {logdir}: run this cell in tablab's page to see it."
        display({_MIME_TYPE: {"logdir": logdir, "roots": roots}, "text/plain": text}, raw=True)
