"""SentencePiece's compiled table of replacements, applied one grapheme cluster at a time."""

from __future__ import annotations

import struct
from functools import lru_cache

from tablab._standins.tokenizers import _unicode
from tablab._standins.tokenizers._aligned import NormalizedString
from tablab._standins.tokenizers._forms import Edit
from tablab._standins.tokenizers._patterns import Finder
from tablab._standins.tokenizers._unicode import Memo


def _spell_cluster(domain: _unicode.Edges) -> str:
    """An extended grapheme cluster, as in Unicode's annex 29."""
    leading, trailing, extend, control, picture, consonant, linker = (
        _unicode.spell(_unicode.named(f"cluster_{name}"), domain)
        for name in ("leading", "trailing", "extend", "control", "picture", "consonant", "linker")
    )
    first, vowel = "[\u1100-\u115f\ua960-\ua97c]", "[\u1160-\u11a7\ud7b0-\ud7c6]"
    last = "[\u11a8-\u11ff\ud7cb-\ud7fb]"
    open_syllable = f"[{''.join(map(chr, range(0xAC00, 0xD7A4, 28)))}]"
    hangul = f"{first}*(?:(?:{vowel}|{open_syllable}){vowel}*|[\uac00-\ud7a3]){last}*"
    between = f"(?:(?!\u200c){extend})*"
    core = (
        f"{hangul}|{first}+|{last}+|{picture}(?:{extend}*\u200d{picture})*"
        f"|{consonant}(?:{between}{linker}{between}{consonant})+|(?!{control})."
    )
    return rf"[ -~](?![^\0-\x7f])|\r\n|{control}|{leading}*(?:{core}){trailing}*"


_CLUSTER = Finder(_spell_cluster)
_JOINER = Finder(
    lambda domain: _unicode.spell(
        _unicode.union(_unicode.named("cluster_leading"), _unicode.named("cluster_trailing")),
        domain,
    )
)


class Charsmap:
    """A double-array trie over UTF-8, followed by replacements that each end in a zero byte."""

    def __init__(self, packed: bytes) -> None:
        size = int.from_bytes(packed[:4], "little")
        if not 4 <= size <= len(packed) - 4:
            raise ValueError("The precompiled_charsmap is empty or cut short.")
        self._units: tuple[int, ...] = struct.unpack_from(f"<{size // 4}I", packed, 4)
        self._replacements = packed[4 + size :]
        self._characters: Memo[int, str] = Memo(lambda code: self._replaced(chr(code)))

    def _find(self, text: str) -> str | None:
        """The replacement for the shortest start of `text` that has one."""

        def jump(unit: int) -> int:
            return unit >> 10 << (8 if unit & 0x200 else 0)

        node = jump(self._units[0])
        for byte in text.encode():
            node ^= byte
            unit = self._units[node]
            if not byte or unit & 0x800000FF != byte:
                break
            node ^= jump(unit)
            if unit & 0x100:
                start = self._units[node] & 0x7FFFFFFF
                return self._replacements[start : self._replacements.index(0, start)].decode()
        return None

    def _replaced(self, character: str) -> str:
        found = self._find(character)
        return character if found is None else found

    def _whole(self, cluster: str) -> str | None:
        # Only short clusters are looked up whole, and a match of their start replaces all of them.
        return self._find(cluster) if len(cluster) > 1 and len(cluster.encode()) < 6 else None

    def _cluster(self, cluster: str) -> str:
        whole = self._whole(cluster)
        return cluster.translate(self._characters) if whole is None else whole

    def _has_clusters(self, text: str) -> bool:
        return "\r\n" in text or (not text.isascii() and bool(_JOINER.suited_to(text).search(text)))

    def apply(self, text: str) -> str:
        if not self._has_clusters(text):
            return text.translate(self._characters)
        return "".join(map(Memo(self._cluster).__getitem__, _CLUSTER.findall(text)))

    def apply_aligned(self, normalized: NormalizedString) -> None:
        text = normalized._text
        replacements = list(map(self._characters.__getitem__, map(ord, text)))
        if all(replacements) and not self._has_clusters(text):
            normalized._substitute(replacements)
        else:
            normalized._edit(self._edits(text))

    def _edits(self, text: str) -> list[Edit]:
        edits: list[Edit] = []
        for cluster in _CLUSTER.findall(text) if self._has_clusters(text) else text:
            whole = self._whole(cluster)
            if whole is None:
                changes = [(1, self._characters[ord(character)]) for character in cluster]
            else:
                changes = [(len(cluster), whole)]
            for size, new in changes:
                edits += [(character, int(index >= size)) for index, character in enumerate(new)]
                # A removal at the very start is not recorded, so the real offsets shift too.
                if len(new) < size and edits:
                    edits[-1] = edits[-1][0], edits[-1][1] + len(new) - size
        return edits


@lru_cache(4)
def read(packed: bytes) -> Charsmap:
    return Charsmap(packed)
