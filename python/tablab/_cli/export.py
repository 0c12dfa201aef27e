"""`tablab export`: a notebook in its other format, or a folder as a static site."""

from __future__ import annotations

import argparse
import os
import posixpath
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from tablab import _notebooks
from tablab._cli import bundling
from tablab._cli.errors import UsageError
from tablab._server import site
from tablab._server.network import Network
from tablab._server.packages import Packages
from tablab._server.packages.collect import Collection
from tablab._server.permissions import Permissions
from tablab._server.publishing import Selection
from tablab._server.replies import Refusal

_MOST_LISTED_ALIKE = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True)
    for kind, summary in (("py", "a notebook as a script"), ("ipynb", "a script as a notebook")):
        converting = kinds.add_parser(kind, help=summary)
        converting.add_argument("file", type=Path, metavar="FILE")
        converting.add_argument("--output", type=Path, metavar="OUT", help="by default beside FILE")
    publishing = kinds.add_parser("site", help="a folder's notebooks, to run from any static host")
    publishing.add_argument("folder", type=Path, metavar="FOLDER")
    publishing.add_argument("--output", type=Path, metavar="OUT", help="by default ./FOLDER-site")
    publishing.add_argument(
        "--package",
        action="append",
        default=[],
        metavar="NAME",
        help="a package to bundle, besides those that the notebooks import or install",
    )
    publishing.add_argument(
        "--include",
        action="append",
        default=[],
        metavar="PATH",
        help="publish what would be left out: a path within FOLDER, with * and ** if you like",
    )


def run(arguments: argparse.Namespace) -> int:
    try:
        return _export_site(arguments) if arguments.kind == "site" else _convert(arguments)
    except (Refusal, _notebooks.NotebookError) as error:
        raise UsageError(str(error)) from None
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        raise UsageError(f"{subject}{error.strerror or error}") from None


def _convert(arguments: argparse.Namespace) -> int:
    notebook = _notebooks.read(arguments.file).notebook
    output = arguments.output or arguments.file.with_suffix(f".{arguments.kind}")
    if arguments.output is None and output.exists():
        raise UsageError(f"{output} exists: name it with --output to replace it")
    if not output.parent.is_dir():
        raise UsageError(f"cannot write {output}: its folder does not exist")
    content = _notebooks.serialize(notebook, f"{arguments.file.stem}.{arguments.kind}")
    with _notebooks.replacing(output) as file:
        file.write(content)
    print(f"Wrote {output}")
    return 0


def _export_site(arguments: argparse.Namespace) -> int:
    if not arguments.folder.is_dir():
        raise UsageError(f"{arguments.folder} is not a folder")
    root = arguments.folder.resolve()
    output = (arguments.output or Path(f"{root.name}-site")).resolve()
    _check_output(output, root)
    selection = Selection(root, {path for text in arguments.include for path in _find(root, text)})
    items = selection.items
    if selection.left_out:
        _list("Left out (--include PATH adds one back):", selection.left_out)
    if not any(path.lower().endswith(".ipynb") for path in items):
        raise UsageError(f"{arguments.folder} holds no notebook to publish")
    _list("Published:", {path: "" for path, real in items.items() if real.is_file()})
    collection = Collection(
        Packages(Network(Permissions())), lambda name: print(f"Bundling {name}")
    )
    is_complete = bundling.collect(items, arguments.package, collection)
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".tablab-", dir=output) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        old.mkdir()
        site.write(new, root.name, items, collection)
        for name in site.OWN_NAMES:
            if os.path.lexists(output / name):
                (output / name).rename(old / name)
            (new / name).rename(output / name)
    sizes = [real.stat().st_size for real in items.values() if real.is_file()]
    print(f"Wrote {output}, with {len(sizes)} of the folder's files ({sum(sizes) / 1e6:,.1f} MB).")
    print("Anyone who can reach the site can read them. Serve it over https or from localhost.")
    return 0 if is_complete else 1


def _find(root: Path, pattern: str) -> list[str]:
    inside = Path(pattern)
    if inside.anchor or not inside.parts or ".." in inside.parts:
        raise UsageError(f"--include takes a path within the folder, and not {pattern}")
    try:
        found = [root / inside] if (root / inside).exists() else list(root.glob(pattern))
    except ValueError as error:
        raise UsageError(f"--include {pattern}: {error}") from None
    if not found:
        raise UsageError(f"--include {pattern} matches nothing in {root}")
    return [path.relative_to(root).as_posix() for path in found]


def _list(title: str, notes: Mapping[str, str]) -> None:
    """Many files of one type in one folder take one line."""
    alike = defaultdict(list)
    for path, note in notes.items():
        alike[posixpath.dirname(path), posixpath.splitext(path)[1], note].append(path)
    print(title)
    for (folder, suffix, note), paths in alike.items():
        if len(paths) > _MOST_LISTED_ALIKE:
            paths = [f"{posixpath.join(folder, f'*{suffix}')} ({len(paths):,} files)"]
        for path in paths:
            shown = path if path.isprintable() else ascii(path)
            print(f"  {shown}: {note}" if note else f"  {shown}")


def _check_output(output: Path, source: Path) -> None:
    if source.is_relative_to(output):
        raise UsageError(f"the site cannot be written to {output}, which holds the notebooks")
    is_earlier_site = (output / site.MANIFEST).exists()
    taken = [name for name in site.OWN_NAMES if name[0] != "." and os.path.lexists(output / name)]
    if taken and not is_earlier_site:
        raise UsageError(f"{output / taken[0]} is in the way, and is not from an earlier export")
