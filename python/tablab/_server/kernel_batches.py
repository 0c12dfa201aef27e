"""Many small files in one call, for web/src/workspace/small-files.ts.

These calls only save time. They pass over anything unusual, which the kernel then asks for alone.
"""

from __future__ import annotations

import functools
import itertools
import json
import os
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from tablab._server.folder import Folder, is_ordinary_name, join
from tablab._server.kernel_routes import Answer, Call, Handler, file_info
from tablab._server.replies import Refusal, load_json

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_File = tuple[str, os.stat_result]

_SMALL_BYTES = 256 << 10
_MAX_BATCH_BYTES = 12 << 20
_MAX_PATHS = 200_000
_THREADS, _RUN, _SLOW_SECONDS = 4, 64, 50e-6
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
        """The files with this suffix in a folder or, if nested, in the folders in it.

        Their sizes are left for `_read_many` to find, since a look at each costs much of a read.
        """
        path, suffix = call.text("path"), call.text("suffix")
        folders = [path]
        if call.arguments.get("isNested"):
            folders = [inner for inner, entry in self._entries(path) if entry.is_dir()]
        entries = itertools.chain.from_iterable(map(self._entries, sorted(folders)))
        found = []
        with suppress(OSError):
            for inner, entry in itertools.islice(entries, _MAX_PATHS):
                if os.path.splitext(entry.name)[1] == suffix and entry.is_file(
                    follow_symlinks=False
                ):
                    found.append(inner)
        return Answer(data=json.dumps(sorted(found)).encode())

    def _entries(self, path: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
        with suppress(Refusal, OSError), os.scandir(self._folder.resolve(path)) as entries:
            yield from ((join(path, x.name), x) for x in entries if is_ordinary_name(x.name))

    def _read_many(self, call: Call) -> Answer:
        """JSON that describes each file that fits in the batch, a zero byte, and their contents."""
        files = _for_each(_if_small, self._real_paths(call))
        totals = itertools.accumulate(file[1].st_size if file else 0 for file in files)
        files = files[: sum(total <= _MAX_BATCH_BYTES for total in totals)]
        contents = _for_each(_content, files)
        found = [
            {"info": file_info(file[1]), "stamp": _stamp(file[1])}
            if file and content is not None
            else None
            for file, content in zip(files, contents, strict=True)
        ]
        return Answer(data=b"".join([json.dumps(found).encode(), b"\0", *filter(None, contents)]))

    def _stamps(self, call: Call) -> Answer:
        files = _for_each(_if_small, self._real_paths(call))
        return Answer(data=json.dumps([file and _stamp(file[1]) for file in files]).encode())

    def _real_paths(self, call: Call) -> list[str | None]:
        paths = load_json([call.data.decode(errors="replace")])
        are_paths = isinstance(paths, list) and all(isinstance(path, str) for path in paths)
        if not are_paths or len(paths) > _MAX_PATHS:
            raise Refusal("invalid", f"the data must be a list of up to {_MAX_PATHS:,} paths")

        # Resolving a path costs far more than reading a small file, so it is done by folder.
        @functools.cache
        def real_folder(parent: str) -> str | None:
            with suppress(Refusal, OSError):
                return os.path.join(self._folder.resolve(parent), "")
            return None

        return [
            folder + name if is_ordinary_name(name) and (folder := real_folder(parent)) else None
            for parent, _, name in (path.rpartition("/") for path in paths)
        ]


def _for_each(
    work: Callable[[_Item], _Result | None], items: Sequence[_Item | None]
) -> list[_Result | None]:
    """In threads, if the first few show that the system is slow to answer. Else they would cost."""

    def run(part: Sequence[_Item | None]) -> list[_Result | None]:
        return [None if item is None else work(item) for item in part]

    started = time.perf_counter()
    first = run(items[:_RUN])
    if time.perf_counter() - started < _RUN * _SLOW_SECONDS:
        return first + run(items[_RUN:])
    parts = [items[start : start + _RUN] for start in range(_RUN, len(items), _RUN)]
    with ThreadPoolExecutor(_THREADS) as threads:
        return [*first, *itertools.chain.from_iterable(threads.map(run, parts))]


def _if_small(real: str) -> _File | None:
    try:
        info = os.lstat(real)
    except OSError:
        return None
    return (real, info) if stat.S_ISREG(info.st_mode) and info.st_size <= _SMALL_BYTES else None


def _content(file: _File) -> bytes | None:
    real, info = file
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
