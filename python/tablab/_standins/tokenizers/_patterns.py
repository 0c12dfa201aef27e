"""Finding a pattern in a text, and cutting the text there."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache, partial

from tablab._standins.tokenizers import _oniguruma, _unicode

Span = tuple[int, int]
BEHAVIORS = ("removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous")


class Finder:
    """A pattern, compiled on first use for each domain of characters, which `spell` gets."""

    def __init__(self, spell: Callable[[_unicode.Edges], str]) -> None:
        self._compiled = _unicode.Memo[_unicode.Edges, re.Pattern[str]](
            lambda domain: re.compile(spell(domain))
        )

    def suited_to(self, text: str) -> re.Pattern[str]:
        return self._compiled[_unicode.domain_of(text)]

    def findall(self, text: str) -> list[str]:
        return self.suited_to(text).findall(text)

    def spans(self, text: str) -> list[Span]:
        if not text:
            return []
        pattern = self.suited_to(text)
        spans = [found.span() for found in pattern.finditer(text)]
        if all(start < end for start, end in spans):
            return spans
        # Unlike `re`, step on after an empty match, and allow none where another match ended.
        spans, position = [], 0
        while position <= len(text) and (found := pattern.search(text, position)):
            start, end = found.span()
            if start == end and spans and spans[-1][1] == end:
                position += 1
            else:
                spans.append((start, end))
                position = end
        return spans

    def replace(self, text: str, content: str) -> str:
        kept, position = [], 0
        for start, end in self.spans(text):
            kept.append(text[position:start])
            position = end
        return content.join([*kept, text[position:]])

    def cut(self, text: str, behavior: str, invert: bool = False) -> list[Span]:
        """The non-empty parts of the text, with the matches treated as `behavior` says."""
        parts: list[tuple[int, int, bool]] = []
        position = 0
        for start, end in self.spans(text):
            if position < start:
                parts.append((position, start, invert))
            parts.append((start, end, not invert))
            position = end
        if position < len(text):
            parts.append((position, len(text), invert))
        if behavior in ("removed", "isolated"):
            keep = behavior == "isolated"
            return [(start, end) for start, end, hit in parts if start < end and (keep or not hit)]
        # Whether a part joins the one before it, given which of the two are matches.
        joining = {
            "merged_with_previous": [(False, True)],
            "merged_with_next": [(True, False)],
            "contiguous": [(False, False), (True, True)],
        }[behavior]
        spans: list[Span] = []
        before = False
        for start, end, hit in parts:
            if spans and (before, hit) in joining:
                start = spans.pop()[0]
            spans.append((start, end))
            before = hit
        return [(start, end) for start, end in spans if start < end]

    def pieces(self, text: str, behavior: str, invert: bool = False) -> list[str]:
        """The texts of what `cut` gives, without a loop in Python in the usual cases."""
        matches_only = behavior == "removed" and invert
        if matches_only or behavior == "isolated":
            found = self.findall(text)
            if not found and not matches_only:
                return [text] if text else []
            if all(found) and (matches_only or sum(map(len, found)) == len(text)):
                return found
        return [text[start:end] for start, end in self.cut(text, behavior, invert)]


class Regex:
    """A regular expression, where a plain string would be taken literally."""

    def __init__(self, s: str) -> None:
        self._source = s
        try:
            finder_for(self).suited_to("")
        except re.error as error:
            raise NotImplementedError(
                f"tablab's tokenizers does not support the pattern {s!r}: {error.msg}."
            ) from None


@lru_cache(256)
def _finder(source: str, literal: bool) -> Finder:
    if literal:
        return Finder(lambda domain: re.escape(source))
    return Finder(partial(_oniguruma.translate, source))


def finder_for(pattern: str | Regex) -> Finder:
    if isinstance(pattern, Regex):
        return _finder(pattern._source, False)
    if not isinstance(pattern, str):
        raise TypeError(f"A pattern is a str or a tokenizers.Regex, not {type(pattern).__name__}.")
    return _finder(pattern, True)


def replaced(text: str, pattern: str | Regex, content: str) -> str:
    if isinstance(pattern, str):
        return text and text.replace(pattern, content)
    return finder_for(pattern).replace(text, content)


def pattern_to_json(pattern: str | Regex) -> dict[str, str]:
    return {"Regex": pattern._source} if isinstance(pattern, Regex) else {"String": pattern}


def pattern_from_json(stored: dict[str, str]) -> str | Regex:
    return Regex(stored["Regex"]) if "Regex" in stored else stored["String"]
