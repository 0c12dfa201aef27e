"""Turning tokens back into text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, Self

from tablab._standins.tokenizers import _unicode
from tablab._standins.tokenizers._component import Chain, Component, Json, one_character
from tablab._standins.tokenizers._metaspace import MetaspaceSettings
from tablab._standins.tokenizers._patterns import Regex, finder_for, replaced

if TYPE_CHECKING:
    from tablab._standins.tokenizers._tokenizer import Tokenizer

__all__ = [
    "CTC",
    "BPEDecoder",
    "ByteFallback",
    "ByteLevel",
    "DecodeStream",
    "Decoder",
    "Fuse",
    "Metaspace",
    "Replace",
    "Sequence",
    "Strip",
    "WordPiece",
]


class Decoder(Component):
    def _convert(self, tokens: list[str]) -> list[str]:
        raise NotImplementedError("Use a subclass of Decoder, or Decoder.custom.")

    def decode(self, tokens: Iterable[str]) -> str:
        if isinstance(tokens, str):
            raise TypeError("`tokens` is a list of strings, not one string.")
        return "".join(self._convert(list(tokens)))

    @staticmethod
    def custom(decoder: Any) -> Decoder:
        return _Custom(decoder)


class _Custom(Decoder):
    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def _convert(self, tokens: list[str]) -> list[str]:
        return list(self._inner.decode_chain(tokens))


class Sequence(Chain[Decoder], Decoder):
    _KEY = "decoders"

    def __init__(self, decoders_py: Iterable[Decoder]) -> None:
        self._hold(decoders_py)

    def _convert(self, tokens: list[str]) -> list[str]:
        for member in self._members:
            tokens = member._convert(tokens)
        return tokens


_BYTE_OF = {ord(character): byte for byte, character in enumerate(_unicode.BYTE_ALPHABET)}
_NOT_A_BYTE = re.compile(f"[^{re.escape(_unicode.BYTE_ALPHABET)}]")


def _bytes_of(token: str) -> bytes:
    if _NOT_A_BYTE.search(token):
        return token.encode()
    return token.translate(_BYTE_OF).encode("latin-1")


class ByteLevel(Decoder):
    def __init__(self, **_ignored: object) -> None:
        # They mean nothing to a decoder, but the real library wants them in the file.
        self._settings = {"add_prefix_space": True, "trim_offsets": True, "use_regex": True}

    def _convert(self, tokens: list[str]) -> list[str]:
        whole = "".join(tokens)
        parts = tokens if _NOT_A_BYTE.search(whole) else [whole]
        return [b"".join(map(_bytes_of, parts)).decode(errors="replace")]

    def _to_json(self) -> Json:
        return {"type": "ByteLevel", **self._settings}

    @classmethod
    def _from_json(cls, stored: Json) -> Self:
        decoder = cls()
        decoder._settings.update({key: stored[key] for key in decoder._settings if key in stored})
        return decoder


_TIDYING = [
    *((" " + sign, sign) for sign in ".?!,"),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    *((" " + ending, ending) for ending in ("'s", "'ve", "'re")),
]


def _tidied(token: str) -> str:
    for loose, tight in _TIDYING:
        token = token.replace(loose, tight)
    return token


@dataclass(eq=False, repr=False)
class WordPiece(Decoder):
    prefix: str = "##"
    cleanup: bool = True

    def _convert(self, tokens: list[str]) -> list[str]:
        size = len(self.prefix)
        rest = [t[size:] if t.startswith(self.prefix) else " " + t for t in tokens[1:]]
        spaced = tokens[:1] + rest
        return list(map(_unicode.Memo(_tidied).__getitem__, spaced)) if self.cleanup else spaced


@dataclass(eq=False, repr=False)
class CTC(Decoder):
    pad_token: str = "<pad>"
    word_delimiter_token: str = "|"
    cleanup: bool = True

    def _convert(self, tokens: list[str]) -> list[str]:
        tokens = [token.replace(self.pad_token, "") for token, _ in groupby(tokens)]
        if self.cleanup:
            tokens = [_tidied(token).replace(self.word_delimiter_token, " ") for token in tokens]
        return [token for token in tokens if token]


@dataclass(eq=False, repr=False)
class BPEDecoder(Decoder):
    suffix: str = "</w>"

    def _convert(self, tokens: list[str]) -> list[str]:
        last = [token.replace(self.suffix, "") for token in tokens[-1:]]
        return [token.replace(self.suffix, " ") for token in tokens[:-1]] + last


class Metaspace(MetaspaceSettings, Decoder):
    def _convert(self, tokens: list[str]) -> list[str]:
        opening = " " if self.prepend_scheme == "never" else ""
        first = [token.replace(self.replacement, opening) for token in tokens[:1]]
        return first + [token.replace(self.replacement, " ") for token in tokens[1:]]


@dataclass(eq=False, repr=False)
class Replace(Decoder):
    pattern: str | Regex
    content: str

    def __post_init__(self) -> None:
        finder_for(self.pattern)

    def _convert(self, tokens: list[str]) -> list[str]:
        return [replaced(token, self.pattern, self.content) for token in tokens]


_BYTE_TOKEN = re.compile("<0x[0-9A-Fa-f+][0-9A-Fa-f]>")


class ByteFallback(Decoder):
    def _convert(self, tokens: list[str]) -> list[str]:
        result: list[str] = []
        for are_bytes, run in groupby(tokens, lambda token: bool(_BYTE_TOKEN.fullmatch(token))):
            if not are_bytes:
                result += run
                continue
            raw = bytes(int(token[3:5], 16) for token in run)
            try:
                result.append(raw.decode())
            except UnicodeDecodeError:
                result += "\ufffd" * len(raw)
        return result


class Fuse(Decoder):
    def _convert(self, tokens: list[str]) -> list[str]:
        return ["".join(tokens)]


@dataclass(eq=False, repr=False, init=False)
class Strip(Decoder):
    content: str
    start: int
    stop: int

    def __init__(self, content: str = " ", left: int = 0, right: int = 0) -> None:
        one_character("content", content)
        self.content, self.start, self.stop = content, left, right

    @classmethod
    def _from_json(cls, stored: Json) -> Self:
        return cls(stored["content"], stored["start"], stored["stop"])

    def _convert(self, tokens: list[str]) -> list[str]:
        def stripped(token: str) -> str:
            start = min(self.start, len(token) - len(token.lstrip(self.content)))
            return token[start : max(len(token) - self.stop, len(token.rstrip(self.content)))]

        return list(map(stripped, tokens))


class DecodeStream:
    """Gives the text of ids as they arrive, holding back those that end inside a character."""

    def __init__(
        self, ids: Iterable[int] | None = None, skip_special_tokens: bool | None = False
    ) -> None:
        self._skip = bool(skip_special_tokens)
        # Some ids already given out stay as context, since a token's text depends on the last.
        self._ids = [] if ids is None else list(ids)
        self._context_size = 0
        self._context = ""

    def step(self, tokenizer: Tokenizer, id: int | Iterable[int]) -> str | None:
        if self._ids and not self._context:
            opening = tokenizer.decode(self._ids, self._skip)
            if not opening.endswith("\ufffd"):
                self._context, self._context_size = opening, len(self._ids)
        try:
            arrived = [range(id).stop]  # type: ignore[arg-type]
        except TypeError:
            arrived = list(id)  # type: ignore[arg-type]
        self._ids = self._ids + arrived
        text = tokenizer.decode(self._ids, self._skip)
        if len(text.encode()) <= len(self._context.encode()) or text.endswith("\ufffd"):
            return None
        if not text.startswith(self._context):
            raise ValueError(
                f"Invalid prefix encountered: {self._context!r} was already given out, "
                f"but with {id} the text is {text!r}."
            )
        fresh = text[len(self._context) :]
        self._ids = self._ids[self._context_size :]
        self._context, self._context_size = tokenizer.decode(self._ids, self._skip), len(self._ids)
        return fresh
