"""Commands that print and filter text."""

from __future__ import annotations

import itertools
import re
import shutil
from collections import deque

from tablab._kernel.commands.command import CommandError, Streams, command, options


@command("echo")
def _echo(arguments: list[str], streams: Streams) -> None:
    if arguments[:1] == ["-e"]:
        raise CommandError("not supported here: -e", 2)
    if arguments[:1] == ["-n"]:
        streams.output.write(" ".join(arguments[1:]).encode())
    else:
        streams.say(" ".join(arguments))


@command("true")
def _true(arguments: list[str], streams: Streams) -> None:
    """For `|| true`."""


@command("false")
def _false(arguments: list[str], streams: Streams) -> int:
    return 1


@command("sort")
def _sort(arguments: list[str], streams: Streams) -> None:
    chosen = options(arguments, ["-r --reverse", "-u --unique"])
    lines = [
        line.removesuffix(b"\n") for _, file in streams.open_each(chosen.operands) for line in file
    ]
    for line in sorted(set(lines) if chosen.unique else lines, reverse=chosen.reverse):
        streams.output.write(line + b"\n")


@command("cat")
def _cat(arguments: list[str], streams: Streams) -> None:
    for _, file in streams.open_each(options(arguments).operands):
        shutil.copyfileobj(file, streams.output)


@command("head")
def _head(arguments: list[str], streams: Streams) -> None:
    count, paths = _line_count(arguments)
    for name, file in streams.open_each(paths):
        if len(paths) > 1:
            streams.say(f"==> {name} <==")
        streams.output.writelines(itertools.islice(file, int(count)))


@command("tail")
def _tail(arguments: list[str], streams: Streams) -> None:
    count, paths = _line_count(arguments)
    for name, file in streams.open_each(paths):
        if len(paths) > 1:
            streams.say(f"==> {name} <==")
        if count.startswith("+"):
            streams.output.writelines(itertools.islice(file, max(int(count) - 1, 0), None))
        else:
            streams.output.writelines(deque(file, int(count)))


@command("wc")
def _wc(arguments: list[str], streams: Streams) -> None:
    chosen = options(arguments, ["-l", "-w", "-c"])
    wanted = (chosen.l, chosen.w, chosen.c)
    for name, file in streams.open_each(chosen.operands):
        lines = words = size = 0
        for line in file:
            lines += line.endswith(b"\n")
            words += len(line.split())
            size += len(line)
        counts = itertools.compress((lines, words, size), wanted if any(wanted) else (1, 1, 1))
        streams.say(" ".join([*map(str, counts), name]).strip())


@command("grep")
def _grep(arguments: list[str], streams: Streams) -> int:
    chosen = options(arguments, ["-i", "-v", "-n", "-c", "-E", "-F"])
    if not chosen.operands:
        raise CommandError("a pattern is missing", 2)
    source, *paths = chosen.operands
    is_extended = chosen.E or chosen.F
    pattern = compile_pattern(re.escape(source) if chosen.F else source, is_extended, chosen.i)
    total = 0
    for name, file in streams.open_each(paths):
        prefix, count = f"{name}:" * (len(paths) > 1), 0
        for number, raw in enumerate(file, 1):
            line = raw.decode(errors="replace").rstrip("\n")
            if bool(pattern.search(line)) != chosen.v:
                count += 1
                if not chosen.c:
                    streams.say(prefix + f"{number}:" * chosen.n + line)
        if chosen.c:
            streams.say(f"{prefix}{count}")
        total += count
    return 0 if total else 1


def compile_pattern(source: str, is_extended: bool, ignores_case: bool = False) -> re.Pattern[str]:
    if not is_extended:
        # In a basic expression these characters are special only after a backslash.
        source = re.sub(r"\\?[|+?(){}]|\\.", _swap_escape, source)
    if "[:" in source:
        raise CommandError("not supported here: classes such as [:digit:]", 2)
    source = re.sub(r"\\.", lambda escape: r"\b" if escape[0][1] in "<>" else escape[0], source)
    try:
        return re.compile(source, re.IGNORECASE if ignores_case else 0)
    except re.error as error:
        raise CommandError(f"bad pattern: {error}", 2) from None


def _swap_escape(match: re.Match[str]) -> str:
    token = match[0]
    if token[-1] not in "|+?(){}":
        return token
    return token[1] if len(token) == 2 else f"\\{token}"


def _line_count(arguments: list[str]) -> tuple[str, list[str]]:
    if arguments and re.fullmatch(r"-\d+", arguments[0]):
        arguments = ["-n", arguments[0][1:], *arguments[1:]]
    chosen = options(arguments, values=["-n --lines"])
    count = chosen.lines or "10"
    if not re.fullmatch(r"\+?\d+", count):
        raise CommandError(f"not supported here: -n {count}", 2)
    return count, chosen.operands
