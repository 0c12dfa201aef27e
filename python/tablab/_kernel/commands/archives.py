"""Commands that pack and unpack."""

from __future__ import annotations

import fnmatch
import gzip
import os
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

from tablab._kernel.commands.command import CommandError, Streams, command, options
from tablab._kernel.commands.saving import save_whole
from tablab._kernel.workspace.trees import require_whole


@command("unzip")
def _unzip(arguments: list[str], streams: Streams) -> None:
    chosen = options(arguments, ["-q", "-o", "-n", "-l"], ["-d"])
    if not chosen.operands:
        raise CommandError("an archive is missing", 2)
    path, *patterns = chosen.operands
    folder, kept = chosen.d or ".", 0
    try:
        with zipfile.ZipFile(
            path if os.path.exists(path) or "." in path else f"{path}.zip"
        ) as archive:
            for entry in archive.infolist():
                name = entry.filename
                if patterns and not any(fnmatch.fnmatchcase(name, wanted) for wanted in patterns):
                    continue
                if chosen.l:
                    streams.say(f"{entry.file_size:>12} {name}")
                elif os.path.isfile(os.path.join(folder, name)) and not chosen.o:
                    kept += 1
                else:
                    written = archive.extract(entry, folder)
                    if not chosen.q:
                        streams.say(f"  inflating: {os.path.relpath(written)}")
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise CommandError(f"{path}: {error}") from None
    if kept and not chosen.n:
        streams.complain(f"unzip: kept {kept} existing files; -o overwrites them")


@command("zip")
def _zip(arguments: list[str], streams: Streams) -> None:
    chosen = options(arguments, ["-r", "-q"])
    if len(chosen.operands) < 2:
        raise CommandError("name an archive, and what to put in it", 2)
    target, *sources = map(Path, chosen.operands)
    target = target if target.suffix else target.with_suffix(".zip")
    if target.exists():
        raise CommandError(f"{target} exists: updating is not supported here, so remove it first")
    if missing := [source for source in sources if not source.exists()]:
        raise CommandError(f"{missing[0]}: No such file or directory")
    for source in sources if chosen.r else ():
        require_whole(source)
    paths = sources + [path for source in sources if chosen.r for path in source.rglob("*")]
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(paths):
            archive.write(path)
            if not chosen.q:
                streams.say(f"  adding: {path}")


@command("tar")
def _tar(arguments: list[str], streams: Streams) -> None:
    if arguments and not arguments[0].startswith("-"):
        arguments = [
            *(f"-{letter}" for letter in sorted(arguments[0], key="f".__eq__)),
            *arguments[1:],
        ]
    switches = ["-x --extract", "-t --list", "-c --create", "-v --verbose", "-z --gzip", "-j", "-J"]
    chosen = options(arguments, switches, ["-f --file", "-C --directory"])
    if chosen.extract + chosen.list + chosen.create != 1:
        raise CommandError("give one of -x, -t and -c", 2)
    name = None if chosen.file == "-" else chosen.file
    if name is None and (chosen.create or streams.input is None):
        raise CommandError("name the archive with -f", 2)
    folder = chosen.directory or "."
    compression = "gz" * chosen.gzip or "bz2" * chosen.j or "xz" * chosen.J
    mode: Any = f"w:{compression}" if chosen.create else "r"
    try:
        with tarfile.open(name, mode, None if name else streams.input) as archive:
            if chosen.create:
                for source in chosen.operands:
                    archive.add(os.path.join(folder, source), source)
                return
            for member in archive:
                if chosen.operands and not any(
                    map(Path(member.name).is_relative_to, chosen.operands)
                ):
                    continue
                if chosen.list or chosen.verbose:
                    streams.say(member.name)
                if chosen.extract:
                    archive.extract(member, folder, set_attrs=False, filter="data")
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise CommandError(f"{name or 'input'}: {error}") from None


@command("gunzip")
def _gunzip(arguments: list[str], streams: Streams) -> None:
    chosen = options(arguments, ["-k --keep", "-f --force", "-c --stdout", "-d"])
    for name, file in streams.open_each(chosen.operands):
        try:
            if chosen.stdout or not name:
                shutil.copyfileobj(gzip.GzipFile(fileobj=file), streams.output)
                continue
            if not name.endswith(".gz"):
                raise CommandError(f"{name} does not end in .gz")
            unpacked = name.removesuffix(".gz")
            if os.path.exists(unpacked) and not chosen.force:
                raise CommandError(f"{unpacked} exists already; -f overwrites it")
            save_whole(gzip.GzipFile(fileobj=file), unpacked)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise CommandError(f"{name}: {error}") from None
        if not chosen.keep:
            os.remove(name)
