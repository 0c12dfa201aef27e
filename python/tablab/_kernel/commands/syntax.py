"""The shell syntax of notebook one-liners: quotes, globs, `$NAME`, pipes, `&&` and redirects."""

from __future__ import annotations

import glob
import os
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from tablab._kernel.commands.command import CommandError

_TOKEN = re.compile(
    r"""[^\S\n]*(?:
        (?P<comment>\#[^\n]*)
      | (?P<redirect>[12]?>&|[12&]?>>?|<(?!<))
      | (?P<operator>&&|\|\||[;|\n])
      | (?P<word>(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\;&|<>()`])+)
    )""",
    re.VERBOSE | re.DOTALL,
)
_PART = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^'"\\]+)""", re.DOTALL)
_EXPANSION = re.compile(r"""\\(["\\$`])|\$(\w+)|\$\{(\w+)\}|(\$[({]|`)""")
# After `pip install`, `numpy>=2` is a requirement, and no redirect. Quoted words are passed over.
_INSTALL = re.compile(
    r"""(?:^|[;&|\n])\s*(?:\S+ -m |uv |sudo )?pip3? +(?:-\S+ +)*install\b"""
    r"""(?:'[^']*'|"[^"]*"|[^;&|\n])*"""
)
_BOUNDED = re.compile(r"""'[^']*'|"[^"]*"|(?<!\S)([a-zA-Z][^\s'"<>|;&]*[<>]=?\d[^\s'"|;&]*)""")


class Word(NamedTuple):
    source: str

    def text(self) -> str:
        return "".join(part for part, _ in self._parts())

    def expand(self) -> list[str]:
        pattern = "".join(glob.escape(part) if quoted else part for part, quoted in self._parts())
        could_match = "://" not in pattern and glob.has_magic(pattern)
        return (could_match and sorted(glob.glob(pattern))) or [self.text()]

    def _parts(self) -> list[tuple[str, bool]]:
        source = os.path.expanduser(self.source)
        return [
            (single + escaped + _EXPANSION.sub(_substitute, double + bare), not bare)
            for single, double, escaped, bare in _PART.findall(source)
        ]


class Redirect(NamedTuple):
    operator: str
    target: Word


@dataclass
class Call:
    words: list[Word] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)

    def expanded_words(self) -> list[str]:
        return [text for word in self.words for text in word.expand()]


def parse(line: str) -> list[tuple[str, list[Call]]]:
    """Each pipeline, after the operator (`;`, `&&` or `||`) that decides whether it runs."""
    steps = [(";", [Call()])]
    tokens = iter(_tokens(line))
    for kind, token in tokens:
        pipeline = steps[-1][1]
        if kind == "word":
            pipeline[-1].words.append(_checked(token))
        elif kind == "redirect":
            target_kind, target = next(tokens, ("", ""))
            if target_kind != "word":
                raise CommandError(f"{token} needs a file name")
            if target.startswith("="):
                raise CommandError(f"put the word that holds {token}{target} in quotes")
            pipeline[-1].redirects.append(Redirect(token, _checked(target)))
        elif token == "|":
            pipeline.append(Call())
        elif kind == "operator" and pipeline[-1].words:
            steps.append((token.strip() or ";", [Call()]))
    return [step for step in steps if any(call.words for call in step[1])]


def _tokens(line: str) -> list[tuple[str, str]]:
    tokens, position, line = [], 0, line.replace("\\\n", "").strip()
    line = _INSTALL.sub(_with_bounds_quoted, line)
    while position < len(line):
        match = _TOKEN.match(line, position)
        if match is None or match.lastgroup is None:
            raise _unsupported(line[position:].strip())
        tokens.append((match.lastgroup, match[match.lastgroup]))
        position = match.end()
    return tokens


def _with_bounds_quoted(call: re.Match[str]) -> str:
    return _BOUNDED.sub(lambda word: f"'{word[1]}'" if word[1] else word[0], call[0])


def _checked(source: str) -> Word:
    """Unsupported syntax is refused before any part of the line has run."""
    word = Word(source)
    word.text()
    return word


def _substitute(match: re.Match[str]) -> str:
    escaped, name, braced, unsupported = match.groups()
    if unsupported:
        raise _unsupported(match.string[match.start() :])
    if escaped:
        return escaped
    # A shell would put nothing here, and `rm -r $typo/` would then remove far too much.
    if (name or braced) not in os.environ:
        raise CommandError(f"${name or braced} is not set")
    return os.environ[name or braced]


def _unsupported(rest: str) -> CommandError:
    return CommandError(
        f"cannot run {rest!r}: there is no shell in a browser, and its stand-in knows only "
        "quotes, globs, $NAME, |, ;, &&, || and redirects"
    )
