"""Turns what is not Python in a cell into comments and back, so that a script is valid Python.

A line that already looks like such a comment gains one more "# ", and loses it on reading.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

MARKER = re.compile(r"# ?%%(?:\s.*)?")

_LIKE_A_MARKER = re.compile(r"(?:# )*# ?%%(?:\s.*)?")
_MAGIC_LINE = re.compile(
    r"(?P<indent>[ \t]*)(?P<hashes>(?:# )*)"
    r"(?P<magic>%%?[a-zA-Z].*|! ?[\w./].*|[\w.]+ ?= ?[%!][a-zA-Z].*"
    # As comments these could be anyone's, so they count only after a stand-in.
    r"|(?P<vague>[\w.*]+\?\??|\?\??[\w.*]+|!(?!=).*|\w[\w., ]*= *(?:!(?!=)|%[a-zA-Z]).*))"
)
# The body of these is Python, which the script should still run.
_WRAPPING_MAGIC = re.compile(r"%%(?:time|timeit|capture|prun)\b")
_TIMED = re.compile(r"%time +(\w.*)")
_SHELL_LINE = re.compile(r"(\w[\w., ]*= *)?!+(.*)")
# These would change the Python that runs the script.
_INSTALLING = re.compile(r"\b(?:pip3?|conda|apt|apt-get) ")
_STAND_IN = "  # for the line below"
_TOKEN = re.compile(
    r"#[^\n]*|[()\[\]{}]|\\\n|\n"
    r'''|"""(?:\\.|[^\\])*?"""|"(?:\\.|[^\\"\n])*"'''
    r"""|'''(?:\\.|[^\\])*?'''|'(?:\\.|[^\\'\n])*'""",
    re.DOTALL,
)


def write_prose(source: str) -> str:
    lines = (re.sub(r"^(?=\\*%%(\s|$))", r"\\", line) for line in source.split("\n"))
    return "\n".join(f"# {line}" if line else "#" for line in lines)


def read_prose(body: str) -> str:
    if quoted := re.fullmatch(r"""r?("{3}|'{3})\n?(.*?)\n?\1""", body, re.DOTALL):
        return quoted[2]
    lines = (re.sub(r"^# ?", "", line) for line in body.split("\n"))
    return "\n".join(re.sub(r"^\\(?=\\*%%(\s|$))", "", line) for line in lines)


def write_code(source: str, is_export: bool = False) -> str:
    if _is_foreign(source):
        return write_prose(source)
    lines = []
    is_continued = False
    for line, place in _placed_lines(source):
        magic = _MAGIC_LINE.fullmatch(line) if place == "statement" else None
        if is_continued:
            line = f"# {line}"
        elif magic and not (magic["vague"] and magic["hashes"]):
            if not magic["hashes"] and (stand_in := _stand_in(magic, is_export)):
                lines.append(stand_in)
            line = f"{magic['indent']}# {magic['hashes']}{magic['magic']}"
        elif place != "string" and _LIKE_A_MARKER.fullmatch(line):
            line = f"# {line}"
        is_magic = is_continued or bool(magic and not magic["hashes"])
        is_continued = is_magic and line.endswith("\\")
        lines.append(line)
    return "\n".join(lines)


def read_code(body: str) -> str:
    if body.startswith("# ") and _is_foreign(body[2:]):
        is_commented = all(line.startswith("#") for line in body.split("\n"))
        return read_prose(body) if is_commented else body[2:]
    lines: list[str] = []
    is_continued = False
    for line, place in _placed_lines(body):
        magic = _MAGIC_LINE.fullmatch(line) if place == "statement" else None
        is_magic = is_continued or bool(magic and magic["hashes"] == "# ")
        if is_continued:
            line = line.removeprefix("# ")
        elif magic and magic["hashes"]:
            has_stand_in = is_magic and lines[-1:] in ([_stand_in(magic)], [_stand_in(magic, True)])
            if has_stand_in:
                lines.pop()
            # On its own, `# why?` is only a comment.
            if has_stand_in or not magic["vague"]:
                line = magic["indent"] + magic["hashes"][2:] + magic["magic"]
            else:
                is_magic = False
        elif place != "string" and line.startswith("# #") and _LIKE_A_MARKER.fullmatch(line):
            line = line[2:]
        is_continued = is_magic and line.endswith("\\")
        lines.append(line)
    return "\n".join(lines)


def has_ipython_syntax(source: str) -> bool:
    statements = (line for line, place in _placed_lines(source) if place == "statement")
    return any(magic and not magic["hashes"] for magic in map(_MAGIC_LINE.fullmatch, statements))


def lines_in_strings(code: str) -> set[int]:
    return {number for number, (_, place) in enumerate(_placed_lines(code)) if place == "string"}


def _is_foreign(source: str) -> bool:
    """Whether it is a cell magic whose body may be anything."""
    return bool(re.match(r"%%[a-zA-Z]", source)) and not _WRAPPING_MAGIC.match(source)


def _stand_in(magic: re.Match[str], is_export: bool = False) -> str | None:
    """What plain Python runs in a magic's place. A block needs at least `pass`."""
    if is_export and (call := _shell_call(magic["magic"])):
        return magic["indent"] + call + _STAND_IN
    timed = _TIMED.fullmatch(magic["magic"])
    if timed and _is_balanced(timed[1]):
        return magic["indent"] + timed[1] + _STAND_IN
    return f"{magic['indent']}pass{_STAND_IN}" if magic["indent"] or magic["vague"] else None


def _shell_call(line: str) -> str | None:
    """A command that takes a value from Python, or gives it one, is part of the program."""
    shell = _SHELL_LINE.fullmatch(line)
    if not shell or line.endswith("\\") or _INSTALLING.search(line):
        return None
    targets, command = shell.groups()
    if targets:
        return f"{targets}_shell({command!r}, captures=True)"
    return f"_shell({command!r})" if re.search(r"[{$]", command) else None


def _is_balanced(line: str) -> bool:
    return list(_placed_lines(line + "\n"))[-1][1] == "statement"


def _placed_lines(code: str) -> Iterator[tuple[str, str]]:
    """Each line, and whether it begins a "statement", or inside a "string" or an "expression"."""
    position = depth = 0
    place = "statement"
    while position <= len(code):
        end = code.find("\n", position)
        line = code[position:] if end < 0 else code[position:end]
        # A shell command's quotes and brackets are not Python's.
        if place == "statement" and _MAGIC_LINE.fullmatch(line):
            yield line, place
            position += len(line) + 1
            continue
        ending = None
        for token in _TOKEN.finditer(code, position):
            if token[0] in ("\n", "\\\n"):
                ending = token
                break
            depth = max(depth + (token[0] in "([{") - (token[0] in ")]}"), 0)
        stop = ending.end() - 1 if ending else len(code)
        for number, part in enumerate(code[position:stop].split("\n")):
            yield part, "string" if number else place
        place = "expression" if depth or (ending and ending[0] != "\n") else "statement"
        position = stop + 1
