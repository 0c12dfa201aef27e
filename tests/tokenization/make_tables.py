"""Writes the stand-in's `_tables.py` by asking the real `tokenizers` about every character.

Its parts were built on different versions of Unicode, none of them Python's. Run this with the
oldest supported Python after moving to a new release; test_unicode.py says when that is needed.
"""

import string
import struct
import textwrap
from itertools import groupby
from pathlib import Path

from tokenizers import Regex, normalizers, pre_tokenizers

TARGET = Path(__file__).parents[2] / "python/tablab/_standins/tokenizers/_tables.py"
CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
CATEGORIES = (
    "Cn Cc Cf Co Ll Lm Lo Lt Lu Mc Me Mn Nd Nl No Pc Pd Pe Pf Pi Po Ps Sc Sk Sm So Zl Zp Zs"
)
SCRIPTS = "Arabic Cyrillic Greek Han Hangul Hiragana Katakana Khmer Lao Latin Myanmar Thai"
EVERYTHING = "".join(CHARACTERS)


def matching(pattern):
    kept = normalizers.Replace(Regex(f"(?:{pattern})+"), "").normalize_str(EVERYTHING)
    return set(CHARACTERS) - set(kept)


def edges(characters):
    codes = set(map(ord, characters))
    return sorted(codes ^ {code + 1 for code in codes})


def pack(numbers):
    """Base 26, with each number's last digit in capitals."""
    digits = []
    for number in numbers:
        word = string.ascii_uppercase[number % 26]
        while number := number // 26:
            word = string.ascii_lowercase[number % 26] + word
        digits.append(word)
    lines = textwrap.wrap("".join(digits), 88) or [""]
    return "(\n" + "\n".join(f'"{line}"' for line in lines) + "\n)"


def gaps(numbers):
    return [after - before for before, after in zip([0, *numbers], numbers, strict=False)]


def pack_runs(label_of):
    runs = [(next(codes), label) for label, codes in groupby(range(0x110000), label_of)]
    pairs = zip(gaps([start for start, _ in runs]), [label for _, label in runs], strict=True)
    return pack(number for pair in pairs for number in pair)


def cluster_counter():
    """Gives one `x` for a cluster of under six bytes, else one for each of its characters."""
    units = [256 << 10] + [0] * 1023
    for lead in [ord("b"), *range(0xC2, 0xF5)]:
        units[256 ^ lead], units[lead] = lead | 1 << 8 | 256 << 10, 1 << 31
    return normalizers.Precompiled(struct.pack("<1025I", 4096, *units) + b"x\0").normalize_str


def script_labels(candidates):
    split = pre_tokenizers.UnicodeScripts().pre_tokenize_str
    samples, labels, label = [], {}, 0
    for character in candidates:
        if not split(character):
            continue
        if not label or len(split(samples[label - 1] + character)) > 1:
            same = (i for i, sample in enumerate(samples, 1) if len(split(sample + character)) == 1)
            if not (label := next(same, 0)):
                samples.append(character)
                label = len(samples)
        labels[ord(character)] = label
    return labels


def main():
    categories = {name: matching(rf"\p{{{name}}}") for name in CATEGORIES.split()}
    # Nothing is assigned in the planes between these, but private use.
    candidates = [c for c in CHARACTERS if c < "\U00040000" or "\U000e0000" <= c < "\U000e1000"]

    def where(test):
        return set(filter(test, candidates))

    def dropped(normalizer):
        return set(CHARACTERS) - set(normalizer.normalize_str(EVERYTHING))

    def pieces(pre_tokenizer, form):
        return where(lambda c: len(pre_tokenizer.pre_tokenize_str(form.format(c))) == 1)

    def moves(c):
        return nfd(f"\u0345{c}") != f"\u0345{c}" or nfd(f"{c}\u0334") != f"{c}\u0334"

    nfd, nfkd = normalizers.NFD().normalize_str, normalizers.NFKD().normalize_str
    accentless = normalizers.BertNormalizer(False, False, True, False).normalize_str
    lower, count = normalizers.Lowercase().normalize_str, cluster_counter()
    cleaner = normalizers.BertNormalizer(True, False, False, False)
    spaces = matching(r"\s")
    sets = {
        "space": ("Z", spaces),
        "pattern_word": ("L M Nd Nl Pc", matching(r"\w")),
        "pattern_class_word": ("L M Nd Nl Pc", matching(r"[\w]")),
        "word": ("L M Nd Nl Pc", pieces(pre_tokenizers.Whitespace(), "a{}a")),
        "numeric": ("N", set(candidates) - pieces(pre_tokenizers.Digits(), "a{}")),
        "punctuation": ("P", set(candidates) - pieces(pre_tokenizers.Punctuation(), "a{}")),
        "control": ("Cc Cf Co", dropped(cleaner) - set(filter(cleaner.normalize_str, spaces))),
        "mark": ("M", dropped(normalizers.StripAccents())),
        "nonspacing": ("Mn", where(lambda c: not accentless(c))),
        "normalizable": ("", where(lambda c: nfkd(c) != c or moves(c))),
        **cluster_sets(where, count),
        **{name.lower(): ("", matching(rf"\p{{{name}}}")) for name in SCRIPTS.split()},
    }
    category_of = {ord(c): i for i, name in enumerate(categories) for c in categories[name]}
    scripts = script_labels(candidates)
    newer_cases = [c + lower(c) for c in candidates if lower(c) != c.lower()]
    lines = [
        '"""Unicode as the real library has it. Written by tests/tokenization/make_tables.py."""',
        f"CATEGORY_NAMES = (\n{CATEGORIES!r}\n)",
        f"SCRIPT_NAMES = {SCRIPTS.lower()!r}",
        "# Pairs: the distance from the start of the run before, and a label.",
        f"CATEGORY_RUNS = {pack_runs(lambda code: category_of.get(code, 0))}",
        f"SCRIPT_RUNS = {pack_runs(lambda code: scripts.get(code, 0))}",
        "# Pairs: a capital that older Pythons do not know, and its small letter.",
        f"NEWER_CASES = {pack(map(ord, ''.join(newer_cases)))}",
        "# The categories that a set is close to, and the gaps between places where it differs.",
        "SETS = {",
    ]
    for name, (near, members) in sets.items():
        base = set().union(*(s for n, s in categories.items() if n.startswith(tuple(near.split()))))
        lines.append(f"{name!r}: ({near!r}, {pack(gaps(edges(members ^ base)))}),")
    TARGET.write_text("\n".join([*lines, "}", ""]))


def cluster_sets(where, count):
    """The classes of characters that decide where a grapheme cluster ends."""

    def wide(test):
        return where(lambda c: c > "\x7f" and test(c))

    trailing = wide(lambda c: count(f"b{c}") == "x")
    return {
        "cluster_trailing": ("M", trailing),
        "cluster_extend": ("Mn Me", {c for c in trailing if len(count(f"©{c}\u200d©\u0301")) == 5}),
        "cluster_leading": ("", wide(lambda c: count(f"{c}a") == "x")),
        "cluster_control": (
            "Cc Cf Zl Zp",
            wide(lambda c: count(f"\u0600{c}\u0301\u0301") == "xxx")
            | set(map(chr, [*range(32), 127])),
        ),
        "cluster_picture": ("", wide(lambda c: count(f"©\u200d{c}¡") == "xxxx") - trailing),
        "cluster_consonant": (
            "",
            wide(lambda c: len(count(f"\u0915\u094d{c}\u0301\u0301")) == 5)
            & wide(lambda c: len(count(f"{c}\u094d\u0915\u0301")) == 4),
        ),
        "cluster_linker": ("", {c for c in trailing if len(count(f"\u0915{c}\u0915\u0301")) == 4}),
    }


if __name__ == "__main__":
    main()
