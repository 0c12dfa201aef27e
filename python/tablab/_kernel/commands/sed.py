"""`sed`, with the commands `s`, `d`, `p` and `q`."""

from __future__ import annotations

import io
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from tablab._kernel.commands.command import CommandError, Streams, command, options
from tablab._kernel.commands.saving import save_whole
from tablab._kernel.commands.text import compile_pattern

_ADDRESS = r"\d+|\$|/(?:\\.|[^/\\])*/"
_STEP = re.compile(
    rf"""[\s;]*(?:(?P<first>{_ADDRESS})(?:,(?P<last>{_ADDRESS}))?)?\s*(?P<inverse>!?)\s*
    (?: (?P<verb>[dpq])
      | s(?P<mark>[^\\\n])(?P<old>(?:\\.|(?!(?P=mark))[^\\])*)(?P=mark)
        (?P<new>(?:\\.|(?!(?P=mark))[^\\])*)(?P=mark)(?P<flags>[gpiI]*)
    )\s*(?:[;\n][\s;]*|$)""",
    re.VERBOSE,
)


@dataclass
class _Step:
    parts: re.Match[str]
    is_extended: bool
    is_in_range: bool = False

    def selects(self, line: str, number: int, is_last: bool) -> bool:
        def matches(address: str) -> bool:
            if address.startswith("/"):
                return bool(compile_pattern(address[1:-1], self.is_extended).search(line))
            return is_last if address == "$" else number == int(address)

        first, last = self.parts["first"], self.parts["last"]
        was_in_range = self.is_in_range
        is_selected = was_in_range or not first or matches(first)
        if is_selected and last:
            has_ended = number >= int(last) if last.isdigit() else was_in_range and matches(last)
            self.is_in_range = not has_ended
        return is_selected != bool(self.parts["inverse"])

    def substitute(self, line: str) -> tuple[str, int]:
        old, new, flags = self.parts.group("old", "new", "flags")
        pattern = compile_pattern(old, self.is_extended, "i" in flags.lower())

        def replacement(found: re.Match[str]) -> str:
            def piece(token: re.Match[str]) -> str:
                letter = token[1] or "0"
                if letter in "ULulE" or (letter.isdigit() and int(letter) > pattern.groups):
                    raise CommandError(f"not supported here: \\{letter} in the replacement", 2)
                if letter.isdigit():
                    return found[int(letter)] or ""
                return {"n": "\n", "t": "\t", "r": "\r"}.get(letter, letter)

            return re.sub(r"&|\\(.)", piece, new)

        # Unlike Python, sed finds no empty match straight after another match.
        pieces, end, count = [], 0, 0
        for found in pattern.finditer(line):
            if not count or ("g" in flags and found.end() > end):
                pieces += [line[end : found.start()], replacement(found)]
                end, count = found.end(), count + 1
        return "".join(pieces) + line[end:], count


@command("sed")
def _sed(arguments: list[str], streams: Streams) -> None:
    suffixes = [word[2:] for word in arguments if word.startswith("-i")]
    arguments = [word for word in arguments if not word.startswith("-i")]
    switches = ["-n --quiet", "-E -r --regexp-extended", "--in-place"]
    chosen = options(arguments, switches, lists=["-e --expression"])
    if not (chosen.expression or chosen.operands):
        raise CommandError("a script is missing", 2)
    script = "\n".join(chosen.expression or [chosen.operands.pop(0)])

    def edited(paths: list[str]) -> bytes:
        steps = list(_parse(script, chosen.regexp_extended))
        lines = [line for _, file in streams.open_each(paths) for line in file]
        text = "".join(f"{line}\n" for line in _edit(steps, lines, chosen.quiet))
        is_unended = lines and not lines[-1].endswith(b"\n")
        return (text.removesuffix("\n") if is_unended else text).encode(errors="surrogateescape")

    if not (suffixes or chosen.in_place):
        streams.output.write(edited(chosen.operands))
        return
    if not chosen.operands:
        raise CommandError("no file was named", 2)
    for path in chosen.operands:
        content, mode = edited([path]), os.stat(path).st_mode
        if any(suffixes):
            shutil.copyfile(path, path + suffixes[-1])
        save_whole(io.BytesIO(content), path)
        os.chmod(path, mode)


def _parse(script: str, is_extended: bool) -> Iterator[_Step]:
    position = 0
    while position < len(script):
        if not (parts := _STEP.match(script, position)):
            raise CommandError(f"not supported here: {script[position:]}", 2)
        yield _Step(parts, is_extended)
        position = parts.end()


def _edit(steps: list[_Step], lines: list[bytes], is_quiet: bool) -> Iterator[str]:
    for number, raw in enumerate(lines, 1):
        line, verb = raw.removesuffix(b"\n").decode(errors="surrogateescape"), None
        for step in steps:
            if step.selects(line, number, number == len(lines)):
                verb = step.parts["verb"]
                if verb in ("d", "q"):
                    break
                if verb is None:
                    line, count = step.substitute(line)
                if verb == "p" or (count and "p" in step.parts["flags"]):
                    yield line
        if not is_quiet and verb != "d":
            yield line
        if verb == "q":
            return
