"""The unigram model: of all the ways to cut a word, the one with the highest total score."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Self

from tablab._standins.tokenizers._component import Json, count, dump
from tablab._standins.tokenizers._model import Model, Piece, Vocabulary
from tablab._standins.tokenizers._unicode import Memo

_UNKNOWN_PENALTY = 10.0


def _as_read(score: float) -> float:
    """The real library reads JSON numbers with two roundings, and the last bit settles ties."""
    number, _, power = repr(score).partition("e")
    whole, _, fraction = number.partition(".")
    exponent = int(power or 0) - len(fraction)
    if exponent < -308:
        return score
    digits, scale = float(whole + fraction), float(10 ** abs(exponent))
    return digits / scale if exponent < 0 else digits * scale


class Unigram(Model):
    def __init__(
        self,
        vocab: Iterable[tuple[str, float]] | None = None,
        unk_id: int | None = None,
        byte_fallback: bool | None = None,
        alpha: float | None = None,
        nbest_size: int | None = None,
    ) -> None:
        if vocab is None:
            if unk_id is not None:
                raise ValueError("`unk_id` needs a `vocab`.")
            vocab, unk_id = [("<unk>", 0.0)], 0
        entries = list(vocab)
        if unk_id is not None and count("unk_id", unk_id) >= len(entries):
            raise ValueError(f"`unk_id` is {unk_id}, but there are only {len(entries)} tokens.")
        self.alpha, self.nbest_size = alpha, nbest_size
        self.__post_init__()
        self._unknown, self._byte_fallback = unk_id, bool(byte_fallback)
        self._tokens = [token for token, _ in entries]
        self._given_scores = [float(score) for _, score in entries]
        self._vocabulary = Vocabulary(dict(zip(self._tokens, range(len(entries)), strict=True)))
        if len(self._vocabulary.ids) < len(entries):
            self._vocabulary.tokens = dict(enumerate(self._tokens))
        self._lowest = min(range(len(entries)), key=self._given_scores.__getitem__, default=None)
        self._set_readings(0)

    def __post_init__(self) -> None:
        if self.alpha:
            raise NotImplementedError("tablab's tokenizers cannot sample from a Unigram (`alpha`).")

    def _set_readings(self, readings: int) -> None:
        """Makes the scores what they are after going through JSON so many times, on demand."""
        given = self._given_scores

        def score(number: int) -> float:
            value = given[number]
            for _ in range(readings):
                before, value = value, _as_read(value)
                if value == before:
                    break
            return value

        self._readings = readings
        self._scores: Memo[int, float] = Memo(score)

    def _reloaded(self) -> Self:
        twin = self._snapshot()
        twin._set_readings(self._readings + 1)
        return twin

    def _size(self) -> int:
        return len(self._tokens)

    def _to_json(self) -> Json:
        scores = map(self._scores.__getitem__, range(len(self._tokens)))
        return {
            "type": "Unigram",
            "unk_id": self._unknown,
            "vocab": list(zip(self._tokens, scores, strict=True)),
            "byte_fallback": self._byte_fallback,
        }

    @classmethod
    def _from_json(cls, stored: Json) -> Self:
        return cls(stored["vocab"], stored.get("unk_id"), stored.get("byte_fallback"))._reloaded()

    def _files(self) -> dict[str, str]:
        return {"unigram.json": dump(self._to_json(), pretty=True)}

    def _unknown_id(self) -> int:
        if self._unknown is None:
            raise ValueError("The text has an unknown token, but the model has no `unk_id`.")
        return self._unknown

    def _best_cut(self, word: str) -> list[str]:
        find, longest, scores = self._vocabulary.ids.get, self._vocabulary.longest, self._scores
        penalty = (0 if self._lowest is None else scores[self._lowest]) - _UNKNOWN_PENALTY
        size = len(word)
        # For each position, the best total up to it, and the start and id of its last token.
        totals = [0.0] + [-math.inf] * size
        steps = [(0, 0)] * (size + 1)
        for start in range(size):
            total = totals[start]
            for end in range(start + 1, min(start + longest, size) + 1):
                number = find(word[start:end])
                if number is not None and total + scores[number] > totals[end]:
                    totals[end], steps[end] = total + scores[number], (start, number)
            if find(word[start]) is None and total + penalty > totals[start + 1]:
                totals[start + 1], steps[start + 1] = total + penalty, (start, self._unknown_id())
        parts, end = [], size
        while end:
            start, number = steps[end]
            while number == self._unknown and start and steps[start][1] == number:
                start = steps[start][0]
            parts.append(word[start:end])
            end = start
        return parts[::-1]

    def _pieces(self, word: str) -> list[Piece]:
        ids = self._vocabulary.ids
        pieces: list[Piece] = []
        end = 0
        for part in self._best_cut(word):
            start, end = end, end + len(part.encode())
            if part in ids:
                pieces.append((ids[part], part, start, end))
                continue
            fallback = [f"<0x{byte:02X}>" for byte in part.encode()] if self._byte_fallback else []
            if fallback and all(name in ids for name in fallback):
                pieces += [(ids[name], name, start, end) for name in fallback]
            else:
                pieces.append((self._unknown_id(), part, start, end))
        return pieces
