"""Works out which packages a static site must carry, from the code that it publishes."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from tablab import _notebooks, _standins
from tablab._notebooks import needs
from tablab._server.packages.collect import Collection
from tablab._server.replies import Refusal

# What a built-in library imports once it is used.
_IMPLIED_IMPORTS = {"torchvision": "PIL"}


def collect(items: Mapping[str, Path], named: Iterable[str], collection: Collection) -> bool:
    """Add the `named` packages and those that the code needs. False if one cannot be had."""
    sources = {path: code for path, real in items.items() if (code := _code_of(real))}
    wanted = dict.fromkeys(named, Path())
    lacking = []
    for path, code in sources.items():
        try:
            found = _requirements(code, items[path].parent, collection)
            wanted |= dict.fromkeys(found, items[path].parent)
        except needs.RequirementsError as error:
            lacking.append(f"what {path} installs: {error}")
    for requirement, folder in wanted.items():
        try:
            if requirement.endswith(".whl") and (folder / requirement).is_file():
                collection.add_for(folder / requirement)
            else:
                collection.add(requirement)
        except Refusal as refusal:
            lacking.append(f"{requirement}: {refusal}")
    for lack in lacking:
        print(f"tablab: the site lacks {lack}", file=sys.stderr)
    _warn_of_unknown_imports(sources, items.values(), collection)
    return not lacking


def _requirements(code: str, folder: Path, collection: Collection) -> Iterator[str]:
    modules = needs.imported_modules(code)
    modules |= {_IMPLIED_IMPORTS[name] for name in modules & _IMPLIED_IMPORTS.keys()}
    for module in sorted(modules - sys.stdlib_module_names - _standins.names().keys()):
        # A folder of lessons that is called pandas does not stand in for pandas.
        is_own = (folder / f"{module}.py").is_file() or (folder / module / "__init__.py").is_file()
        is_own |= module in needs.PREINSTALLED and any((folder / module).glob("*.py"))
        if not is_own and (provider := collection.provider_of(module)):
            yield provider
    if "from_modelica" in code:
        yield from needs.PINNED["pymoca"]
    for word, is_file in needs.pip_arguments(code):
        yield from needs.read_requirements(folder / word) if is_file else [word]


def _warn_of_unknown_imports(
    sources: Mapping[str, str], files: Iterable[Path], collection: Collection
) -> None:
    """Only a warning, since the import may be optional."""
    known = {real.stem for real in files if real.is_dir() or real.suffix == ".py"}
    known |= {*sys.stdlib_module_names, *_standins.names(), *collection.modules()}
    for path, code in sources.items():
        for module in sorted(needs.imported_modules(code) - known):
            if not collection.provider_of(module):
                known.add(module)
                advice = "if it needs it, add a cell with its %pip install"
                print(f"tablab: warning: {path} imports {module}: {advice}", file=sys.stderr)


def _code_of(real: Path) -> str:
    if real.is_file() and real.suffix.lower() == ".ipynb":
        cells = _notebooks.read(real).notebook["cells"]
        return "\n".join(cell["source"] for cell in cells if cell["cell_type"] == "code")
    return real.read_text("utf-8", "replace") if real.is_file() and real.suffix == ".py" else ""
