"""The four Unicode normal forms, limited to the characters that the real library knows."""

from __future__ import annotations

import unicodedata
from typing import Literal

from tablab._standins.tokenizers import _unicode
from tablab._standins.tokenizers._unicode import Memo

Form = Literal["NFC", "NFD", "NFKC", "NFKD"]
# A character of the result, and by how much it lengthens the text: 1 if it is put in, 0 if it
# takes the place of one character, -n if it takes the place of n more.
Edit = tuple[str, int]


def _is_too_new(character: str) -> bool:
    active = unicodedata.combining(character) or unicodedata.decomposition(character)
    return bool(active) and not _unicode.contains(_unicode.named("normalizable"), ord(character))


_TOO_NEW: Memo[str, bool] = Memo(_is_too_new)
_RANK: Memo[str, int] = Memo(lambda c: 0 if _TOO_NEW[c] else unicodedata.combining(c))


def normalize(form: Form, text: str) -> str:
    if unicodedata.is_normalized(form, text):
        return text
    result = unicodedata.normalize(form, text)
    if any(map(_TOO_NEW.__getitem__, {*text, *result})):
        return "".join(character for character, _ in edits(form, text))
    return result


def edits(form: Form, text: str) -> list[Edit]:
    apart: Form = "NFKD" if "K" in form else "NFD"
    result: list[Edit] = []
    for character in text:
        parts = character if _TOO_NEW[character] else unicodedata.normalize(apart, character)
        for index, part in enumerate(parts):
            place = len(result)
            if rank := _RANK[part]:
                while place and _RANK[result[place - 1][0]] > rank:
                    place -= 1
            result.insert(place, (part, min(index, 1)))
    return result if form == apart else _composed(result)


def _composed(decomposed: list[Edit]) -> list[Edit]:
    result: list[Edit] = []
    base = None
    for character, growth in decomposed:
        rank = _RANK[character]
        reaches = base is not None and (base == len(result) - 1 or _RANK[result[-1][0]] < rank)
        if base is not None and reaches and character > "\x7f":
            first, first_growth = result[base]
            joined = unicodedata.normalize("NFC", first + character)
            if len(joined) == 1 and not any(_TOO_NEW[c] for c in (first, character, joined)):
                result[base] = joined, first_growth + growth - 1
                continue
        if not rank:
            base = len(result)
        result.append((character, growth))
    return result
