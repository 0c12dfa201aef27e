"""The first step of tokenizing: making the text uniform."""

from __future__ import annotations

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from tablab._standins.tokenizers import _charsmap, _forms, _unicode
from tablab._standins.tokenizers._aligned import NormalizedString
from tablab._standins.tokenizers._component import Chain, Component, Json, checked_text
from tablab._standins.tokenizers._patterns import Regex, finder_for, replaced
from tablab._standins.tokenizers._unicode import Memo

__all__ = [
    "NFC",
    "NFD",
    "NFKC",
    "NFKD",
    "BertNormalizer",
    "ByteLevel",
    "Lowercase",
    "Nmt",
    "Normalizer",
    "Precompiled",
    "Prepend",
    "Replace",
    "Sequence",
    "Strip",
    "StripAccents",
]


class Normalizer(Component):
    """`normalize` keeps track of offsets; `_plain` gives the same text faster, without them."""

    def normalize(self, normalized: NormalizedString) -> None:
        raise NotImplementedError("Use a subclass of Normalizer, or Normalizer.custom.")

    def _plain(self, text: str) -> str:
        normalized = NormalizedString(text)
        self.normalize(normalized)
        return normalized._text

    def _leaves(self) -> list[Normalizer]:
        return [self]

    def normalize_str(self, sequence: str) -> str:
        return self._plain(checked_text(sequence))

    @staticmethod
    def custom(obj: Any) -> Normalizer:
        return _Custom(obj)


class _Custom(Normalizer):
    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def normalize(self, normalized: NormalizedString) -> None:
        self._inner.normalize(normalized)


class _Composite(Normalizer):
    def normalize(self, normalized: NormalizedString) -> None:
        for step in self._leaves():
            step.normalize(normalized)

    def _plain(self, text: str) -> str:
        for step in self._leaves():
            text = step._plain(text)
        return text


class Sequence(Chain[Normalizer], _Composite):
    _KEY = "normalizers"

    def __init__(self, normalizers: Iterable[Normalizer]) -> None:
        self._hold(normalizers, flatten=True)

    def __len__(self) -> int:
        return len(self._members)

    def _leaves(self) -> list[Normalizer]:
        return [leaf for member in self._members for leaf in member._leaves()]


class _NormalForm(Normalizer):
    _FORM: ClassVar[_forms.Form]

    def normalize(self, normalized: NormalizedString) -> None:
        normalized._normalize(self._FORM)

    def _plain(self, text: str) -> str:
        return _forms.normalize(self._FORM, text)


class NFC(_NormalForm):
    _FORM = "NFC"


class NFD(_NormalForm):
    _FORM = "NFD"


class NFKC(_NormalForm):
    _FORM = "NFKC"


class NFKD(_NormalForm):
    _FORM = "NFKD"


class _ByCharacter(Normalizer):
    _TABLE: ClassVar[Memo[int, str]]

    def normalize(self, normalized: NormalizedString) -> None:
        normalized._translate(self._TABLE)

    def _plain(self, text: str) -> str:
        return text.translate(self._TABLE)


def _unless_in(name: str, code: int) -> str:
    return "" if _unicode.contains(_unicode.named(name), code) else chr(code)


class Lowercase(_ByCharacter):
    _TABLE = _unicode.LOWERCASE


class StripAccents(_ByCharacter):
    _TABLE = Memo(lambda code: _unless_in("mark", code))


class ByteLevel(_ByCharacter):
    _TABLE = Memo(lambda code: _unicode.spell_bytes(chr(code)))


_NMT_CHANGES = {
    **dict.fromkeys([*range(1, 32), 0x7F, 0x8F, 0x9F], ""),
    **dict.fromkeys([9, 10, 12, 13, 0x1680, *range(0x200B, 0x2010), 0x2028, 0x2029], " "),
    **dict.fromkeys([0x2581, 0xFEFF, 0xFFFD], " "),
}


class Nmt(_ByCharacter):
    _TABLE = Memo(lambda code: _NMT_CHANGES.get(code, chr(code)))


def _cleaned(code: int) -> str:
    kept = _unless_in("control", code)
    return " " if kept and kept in _unicode.SPACES else kept


_IDEOGRAPHS = _unicode.union(
    (0x3400, 0x4DC0, 0x4E00, 0xA000, 0xF900, 0xFB00, 0x20000, 0x2A6E0),
    (0x2A700, 0x2B820, 0x2B920, 0x2CEB0, 0x2F800, 0x2FA20),
)


class _Clean(_ByCharacter):
    _TABLE = Memo(_cleaned)


class _SpaceIdeographs(_ByCharacter):
    _TABLE = Memo(lambda c: f" {chr(c)} " if _unicode.contains(_IDEOGRAPHS, c) else chr(c))


class _StripNonspacing(_ByCharacter):
    _TABLE = Memo(lambda code: _unless_in("nonspacing", code))


@dataclass(eq=False, repr=False)
class BertNormalizer(_Composite):
    clean_text: bool = True
    handle_chinese_chars: bool = True
    strip_accents: bool | None = None
    lowercase: bool = True

    def _leaves(self) -> list[Normalizer]:
        strip = self.lowercase if self.strip_accents is None else self.strip_accents
        steps = (
            (_Clean, self.clean_text),
            (_SpaceIdeographs, self.handle_chinese_chars),
            (NFD, strip),
            (_StripNonspacing, strip),
            (Lowercase, self.lowercase),
        )
        return [step() for step, wanted in steps if wanted]


@dataclass(eq=False, repr=False)
class Strip(Normalizer):
    left: bool = True
    right: bool = True
    _STORED_AS: ClassVar = {"left": "strip_left", "right": "strip_right"}

    def normalize(self, normalized: NormalizedString) -> None:
        if self.left:
            normalized.lstrip()
        if self.right:
            normalized.rstrip()


@dataclass(eq=False, repr=False)
class Prepend(Normalizer):
    prepend: str = "▁"

    def normalize(self, normalized: NormalizedString) -> None:
        normalized.prepend(self.prepend)

    def _plain(self, text: str) -> str:
        return text and self.prepend + text


@dataclass(eq=False, repr=False)
class Replace(Normalizer):
    pattern: str | Regex
    content: str

    def __post_init__(self) -> None:
        finder_for(self.pattern)

    def normalize(self, normalized: NormalizedString) -> None:
        normalized.replace(self.pattern, self.content)

    def _plain(self, text: str) -> str:
        return replaced(text, self.pattern, self.content)


class Precompiled(Normalizer):
    def __init__(self, precompiled_charsmap: bytes) -> None:
        self._packed = bytes(precompiled_charsmap)
        self._charsmap = _charsmap.read(self._packed)

    def normalize(self, normalized: NormalizedString) -> None:
        self._charsmap.apply_aligned(normalized)

    def _plain(self, text: str) -> str:
        return self._charsmap.apply(text)

    def _to_json(self) -> Json:
        return {
            "type": "Precompiled",
            "precompiled_charsmap": base64.b64encode(self._packed).decode(),
        }

    @classmethod
    def _from_json(cls, stored: Json) -> Self:
        return cls(base64.b64decode(stored["precompiled_charsmap"]))
