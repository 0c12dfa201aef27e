"""The tokenizer itself, which holds the steps and the settings."""

from __future__ import annotations

import importlib
import json
import operator
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tablab._standins.tokenizers._added import AddedToken, AddedVocabulary, as_tokens
from tablab._standins.tokenizers._component import (
    Component,
    Json,
    checked_text,
    count,
    describe,
    dump,
)
from tablab._standins.tokenizers._encoding import Encoding
from tablab._standins.tokenizers._lengths import Padding, Truncation
from tablab._standins.tokenizers._model import FileName
from tablab._standins.tokenizers._pipeline import Pipeline
from tablab._standins.tokenizers.decoders import Decoder
from tablab._standins.tokenizers.models import Model
from tablab._standins.tokenizers.normalizers import Normalizer
from tablab._standins.tokenizers.pre_tokenizers import PreTokenizer
from tablab._standins.tokenizers.processors import PostProcessor
from tablab._standins.tokenizers.trainers import Trainer

_STEPS: dict[str, type[Component]] = {
    "normalizer": Normalizer,
    "pre_tokenizer": PreTokenizer,
    "post_processor": PostProcessor,
    "decoder": Decoder,
    "model": Model,
}
_Input = str | Iterable[str]


class Tokenizer:
    def __init__(self, model: Model) -> None:
        self._added = AddedVocabulary()
        self._prepared: Pipeline | None = None
        self._truncation: Truncation | None = None
        self._padding: Padding | None = None
        self.model = model
        self.normalizer: Normalizer | None = None
        self.pre_tokenizer: PreTokenizer | None = None
        self.post_processor: PostProcessor | None = None
        self.decoder: Decoder | None = None
        self.encode_special_tokens = False

    def __setattr__(self, name: str, value: Any) -> None:
        removing = value is None and name != "model"
        if name in _STEPS and not removing and not isinstance(value, _STEPS[name]):
            raise TypeError(f"`{name}` is a {_STEPS[name].__name__}, not {value!r}.")
        if name in ("model", "normalizer", "pre_tokenizer"):
            self._prepared = None
        if name == "normalizer":
            self._added.respell(value)
        super().__setattr__(name, value)

    @staticmethod
    def from_str(json: str) -> Tokenizer:
        return _from_json(json)

    @staticmethod
    def from_buffer(buffer: bytes) -> Tokenizer:
        return _from_json(bytes(buffer))

    @staticmethod
    def from_file(path: FileName) -> Tokenizer:
        return _from_json(Path(path).read_bytes())

    @staticmethod
    def from_pretrained(
        identifier: str, revision: str = "main", token: str | None = None
    ) -> Tokenizer:
        hub = importlib.import_module("huggingface_hub")
        path = hub.hf_hub_download(identifier, "tokenizer.json", revision=revision, token=token)
        return Tokenizer.from_file(path)

    def _to_json(self) -> Json:
        steps = {name: getattr(self, name) for name in _STEPS}
        added = sorted(self._added.tokens.items())
        return {
            "version": "1.0",
            "truncation": self._truncation and self._truncation.to_json(),
            "padding": self._padding and self._padding.to_json(),
            "added_tokens": [{"id": number, **token.__getstate__()} for number, token in added],
            **{name: None if step is None else step._to_json() for name, step in steps.items()},
        }

    def to_str(self, pretty: bool = False) -> str:
        return dump(self._to_json(), pretty)

    def save(self, path: FileName, pretty: bool = True) -> None:
        Path(path).write_bytes(self.to_str(pretty).encode())

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer.from_str, (self.to_str(),)

    def __deepcopy__(self, memo: object = None) -> Tokenizer:
        """What saving and loading would give, as in the real library, but sharing the tables."""
        twin = Tokenizer(self.model._reloaded())
        for name in _STEPS.keys() - {"model"}:
            if (step := getattr(self, name)) is not None:
                setattr(twin, name, step._snapshot())
        twin._truncation, twin._padding = self._truncation, self._padding
        twin.add_tokens([token for _, token in sorted(self._added.tokens.items())])
        return twin

    __copy__ = __deepcopy__

    def __repr__(self) -> str:
        return describe("Tokenizer", self._to_json())

    def add_tokens(self, tokens: Iterable[str | AddedToken]) -> int:
        self._prepared = None
        return self._added.add(as_tokens(tokens, special=False), self.model, self.normalizer)

    def add_special_tokens(self, tokens: Iterable[str | AddedToken]) -> int:
        return self.add_tokens(as_tokens(tokens, special=True))

    def get_added_tokens_decoder(self) -> dict[int, AddedToken]:
        return {number: token._copy() for number, token in sorted(self._added.tokens.items())}

    def get_vocab(self, with_added_tokens: bool = True) -> dict[str, int]:
        return self.model._vocabulary.ids | (self._added.ids if with_added_tokens else {})

    def get_vocab_size(self, with_added_tokens: bool = True) -> int:
        known = self.model._vocabulary.ids
        added = self._added.ids if with_added_tokens else ()
        return self.model._size() + sum(token not in known for token in added)

    def token_to_id(self, token: str) -> int | None:
        number = self._added.ids.get(checked_text(token))
        return self.model.token_to_id(token) if number is None else number

    def id_to_token(self, id: int) -> str | None:
        number = count("id", id)
        if number in self._added.tokens:
            return self._added.text_of(number)
        return self.model.id_to_token(number)

    @property
    def truncation(self) -> Json | None:
        return None if self._truncation is None else asdict(self._truncation)

    def enable_truncation(
        self,
        max_length: int,
        *,
        stride: int = 0,
        strategy: str = "longest_first",
        direction: str = "right",
    ) -> None:
        truncation = Truncation(max_length, stride, strategy, direction)
        if 0 <= (room := max_length - self.num_special_tokens_to_add(False)) < stride:
            raise ValueError(f"`stride` is {stride}, but only {room} tokens of text fit.")
        self._truncation = truncation

    def no_truncation(self) -> None:
        self._truncation = None

    @property
    def padding(self) -> Json | None:
        return None if self._padding is None else asdict(self._padding)

    def enable_padding(
        self,
        *,
        direction: str = "right",
        pad_id: int = 0,
        pad_type_id: int = 0,
        pad_token: str = "[PAD]",
        length: int | None = None,
        pad_to_multiple_of: int | None = None,
    ) -> None:
        self._padding = Padding(
            length, pad_to_multiple_of, pad_id, pad_token, pad_type_id, direction
        )

    def no_padding(self) -> None:
        self._padding = None

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        processor = self.post_processor
        return 0 if processor is None else processor.num_special_tokens_to_add(is_pair)

    def _pipeline(self) -> Pipeline:
        if self._prepared is None or self._prepared.revision != Component._revision:
            self._prepared = Pipeline(self.model, self.normalizer, self.pre_tokenizer, self._added)
        return self._prepared

    def _sequence(self, given: _Input, type_id: int, is_pretokenized: bool) -> Encoding:
        encode, skip = self._pipeline().encode, self.encode_special_tokens
        if not is_pretokenized:
            return encode(checked_text(given), type_id, skip, None)
        if isinstance(given, str):
            raise TypeError("With `is_pretokenized`, a sequence is a list of words, not a str.")
        words = enumerate(map(checked_text, given))
        return Encoding._end_to_end([encode(word, type_id, skip, index) for index, word in words])

    def encode(
        self,
        sequence: _Input,
        pair: _Input | None = None,
        is_pretokenized: bool = False,
        add_special_tokens: bool = True,
    ) -> Encoding:
        first = self._sequence(sequence, 0, is_pretokenized)
        second = None if pair is None else self._sequence(pair, 1, is_pretokenized)
        return self.post_process(first, second, add_special_tokens)

    def encode_batch(
        self, input: Iterable[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        if isinstance(input, str):
            raise TypeError("A batch is a list of inputs, not a str.")
        encodings = [
            self.encode(*_as_pair(item, is_pretokenized), is_pretokenized, add_special_tokens)
            for item in input
        ]
        return encodings if self._padding is None else self._padding.apply(encodings)

    # The real one leaves out offsets to save time. Here they cost nothing until they are read.
    encode_batch_fast = encode_batch

    def post_process(
        self, encoding: Encoding, pair: Encoding | None = None, add_special_tokens: bool = True
    ) -> Encoding:
        parts = [encoding._but()] if pair is None else [encoding._but(), pair._but()]
        if self._truncation is not None:
            reserved = self.num_special_tokens_to_add(pair is not None) if add_special_tokens else 0
            parts = self._truncation.apply(parts, reserved)
        if self.post_processor is not None:
            second = None if pair is None else parts[1]
            whole = self.post_processor.process(parts[0], second, add_special_tokens)
        elif pair is None:
            whole = parts[0]
        else:
            whole = Encoding._merged([part._as_sequence(n) for n, part in enumerate(parts)])
        return whole if self._padding is None else self._padding.apply([whole])[0]

    def decode(self, ids: Iterable[int], skip_special_tokens: bool = True) -> str:
        numbers = list(map(operator.index, ids))
        count("id", min(numbers, default=0))
        added, known = self._added, self.model._vocabulary.tokens
        skipped = added.special if skip_special_tokens else ()
        found = (added.text_of(n) if n in added.tokens else known.get(n) for n in numbers)
        tokens = [token for token in found if token is not None and token not in skipped]
        return " ".join(tokens) if self.decoder is None else self.decoder.decode(tokens)

    def decode_batch(
        self, sequences: Iterable[Iterable[int]], skip_special_tokens: bool = True
    ) -> list[str]:
        return [self.decode(ids, skip_special_tokens) for ids in sequences]

    def train(self, files: Iterable[FileName], trainer: Trainer | None = None) -> None:
        def lines() -> Iterator[str]:
            for file in files:
                with open(file, encoding="utf-8", newline="\n") as opened:
                    yield from opened

        if isinstance(files, str):
            raise TypeError("`files` is a list of file names, not one name.")
        self.train_from_iterator(lines(), trainer)

    def train_from_iterator(
        self, iterator: Iterable[_Input], trainer: Trainer | None = None, length: int | None = None
    ) -> None:
        trainer = trainer or self.model.get_trainer()
        trainer._check(self.model)
        pipeline, words = self._pipeline(), Counter[str]()
        for item in iterator:
            for text in [item] if isinstance(item, str) else item:
                words.update(pipeline.training_words(checked_text(text)))
        self.model._become(trainer._train(self.model, words))
        self.add_special_tokens(trainer.special_tokens)


def _as_pair(item: Any, is_pretokenized: bool) -> tuple[_Input, _Input | None]:
    if isinstance(item, str):
        return item, None
    parts = list(item)
    if is_pretokenized and all(isinstance(part, str) for part in parts):
        return parts, None
    if len(parts) != 2 or parts[1] is None:
        raise TypeError("Each input of a batch is one sequence, or a pair of sequences.")
    return parts[0], parts[1]


def _from_json(text: str | bytes) -> Tokenizer:
    stored = json.loads(text)
    if "model" not in stored or stored.get("version", "1.0") != "1.0":
        raise ValueError("This is not a tokenizer file of version 1.0 with a model.")
    tokenizer = Tokenizer(Model._load(stored["model"]))
    for name in _STEPS.keys() - {"model"}:
        if stored.get(name) is not None:
            setattr(tokenizer, name, _STEPS[name]._load(stored[name]))
    if stored.get("truncation"):
        tokenizer._truncation = Truncation.from_json(stored["truncation"])
    if stored.get("padding"):
        tokenizer._padding = Padding.from_json(stored["padding"])
    # As in the real library, the order decides the ids, whatever the file says they are.
    tokenizer.add_tokens([AddedToken(**entry) for entry in stored.get("added_tokens", ())])
    return tokenizer
