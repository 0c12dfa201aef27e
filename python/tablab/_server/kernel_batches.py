"""Many small files in one call, for web/src/workspace/small-files.ts.

These calls only save time. They pass over anything unusual, which the kernel then asks for alone.
"""

from __future__ import annotations

import itertools
import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress

from tablab._server.folder import Folder, is_ordinary_name, join
from tablab._server.kernel_routes import Answer, Call, Handler, file_info
from tablab._server.replies import Refusal, load_json

_SMALL_BYTES = 256 << 10
_MAX_BATCH_BYTES = 12 << 20
_MAX_PATHS = 200_000
_READING = os.O_RDONLY | sum(getattr(os, f"O_{x}", 0) for x in ("BINARY", "NOFOLLOW", "NONBLOCK"))


class KernelBatches:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def handlers(self) -> dict[str, Handler]:
        return {
            "files.small": self._small,
            "files.readMany": self._read_many,
            "files.stamps": self._stamps,
        }

    def _small(self, call: Call) -> Answer:
        """The small files with this suffix in a folder or, if nested, in the folders in it."""
        path, suffix = call.text("path"), call.text("suffix")
        folders = [path]
        if call.arguments.get("isNested"):
            folders = [inner for inner, entry in self._entries(path) if entry.is_dir()]
        entries = itertools.chain.from_iterable(map(self._entries, sorted(folders)))
        found = []
        for inner, entry in itertools.islice(entries, _MAX_PATHS):
            if os.path.splitext(entry.name)[1] == suffix:
                with suppress(OSError):
                    if _is_small(info := entry.stat(follow_symlinks=False)):
                        found.append((inner, info.st_size))
        return Answer(data=json.dumps(sorted(found)).encode())

    def _entries(self, path: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
        with suppress(Refusal, OSError), os.scandir(self._folder.resolve(path)) as entries:
            yield from ((join(path, x.name), x) for x in entries if is_ordinary_name(x.name))

    def _read_many(self, call: Call) -> Answer:
        """JSON that describes each file, a zero byte, and then their contents."""
        found: list[object] = []
        contents = bytearray()
        for file in self._find(call):
            content = _content(*file) if file and len(contents) < _MAX_BATCH_BYTES else None
            if file is None or content is None:
                found.append(None)
            else:
                found.append({"info": file_info(file[1]), "stamp": _stamp(file[1])})
                contents += content
        return Answer(data=json.dumps(found).encode() + b"\0" + contents)

    def _stamps(self, call: Call) -> Answer:
        stamps = [file and _stamp(file[1]) for file in self._find(call)]
        return Answer(data=json.dumps(stamps).encode())

    def _find(self, call: Call) -> Iterator[tuple[str, os.stat_result] | None]:
        paths = load_json([call.data.decode(errors="replace")])
        are_paths = isinstance(paths, list) and all(isinstance(path, str) for path in paths)
        if not are_paths or len(paths) > _MAX_PATHS:
            raise Refusal("invalid", f"the data must be a list of up to {_MAX_PATHS:,} paths")
        # Resolving a path costs far more than reading a small file, so it is done by folder.
        folders: dict[str, str] = {}
        for path in paths:
            parent, _, name = path.rpartition("/")
            try:
                if parent not in folders:
                    folders[parent] = os.path.join(self._folder.resolve(parent), "")
                real = folders[parent] + name
                info = os.lstat(real) if is_ordinary_name(name) else None
            except (Refusal, OSError):
                info = None
            yield (real, info) if info and _is_small(info) else None


def _is_small(info: os.stat_result) -> bool:
    return stat.S_ISREG(info.st_mode) and info.st_size <= _SMALL_BYTES


def _content(real: str, info: os.stat_result) -> bytes | None:
    try:
        descriptor = os.open(real, _READING)
        try:
            content = os.read(descriptor, info.st_size + 1)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return content if len(content) == info.st_size else None


def _stamp(info: os.stat_result) -> str:
    """It changes with the content, even if the writer sets the time of modification back."""
    return f"{hash((info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)):x}"
