"""micropip, with its downloads sent through the server's cache."""

from __future__ import annotations

import asyncio
import importlib.metadata
import json
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tablab import _standins
from tablab._kernel.workspace import catalog
from tablab._kernel.workspace.catalog import PackageError
from tablab._notebooks import needs


def install_packages(
    requirements: list[str],
    *,
    deps: bool = True,
    pre: bool = False,
    reinstall: bool = False,
    quiet: bool = False,
) -> None:
    """Install names, requirements, wheel files or wheel URLs. It blocks, or raises PackageError."""
    import micropip

    for requirement in requirements:
        if requirement.startswith("git+") or requirement.endswith((".tar.gz", ".zip", ".git")):
            raise PackageError(f"{requirement} is source code, and only wheels can be installed")
    installing = micropip.install(
        requirements, deps=deps, pre=pre, reinstall=reinstall, verbose=not quiet
    )
    try:
        _run_to_the_end(installing)
    except (ValueError, OSError) as error:
        raise PackageError(str(error)) from None


def upgraded(requirement: str, pre: bool) -> str:
    """A requirement that only the newest version meets, if an older one is installed."""
    from micropip import transaction

    try:
        wanted = transaction.Requirement(requirement)
        installed = importlib.metadata.distribution(wanted.name)
    except (ValueError, importlib.metadata.PackageNotFoundError):
        return requirement
    name, version = catalog.canonical(wanted.name), installed.version
    if wanted.url or not wanted.specifier.contains(version, prereleases=True):
        return requirement
    is_bundled = (installed.read_text("INSTALLER") or "").strip() != "micropip"
    if is_bundled or catalog.packages().get(name, {}).get("version") == version:
        print(
            f"{name} {version} is the build that comes with tablab. To replace it, name a version."
        )
        return requirement
    wanted.specifier &= f">{version}"
    wanted.specifier.prereleases = pre or None
    try:
        wanted.specifier &= f"=={transaction.find_wheel(_project(name), wanted).version}"
    except ValueError:
        return requirement
    except PackageError as error:
        print(f"{name} stays at {version}: {error}", file=sys.stderr)
        return requirement
    return str(wanted)


def _project(name: str) -> object:
    from micropip.package_index import ProjectInfo

    files = json.loads(catalog.call("packages.index", name=name).data)
    return ProjectInfo.from_simple_json_api({"name": name, "files": files})


def adapt_micropip(micropip: Any) -> None:
    """Its own `await micropip.install(...)` then takes the same way."""
    from micropip import package_index, transaction
    from micropip._compat import compatibility_layer as layer

    layer.fetch_bytes = staticmethod(_fetch_wheel)
    layer.install = staticmethod(_unpack_wheel)
    layer.loadPackage = staticmethod(_install_from_catalog)
    layer.to_js = staticmethod(lambda value: value)
    layer.lockfile_packages = {
        name: {**about, "name": name, "depends": []} for name, about in catalog.packages().items()
    }
    check_version = transaction.Transaction.check_version_satisfied
    find_wheel = transaction.find_wheel
    add_from_catalog = transaction.Transaction._add_requirement_from_pyodide_lock
    declared_by = transaction.WheelInfo.requires

    def is_satisfied(self: Any, requirement: Any, **options: Any) -> Any:
        if requirement.name in _standins.names():
            return True, "built into tablab"
        try:
            return check_version(self, requirement, **options)
        except ValueError:
            version = importlib.metadata.version(requirement.name)
            raise ValueError(
                f"{requirement} is wanted, but {version} is installed: "
                "--force-reinstall replaces it, and --no-deps leaves dependencies unchecked"
            ) from None

    async def add_and_fetch(self: Any, requirement: Any) -> bool:
        # micropip would unpack the index's wheels first, and they would stay if this then failed.
        if is_added := await add_from_catalog(self, requirement):
            catalog.fetch([requirement.name])
        return bool(is_added)

    def requires(wheel: Any, extras: set[str]) -> list[Any]:
        declared = declared_by(wheel, extras)
        return needs.dependencies(catalog.canonical(wheel.name), declared, transaction.Requirement)

    async def query(name: str, index_urls: object, **_: object) -> Any:
        if index_urls != package_index.DEFAULT_INDEX_URLS:
            raise PackageError("a cell cannot choose the index: set PIP_INDEX_URL for tablab")
        return _project(name)

    def find_or_explain(project: Any, requirement: Any) -> Any:
        try:
            return find_wheel(project, requirement)
        except ValueError:
            raise ValueError(f"no version of {requirement} has a wheel for the browser") from None

    transaction.Transaction.check_version_satisfied = is_satisfied
    transaction.Transaction._add_requirement_from_pyodide_lock = add_and_fetch
    transaction.WheelInfo.requires = requires
    transaction.find_wheel = find_or_explain
    package_index.query_package = query


async def _fetch_wheel(url: str, options: object) -> bytes:
    parts = urlsplit(url)
    if parts.scheme in ("", "file", "emfs"):
        return Path(parts.path).read_bytes()
    return bytes(catalog.call("packages.download", url=url).data)


async def _unpack_wheel(content: bytes, filename: str, target: str, metadata: Any) -> None:
    catalog.unpack(content, filename, metadata)


async def _install_from_catalog(names: list[str]) -> None:
    catalog.install(names)


class _Loop(asyncio.BaseEventLoop):
    """Runs coroutines that only ever block, with no turn for the browser's own loop."""

    def __init__(self) -> None:
        super().__init__()
        self._selector = self

    def select(self, timeout: float | None) -> list[object]:
        if timeout is None:
            raise PackageError("the installation waits for something that cannot happen")
        return []

    def _process_events(self, events: list[object]) -> None:
        """There are none."""

    def _write_to_self(self) -> None:
        """There is no other thread to wake."""


def _run_to_the_end(coroutine: Coroutine[Any, Any, None]) -> None:
    outer, cell = asyncio.get_event_loop(), asyncio.current_task()
    loop = _Loop()
    if cell:
        asyncio._leave_task(outer, cell)
    asyncio._set_running_loop(None)
    try:
        loop.run_until_complete(coroutine)
    finally:
        # When one download fails the others are cut off, which is nothing to report.
        loop.set_exception_handler(lambda *_: None)
        for task in asyncio.all_tasks(loop):
            task.cancel()
        loop.run_until_complete(asyncio.sleep(0))
        loop.close()
        asyncio._set_running_loop(outer)
        if cell:
            asyncio._enter_task(outer, cell)
