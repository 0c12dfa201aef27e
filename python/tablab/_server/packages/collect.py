"""Finds all that some requirements need, making the choices that micropip will make later."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from tablab import _standins
from tablab._server.packages import sources, wheels
from tablab._server.packages.index import Listing
from tablab._server.packages.store import Packages
from tablab._server.replies import Refusal


@dataclass
class Collection:
    """Every file in it is in the cache. `report` is told each one's name."""

    packages: Packages
    report: Callable[[str], None]
    from_catalog: dict[str, dict[str, object]] = field(default_factory=dict)
    from_index: dict[str, list[Listing]] = field(default_factory=dict)
    _modules: set[str] = field(default_factory=set)
    _seen: set[str] = field(default_factory=set)

    def add(self, text: str) -> None:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            raise Refusal("invalid", f"{text!r} is not a package name or requirement") from None
        if wheels.applies(requirement):
            self._add_all([requirement])

    def add_for(self, wheel: Path) -> None:
        """Add what a wheel of the user's own needs."""
        self._add_needs_of(wheel.read_bytes(), wheel.name)

    def modules(self) -> set[str]:
        """What can be imported besides the catalog, once all of this is installed."""
        return self._modules | sources.bundled_modules()

    def provider_of(self, module: str) -> str | None:
        """The package that `import module` would load."""
        providers = (name for name, p in self.packages.catalog.items() if module in p.imports)
        return min(providers, key=len, default=None)

    def _add_all(self, requirements: Iterable[Requirement]) -> None:
        for requirement in requirements:
            name = canonicalize_name(requirement.name)
            if is_built_in(name) or str(requirement) in self._seen:
                continue
            self._seen.add(str(requirement))
            known = self.packages.catalog.get(name)
            if requirement.url:
                raise Refusal("invalid", f"{requirement} names a URL: give a name and a version")
            if known and requirement.specifier.contains(known.version, prereleases=True):
                self._add_from_catalog(name)
            else:
                self._add_from_index(name, requirement)

    def _add_from_catalog(self, name: str) -> None:
        if name not in self.from_catalog:
            about, _ = self.packages.get(name)
            self.from_catalog[name] = about
            self.report(str(about["filename"]))
            depends = about["depends"]
            assert isinstance(depends, list)
            self._add_all(map(Requirement, depends))

    def _add_from_index(self, name: str, requirement: Requirement) -> None:
        files = [(parse_wheel_filename(f["filename"])[1], f) for f in self.packages.index(name)]
        allowed = set(requirement.specifier.filter({version for version, _ in files}))
        candidates = [(version, file) for version, file in files if version in allowed]
        if not candidates:
            raise Refusal("missing", f"no version of {requirement} has a wheel for the browser")
        _, best = max(
            candidates,
            key=lambda pair: (
                not pair[1]["yanked"],
                pair[0],
                -(wheels.rank(pair[1]["filename"]) or 0),
            ),
        )
        content = self.packages.download(best["url"])
        if best not in self.from_index.setdefault(name, []):
            self.from_index[name].append(best)
            self.report(best["filename"])
        self._add_needs_of(content, best["filename"], requirement.extras)

    def _add_needs_of(self, content: bytes, filename: str, extras: Iterable[str] = ()) -> None:
        self._add_all(wheels.requirements(content, filename, list(extras)))
        self._modules.update(wheels.import_names(io.BytesIO(content)))


def is_built_in(name: str) -> bool:
    return canonicalize_name(name) in {*sources.bundled(), *_standins.names(), "pip", "wheel"}
