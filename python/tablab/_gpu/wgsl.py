"""Renders the templates in shaders/, and appends the library functions that a shader calls.

A template is WGSL with `${expression}` and the line directives `#if`, `#elif`, `#else`, `#for`,
`#end` and `#include name`. Expressions are Python. A template engine from PyPI would add its
import time to the first GPU op of every kernel start.
"""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from types import CodeType

_PACKAGE = Path(__file__).resolve().parents[1]
_BUNDLED = _PACKAGE / "_shaders"
SHADER_FOLDER = _BUNDLED if _BUNDLED.is_dir() else _PACKAGE.parents[1] / "shaders"

# Splitting finds calls ten times as fast as a pattern does, which a program's first step feels.
_SEPARATORS = str.maketrans(dict.fromkeys("!%&)*+,-./:;<=>[]^{|}~", " "))
_FUNCTION = re.compile(r"^fn (\w+\()(?:[^\n]*\}$|.*?^\}$)", re.MULTILINE | re.DOTALL)
_DIRECTIVE = re.compile(r"^(?:enable |diagnostic\().*\n", re.MULTILINE)
_SUBSTITUTION = re.compile(r"\$\{(.+?)\}")


def render(template: str, /, **values: object) -> str:
    """The complete shader for `shaders/<template>.wgsl`."""
    return link(expand(template, **values))


def expand(template: str, /, **values: object) -> str:
    """The template's text alone, for use inside another shader."""
    lines: list[str] = []
    exec(_compile_template(template), {**values, "_emit": lines.append})
    return "\n".join(lines) + "\n"


def link(source: str) -> str:
    """Append every function of shaders/lib that `source` calls and does not define."""
    library = _library()
    # Directives must come first, though a template follows its kernel's declarations.
    if "enable " in source:
        source = "".join(_DIRECTIVE.findall(source)) + _DIRECTIVE.sub("", source)
    seen = set(re.findall(r"fn (\w+\()", source))
    parts = [source]
    for part in parts:
        calls = library.keys() & part.replace("(", "( ").translate(_SEPARATORS).split()
        parts += [library[call] for call in sorted(calls - seen)]
        seen |= calls
    return "\n".join(parts) + "\n"


@cache
def _library() -> dict[str, str]:
    """Each function's text, by its name and opening parenthesis."""
    return {
        match[1]: match[0]
        for path in sorted((SHADER_FOLDER / "lib").glob("*.wgsl"))
        for match in _FUNCTION.finditer(path.read_text(encoding="utf-8"))
    }


def _template_lines(template: str) -> list[str]:
    lines = []
    for line in (SHADER_FOLDER / f"{template}.wgsl").read_text(encoding="utf-8").splitlines():
        directive, _, name = line.strip().partition(" ")
        lines += _template_lines(name) if directive == "#include" else [line]
    return lines


@cache
def _compile_template(template: str) -> CodeType:
    program = []
    depth = 0
    for line in _template_lines(template):
        text = line.strip()
        keyword = text[1:].partition(" ")[0] if text.startswith("#") else ""
        if keyword in ("end", "else", "elif"):
            depth -= 1
        if keyword in ("if", "for", "else", "elif"):
            program.append(" " * depth + text[1:] + ":")
            depth += 1
        elif not keyword and not text.startswith("//"):
            pieces = _SUBSTITUTION.split(line)
            terms = [f"str({p})" if i % 2 else repr(p) for i, p in enumerate(pieces)]
            program.append(" " * depth + f"_emit({' + '.join(terms)})")
    return compile("\n".join(program), f"{template}.wgsl", "exec")
