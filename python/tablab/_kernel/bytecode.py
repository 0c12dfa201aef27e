"""Keeps what the import of a package compiled, for the kernel's next start."""

from __future__ import annotations

import functools
import importlib.util
import marshal
import site
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import CodeType

from tablab._kernel import host

# For each file, the hash of its source and its marshalled code.
_Compiled = dict[str, tuple[bytes, bytes]]

_unsaved: set[str] = set()


def install() -> None:
    compile_source, folder = SourceFileLoader.source_to_code, site.getsitepackages()[0] + "/"

    def source_to_code(loader: SourceFileLoader, data: bytes, path: str, **options: int) -> object:
        if options or not (isinstance(data, bytes) and str(path).startswith(folder)):
            return compile_source(loader, data, path, **options)
        package = str(path).removeprefix(folder).partition("/")[0]
        # The hash covers Python's version too.
        files, source_hash = _compiled(package), importlib.util.source_hash(data)
        if path in files and files[path][0] == source_hash:
            return marshal.loads(files[path][1])
        code: CodeType = compile_source(loader, data, path)
        files[path] = source_hash, marshal.dumps(code)
        _unsaved.add(package)
        return code

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign, assignment]


def save() -> None:
    while _unsaved:
        package = _unsaved.pop()
        with suppress(host.HostError):
            host.call("bytecode.put", marshal.dumps(_compiled(package)), package=package)


@functools.cache
def _compiled(package: str) -> _Compiled:
    with suppress(host.HostError, EOFError, ValueError):
        kept: _Compiled = marshal.loads(host.call("bytecode.get", package=package).data)
        return kept
    return {}
