"""The result of tokenizing. Most callers want only ids, so the rest is worked out on demand."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from tablab._standins.tokenizers._component import choice, count
from tablab._standins.tokenizers._patterns import Span

# A token, its offsets, and the number of its word.
Detail = tuple[str, Span, int | None]
DIRECTIONS = ("left", "right")
_Item = TypeVar("_Item")


class Later(Generic[_Item]):
    """A list that is computed when first asked for."""

    __slots__ = ("_value",)

    def __init__(self, value: list[_Item] | Callable[[], list[_Item]]) -> None:
        self._value = value

    def __call__(self) -> list[_Item]:
        if callable(self._value):
            self._value = self._value()
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        return Later, (self(),)


_NO_OVERFLOW: Later[Encoding] = Later([])


class Encoding:
    """Its lists are replaced and never changed, so encodings share them freely."""

    def __init__(self) -> None:
        self._ids: list[int] = []
        self._type_ids: list[int] = []
        self._special: list[int] = []
        self._attention: list[int] = []
        self._details: Later[Detail] = Later([])
        self._overflow = _NO_OVERFLOW
        self._ranges: dict[int, Span] = {}

    @staticmethod
    def _of(ids: list[int], details: Later[Detail], type_id: int, special: int = 0) -> Encoding:
        encoding = Encoding()
        encoding._ids, encoding._details = ids, details
        encoding._type_ids = [type_id] * len(ids)
        encoding._special, encoding._attention = [special] * len(ids), [1] * len(ids)
        return encoding

    @staticmethod
    def _of_special(ids: list[int], tokens: list[str], type_id: int) -> Encoding:
        return Encoding._of(ids, Later([(token, (0, 0), None) for token in tokens]), type_id, 1)

    def _but(self, **changes: Any) -> Encoding:
        twin = object.__new__(Encoding)
        twin.__dict__ = self.__dict__ | changes
        return twin

    def _with_overflow(self, change: Callable[[Encoding], Encoding]) -> Encoding:
        overflow = self._overflow
        if overflow is _NO_OVERFLOW:
            return self
        return self._but(_overflow=Later(lambda: [change(part) for part in overflow()]))

    def _as_sequence(self, number: int) -> Encoding:
        return self._but(_ranges=self._ranges | {number: (0, len(self._ids))})

    def _as_type(self, type_id: int) -> Encoding:
        return self._but(_type_ids=[type_id] * len(self._ids))

    def _window(self, start: int, end: int) -> Encoding:
        details = self._details
        return Encoding()._but(
            _ids=self._ids[start:end],
            _type_ids=self._type_ids[start:end],
            _special=self._special[start:end],
            _attention=self._attention[start:end],
            _details=Later(lambda: details()[start:end]),
        )

    def _truncated(self, length: int, stride: int, direction: str) -> Encoding:
        size = len(self._ids)
        if length >= size:
            return self
        if length == 0:
            return Encoding()._but(_overflow=Later([self]))
        if stride >= length:
            raise ValueError(
                f"`stride` is {stride}, but must be less than the {length} tokens that are left "
                "for a sequence once the special tokens are counted."
            )

        def window(skipped: int) -> Encoding:
            if direction == "right":
                return self._window(skipped, skipped + length)
            return self._window(max(size - skipped - length, 0), size - skipped)

        rest = range(length - stride, size - stride, length - stride)
        return window(0)._but(_overflow=Later(lambda: list(map(window, rest))))

    def _padded(self, length: int, left: bool, pad_id: int, type_id: int, token: str) -> Encoding:
        own = self._with_overflow(lambda part: part._padded(length, left, pad_id, type_id, token))
        missing = length - len(self._ids)
        if missing <= 0:
            return own
        details = Later[Detail](lambda: [(token, (0, 0), None)] * missing)
        filler = Encoding._of([pad_id] * missing, details, type_id, 1)
        filler._attention = [0] * missing
        return Encoding._end_to_end([filler, own] if left else [own, filler])._but(
            _overflow=own._overflow
        )

    @staticmethod
    def _end_to_end(parts: list[Encoding], growing: bool = False) -> Encoding:
        whole = Encoding()
        for part in parts:
            shift = len(whole._ids)
            for number, (start, end) in part._ranges.items():
                whole._ranges[number] = start + shift, end + shift
            whole._ids += part._ids
            whole._type_ids += part._type_ids
            whole._special += part._special
            whole._attention += part._attention
        sources = [part._details for part in parts]

        def details() -> list[Detail]:
            result: list[Detail] = []
            for source in sources:
                if shift := result[-1][1][1] if growing and result else 0:
                    result += [(t, (a + shift, b + shift), word) for t, (a, b), word in source()]
                else:
                    result += source()
            return result

        whole._details = Later(details)
        return whole

    @staticmethod
    def _merged(parts: list[Encoding], growing: bool = False) -> Encoding:
        """The parts end to end; what overflows is every other combination of their windows."""

        def overflow() -> list[Encoding]:
            found: list[Encoding] = []
            for index, part in enumerate(parts):
                windows = part._overflow()
                pairs = [[head, tail] for head in found for tail in (part, *windows)]
                if windows:
                    head = Encoding._end_to_end(parts[:index], growing)._but(_overflow=Later(found))
                    pairs += [[head, window] for window in windows]
                found = [Encoding._merged(pair, growing) for pair in pairs]
            return found

        whole = Encoding._end_to_end(parts, growing)
        if any(part._overflow is not _NO_OVERFLOW for part in parts):
            whole._overflow = Later(overflow)
        return whole

    @staticmethod
    def merge(encodings: Iterable[Encoding], growing_offsets: bool = True) -> Encoding:
        return Encoding._merged([encoding._but() for encoding in encodings], growing_offsets)

    def truncate(self, max_length: int, stride: int = 0, direction: str = "right") -> None:
        choice("direction", direction, DIRECTIONS)
        length, stride = count("max_length", max_length), count("stride", stride)
        self.__dict__.update(self._but()._truncated(length, stride, direction).__dict__)

    def pad(
        self,
        length: int,
        *,
        direction: str = "right",
        pad_id: int = 0,
        pad_type_id: int = 0,
        pad_token: str = "[PAD]",
    ) -> None:
        left = choice("direction", direction, DIRECTIONS) == "left"
        padded = self._padded(count("length", length), left, pad_id, pad_type_id, pad_token)
        self.__dict__.update(padded.__dict__)

    def set_sequence_id(self, sequence_id: int) -> None:
        self._ranges = self._as_sequence(sequence_id)._ranges

    def __len__(self) -> int:
        return len(self._ids)

    def __repr__(self) -> str:
        names = "ids, type_ids, tokens, offsets, attention_mask, special_tokens_mask, overflowing"
        return f"Encoding(num_tokens={len(self)}, attributes=[{names}])"

    @property
    def ids(self) -> list[int]:
        return self._ids.copy()

    @property
    def type_ids(self) -> list[int]:
        return self._type_ids.copy()

    @property
    def special_tokens_mask(self) -> list[int]:
        return self._special.copy()

    @property
    def attention_mask(self) -> list[int]:
        return self._attention.copy()

    @property
    def tokens(self) -> list[str]:
        return [token for token, _, _ in self._details()]

    @property
    def offsets(self) -> list[Span]:
        return [span for _, span, _ in self._details()]

    @property
    def word_ids(self) -> list[int | None]:
        return [word for _, _, word in self._details()]

    words = word_ids

    @property
    def overflowing(self) -> list[Encoding]:
        return [part._but() for part in self._overflow()]

    @property
    def n_sequences(self) -> int:
        return len(self._ranges) or 1

    @property
    def sequence_ids(self) -> list[int | None]:
        numbers: list[int | None] = [None] * len(self)
        for number in range(self.n_sequences):
            indices = self._indices(number)
            numbers[indices.start : indices.stop] = [number] * len(indices)
        return numbers

    def _indices(self, sequence: int) -> range:
        return range(*self._ranges.get(count("sequence_index", sequence), (0, len(self))))

    def token_to_sequence(self, token_index: int) -> int | None:
        if count("token_index", token_index) > len(self):
            return None
        if not self._ranges:
            return 0
        return next((n for n, span in self._ranges.items() if token_index in range(*span)), None)

    def _detail(self, index: int) -> Detail | None:
        if self.token_to_sequence(index) is None or index >= len(self):
            return None
        return self._details()[index]

    def token_to_chars(self, token_index: int) -> Span | None:
        return detail[1] if (detail := self._detail(token_index)) else None

    def token_to_word(self, token_index: int) -> int | None:
        return detail[2] if (detail := self._detail(token_index)) else None

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> Span | None:
        details, word_index, found = self._details(), count("word_index", word_index), []
        for index in self._indices(sequence_index):
            word = details[index][2]
            if word == word_index:
                found.append(index)
            elif word is not None and word > word_index:
                break
        return (found[0], found[-1] + 1) if found else None

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> Span | None:
        span, details = self.word_to_tokens(word_index, sequence_index), self._details()
        return (details[span[0]][1][0], details[span[1] - 1][1][1]) if span else None

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        details, char_pos = self._details(), count("char_pos", char_pos)
        for index in self._indices(sequence_index):
            start, end = details[index][1]
            if start <= char_pos < end:
                return index
        return None

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        index = self.char_to_token(char_pos, sequence_index)
        return None if index is None else self.token_to_word(index)
