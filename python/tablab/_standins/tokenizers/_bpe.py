"""Byte-pair encoding: start from characters, and join neighbours in the order that was learnt."""

from __future__ import annotations

import random
import re
import string
from collections.abc import Callable, Iterable, Mapping
from heapq import heapify, heappop, heappush
from itertools import pairwise
from typing import Any, Self

from tablab._standins.tokenizers._component import Json
from tablab._standins.tokenizers._model import (
    FileName,
    Model,
    Piece,
    Vocabulary,
    read_json_vocabulary,
    read_lines,
)

_Merges = list[tuple[str, str]]
_SETTINGS = (
    "dropout",
    "unk_token",
    "continuing_subword_prefix",
    "end_of_word_suffix",
    "fuse_unk",
    "byte_fallback",
    "ignore_merges",
)


def _parse_merges(lines: Iterable[str]) -> _Merges:
    merges = []
    for line in lines:
        if not line.startswith("#version"):
            left, space, right = line.partition(" ")
            if not space or " " in right:
                raise ValueError(f"A merge is two tokens with a space between them; got {line!r}.")
            merges.append((left, right))
    return merges


class BPE(Model):
    def __init__(
        self,
        vocab: Mapping[str, int] | str | None = None,
        merges: Iterable[tuple[str, str]] | str | None = None,
        *,
        dropout: float | None = None,
        unk_token: str | None = None,
        continuing_subword_prefix: str | None = None,
        end_of_word_suffix: str | None = None,
        fuse_unk: bool = False,
        byte_fallback: bool = False,
        ignore_merges: bool = False,
        **_ignored: object,
    ) -> None:
        if (vocab is None) != (merges is None) or isinstance(vocab, str) != isinstance(merges, str):
            raise ValueError("Give both `vocab` and `merges`, either as values or as file names.")
        if isinstance(vocab, str) or isinstance(merges, str):
            vocab, merges = self.read_file(str(vocab), str(merges))
        self.dropout = dropout
        self.unk_token = unk_token
        self.continuing_subword_prefix = continuing_subword_prefix
        self.end_of_word_suffix = end_of_word_suffix
        self.fuse_unk = fuse_unk
        self.byte_fallback = byte_fallback
        self.ignore_merges = ignore_merges
        self.__post_init__()
        self._vocabulary = Vocabulary(vocab or {})
        ids, skip = self._vocabulary.ids, len(continuing_subword_prefix or "")
        try:
            # From a pair of ids to its rank, and the id that the pair becomes.
            self._merges = {
                (ids[left], ids[right]): (rank, ids[left + right[skip:]])
                for rank, (left, right) in enumerate(merges or ())
            }
        except KeyError as error:
            raise ValueError(f"A merge needs {error}, which is not in the vocabulary.") from None

    def __post_init__(self) -> None:
        if self.dropout is not None and not 0 <= self.dropout <= 1:
            raise ValueError(f"`dropout` is between 0 and 1; got {self.dropout}.")

    @staticmethod
    def read_file(vocab: FileName, merges: FileName) -> tuple[dict[str, int], _Merges]:
        return read_json_vocabulary(vocab), _parse_merges(read_lines(merges))

    @classmethod
    def from_file(cls, vocab: FileName, merges: FileName, **settings: Any) -> Self:
        return cls(*cls.read_file(vocab, merges), **settings)

    def _listed_merges(self) -> _Merges:
        tokens = self._vocabulary.tokens
        pairs = sorted(self._merges, key=self._merges.__getitem__)
        return [(tokens[left], tokens[right]) for left, right in pairs]

    def _to_json(self) -> Json:
        return {
            "type": "BPE",
            **{name: getattr(self, name) for name in _SETTINGS},
            "vocab": self._vocabulary.in_order(),
            "merges": self._listed_merges(),
        }

    @classmethod
    def _from_json(cls, stored: Json) -> Self:
        merges = stored["merges"]
        if merges and isinstance(merges[0], str):
            merges = _parse_merges(merges)
        settings = {name: stored[name] for name in _SETTINGS if stored.get(name) is not None}
        return cls(stored["vocab"], merges, **settings)

    def _files(self) -> dict[str, str]:
        lines = "".join(f"{left} {right}\n" for left, right in self._listed_merges())
        return {**super()._files(), "merges.txt": "#version: 0.2\n" + lines}

    def _is_random(self) -> bool:
        return bool(self.dropout)

    def _safe_cuts(self) -> Callable[[str], list[str]] | None:
        # Models like Llama's take a whole text as one word, which no cache would help with.
        ids, tokens = self._vocabulary.ids, self._vocabulary.tokens
        mark = next((mark for mark in "▁ " if mark in ids), None)
        affixed = self.continuing_subword_prefix or self.end_of_word_suffix
        if mark is None or affixed or self.ignore_merges:
            return None
        joining = {tokens[left][-1:] for left, right in self._merges if tokens[right][:1] == mark}
        safe = "".join(set(string.ascii_letters + string.digits + ".,").intersection(ids) - joining)
        return re.compile(f"(?<=[{safe}])(?={mark})").split if safe else None

    def _symbols(self, word: str) -> tuple[list[int], list[int]]:
        """The ids to start from, and the size of each in bytes."""
        ids = self._vocabulary.ids
        spelled = list(word)
        if self.continuing_subword_prefix:
            spelled[1:] = [self.continuing_subword_prefix + character for character in word[1:]]
        spelled[-1] += self.end_of_word_suffix or ""
        symbols: list[int] = []
        sizes: list[int] = []
        # An unknown token waits for the next known one, so even fallback bytes go before it.
        waiting = 0

        def release() -> None:
            if waiting and self.unk_token is not None:
                symbols.append(self._vocabulary.unknown_id(self.unk_token))
                sizes.append(waiting)

        for character, token in zip(word, spelled, strict=True):
            size = len(character.encode())
            if token in ids:
                if waiting:
                    release()
                    waiting = 0
                symbols.append(ids[token])
                sizes.append(size)
                continue
            fallback = [f"<0x{byte:02X}>" for byte in token.encode()] if self.byte_fallback else []
            if fallback and all(name in ids for name in fallback):
                symbols += [ids[name] for name in fallback]
                sizes += [1] * len(fallback)
            elif self.fuse_unk:
                waiting += size
            else:
                release()
                waiting = size
        release()
        return symbols, sizes

    def _pieces(self, word: str) -> list[Piece]:
        if not word:
            return []
        if self.ignore_merges and not self.dropout and word in self._vocabulary.ids:
            return [(self._vocabulary.ids[word], word, 0, len(word.encode()))]
        symbols, sizes = self._symbols(word)
        self._join(symbols, sizes)
        pieces, start, tokens = [], 0, self._vocabulary.tokens
        for symbol, size in zip(symbols, sizes, strict=True):
            if size:
                pieces.append((symbol, tokens[symbol], start, start + size))
                start += size
        return pieces

    def _join(self, symbols: list[int], sizes: list[int]) -> None:
        """Applies the merges in place. A symbol that went into its left neighbour has size 0."""
        find, total, dropout = self._merges.get, len(symbols), self.dropout
        before, after = list(range(-1, total - 1)), list(range(1, total + 1))
        pairs = enumerate(map(find, pairwise(symbols)))
        queue = [(merge, left) for left, merge in pairs if merge]
        heapify(queue)
        dropped = []
        while queue:
            merge, left = entry = heappop(queue)
            if dropout:
                if random.random() < dropout:
                    dropped.append(entry)
                    continue
                while dropped:
                    heappush(queue, dropped.pop())
            right = after[left]
            if not sizes[left] or right == total or find((symbols[left], symbols[right])) != merge:
                continue
            symbols[left] = joined = merge[1]
            sizes[left] += sizes[right]
            sizes[right] = 0
            after[left] = right = after[right]
            if right < total:
                before[right] = left
                if following := find((joined, symbols[right])):
                    heappush(queue, (following, left))
            if before[left] >= 0 and (preceding := find((symbols[before[left]], joined))):
                heappush(queue, (preceding, before[left]))
