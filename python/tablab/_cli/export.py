"""`tablab export`: a notebook in its other format, or a folder as a static site."""

from __future__ import annotations

import argparse
import os
import tempfile
from pathlib import Path

from tablab import _notebooks
from tablab._cli import bundling
from tablab._cli.errors import UsageError
from tablab._server import site
from tablab._server.folder import Folder
from tablab._server.network import Network
from tablab._server.packages import Packages
from tablab._server.packages.collect import Collection
from tablab._server.permissions import Permissions
from tablab._server.replies import Refusal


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
    folder = Folder(arguments.folder, Permissions())
    output = (arguments.output or Path(f"{folder.root.name}-site")).resolve()
    _check_output(output, folder.root)
    items = dict(site.walk(folder))
    if not any(path.lower().endswith(".ipynb") for path in items):
        raise UsageError(f"{arguments.folder} holds no notebook")
    collection = Collection(Packages(Network(Permissions())), lambda name: print(f"  {name}"))
    is_complete = bundling.collect(items, arguments.package, collection)
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".tablab-", dir=output) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        old.mkdir()
        site.write(new, folder.root.name, items, collection)
        for name in site.OWN_NAMES:
            if os.path.lexists(output / name):
                (output / name).rename(old / name)
            (new / name).rename(output / name)
    sizes = [real.stat().st_size for real in items.values() if real.is_file()]
    print(f"Wrote {output}, with {len(sizes)} of the folder's files ({sum(sizes) / 1e6:,.1f} MB).")
    print("Anyone who can reach the site can read them. Serve it over https or from localhost.")
    return 0 if is_complete else 1


def _check_output(output: Path, source: Path) -> None:
    if source.is_relative_to(output):
        raise UsageError(f"the site cannot be written to {output}, which holds the notebooks")
    is_earlier_site = (output / site.MANIFEST).exists()
    taken = [name for name in site.OWN_NAMES if name[0] != "." and os.path.lexists(output / name)]
    if taken and not is_earlier_site:
        raise UsageError(f"{output / taken[0]} is in the way, and is not from an earlier export")
