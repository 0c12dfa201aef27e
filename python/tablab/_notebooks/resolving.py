"""Chooses the files that meet some requirements, for `%pip`, `tablab fetch` and sites alike."""

from __future__ import annotations

import email
import hashlib
import io
import sys
import tarfile
import tomllib
import zipfile
from collections import deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypedDict

from tablab._notebooks import needs

if sys.platform == "emscripten":
    from micropip._vendored.packaging.src.packaging import requirements, specifiers, utils, version
else:
    from packaging import requirements, specifiers, utils, version

SOURCE_SUFFIX = ".tar.gz"
_DEFAULT_BUILD = {"requires": ["setuptools"], "build-backend": "setuptools.build_meta:__legacy__"}


class ResolutionError(RuntimeError):
    """A package cannot be had. The message says why."""


class Listing(TypedDict):
    """A file in an index."""

    filename: str
    url: str
    hashes: dict[str, str]
    yanked: bool | str


class Known(TypedDict):
    """A package of the catalog, which is Pyodide's distribution and the mirror."""

    version: str
    imports: list[str]
    isCompiled: bool


@dataclass
class Choice:
    """A version of a package. With no `filename`, it is installed and stays."""

    name: str
    version: str
    # With their markers, so those of its extras too.
    requires: list[str]
    filename: str = ""
    content: bytes = field(default=b"", repr=False)
    listing: Listing | None = None
    is_library: bool = False
    # There is no other version to be had, so it stands for whichever is asked for.
    is_fixed: bool = False


class Supply(Protocol):
    """Each method may raise ResolutionError."""

    def markers(self) -> Mapping[str, str]:
        """How the kernel's Python differs from the one that runs this."""

    def catalog(self) -> Mapping[str, Known]: ...

    def installed(self, name: str) -> Choice | None: ...

    def from_catalog(self, name: str) -> Choice: ...

    def listings(self, name: str) -> list[Listing]: ...

    def from_index(self, listing: Listing) -> Choice: ...

    def from_location(self, location: str) -> Choice: ...


@dataclass
class Resolver:
    """It narrows a package's versions by all that ask for it, but does not backtrack."""

    supply: Supply
    deps: bool = True
    pre: bool = False
    upgrade: bool = False
    reinstall: bool = False
    # What the user should know of the choices.
    notes: dict[str, str] = field(default_factory=dict)
    _limits: dict[str, dict[str, str]] = field(default_factory=dict)
    _located: dict[str, Choice] = field(default_factory=dict)

    def constrain(self, text: str) -> None:
        requirement = _parse(text)
        if self._applies(requirement, ()):
            self._limit(requirement, "the constraints")

    def resolve(self, texts: Iterable[str], given: Iterable[Choice] = ()) -> list[Choice]:
        """All that they need, in the order found. `given` are files that the user has named."""
        self._located.update((each.name, each) for each in given)
        wanted = [each for each in map(_parse, texts) if self._applies(each, ())]
        while (chosen := self._attempt(wanted)) is None:
            pass
        return chosen

    def _attempt(self, wanted: list[requirements.Requirement]) -> list[Choice] | None:
        """None if a choice fell foul of a later requirement, which the next attempt knows."""
        chosen: dict[str, Choice] = {}
        followed: set[tuple[str, frozenset[str]]] = set()
        queue = deque((each, "") for each in wanted)
        while queue:
            requirement, asker = queue.popleft()
            name = self._limit(requirement, asker)
            if name not in chosen:
                chosen[name] = self._choose(name, requirement.url, is_named=not asker)
            choice, extras = chosen[name], frozenset(requirement.extras)
            if not requirement.specifier.contains(choice.version, prereleases=True):
                if not choice.is_fixed:
                    return None
                # What a library asks of torch or NumPy is no news to the user.
                if not asker or choice.filename:
                    self.notes[name] = (
                        f"{name}{requirement.specifier} is wanted, but {choice.version} is the "
                        "only version that runs here, and is used."
                    )
            if self.deps and (choice.filename or extras) and (name, extras) not in followed:
                followed.add((name, extras))
                declared = [r for r in map(_parse, choice.requires) if self._applies(r, extras)]
                queue += ((each, name) for each in needs.dependencies(name, declared, _parse))
        return list(chosen.values())

    def _limit(self, requirement: requirements.Requirement, asker: str) -> str:
        name = str(utils.canonicalize_name(requirement.name))
        if requirement.specifier:
            self._limits.setdefault(name, {}).setdefault(str(requirement.specifier), asker)
        return name

    def _applies(self, requirement: requirements.Requirement, extras: Collection[str]) -> bool:
        names = ("", *map(utils.canonicalize_name, extras))
        marker, markers = requirement.marker, self.supply.markers()
        return not marker or any(marker.evaluate({**markers, "extra": each}) for each in names)

    def _choose(self, name: str, url: str | None, is_named: bool) -> Choice:
        installed, known = self.supply.installed(name), self.supply.catalog().get(name)
        if installed and installed.is_fixed:
            if is_named:
                self.notes[name] = f"{name} comes with tablab, and stays as it is."
            return installed
        if url and name not in self._located:
            self._located[name] = self.supply.from_location(url)
        if name in self._located:
            self._located[name].is_fixed = True
            return self._located[name]
        allowed = specifiers.SpecifierSet(",".join(self._limits.get(name, ())))
        may_stay = not (is_named and self.reinstall)
        kept = installed if installed and may_stay else None
        is_known = known and allowed.contains(known["version"], prereleases=True)
        if kept and allowed.contains(kept.version, prereleases=True):
            if not (is_named and self.upgrade) or (known and known["version"] == kept.version):
                return kept
            return self._upgraded(kept, allowed)
        if is_known:
            return self.supply.from_catalog(name)
        try:
            listing = self._best(name, allowed)
        except ResolutionError:
            if not (known and known["isCompiled"]):
                raise
            is_there = kept and kept.version == known["version"]
            only = kept if kept and is_there else self.supply.from_catalog(name)
            only.is_fixed = True
            return only
        return self._fetch(name, listing)

    def _upgraded(self, installed: Choice, allowed: specifiers.SpecifierSet) -> Choice:
        try:
            listing = self._best(installed.name, allowed)
        except ResolutionError as error:
            self.notes[installed.name] = f"{installed.name} stays at {installed.version}: {error}"
            return installed
        not_newer = specifiers.SpecifierSet(f"<={installed.version.partition('+')[0]}")
        if not_newer.contains(_version_of(listing["filename"]), prereleases=True):
            return installed
        return self._fetch(installed.name, listing)

    def _fetch(self, name: str, listing: Listing) -> Choice:
        choice = self.supply.from_index(listing)
        pinned = needs.PINNED_WHEELS.get((name, str(_version_of(listing["filename"]))))
        if pinned and hashlib.sha256(choice.content).hexdigest() != pinned[1]:
            raise ResolutionError(
                f"the index's {listing['filename']} is not the file that tablab is made for, "
                f"which is {pinned[0]} with the SHA-256 {pinned[1]}"
            )
        return choice

    def _best(self, name: str, allowed: specifiers.SpecifierSet) -> Listing:
        files = [(_version_of(each["filename"]), each) for each in self.supply.listings(name)]
        fitting = set(allowed.filter({number for number, _ in files}, self.pre or None))
        candidates = [pair for pair in files if pair[0] in fitting]
        if not candidates:
            limits = self._limits.get(name, {}).items()
            askers = "".join(f"; {asker} asks for {limit}" for limit, asker in limits if asker)
            raise ResolutionError(
                f"no version of {name}{allowed} has a wheel for the browser{askers}"
            )

        def merit(pair: tuple[version.Version, Listing]) -> tuple[object, ...]:
            filename = pair[1]["filename"]
            is_wheel = filename.endswith(".whl")
            is_pinned = filename in needs.PINNED_WHEELS.get((name, str(pair[0])), ())
            is_compiled = not filename.endswith("-any.whl")
            return not pair[1]["yanked"], pair[0], is_pinned, is_wheel, is_compiled

        return max(candidates, key=merit)[1]


def read_wheel(filename: str, content: bytes) -> Choice:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as wheel:
            names = (name for name in wheel.namelist() if name.count("/") == 1)
            metadata = wheel.read(next(n for n in names if n.endswith(".dist-info/METADATA")))
    except (zipfile.BadZipFile, StopIteration) as error:
        raise ResolutionError(f"{filename} is not a valid wheel: {error}") from None
    return _described(filename, content, metadata)


def read_known(name: str, version: str, about: Mapping[str, object], content: bytes) -> Choice:
    """A package of the catalog, which lists its needs itself, but not those of its extras."""
    filename, depends = str(about["filename"]), about["depends"]
    assert isinstance(depends, list)
    declared = read_wheel(filename, content).requires if filename.endswith(".whl") else []
    requires = depends + [line for line in declared if "extra" in line.partition(";")[2]]
    return Choice(name, version, requires, filename, content, is_library=bool(about["isLibrary"]))


def read_source(filename: str, content: bytes) -> Choice:
    """What a source release says without being built. It also requires the tools that build it."""
    try:
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            files = {
                member.name.partition("/")[2]: file.read()
                for member in archive
                if member.name.partition("/")[2] in ("PKG-INFO", "pyproject.toml")
                and (file := archive.extractfile(member))
            }
        choice = _described(filename, content, files["PKG-INFO"])
    except (tarfile.TarError, EOFError, KeyError) as error:
        raise ResolutionError(f"{filename} is not a valid source release: {error}") from None
    choice.requires += build_system(files.get("pyproject.toml", b""))[0]
    return choice


def build_system(pyproject: bytes) -> tuple[list[str], str]:
    """What a project needs to be built, and its back end."""
    try:
        table = _DEFAULT_BUILD | tomllib.loads(pyproject.decode("utf-8-sig")).get(
            "build-system", {}
        )
    except ValueError as error:
        raise ResolutionError(f"its pyproject.toml cannot be read: {error}") from None
    return list(table["requires"]), str(table["build-backend"])


def _described(filename: str, content: bytes, metadata: bytes) -> Choice:
    fields = email.message_from_bytes(metadata)
    if not (fields["Name"] and fields["Version"]):
        raise ResolutionError(f"{filename} does not give its name and version")
    name, requires = utils.canonicalize_name(fields["Name"]), fields.get_all("Requires-Dist", [])
    return Choice(name, fields["Version"], requires, filename, content)


def _version_of(filename: str) -> version.Version:
    if filename.endswith(".whl"):
        return utils.parse_wheel_filename(filename)[1]
    return utils.parse_sdist_filename(filename)[1]


def _parse(text: str) -> requirements.Requirement:
    try:
        return requirements.Requirement(text)
    except requirements.InvalidRequirement:
        raise ResolutionError(f"{text!r} is not a package name or requirement") from None
