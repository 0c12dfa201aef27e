"""Learning a vocabulary from text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar

from tablab._standins.tokenizers import _learn_merges
from tablab._standins.tokenizers._added import AddedToken
from tablab._standins.tokenizers.models import BPE, Model, Unigram, WordLevel, WordPiece

__all__ = ["BpeTrainer", "Trainer", "UnigramTrainer", "WordLevelTrainer", "WordPieceTrainer"]


@dataclass(eq=False, kw_only=True)
class Trainer:
    vocab_size: int = 30000
    show_progress: bool = True
    special_tokens: list[str | AddedToken] = field(default_factory=list)
    _MODEL: ClassVar[type[Model]]

    def _check(self, model: Model) -> None:
        if not isinstance(model, self._MODEL):
            raise TypeError(f"{type(self).__name__} can only train a {self._MODEL.__name__}.")

    def _train(self, model: Model, words: Counter[str]) -> Model:
        raise NotImplementedError


@dataclass(eq=False, kw_only=True)
class WordLevelTrainer(Trainer):
    min_frequency: int = 0
    _MODEL = WordLevel

    def _train(self, model: Model, words: Counter[str]) -> Model:
        assert isinstance(model, WordLevel)
        common = [word for word in words if words[word] >= self.min_frequency]
        common.sort(key=lambda word: (-words[word], word))
        tokens = [*map(str, self.special_tokens), *common][: self.vocab_size]
        return WordLevel({token: number for number, token in enumerate(tokens)}, model.unk_token)


@dataclass(eq=False, kw_only=True)
class _MergeTrainer(Trainer):
    min_frequency: int = 0
    limit_alphabet: int | None = None
    initial_alphabet: Iterable[str] = ()
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None

    def _learn(
        self, words: Counter[str], longest: int | None
    ) -> tuple[dict[str, int], list[tuple[str, str]]]:
        alphabet = _learn_merges.alphabet(words, self.initial_alphabet, self.limit_alphabet)
        learner = _learn_merges.Learner(
            [*map(str, self.special_tokens), *alphabet],
            words,
            self.continuing_subword_prefix or "",
            self.end_of_word_suffix or "",
        )
        merges = learner.learn(self.vocab_size, self.min_frequency, longest)
        return learner.ids, merges


@dataclass(eq=False, kw_only=True)
class BpeTrainer(_MergeTrainer):
    max_token_length: int | None = None
    progress_format: str = "indicatif"
    _MODEL = BPE

    def _train(self, model: Model, words: Counter[str]) -> Model:
        assert isinstance(model, BPE)
        return BPE(
            *self._learn(words, self.max_token_length),
            dropout=model.dropout,
            unk_token=model.unk_token,
            continuing_subword_prefix=self.continuing_subword_prefix,
            end_of_word_suffix=self.end_of_word_suffix,
            fuse_unk=model.fuse_unk,
            byte_fallback=model.byte_fallback,
            ignore_merges=model.ignore_merges,
        )


@dataclass(eq=False, kw_only=True)
class WordPieceTrainer(_MergeTrainer):
    continuing_subword_prefix: str | None = "##"
    _MODEL = WordPiece

    def _train(self, model: Model, words: Counter[str]) -> Model:
        assert isinstance(model, WordPiece)
        prefix = self.continuing_subword_prefix
        return WordPiece(
            self._learn(words, None)[0],
            unk_token=model.unk_token,
            continuing_subword_prefix="##" if prefix is None else prefix,
            max_input_chars_per_word=model.max_input_chars_per_word,
        )


@dataclass(eq=False, kw_only=True)
class UnigramTrainer(Trainer):
    vocab_size: int = 8000
    initial_alphabet: Iterable[str] = ()
    shrinking_factor: float = 0.75
    unk_token: str | None = None
    max_piece_length: int = 16
    n_sub_iterations: int = 2
    _MODEL = Unigram

    def _check(self, model: Model) -> None:
        raise NotImplementedError(
            "tablab's tokenizers cannot train a Unigram model; it trains BPE, WordPiece and "
            "WordLevel. A Unigram trained elsewhere can be loaded."
        )


def _default_for(model: Model) -> Trainer:
    kinds = BpeTrainer, WordPieceTrainer, WordLevelTrainer, UnigramTrainer
    return next(kind for kind in kinds if isinstance(model, kind._MODEL))()
