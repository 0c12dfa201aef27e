"""Every assigned character, since the real library's Unicode tables are not Python's."""

import pytest

from tokenization.cases import CHARSMAP, ours, real

pytestmark = pytest.mark.slow
# The long runs of ideographs, syllables and private use are alike but for their ends.
ALIKE = [(0x3500, 0x4D00), (0x4F00, 0x9F00), (0xAD00, 0xD700), (0xD800, 0xF800), (0x20100, 0x2A600)]
CHARACTERS = [
    chr(code)
    for code in [*range(0x33500), *range(0xE0000, 0xE0200), 0xF0000, 0x10FFFD, 0x10FFFF]
    if not any(start <= code < end for start, end in ALIKE)
]


def first_difference(actual, expected):
    pairs = zip([*actual, None], [*expected, None], strict=False)
    return next((pair for pair in pairs if pair[0] != pair[1]), None)


@pytest.mark.parametrize(
    ("make", "surroundings"),
    [
        (lambda n: n.BertNormalizer(), "{}"),
        (lambda n: n.Sequence([n.Nmt(), n.Lowercase(), n.StripAccents()]), "{}"),
        (lambda n: n.NFKC(), "a{}\u0323"),
        (lambda n: n.Precompiled(CHARSMAP), "\xa0{}\xa0\u0301"),
    ],
    ids=["bert", "case and marks", "normal form", "clusters"],
)
def test_normalizer(make, surroundings):
    text = "=".join(map(surroundings.format, CHARACTERS))
    expected, actual = (
        make(lib.normalizers).normalize_str(text).split("=") for lib in (real, ours)
    )
    assert first_difference(actual, expected) is None


@pytest.mark.parametrize(
    "name", ["BertPreTokenizer", "Whitespace", "Digits", "ByteLevel", "UnicodeScripts"]
)
def test_pre_tokenizer(name):
    lines = ["a".join(CHARACTERS[start : start + 50]) for start in range(0, len(CHARACTERS), 50)]
    expected, actual = (
        map(getattr(lib.pre_tokenizers, name)().pre_tokenize_str, lines) for lib in (real, ours)
    )
    assert first_difference(actual, expected) is None
