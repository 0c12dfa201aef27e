"""Seeded texts and tokenizers, built the same way with the real library and with the stand-in."""

import json
import os
import random
import struct

import tokenizers as real

from tablab._standins import tokenizers as ours

# Set it to 50 or so for a long hunt.
ROUNDS = int(os.environ.get("TABLAB_TOKENIZER_ROUNDS", "1"))
ASCII = [
    *[
        "the",
        "cat",
        "ab",
        "abc",
        "aaa",
        "ba",
        "Hello",
        "WORLD",
        "it's",
        "I'LL",
        "don't",
        "'Re",
        "do",
        "not",
        "x_y",
        "7",
        "2024",
        "3.14159",
    ],
    *[
        ".",
        ",",
        "!",
        "?",
        "...",
        "'",
        "-",
        "##",
        "$",
        "^",
        "|",
        "(",
        "</w>",
        "<s>",
        "</s>",
        "[MASK]",
        "<mask>",
        "<|endoftext|>",
        "<|im_end|>",
    ],
    *[" "] * 12,
    *["  ", "    ", "\t", "\n", "\n\n", "\r\n", " \n ", "\0", "\x01", "\x0b", "\x1c", "\x7f"],
]
WIDE = [
    *"\xe9\xc5\xdf\u0130\u0131\u017f\u212a\u03a3\u01c5\ufb01\u2122\xbd\xb2\u0663\u2167\u2026",
    *"\x85\xa0\xad\u2003\u2028\u3000\u200b\u200c\u200d\ufeff\ufffd\ue000\u0378\u2581\u0120",
    *"\u0301\u0323\u0344\u0345\u0334\u0600\u094d\u0958\u0e33\u0f73\u1100\u1161\u11a8\ufe0f\xa9",
    *"\U0001f600\U0001f3fd\U0001f1eb\U00020000\U0001d400\U0001fae8\u32ff\u1df8\ufdfa\u2019\u3002",
    *["caf\xe9", "e\u0301", "a\u0323\u0302", "\u4e2d\u6587", "\u304c\u30fc\u30ab", "\uff76\uff9e"],
    *["\ud55c\uae00", "\u041f\u0440\u0438", "\u039f\u03a3", "\u0915\u094d\u0937", "\uff21\u0301"],
    *["\U0001f468\u200d\U0001f469", "\u2764\ufe0f", "\U00011935\U00011930", "\xa9\u200d\u2122"],
]
PATTERNS = [
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+",
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+|\s++$",
    r"[\p{Han}]+|[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*[\p{Ll}\p{M}]+",
    " ?[^(\\s|[.,!?\u2026\u3002])]+",
    r"<\|startoftext\|>|<\|endoftext\|>|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+",
    r"\d{1,3}(?=(?:\d{3})*\b)",
    r"[!-/:-~\x{4e00}-\u9fa5]+|\h{2}?\P{^S}",
    r" {2,}",
    r"\s{2,}|[\n\r\t]",
    r"^|$",
    r"a*?|b*",
    r"(\w)+\B.|\A\W|(?<=a)(?<n>b)\Z|(?m:\..)",
    r"[\w-]+|t(?i)He|World",
]
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
SCHEMES = ["always", "first", "never"]


def text(rng, longest=12):
    atoms = ASCII if rng.random() < 0.3 else ASCII + WIDE
    return "".join(rng.choices(atoms, k=rng.randint(0, longest)))


def flags(rng, number):
    return [rng.random() < 0.5 for _ in range(number)]


def pattern(lib, rng):
    if rng.random() < 0.3:
        return rng.choice([" ", "a", "aa", ".", "\u2581", "\xe9", ""])
    return lib.Regex(rng.choice(PATTERNS))


def charsmap():
    """A SentencePiece table in which each node of the trie has 256 units to itself."""
    table = {"\x01": "", "\r": " ", "\xa0": " ", "\ufb01": "fi", "\u2122": "TM", "\uff21": "A"}
    table |= {"e\u0301": "\xe9", "\u0958": "\u0915\u093c", "\u200d": "", "\u0344": "\u0308\u0301"}
    units, blocks, replacements = [256 << 10] + [0] * 511, {b"": 256}, b""
    for old, new in table.items():
        key = old.encode()
        for size in range(1, len(key) + 1):
            node = blocks[key[: size - 1]] ^ key[size - 1]
            if key[:size] not in blocks:
                blocks[key[:size]] = len(units)
                units[node] = key[size - 1] | (node ^ len(units)) << 10
                units += [0] * 256
        units[node] |= 1 << 8
        units[blocks[key]] = 1 << 31 | len(replacements)
        replacements += new.encode() + b"\0"
    return struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + replacements


CHARSMAP = charsmap()


def plain(family, *names):
    return {
        name: lambda lib, rng, name=name: getattr(getattr(lib, family), name)() for name in names
    }


def several(makers, lib, rng):
    return [rng.choice(list(makers.values()))(lib, rng) for _ in range(rng.randint(1, 3))]


NORMALIZERS = {
    **plain(
        "normalizers",
        *["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Nmt", "StripAccents", "ByteLevel"],
    ),
    "Bert": lambda lib, rng: lib.normalizers.BertNormalizer(
        *flags(rng, 2), rng.choice([None, True, False]), *flags(rng, 1)
    ),
    "Strip": lambda lib, rng: lib.normalizers.Strip(*flags(rng, 2)),
    "Prepend": lambda lib, rng: lib.normalizers.Prepend(rng.choice(["\u2581", "a "])),
    "Replace": lambda lib, rng: lib.normalizers.Replace(
        # The real library can panic on text that an empty match put in front.
        rng.choice([" ", "aa", lib.Regex(r"\s+"), lib.Regex(r"\p{M}|[0-4]+")]),
        rng.choice(["", "\u2581", "\\1 "]),
    ),
    "Precompiled": lambda lib, rng: lib.normalizers.Precompiled(CHARSMAP),
    "Sequence": lambda lib, rng: lib.normalizers.Sequence(several(NORMALIZERS, lib, rng)),
}
PRE_TOKENIZERS = {
    **plain(
        "pre_tokenizers", "BertPreTokenizer", "Whitespace", "WhitespaceSplit", "UnicodeScripts"
    ),
    "ByteLevel": lambda lib, rng: lib.pre_tokenizers.ByteLevel(*flags(rng, 3)),
    "Delimiter": lambda lib, rng: lib.pre_tokenizers.CharDelimiterSplit(rng.choice("a .\xe9")),
    "Digits": lambda lib, rng: lib.pre_tokenizers.Digits(*flags(rng, 1)),
    "FixedLength": lambda lib, rng: lib.pre_tokenizers.FixedLength(rng.randint(1, 5)),
    "Metaspace": lambda lib, rng: lib.pre_tokenizers.Metaspace(
        rng.choice("\u2581\u2581^"), rng.choice(SCHEMES), *flags(rng, 1)
    ),
    "Punctuation": lambda lib, rng: lib.pre_tokenizers.Punctuation(rng.choice(BEHAVIORS)),
    "Split": lambda lib, rng: lib.pre_tokenizers.Split(
        pattern(lib, rng), rng.choice(BEHAVIORS), *flags(rng, 1)
    ),
    "Sequence": lambda lib, rng: lib.pre_tokenizers.Sequence(several(PRE_TOKENIZERS, lib, rng)),
}
DECODERS = {
    **plain("decoders", "ByteLevel", "ByteFallback", "Fuse", "BPEDecoder"),
    "WordPiece": lambda lib, rng: lib.decoders.WordPiece("##", *flags(rng, 1)),
    "CTC": lambda lib, rng: lib.decoders.CTC("<s>", "|", *flags(rng, 1)),
    "Metaspace": lambda lib, rng: lib.decoders.Metaspace("\u2581", rng.choice(SCHEMES)),
    "Replace": lambda lib, rng: lib.decoders.Replace(pattern(lib, rng), rng.choice(["", " _"])),
    "Strip": lambda lib, rng: lib.decoders.Strip(rng.choice(" a"), rng.randint(0, 2), 0),
    "Sequence": lambda lib, rng: lib.decoders.Sequence(several(DECODERS, lib, rng)),
}
SEP, CLS = ("</s>", 1), ("<s>", 2)
PROCESSORS = {
    "Bert": lambda lib, rng: lib.processors.BertProcessing(SEP, CLS),
    "Roberta": lambda lib, rng: lib.processors.RobertaProcessing(SEP, CLS, *flags(rng, 2)),
    "ByteLevel": lambda lib, rng: lib.processors.ByteLevel(*flags(rng, 3)),
    "Template": lambda lib, rng: lib.processors.TemplateProcessing(
        rng.choice(["<s> $A </s>", "$1 two:2", ["$"]]),
        rng.choice(["<s> $A </s> $B:1 </s>:1", "$B two $A:3", None]),
        [SEP, CLS[::-1], {"id": "two", "ids": [3, 4], "tokens": ["x", " y"]}],
    ),
    "Sequence": lambda lib, rng: lib.processors.Sequence(
        [PROCESSORS[name](lib, rng) for name in ("ByteLevel", "Template")]
    ),
}
LETTERS = [*"abcehtlo.7 \u2581\u0120\xe9\xc3\u4e2d"]
BYTES = [f"<0x{byte:02X}>" for byte in range(0xF0)]


def numbered(tokens):
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def pieces(rng):
    return [*LETTERS, *("".join(rng.choices(LETTERS[:6], k=rng.randint(2, 3))) for _ in range(80))]


def bpe(lib, rng):
    prefix, suffix = rng.choice([("", ""), ("", ""), ("##", ""), ("", "</w>"), ("##", "</w>")])
    tokens = [a + letter + b for letter in LETTERS for a in ("", prefix) for b in ("", suffix)]
    merges = []
    for _ in range(150):
        left, right = (rng.choice(tokens[: rng.choice([24, 60, 999])]) for _ in range(2))
        if right.startswith(prefix):
            merges.append((left, right))
            tokens.append(left + right[len(prefix) :])
    fuse, fallback, whole = flags(rng, 3)
    return lib.models.BPE(
        numbered(["<unk>", *tokens, "the", "cat", *BYTES]),
        merges,
        unk_token=rng.choice(["<unk>", "<unk>", None]),
        continuing_subword_prefix=prefix,
        end_of_word_suffix=suffix,
        fuse_unk=fuse,
        byte_fallback=fallback and not prefix + suffix,
        ignore_merges=whole,
    )


MODELS = {
    "BPE": bpe,
    "WordPiece": lambda lib, rng: lib.models.WordPiece(
        numbered(["[UNK]", *pieces(rng), *("##" + piece for piece in pieces(rng))]),
        max_input_chars_per_word=rng.choice([4, 100]),
    ),
    "WordLevel": lambda lib, rng: lib.models.WordLevel(numbered(["<unk>", *ASCII]), "<unk>"),
    "Unigram": lambda lib, rng: lib.models.Unigram(
        [(token, -rng.randint(1, 30) / 7) for token in ["<s>", *pieces(rng), *BYTES]],
        0,
        *flags(rng, 1),
    ),
}


def both(make, seed):
    return make(real, random.Random(seed)), make(ours, random.Random(seed))


def stored(component):
    return json.loads(component.__getstate__())


FIELDS = "ids tokens offsets type_ids attention_mask special_tokens_mask word_ids sequence_ids"


def contents(encoding, depth=2):
    fields = {name: getattr(encoding, name) for name in [*FIELDS.split(), "n_sequences"]}
    overflowing = encoding.overflowing if depth else []
    return fields | {"overflowing": [contents(part, depth - 1) for part in overflowing]}


def outcome(function, *arguments, **options):
    """The result, or that it failed. A panic of the real library is not an `Exception`."""
    try:
        return function(*arguments, **options)
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        return "fails"
