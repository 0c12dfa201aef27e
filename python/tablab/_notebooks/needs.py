"""Reads from source text, without running it, which modules and packages it will ask for."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

_IMPORT = re.compile(
    r"(?:^|;)[ \t]*(?:from +(\w+)[\w.]* +import\b|import +([\w., ]+))", re.MULTILINE
)
_PIP = re.compile(r"^[ \t]*[%!] *(?:python3? -m )?pip3? +install +([^;&|>\n].*)", re.MULTILINE)
_TAKES_A_VALUE = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links")
_REQUIREMENT_FILE = ("-r", "--requirement")


def imported_modules(source: str) -> set[str]:
    """The top-level names."""
    clauses = (clause for pair in _IMPORT.findall(source) for clause in "".join(pair).split(","))
    return {found[0] for clause in clauses if (found := re.search(r"\w+", clause))}


def pip_arguments(source: str) -> Iterator[tuple[str, bool]]:
    """What `%pip install` and `!pip install` name, and whether that is a file of requirements."""
    for line in _PIP.findall(source):
        try:
            words = shlex.split(re.split(r" (?:&&|\|+|;|\d?>)", line)[0], comments=True)
        except ValueError:
            continue
        for before, word in zip(["", *words], words, strict=False):
            if not word.startswith("-") and before not in _TAKES_A_VALUE:
                yield word, before in _REQUIREMENT_FILE
