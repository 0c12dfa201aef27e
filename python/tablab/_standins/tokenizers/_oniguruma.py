"""Rewrites the real library's patterns (Oniguruma, Ruby syntax) for `re`, or refuses them."""

from __future__ import annotations

import re
from typing import NoReturn

from tablab._standins.tokenizers import _tables, _unicode
from tablab._standins.tokenizers._unicode import Edges

_CONTROLS = {"t": 9, "n": 10, "v": 11, "f": 12, "r": 13, "a": 7, "e": 27}
_ANCHORS = {r"\A": r"\A", r"\z": r"\Z", r"\Z": r"(?=\n?\Z)", "$": r"(?=\n|\Z)"}
_ANCHORS["^"] = r"(?:\A|(?<=\n)(?!\Z))"
_LONG_CATEGORIES = {
    "letter": "L",
    "mark": "M",
    "number": "N",
    "punctuation": "P",
    "symbol": "S",
    "separator": "Z",
    "other": "C",
}
_CASES = [chr(code) + chr(code + 32) for code in range(65, 91)] + ["Kk\u212a", "Ss\u017f"]
# Without regard to case, each of these also matches a single character, such as a ligature.
_FOLDED_PAIRS = ("ss", "st", "ff", "fi", "fl")


def translate(source: str, domain: Edges) -> str:
    """An equal pattern, with no capturing groups, for texts within `domain`."""
    reader = _Reader(source, domain)
    pattern = reader.alternatives(frozenset())
    if reader.position < len(source):
        reader.reject("a `)` closes nothing")
    return pattern


class _Reader:
    def __init__(self, source: str, domain: Edges) -> None:
        self.source, self.domain, self.position = source, domain, 0

    def reject(self, reason: str) -> NoReturn:
        raise ValueError(f"The pattern {self.source!r} is not valid: {reason}.")

    def refuse(self, feature: str) -> NoReturn:
        raise NotImplementedError(
            f"tablab's tokenizers does not support {feature} in the pattern {self.source!r}."
        )

    def take(self, pattern: str) -> re.Match[str] | None:
        found = re.compile(pattern, re.DOTALL).match(self.source, self.position)
        if found:
            self.position = found.end()
        return found

    def alternatives(self, flags: frozenset[str]) -> str:
        parts = []
        while self.source[self.position : self.position + 1] not in ("", ")"):
            if self.take(r"\|"):
                parts.append("|")
            elif found := self.take(r"\(\?(?=[-im])([im]*)-?([im]*)\)"):
                # A bare switch takes in the rest of its group, later alternatives too.
                parts.append(f"(?:{self.alternatives(flags.union(found[1]) - set(found[2]))})")
            else:
                parts.append(self.repeated(self.atom(flags)))
        return "".join(parts)

    def repeated(self, atom: str) -> str:
        # Here `{n}?` and `{n,m}+` are two repetitions, not a lazy and a possessive one.
        while found := self.take(r"[*+?][?+]?|\{\d+\}|\{(?:\d+,\d*|,\d+)\}\??"):
            atom = f"(?:{atom}){found[0]}"
        return atom

    def atom(self, flags: frozenset[str]) -> str:
        if self.take(r"\("):
            return self.group(flags)
        if found := self.take(r"[$^]|\\[AzZ]"):
            return _ANCHORS[found[0]]
        if found := self.take(r"\\[bB]"):
            word = _unicode.spell(_unicode.named("pattern_word"), self.domain)
            after_word, after_other = "!=" if found[0] == r"\b" else "=!"
            return f"(?:(?<={word})(?{after_word}{word})|(?<!{word})(?{after_other}{word}))"
        if self.take(r"\."):
            return r"[\s\S]" if "m" in flags else "."
        if self.take(r"[*+?]|\{\d+,?\d*\}"):
            self.reject("there is nothing to repeat")
        if self.take(r"\["):
            members = self.bracket(flags)
        elif (shorthand := self.shorthand("pattern_word")) is not None:
            members = shorthand
        else:
            pair = re.sub(r"\(\?:|\)", "", self.source[self.position : self.position + 12])[:2]
            if "i" in flags and pair.lower() in _FOLDED_PAIRS:
                self.refuse(f"`{pair}` without regard to case")
            code = self.literal()
            if "i" not in flags:
                return re.escape(chr(code))
            members = self.either_case((code, code + 1))
        return _unicode.spell(members, self.domain)

    def group(self, flags: frozenset[str]) -> str:
        opening = "(?:"
        if found := self.take(r"\?(?:<?[=!]|>)"):
            opening = "(" + found[0]
        elif found := self.take(r"\?([im]*)-?([im]*):"):
            flags = flags.union(found[1]) - set(found[2])
        elif not self.take(r"\?<\w+>") and (found := self.take(r"[?*].?")):
            self.refuse(f"`({found[0]}`")
        inner = self.alternatives(flags)
        if not self.take(r"\)"):
            self.reject("a `(` is never closed")
        return f"{opening}{inner})"

    def bracket(self, flags: frozenset[str]) -> Edges:
        negated = self.take(r"\^")
        common: Edges = (0, _unicode.END)
        parts = [_unicode.of("]")] if self.take(r"\]") else []
        while not self.take(r"\]"):
            if self.take("&&"):
                common, parts = _unicode.intersection(common, _unicode.union(*parts)), []
            elif found := self.take(r"\[:\^?\w+:\]"):
                self.refuse(f"`{found[0]}`")
            elif self.take(r"\["):
                parts.append(self.bracket(frozenset()))
            elif (shorthand := self.shorthand("pattern_class_word")) is not None:
                parts.append(shorthand)
            else:
                first = self.literal()
                last = self.literal() if self.take(r"-(?![\[\]]|&&)") else first
                if last < first:
                    self.reject("a range runs backwards")
                parts.append((first, last + 1))
        members = _unicode.intersection(common, _unicode.union(*parts))
        if "i" in flags:
            members = self.either_case(members)
        return _unicode.complement(members) if negated else members

    def either_case(self, members: Edges) -> Edges:
        if _unicode.intersection(
            _unicode.intersection(members, (0x80, _unicode.END)),
            _unicode.categories("Lu Ll Lt Nl So Mn"),
        ):
            self.refuse("letters beyond ASCII without regard to case")
        cases = (c for c in _CASES if any(_unicode.contains(members, ord(one)) for one in c))
        return _unicode.union(members, *map(_unicode.of, cases))

    def shorthand(self, word_set: str) -> Edges | None:
        if found := self.take(r"\\([pP])\{(\^?)([^}]*)\}"):
            members, negated = self.property(found[3]), (found[1] == "P") != bool(found[2])
        elif found := self.take(r"\\([sSwWdDhH])"):
            letter, negated = found[1].lower(), found[1].isupper()
            if letter == "d":
                members = _unicode.categories("Nd")
            elif letter == "h":
                members = _unicode.of("0123456789abcdefABCDEF")
            else:
                members = _unicode.named("space" if letter == "s" else word_set)
        else:
            return None
        return _unicode.complement(members) if negated else members

    def property(self, name: str) -> Edges:
        if name.lower() in _tables.SCRIPT_NAMES.split():
            return _unicode.named(name.lower())
        category = _LONG_CATEGORIES.get(name.lower(), name.capitalize())
        if not any(category in (known, known[0]) for known in _tables.CATEGORY_NAMES.split()):
            self.refuse(f"the property `{name}`")
        return _unicode.categories(category)

    def literal(self) -> int:
        if found := self.take(r"\\(?:x\{([\da-fA-F]+)\}|u([\da-fA-F]{4})|x([0-7][\da-fA-F]))"):
            return int(found[1] or found[2] or found[3], 16)
        if found := self.take(r"\\([a-zA-Z0-9])"):
            if found[1] not in _CONTROLS:
                self.refuse(f"`{found[0]}`")
            return _CONTROLS[found[1]]
        if found := self.take(r"\\.|[^\\]"):
            return ord(found[0][-1])
        self.reject("it ends too early")
