"""Gathers all that some requirements need, making the choices that the kernel will make later."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name

from tablab import _standins
from tablab._notebooks import needs, resolving
from tablab._notebooks.resolving import Choice, Known, Listing, ResolutionError
from tablab._server.packages import sources, wheels
from tablab._server.packages.store import Packages, summarize
from tablab._server.replies import Refusal


@dataclass
class Collection:
    """Every file in it is in the cache. `report` is told each one's name."""

    packages: Packages
    report: Callable[[str], None]
    from_catalog: dict[str, dict[str, object]] = field(default_factory=dict)
    from_index: dict[str, list[Listing]] = field(default_factory=dict)
    _modules: set[str] = field(default_factory=set)

    def add(self, text: str) -> None:
        self._add([text])

    def add_for(self, wheel: Path) -> None:
        """Add what a wheel of the user's own needs."""
        try:
            own = resolving.read_wheel(wheel.name, wheel.read_bytes())
        except ResolutionError as error:
            raise Refusal("broken", str(error)) from None
        self._add([own.name], [own])

    def modules(self) -> set[str]:
        """What can be imported besides the catalog, once all of this is installed."""
        return self._modules | sources.bundled_modules()

    def provider_of(self, module: str) -> str | None:
        """The package that `import module` would load."""
        providers = (name for name, p in self.packages.catalog.items() if module in p.imports)
        return min(providers, key=len, default=needs.PREINSTALLED.get(module))

    def _add(self, texts: Iterable[str], given: list[Choice] | None = None) -> None:
        try:
            choices = resolving.Resolver(_Supply(self.packages)).resolve(texts, given or ())
        except ResolutionError as error:
            raise Refusal("missing", str(error)) from None
        for choice in filter(lambda choice: choice.filename, choices):
            self._modules.update(wheels.import_names(io.BytesIO(choice.content)))
            if choice.listing:
                if choice.listing not in self.from_index.setdefault(choice.name, []):
                    self.from_index[choice.name].append(choice.listing)
                    self.report(choice.filename)
            elif choice not in (given or ()) and choice.name not in self.from_catalog:
                self.from_catalog[choice.name] = self.packages.get(choice.name)[0]
                self.report(choice.filename)


@dataclass
class _Supply:
    """A kernel that has just started."""

    packages: Packages

    def markers(self) -> Mapping[str, str]:
        return wheels.markers()

    def catalog(self) -> Mapping[str, Known]:
        return summarize(self.packages.catalog)

    def installed(self, name: str) -> Choice | None:
        return Choice(name, "0", [], is_fixed=True) if is_built_in(name) else None

    def from_catalog(self, name: str) -> Choice:
        about, content = self.packages.get(name)
        return resolving.read_known(name, self.packages.catalog[name].version, about, content)

    def listings(self, name: str) -> list[Listing]:
        try:
            return self.packages.index(name)
        except Refusal as refusal:
            raise ResolutionError(str(refusal)) from None

    def from_index(self, listing: Listing) -> Choice:
        is_source = listing["filename"].endswith(resolving.SOURCE_SUFFIX)
        read = resolving.read_source if is_source else resolving.read_wheel
        choice = read(listing["filename"], self.packages.download(listing["url"]))
        choice.listing = listing
        return choice

    def from_location(self, location: str) -> Choice:
        raise ResolutionError(f"{location} is a URL: give a name and a version")


def is_built_in(name: str) -> bool:
    return canonicalize_name(name) in {
        *sources.bundled(),
        *_standins.packages(),
        *needs.BUILD_TOOLS,
    }
