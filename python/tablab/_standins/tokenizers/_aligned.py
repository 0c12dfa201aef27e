"""Text that remembers, through every change, where each character came from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, repeat

from tablab._standins.tokenizers import _forms, _unicode
from tablab._standins.tokenizers._component import checked_text, choice
from tablab._standins.tokenizers._patterns import BEHAVIORS, Regex, Span, finder_for

_Range = int | tuple[int, int] | slice


class NormalizedString:
    def __init__(self, sequence: str) -> None:
        self._source = self._text = checked_text(sequence)
        # The part of `_source` that this stands for, and the same for each character.
        self._span = 0, len(sequence)
        self._starts: Sequence[int] = range(len(sequence))
        self._ends: Sequence[int] = range(1, len(sequence) + 1)

    @property
    def normalized(self) -> str:
        return self._text

    @property
    def original(self) -> str:
        return self._source[self._span[0] : self._span[1]]

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f'NormalizedString(original="{self.original}", normalized="{self._text}")'

    def _part(self, start: int, end: int) -> NormalizedString:
        part = object.__new__(NormalizedString)
        part._source, part._text = self._source, self._text[start:end]
        part._starts, part._ends = self._starts[start:end], self._ends[start:end]
        part._span = (part._starts[0], part._ends[-1]) if part._text else (self._span[0],) * 2
        return part

    def _parts(self, spans: Iterable[Span]) -> list[NormalizedString]:
        return [self._part(start, end) for start, end in spans]

    def _rewrite(self, text: str, origins: Sequence[int]) -> None:
        """Each new character takes the place of the old one at its origin; -1 is before all."""
        starts, ends = [*self._starts, self._span[0]], [*self._ends, self._span[0]]
        self._text = text
        self._starts = list(map(starts.__getitem__, origins))
        self._ends = list(map(ends.__getitem__, origins))

    def _substitute(self, replacements: Sequence[str]) -> None:
        """Puts one string, of any length, in the place of each character."""
        text = "".join(replacements)
        if len(text) == len(replacements) and all(replacements):
            self._text = text
        else:
            runs = map(repeat, range(len(replacements)), map(len, replacements))
            self._rewrite(text, list(chain.from_iterable(runs)))

    def _translate(self, table: Mapping[int, str]) -> None:
        self._substitute(list(map(table.__getitem__, map(ord, self._text))))

    def _edit(self, edits: Sequence[_forms.Edit]) -> None:
        origins, position = [], 0
        for _, growth in edits:
            origins.append(position - 1 if growth > 0 else position)
            position += max(1 - growth, 0)
        self._rewrite("".join(character for character, _ in edits), origins)

    def _normalize(self, form: _forms.Form) -> None:
        if not self._text.isascii():
            self._edit(_forms.edits(form, self._text))

    def _spell_bytes(self) -> None:
        if self._text.isascii():
            self._text = _unicode.spell_bytes(self._text)
        else:
            self._substitute(list(map(_unicode.spell_bytes, self._text)))

    def _keep(self, start: int, end: int) -> None:
        self._text = self._text[start:end]
        self._starts, self._ends = self._starts[start:end], self._ends[start:end]

    def nfc(self) -> None:
        self._normalize("NFC")

    def nfd(self) -> None:
        self._normalize("NFD")

    def nfkc(self) -> None:
        self._normalize("NFKC")

    def nfkd(self) -> None:
        self._normalize("NFKD")

    def lowercase(self) -> None:
        self._translate(_unicode.LOWERCASE)

    def uppercase(self) -> None:
        self._substitute([character.upper() for character in self._text])

    def prepend(self, s: str) -> None:
        if self._text:
            self._rewrite(
                s + self._text, [*([0] * len(s)), 0 if s else -1, *range(1, len(self._text))]
            )

    def append(self, s: str) -> None:
        size = len(self._text)
        self._rewrite(self._text + s, [*range(size), *[size - 1] * len(s)])

    def lstrip(self) -> None:
        self._keep(len(self._text) - len(self._text.lstrip(_unicode.SPACES)), len(self._text))

    def rstrip(self) -> None:
        self._keep(0, len(self._text.rstrip(_unicode.SPACES)))

    def strip(self) -> None:
        self.lstrip()
        self.rstrip()

    def clear(self) -> None:
        self._keep(0, 0)

    def filter(self, func: Callable[[str], bool]) -> None:
        self._substitute([character if func(character) else "" for character in self._text])

    def map(self, func: Callable[[str], str]) -> None:
        mapped = [func(character) for character in self._text]
        if any(len(character) != 1 for character in mapped):
            raise TypeError("`map` needs a function that returns one character.")
        self._substitute(mapped)

    def for_each(self, func: Callable[[str], object]) -> None:
        for character in self._text:
            func(character)

    def replace(self, pattern: str | Regex, content: str) -> None:
        kept: list[str] = []
        origins: list[int] = []
        position = 0
        for start, end in finder_for(pattern).spans(self._text):
            kept.append(self._text[position:start])
            origins += [*range(position, start), *[end - 1] * len(content)]
            position = end
        if kept:
            origins += range(position, len(self._text))
            self._rewrite(content.join([*kept, self._text[position:]]), origins)

    def split(self, pattern: str | Regex, behavior: str) -> list[NormalizedString]:
        choice("behavior", behavior, BEHAVIORS)
        return self._parts(finder_for(pattern).cut(self._text, behavior))

    def __getitem__(self, index: _Range) -> NormalizedString | None:
        size = len(self._text)
        if isinstance(index, int):
            start = index + size if index < 0 else index
            end = start + 1
        else:
            start, end = index if isinstance(index, tuple) else index.indices(size)[:2]
        return self._part(start, end) if 0 <= start <= end <= size else None

    def slice(self, range: _Range) -> NormalizedString | None:
        return self[range]


class PreTokenizedString:
    """A text on its way to being cut into words; what a custom pre-tokenizer is given."""

    def __init__(self, s: str) -> None:
        self._pieces = [NormalizedString(s)]

    def split(self, func: Callable[[int, NormalizedString], Iterable[NormalizedString]]) -> None:
        parts = (part for index, piece in enumerate(self._pieces) for part in func(index, piece))
        self._pieces = [part for part in parts if part._text]

    def normalize(self, func: Callable[[NormalizedString], object]) -> None:
        for piece in self._pieces:
            func(piece)

    def get_splits(
        self, offset_referential: str = "original", offset_type: str = "char"
    ) -> list[tuple[str, Span, None]]:
        if (offset_referential, offset_type) != ("original", "char"):
            raise NotImplementedError(
                "tablab's tokenizers gives splits only in characters of the original text."
            )
        return [(piece._text, piece._span, None) for piece in self._pieces]
