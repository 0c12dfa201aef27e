"""From one text to its tokens, by two routes: a fast one for ids, and one that tracks offsets."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import TypeVar

from tablab._standins.tokenizers import normalizers, pre_tokenizers
from tablab._standins.tokenizers._added import AddedVocabulary
from tablab._standins.tokenizers._aligned import NormalizedString, PreTokenizedString
from tablab._standins.tokenizers._component import Component
from tablab._standins.tokenizers._encoding import Detail, Encoding, Later
from tablab._standins.tokenizers._model import Model, Piece

_Item = TypeVar("_Item")
_ToIds = Callable[[str], Sequence[int]]
_LONGEST_CACHED_WORD = 64
_MOST_CACHED_WORDS = 100_000


class _WordCache(dict[str, Sequence[_Item]]):
    def __init__(self, compute: Callable[[str], Sequence[_Item]]) -> None:
        self._compute = compute

    def __missing__(self, word: str) -> Sequence[_Item]:
        value = self._compute(word)
        if len(word) <= _LONGEST_CACHED_WORD:
            if len(self) >= _MOST_CACHED_WORDS:
                self.clear()
            self[word] = value
        return value


def _then(stage: Callable[[str], list[str]], rest: _ToIds) -> _ToIds:
    cached = _WordCache(rest).__getitem__
    return lambda text: tuple(chain.from_iterable(map(cached, stage(text))))


class Pipeline:
    """A snapshot of a tokenizer, so that offsets asked for later still belong to their ids."""

    def __init__(
        self,
        model: Model,
        normalizer: normalizers.Normalizer | None,
        pre_tokenizer: pre_tokenizers.PreTokenizer | None,
        added: AddedVocabulary,
    ) -> None:
        self.revision = Component._revision
        self._model = model._snapshot()
        self._normalizers = [] if normalizer is None else normalizer._snapshot()._leaves()
        self._splitters = [] if pre_tokenizer is None else pre_tokenizer._snapshot()._leaves()
        self._raw_tokens, self._normalized_tokens = added.matcher(False), added.matcher(True)
        self._marks_start = [
            index
            for index, splitter in enumerate(self._splitters)
            if isinstance(splitter, pre_tokenizers.Metaspace) and splitter.prepend_scheme == "first"
        ]
        steps = [*self._normalizers, *self._splitters]
        self._needs_one_pass = (
            model._is_random()
            or any(isinstance(s, (normalizers._Custom, pre_tokenizers._Custom)) for s in steps)
            # Once another step has had the text, only offsets tell what was at its start.
            or any(index or self._normalizers for index in self._marks_start)
        )
        self._pieces = (
            self._by_character if model._is_random() else _WordCache(self._by_character).__getitem__
        )

    def encode(self, text: str, type_id: int, skip_special: bool, word: int | None) -> Encoding:
        if self._needs_one_pass:
            ids, details = self._with_offsets(text, skip_special, word)
            return Encoding._of(ids, Later(details), type_id)
        ids = self._ids(text, skip_special)

        def find_details() -> list[Detail]:
            again, details = self._with_offsets(text, skip_special, word)
            if again != ids:
                raise RuntimeError(f"A bug in tablab: the offsets of {text!r} do not fit its ids.")
            return details

        return Encoding._of(ids, Later(find_details), type_id)

    @cached_property
    def _converters(self) -> dict[bool, _ToIds]:
        """From normalized text to ids, by whether it is at the start of the input."""
        model, cuts = self._model, self._model._safe_cuts()

        def word_ids(word: str) -> Sequence[int]:
            return tuple([piece[0] for piece in model._pieces(word)])

        def build(at_start: bool) -> _ToIds:
            stages = self._stages(at_start)
            convert: _ToIds = word_ids
            for stage in reversed([*stages, cuts] if cuts else stages):
                convert = _then(stage, convert)
            return convert

        elsewhere = build(False)
        return {False: elsewhere, True: build(True) if self._marks_start else elsewhere}

    def _stages(self, at_start: bool) -> list[Callable[[str], list[str]]]:
        return [stage for splitter in self._splitters for stage in splitter._stages(at_start)]

    def _sections(self, text: str, skip_special: bool) -> Iterator[tuple[str, int | None, bool]]:
        """Each added token with its id, and the normalized text between; and which comes first."""
        for start, end, number in self._raw_tokens.sections(text, skip_special):
            part = text[start:end]
            if number is not None:
                yield part, number, False
                continue
            for normalizer in self._normalizers:
                part = normalizer._plain(part)
            for left, right, number in self._normalized_tokens.sections(part, skip_special):
                yield part[left:right], number, start == left == 0

    def _ids(self, text: str, skip_special: bool) -> list[int]:
        ids: list[int] = []
        for part, number, at_start in self._sections(text, skip_special):
            ids += self._converters[at_start](part) if number is None else [number]
        return ids

    def training_words(self, text: str) -> list[str]:
        """The words that a trainer counts."""
        if self._needs_one_pass or self._marks_start:
            return [word._text for word, _ in self._words(text, False)]
        words: list[str] = []
        for part, number, _ in self._sections(text, False):
            pieces = [part]
            for stage in self._training_stages if number is None else ():
                pieces = list(chain.from_iterable(map(stage, pieces)))
            words += pieces
        return words

    @cached_property
    def _training_stages(self) -> list[Callable[[str], Sequence[str]]]:
        return [_WordCache(stage).__getitem__ for stage in self._stages(False)]

    def _words(self, text: str, skip_special: bool) -> list[tuple[NormalizedString, int | None]]:
        """Each word, and its id if it is an added token."""
        whole = NormalizedString(text)
        words: list[tuple[NormalizedString, int | None]] = []
        for start, end, number in self._raw_tokens.sections(text, skip_special):
            part = whole._part(start, end)
            if number is not None:
                words.append((part, number))
                continue
            for normalizer in self._normalizers:
                normalizer.normalize(part)
            for left, right, number in self._normalized_tokens.sections(part._text, skip_special):
                pieces = [part._part(left, right)]
                words += [
                    (word, number) for word in (self._cut(pieces) if number is None else pieces)
                ]
        return words

    def _cut(self, pieces: list[NormalizedString]) -> list[NormalizedString]:
        text = PreTokenizedString("")
        text._pieces = pieces
        for splitter in self._splitters:
            splitter.pre_tokenize(text)
        return text._pieces

    def _by_character(self, word: str) -> Sequence[Piece]:
        """The model's pieces, each with the indices of its first and last characters."""
        owners = [index for index, character in enumerate(word) for _ in character.encode()]
        pieces = self._model._pieces(word)
        if pieces and pieces[-1][3] > len(owners):
            raise NotImplementedError(
                "tablab's tokenizers has no offsets for fallback bytes of a prefix or a suffix."
            )
        return [(n, token, owners[start], owners[end - 1]) for n, token, start, end in pieces]

    def _with_offsets(
        self, text: str, skip_special: bool, given_word: int | None
    ) -> tuple[list[int], list[Detail]]:
        ids: list[int] = []
        details: list[Detail] = []
        for index, (word, added) in enumerate(self._words(text, skip_special)):
            pieces = self._pieces(word._text) if added is None else [(added, word._text, 0, -1)]
            index = index if given_word is None else given_word
            for number, token, first, last in pieces:
                ids.append(number)
                details.append((token, (word._starts[first], word._ends[last]), index))
        return ids, details
