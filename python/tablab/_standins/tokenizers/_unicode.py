"""Sets of characters as the real library sees them, whatever Unicode version Python has."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cache
from itertools import accumulate
from typing import TypeVar

from tablab._standins.tokenizers import _tables

# The code points at which membership flips, in order; the first one is a member.
Edges = tuple[int, ...]
END = 0x110000
SPACES = (
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
# Beyond the basic plane, and not an emoji.
_RARE = re.compile("[\U00010000-\U0001efff\U0001fb00-\U0010ffff]")
_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Memo(dict[_Key, _Value]):
    """A table that fills itself, so that `str.translate` and `map` stay in C on a hit."""

    def __init__(self, compute: Callable[[_Key], _Value]) -> None:
        self._compute = compute

    def __missing__(self, key: _Key) -> _Value:
        value = self[key] = self._compute(key)
        return value


def _unpack(packed: str) -> list[int]:
    numbers, number = [], 0
    for digit in packed.encode():
        if digit >= 97:
            number = number * 26 + digit - 97
        else:
            numbers.append(number * 26 + digit - 65)
            number = 0
    return numbers


@cache
def _runs(packed: str) -> tuple[list[int], list[int]]:
    numbers = _unpack(packed)
    return [*accumulate(numbers[::2]), END], numbers[1::2]


def _flip(first: Iterable[int], second: Iterable[int]) -> Edges:
    return tuple(sorted(set(first) ^ set(second)))


def complement(edges: Edges) -> Edges:
    return _flip(edges, (0, END))


def union(*sets: Edges) -> Edges:
    merged: list[int] = []
    for start, end in sorted(pair for s in sets for pair in zip(s[::2], s[1::2], strict=True)):
        if merged and start <= merged[-1]:
            merged[-1] = max(merged[-1], end)
        else:
            merged += start, end
    return tuple(merged)


def intersection(first: Edges, second: Edges) -> Edges:
    return complement(union(complement(first), complement(second)))


def of(characters: str) -> Edges:
    return union(*((code, code + 1) for code in map(ord, characters)))


@cache
def categories(names: str) -> Edges:
    """The characters of general categories such as "L Nd"."""
    starts, labels = _runs(_tables.CATEGORY_RUNS)
    wanted = [name.startswith(tuple(names.split())) for name in _tables.CATEGORY_NAMES.split()]
    return union(*((starts[i], starts[i + 1]) for i, label in enumerate(labels) if wanted[label]))


@cache
def named(name: str) -> Edges:
    near, differences = _tables.SETS[name]
    return _flip(categories(near), accumulate(_unpack(differences)))


def contains(edges: Edges, code: int) -> bool:
    return bisect_right(edges, code) % 2 == 1


def script(character: str) -> int:
    """A number for the script; 0 for characters that go with any script."""
    starts, labels = _runs(_tables.SCRIPT_RUNS)
    return labels[bisect_right(starts, ord(character)) - 1]


@cache
def _newer_cases() -> dict[int, str]:
    numbers = _unpack(_tables.NEWER_CASES)
    return dict(zip(numbers[::2], map(chr, numbers[1::2]), strict=True))


# One character at a time, so that a final sigma is not treated apart.
LOWERCASE: Memo[int, str] = Memo(lambda code: _newer_cases().get(code) or chr(code).lower())


def domain_of(text: str) -> Edges:
    """A set that holds the text's characters. `re` is much faster with small classes."""
    if text.isascii():
        return 0, 0x80
    return (0, END) if _RARE.search(text) else (0, 0x10000, 0x1F000, 0x1FB00)


def spell(edges: Edges, domain: Edges) -> str:
    """The set as a class for `re`, right for the characters of `domain`."""
    inside, outside = intersection(edges, domain), intersection(complement(edges), domain)
    if not inside or not outside:
        return r"[\s\S]" if inside else r"[^\s\S]"

    def basic_size(part: Edges) -> int:
        part = intersection(part, (0, 0x10000))
        return sum(part[1::2]) - sum(part[::2])

    # `re` visits every member below 0x10000 when it compiles.
    sign, listed = ("", inside) if basic_size(inside) <= basic_size(outside) else ("^", outside)
    ranges = (
        re.escape(chr(start)) + ("-" + re.escape(chr(end - 1))) * (end - start > 1)
        for start, end in zip(listed[::2], listed[1::2], strict=True)
    )
    return f"[{sign}{''.join(ranges)}]"


def _byte_alphabet() -> str:
    spare = iter(range(256, 512))
    return "".join(
        chr(byte if 33 <= byte <= 126 or (byte >= 161 and byte != 173) else next(spare))
        for byte in range(256)
    )


# The printable character that stands for each byte in byte-level vocabularies.
BYTE_ALPHABET = _byte_alphabet()


def spell_bytes(text: str) -> str:
    return text.encode().decode("latin-1").translate(BYTE_ALPHABET)
