"""What every model has: a vocabulary, and a way to cut one word into tokens."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from tablab._standins.tokenizers._component import Component, Json, checked_text, count, dump
from tablab._standins.tokenizers._patterns import Span

if TYPE_CHECKING:
    from tablab._standins.tokenizers.trainers import Trainer

FileName = str | os.PathLike[str]
# An id, its token, and where that starts and ends in the word's UTF-8.
Piece = tuple[int, str, int, int]


@dataclass(frozen=True, eq=False)
class Token:
    id: int
    value: str
    offsets: Span

    def as_tuple(self) -> tuple[int, str, Span]:
        return self.id, self.value, self.offsets


class Vocabulary:
    """Never changed once made, so that copies of a model share it."""

    def __init__(self, ids: Mapping[str, int]) -> None:
        self.ids = dict(ids)
        if not set(map(type, self.ids.values())) <= {int}:
            self.ids = {token: count("id", number) for token, number in self.ids.items()}

    @cached_property
    def tokens(self) -> dict[int, str]:
        return dict(zip(self.ids.values(), self.ids, strict=True))

    @cached_property
    def longest(self) -> int:
        return max(map(len, self.ids), default=0)

    def in_order(self) -> dict[str, int]:
        return {self.tokens[number]: number for number in sorted(self.tokens)}

    def unknown_id(self, token: str) -> int:
        if token not in self.ids:
            raise ValueError(f"The unknown token `{token}` is needed, but not in the vocabulary.")
        return self.ids[token]


def read_json_vocabulary(path: FileName) -> dict[str, int]:
    vocabulary: dict[str, int] = json.loads(Path(path).read_bytes())
    return vocabulary


def read_lines(path: FileName) -> list[str]:
    # Not `splitlines`: tokens may hold the other characters that it takes for line ends.
    text = Path(path).read_bytes().decode()
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


class Model(Component):
    _vocabulary: Vocabulary

    def _pieces(self, word: str) -> list[Piece]:
        raise NotImplementedError("Use BPE, WordPiece, Unigram or WordLevel.")

    def _files(self) -> dict[str, str]:
        return {"vocab.json": dump(self._vocabulary.in_order())}

    def _size(self) -> int:
        return len(self._vocabulary.ids)

    def _is_random(self) -> bool:
        return False

    def _safe_cuts(self) -> Callable[[str], list[str]] | None:
        """Cuts a word into parts whose ids, put together, are those of the whole."""
        return None

    def _reloaded(self) -> Self:
        """What saving and loading would give."""
        return self._snapshot()

    @classmethod
    def _load(cls, stored: Json) -> Self:
        if "type" not in stored:
            # Older files leave the type out.
            signs = {"merges": "BPE", "max_input_chars_per_word": "WordPiece"}
            plain = "Unigram" if isinstance(stored["vocab"], list) else "WordLevel"
            stored = {**stored, "type": next((signs[key] for key in signs if key in stored), plain)}
        return super()._load(stored)

    def tokenize(self, sequence: str) -> list[Token]:
        pieces = self._pieces(checked_text(sequence))
        return [Token(number, token, (start, end)) for number, token, start, end in pieces]

    def token_to_id(self, token: str) -> int | None:
        return self._vocabulary.ids.get(token)

    def id_to_token(self, id: int) -> str | None:
        return self._vocabulary.tokens.get(count("id", id))

    def save(
        self, folder: FileName, prefix: str | None = None, name: str | None = None
    ) -> list[str]:
        prefix = name if prefix is None else prefix
        paths = []
        for file, content in self._files().items():
            paths.append(os.path.join(folder, file if prefix is None else f"{prefix}-{file}"))
            Path(paths[-1]).write_bytes(content.encode())
        return paths

    def get_trainer(self) -> Trainer:
        from tablab._standins.tokenizers import trainers

        return trainers._default_for(self)
