"""The `pip` of `%pip` and `!pip`: the commands and options that notebooks use."""

from __future__ import annotations

import argparse
import importlib.metadata
import re
import sys
from pathlib import Path
from typing import NoReturn

from tablab import _standins
from tablab._kernel.workspace import catalog
from tablab._kernel.workspace.catalog import PackageError
from tablab._kernel.workspace.installer import NO_OTHER_INDEX, install_packages
from tablab._notebooks import needs

# They concern building, caching or pip's own messages, and so change nothing here.
_WITHOUT_EFFECT = (
    "--user",
    "--no-cache-dir",
    "--prefer-binary",
    "--no-build-isolation",
    "--no-warn-script-location",
    "--disable-pip-version-check",
    "--break-system-packages",
    "--no-warn-conflicts",
    "--no-input",
    "--no-color",
    "--no-compile",
    "--use-pep517",
    "--system",
    "--verbose",
    "-v",
)
_VALUES_WITHOUT_EFFECT = (
    "--progress-bar",
    "--root-user-action",
    "--upgrade-strategy",
    "--only-binary",
    "--no-binary",
    "--timeout",
    "--default-timeout",
    "--retries",
    "--trusted-host",
    "--use-deprecated",
    "--cache-dir",
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PackageError(message.replace("unrecognized arguments", "not supported here"))


def run(words: list[str]) -> None:
    if words in (["--version"], ["-V"]):
        print(f"tablab's pip, for Python {sys.version.split()[0]}")
        return
    parser = _Parser(prog="pip", add_help=False, allow_abbrev=False)
    parser.add_argument("command", choices=("install", "uninstall", "list", "freeze", "show"))
    parser.add_argument("names", nargs="*")
    parser.add_argument("-r", "--requirement", action="append", default=[])
    parser.add_argument("-q", "--quiet", action="count")
    parser.add_argument("-U", "--upgrade", action="store_true")
    parser.add_argument("--force-reinstall", "-I", "--ignore-installed", action="store_true")
    parser.add_argument("-e", "--editable", action="append", default=[])
    parser.add_argument("-c", "--constraint", action="append", default=[])
    parser.add_argument("-i", "--index-url")
    parser.add_argument("--extra-index-url", "-f", "--find-links")
    parser.add_argument(*_VALUES_WITHOUT_EFFECT)
    parser.add_argument("--no-deps", "--no-dependencies", action="store_true")
    parser.add_argument("--pre", action="store_true")
    parser.add_argument("-y", "--yes", *_WITHOUT_EFFECT, action="store_true")
    options = parser.parse_intermixed_args(words)
    names = options.names + [line for path in options.requirement for line in _read(Path(path))]
    names += [needs.EDITABLE + project for project in options.editable]
    if options.command in ("list", "freeze"):
        if options.names:
            raise PackageError(f"{options.command} takes no names, but got {options.names[0]}")
        _list(" " if options.command == "list" else "==")
    elif not names:
        raise PackageError(f"{options.command} needs the name of a package")
    elif options.command == "install":
        _install(names, options)
    elif options.command == "uninstall":
        import micropip

        micropip.uninstall(_without_built_ins(names), verbose=not options.quiet)
    else:
        _show(names)


def _install(requirements: list[str], options: argparse.Namespace) -> None:
    wanted = _without_built_ins(requirements)
    if wanted and options.index_url:
        raise PackageError(NO_OTHER_INDEX)
    if wanted and options.extra_index_url:
        print(f"{options.extra_index_url} is not searched, since {NO_OTHER_INDEX}.")
    install_packages(
        wanted,
        constraints=[line for path in options.constraint for line in _read(Path(path))],
        deps=not options.no_deps,
        pre=options.pre,
        upgrade=options.upgrade,
        reinstall=options.force_reinstall,
        quiet=bool(options.quiet),
    )


def _versions() -> dict[str, str]:
    return {each.name: each.version for each in importlib.metadata.distributions()}


def _without_built_ins(requirements: list[str]) -> list[str]:
    others = []
    for requirement in requirements:
        name = catalog.canonical(re.split(r"[^\w.-]", requirement)[0])
        if name in {*_standins.packages(), *needs.BUILD_TOOLS, "torchaudio", "torchvision"}:
            print(f"{name} is built into tablab, and stays as it is.")
        else:
            others.append(requirement)
    return others


def _read(path: Path) -> list[str]:
    try:
        return needs.read_requirements(path)
    except needs.RequirementsError as error:
        raise PackageError(str(error)) from None


def _list(separator: str) -> None:
    found = _versions()
    width = max(map(len, found)) if separator == " " else 0
    for name in sorted(found, key=str.lower):
        print(f"{name:{width}}{separator}{found[name]}")


def _show(names: list[str]) -> None:
    for name in names:
        try:
            metadata = importlib.metadata.metadata(name)
        except importlib.metadata.PackageNotFoundError:
            raise PackageError(f"{name} is not installed") from None
        for field in ("Name", "Version", "Summary"):
            print(f"{field}: {', '.join(metadata.get_all(field, []))}")
