"""The second step of tokenizing: cutting the text into words."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from tablab._standins.tokenizers import _oniguruma, _unicode
from tablab._standins.tokenizers._aligned import NormalizedString, PreTokenizedString
from tablab._standins.tokenizers._component import Chain, Component, choice, one_character
from tablab._standins.tokenizers._metaspace import MetaspaceSettings
from tablab._standins.tokenizers._patterns import BEHAVIORS, Finder, Regex, Span, finder_for

__all__ = [
    "BertPreTokenizer",
    "ByteLevel",
    "CharDelimiterSplit",
    "Digits",
    "FixedLength",
    "Metaspace",
    "PreTokenizer",
    "Punctuation",
    "Sequence",
    "Split",
    "UnicodeScripts",
    "Whitespace",
    "WhitespaceSplit",
]

_Stage = Callable[[str], list[str]]


class PreTokenizer(Component):
    """`_split` keeps track of offsets; `_stages` give the same words faster, without them."""

    def _spans(self, text: str) -> list[Span]:
        raise NotImplementedError("Use a subclass of PreTokenizer, or PreTokenizer.custom.")

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        return piece._parts(self._spans(piece._text))

    def _stages(self, at_start: bool) -> list[_Stage]:
        return [lambda text: [text[start:end] for start, end in self._spans(text)]]

    def _leaves(self) -> list[PreTokenizer]:
        return [self]

    def pre_tokenize(self, pretok: PreTokenizedString) -> None:
        pretok.split(lambda _, piece: self._split(piece))

    def pre_tokenize_str(self, s: str) -> list[tuple[str, Span]]:
        text = PreTokenizedString(s)
        self.pre_tokenize(text)
        return [(piece._text, piece._span) for piece in text._pieces]

    @staticmethod
    def custom(pretok: Any) -> PreTokenizer:
        return _Custom(pretok)


class _Custom(PreTokenizer):
    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def pre_tokenize(self, pretok: PreTokenizedString) -> None:
        self._inner.pre_tokenize(pretok)


class Sequence(Chain[PreTokenizer], PreTokenizer):
    _KEY = "pretokenizers"

    def __init__(self, pre_tokenizers: Iterable[PreTokenizer]) -> None:
        self._hold(pre_tokenizers, flatten=True)

    def _leaves(self) -> list[PreTokenizer]:
        return [leaf for member in self._members for leaf in member._leaves()]

    def pre_tokenize(self, pretok: PreTokenizedString) -> None:
        for member in self._members:
            member.pre_tokenize(pretok)


class _ByPattern(PreTokenizer):
    def _rule(self) -> tuple[Finder, str, bool]:
        """What to look for, what to do with it, and whether the rest counts as the match."""
        raise NotImplementedError

    def _spans(self, text: str) -> list[Span]:
        finder, behavior, invert = self._rule()
        return finder.cut(text, behavior, invert)

    def _stages(self, at_start: bool) -> list[_Stage]:
        finder, behavior, invert = self._rule()
        return [partial(finder.pieces, behavior=behavior, invert=invert)]


def _finder(template: str, inside: str) -> Finder:
    """A pattern over one named set, and the characters that are neither in it nor spaces."""

    def spell(domain: _unicode.Edges) -> str:
        members = _unicode.named(inside)
        others = _unicode.complement(_unicode.union(members, _unicode.named("space")))
        return template.format(
            member=_unicode.spell(members, domain), other=_unicode.spell(others, domain)
        )

    return Finder(spell)


_WORDS_OR_SIGNS = _finder("{member}+|{other}+", "word")
_NOT_SPACES = _finder("{other}+", "space")
_BERT_WORDS = _finder("{other}+|{member}", "punctuation")
_PUNCTUATION = _finder("{member}", "punctuation")
_NUMERIC = _finder("{member}", "numeric")
_GPT2_WORDS = Finder(
    partial(
        _oniguruma.translate,
        r"'(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    )
)


class Whitespace(_ByPattern):
    def _rule(self) -> tuple[Finder, str, bool]:
        return _WORDS_OR_SIGNS, "removed", True


class WhitespaceSplit(_ByPattern):
    def _rule(self) -> tuple[Finder, str, bool]:
        return _NOT_SPACES, "removed", True


class BertPreTokenizer(_ByPattern):
    def _rule(self) -> tuple[Finder, str, bool]:
        return _BERT_WORDS, "removed", True


@dataclass(eq=False, repr=False)
class Punctuation(_ByPattern):
    behavior: str = "isolated"

    def __post_init__(self) -> None:
        choice("behavior", self.behavior, BEHAVIORS)

    def _rule(self) -> tuple[Finder, str, bool]:
        return _PUNCTUATION, self.behavior, False


@dataclass(eq=False, repr=False)
class Digits(_ByPattern):
    individual_digits: bool = False

    def _rule(self) -> tuple[Finder, str, bool]:
        return _NUMERIC, "isolated" if self.individual_digits else "contiguous", False


@dataclass(eq=False, repr=False)
class CharDelimiterSplit(_ByPattern):
    delimiter: str

    def __post_init__(self) -> None:
        one_character("delimiter", self.delimiter)

    def _rule(self) -> tuple[Finder, str, bool]:
        return finder_for(self.delimiter), "removed", False


@dataclass(eq=False, repr=False)
class Split(_ByPattern):
    pattern: str | Regex
    behavior: str
    invert: bool = False

    def __post_init__(self) -> None:
        finder_for(self.pattern)
        choice("behavior", self.behavior, BEHAVIORS)

    def _rule(self) -> tuple[Finder, str, bool]:
        return finder_for(self.pattern), self.behavior, self.invert


@dataclass(eq=False, repr=False)
class FixedLength(PreTokenizer):
    length: int = 5

    def __post_init__(self) -> None:
        if self.length < 1:
            raise ValueError(f"`length` must be at least 1; got {self.length}.")

    def _spans(self, text: str) -> list[Span]:
        return [(start, start + self.length) for start in range(0, len(text), self.length)]


class UnicodeScripts(PreTokenizer):
    def _spans(self, text: str) -> list[Span]:
        starts, current = [], 0
        for index, script in enumerate(map(_unicode.script, text)):
            if script and script != current:
                starts.append(index)
                current = script
        return list(zip(starts, [*starts[1:], len(text)], strict=False))


@dataclass(eq=False, repr=False, init=False)
class ByteLevel(PreTokenizer):
    add_prefix_space: bool
    trim_offsets: bool
    use_regex: bool

    def __init__(
        self,
        add_prefix_space: bool = True,
        trim_offsets: bool = True,
        use_regex: bool = True,
        **_ignored: object,
    ) -> None:
        self.add_prefix_space = add_prefix_space
        self.trim_offsets = trim_offsets
        self.use_regex = use_regex

    @staticmethod
    def alphabet() -> list[str]:
        return list(_unicode.BYTE_ALPHABET)

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        if self.add_prefix_space and not piece._text.startswith(" "):
            piece.prepend(" ")
        words = piece._parts(_GPT2_WORDS.spans(piece._text)) if self.use_regex else [piece]
        for word in words:
            word._spell_bytes()
        return words

    def _stages(self, at_start: bool) -> list[_Stage]:
        def words(text: str) -> list[str]:
            if self.add_prefix_space and not text.startswith(" "):
                text = " " + text
            return _GPT2_WORDS.findall(text) if self.use_regex else [text]

        return [words, lambda word: [_unicode.spell_bytes(word)]]


class Metaspace(MetaspaceSettings, PreTokenizer):
    def _prefix(self, text: str, at_start: bool) -> str:
        wanted = self.prepend_scheme == "always" or (self.prepend_scheme == "first" and at_start)
        return self.replacement if wanted and not text.startswith((" ", self.replacement)) else ""

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        piece._text = piece._text.replace(" ", self.replacement)
        if prefix := self._prefix(piece._text, piece._span[0] == 0):
            piece.prepend(prefix)
        return piece.split(self.replacement, "merged_with_next") if self.split else [piece]

    def _stages(self, at_start: bool) -> list[_Stage]:
        mark = re.escape(self.replacement)
        word = re.compile(f"{mark}[^{mark}]*|[^{mark}]+")

        def words(text: str) -> list[str]:
            text = self._prefix(text, at_start) + text.replace(" ", self.replacement)
            return word.findall(text) if self.split else [text]

        return [words]
