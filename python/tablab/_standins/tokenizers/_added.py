"""Tokens added on top of a model's vocabulary, which are found in the text before it is cut."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from tablab._standins.tokenizers import _unicode
from tablab._standins.tokenizers._component import Json
from tablab._standins.tokenizers._model import Model
from tablab._standins.tokenizers.normalizers import Normalizer

# A part of a text, and the id of the added token that it is, if any.
Section = tuple[int, int, int | None]


class AddedToken:
    def __init__(
        self,
        content: str | None = None,
        *,
        single_word: bool = False,
        lstrip: bool = False,
        rstrip: bool = False,
        normalized: bool | None = None,
        special: bool = False,
        **_ignored: object,
    ) -> None:
        if not isinstance(content, (str, type(None))):
            raise TypeError(f"The content of a token is a str, not {type(content).__name__}.")
        self.content, self.special = content or "", special
        self.single_word, self.lstrip, self.rstrip = single_word, lstrip, rstrip
        self._normalized = normalized

    @property
    def normalized(self) -> bool:
        return not self.special if self._normalized is None else self._normalized

    def __getstate__(self) -> Json:
        names = ("content", "single_word", "lstrip", "rstrip", "normalized", "special")
        return {name: getattr(self, name) for name in names}

    def __setstate__(self, state: Json) -> None:
        self.__dict__.update(AddedToken(**state).__dict__)

    def _copy(self) -> AddedToken:
        twin = object.__new__(AddedToken)
        twin.__dict__ = self.__dict__ | {"_normalized": self.normalized}
        return twin

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AddedToken) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(self.content)

    def __str__(self) -> str:
        return self.content

    def __repr__(self) -> str:
        names = ("rstrip", "lstrip", "single_word", "normalized", "special")
        flags = ", ".join(f"{name}={getattr(self, name)}" for name in names)
        return f'AddedToken("{self.content}", {flags})'


def as_tokens(tokens: Iterable[Any], special: bool) -> list[AddedToken]:
    """Copies of what a caller gave, which may be plain strings."""
    given = None if isinstance(tokens, str) else list(tokens)
    if given is None or not all(isinstance(token, (str, AddedToken)) for token in given):
        raise TypeError("Tokens are given as a list of str or AddedToken.")
    result = [AddedToken(token) if isinstance(token, str) else token for token in given]
    if special:
        for token in result:
            token.special = True
    return [token._copy() for token in result]


def _longest_of(words: list[str]) -> str:
    """A pattern for sorted words, in the shape of a trie, since there may be thousands."""
    first, last = words[0], words[-1]
    shared = first[: next((i for i in range(len(first)) if first[i] != last[i]), len(first))]
    rests = [word[len(shared) :] for word in words]
    branches = [_longest_of(list(run)) for head, run in groupby(rests, lambda r: r[:1]) if head]
    tail = f"(?:{'|'.join(branches)}){'' if rests[0] else '?'}" if branches else ""
    return re.escape(shared) + tail


def _is_word_character(character: str) -> bool:
    return bool(character) and _unicode.contains(_unicode.named("word"), ord(character))


class Matcher:
    def __init__(self, tokens: dict[str, tuple[int, AddedToken]], special: frozenset[str]) -> None:
        self._tokens, self._special = tokens, special
        words = sorted(tokens)
        self._pattern = re.compile(_longest_of(words)) if words else None

    def sections(self, text: str, skip_special: bool) -> list[Section]:
        sections: list[Section] = []
        position = 0
        for found in self._pattern.finditer(text) if self._pattern else ():
            number, token = self._tokens[found[0]]
            start, end = found.span()
            if skip_special and token.content in self._special:
                continue
            neighbours = text[max(start - 1, 0) : start], text[end : end + 1]
            if token.single_word and any(map(_is_word_character, neighbours)):
                continue
            if token.lstrip:
                start = position + len(text[position:start].rstrip(_unicode.SPACES))
            while token.rstrip and end < len(text) and text[end] in _unicode.SPACES:
                end += 1
            if position < start:
                sections.append((position, start, None))
            if start < end:
                sections.append((start, end, number))
            position = end
        if position < len(text):
            sections.append((position, len(text), None))
        return sections


class AddedVocabulary:
    def __init__(self) -> None:
        self.ids: dict[str, int] = {}
        self.tokens: dict[int, AddedToken] = {}
        self.special: set[str] = set()
        # The normalized form of those tokens that have one, which is also what they decode to.
        self.spellings: dict[int, str] = {}

    def add(self, tokens: list[AddedToken], model: Model, normalizer: Normalizer | None) -> int:
        free = max(max(self.tokens, default=-1) + 1, model._size())
        added = 0
        for token in tokens:
            number = self.ids.get(token.content)
            if not token.content or (number is not None and self.tokens[number] == token):
                continue
            if number is None:
                number = model.token_to_id(token.content)
            if number is None:
                number, free = free, free + 1
            self.ids[token.content], self.tokens[number] = number, token
            if token.special:
                self.special.add(token.content)
            self._spell(number, normalizer)
            added += 1
        return added

    def _spell(self, number: int, normalizer: Normalizer | None) -> None:
        token = self.tokens[number]
        if token.normalized and normalizer is not None:
            spelling = normalizer.normalize_str(token.content)
            if spelling != token.content:
                self.spellings[number] = spelling

    def respell(self, normalizer: Normalizer | None) -> None:
        self.spellings = {}
        for number in self.tokens:
            self._spell(number, normalizer)

    def text_of(self, number: int) -> str:
        return self.spellings.get(number, self.tokens[number].content)

    def matcher(self, normalized: bool) -> Matcher:
        tokens: dict[str, tuple[int, AddedToken]] = {}
        for number, token in self.tokens.items():
            if token.normalized == normalized:
                text = self.text_of(number) if normalized else token.content
                if not text:
                    # The real library then cuts every text at every byte.
                    raise ValueError(
                        f"The added token {token.content!r} is empty once normalized. "
                        "Add it as an AddedToken with normalized=False."
                    )
                tokens.setdefault(text, (number, token))
        return Matcher(tokens, frozenset(self.special))
