"""The models that only look words up: whole, or longest piece first."""

from __future__ import annotations

from collections.abc import Mapping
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
from tablab._standins.tokenizers._unicode import SPACES


class WordLevel(Model):
    def __init__(
        self, vocab: Mapping[str, int] | str | None = None, unk_token: str | None = None
    ) -> None:
        self.unk_token = "<unk>" if unk_token is None else unk_token
        self._vocabulary = Vocabulary(
            self.read_file(vocab) if isinstance(vocab, str) else vocab or {}
        )

    @staticmethod
    def read_file(vocab: FileName) -> dict[str, int]:
        return read_json_vocabulary(vocab)

    @classmethod
    def from_file(cls, vocab: FileName, unk_token: str | None = None) -> Self:
        return cls(cls.read_file(vocab), unk_token)

    def _to_json(self) -> Json:
        vocabulary = self._vocabulary.in_order()
        return {"type": "WordLevel", "vocab": vocabulary, "unk_token": self.unk_token}

    @classmethod
    def _from_json(cls, stored: Json) -> Self:
        return cls(stored["vocab"], stored["unk_token"])

    def _pieces(self, word: str) -> list[Piece]:
        token = word if word in self._vocabulary.ids else self.unk_token
        return [(self._vocabulary.unknown_id(token), token, 0, len(word.encode()))]


_WORD_PIECE_SETTINGS = ("unk_token", "continuing_subword_prefix", "max_input_chars_per_word")


class WordPiece(Model):
    def __init__(
        self,
        vocab: Mapping[str, int] | str | None = None,
        *,
        unk_token: str = "[UNK]",
        continuing_subword_prefix: str = "##",
        max_input_chars_per_word: int = 100,
        **_ignored: object,
    ) -> None:
        self.unk_token = unk_token
        self.continuing_subword_prefix = continuing_subword_prefix
        self.max_input_chars_per_word = max_input_chars_per_word
        self._vocabulary = Vocabulary(
            self.read_file(vocab) if isinstance(vocab, str) else vocab or {}
        )

    @staticmethod
    def read_file(vocab: FileName) -> dict[str, int]:
        return {line.rstrip(SPACES): number for number, line in enumerate(read_lines(vocab))}

    @classmethod
    def from_file(cls, vocab: FileName, **settings: Any) -> Self:
        return cls(cls.read_file(vocab), **settings)

    def _to_json(self) -> Json:
        settings = {name: getattr(self, name) for name in _WORD_PIECE_SETTINGS}
        return {"type": "WordPiece", **settings, "vocab": self._vocabulary.in_order()}

    @classmethod
    def _from_json(cls, stored: Json) -> Self:
        return cls(stored["vocab"], **{name: stored[name] for name in _WORD_PIECE_SETTINGS})

    def _files(self) -> dict[str, str]:
        return {"vocab.txt": "".join(token + "\n" for token in self._vocabulary.in_order())}

    def _unknown(self, word: str) -> list[Piece]:
        return [
            (self._vocabulary.unknown_id(self.unk_token), self.unk_token, 0, len(word.encode()))
        ]

    def _pieces(self, word: str) -> list[Piece]:
        if len(word) > self.max_input_chars_per_word:
            return self._unknown(word)
        ids = self._vocabulary.ids
        pieces, prefix, start, offset = [], "", 0, 0
        while start < len(word):
            for end in range(min(len(word), start + self._vocabulary.longest), start, -1):
                if (token := prefix + word[start:end]) in ids:
                    break
            else:
                return self._unknown(word)
            size = len(word[start:end].encode())
            pieces.append((ids[token], token, offset, offset + size))
            prefix, start, offset = self.continuing_subword_prefix, end, offset + size
        return pieces
