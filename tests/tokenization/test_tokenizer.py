"""Whole tokenizers, put together at random, against the real ones."""

import copy
import json
import pickle
import random

import numpy as np
import pytest

from tokenization import cases
from tokenization.cases import both, contents, ours, outcome, real

ADDED = ["<s>", "</s>", "<mask>", "[MASK]", "ab", "abc", "Hello", "caf\xe9", "\u4e2d", "\n\n", "7"]
STEPS = {
    "normalizer": cases.NORMALIZERS,
    "pre_tokenizer": cases.PRE_TOKENIZERS,
    "post_processor": cases.PROCESSORS,
    "decoder": cases.DECODERS,
}


def added_token(lib, rng, content):
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    settings = {name: rng.random() < 0.5 for name in rng.sample(names, rng.randint(0, 5))}
    if content.isspace():
        # The real library panics when the token before has taken this one's spaces.
        settings |= {"lstrip": False, "normalized": False}
    return lib.AddedToken(content, **settings)


def build(lib, rng):
    tokenizer = lib.Tokenizer(rng.choice(list(cases.MODELS.values()))(lib, rng))
    for name, makers in STEPS.items():
        if rng.random() < 0.75:
            setattr(tokenizer, name, rng.choice(list(makers.values()))(lib, rng))
    for content in rng.sample(ADDED, rng.randint(0, 6)):
        token = added_token(lib, rng, content)
        rng.choice([tokenizer.add_tokens, tokenizer.add_special_tokens])([token])
    tokenizer.encode_special_tokens = rng.random() < 0.2
    return tokenizer


def limit(tokenizer, rng):
    if rng.random() < 0.8:
        tokenizer.enable_truncation(
            rng.randint(8, 20),
            stride=rng.choice([0, 0, 1]),
            strategy=rng.choice(["longest_first", "longest_first", "only_first", "only_second"]),
            direction=rng.choice(["left", "right"]),
        )
    if rng.random() < 0.5:
        tokenizer.enable_padding(
            direction=rng.choice(["left", "right"]),
            pad_id=5,
            pad_type_id=rng.randint(0, 2),
            length=rng.choice([None, 14]),
            pad_to_multiple_of=rng.choice([None, 4]),
        )


def compare(run, rounds):
    seeds, panics = range(rounds * cases.ROUNDS), 0
    for seed in seeds:
        try:
            expected = list(run(real, random.Random(seed)))
        except BaseException as error:
            # A few odd combinations crash the real library, which leaves nothing to compare with.
            panics += 1
            if type(error).__name__ != "PanicException" or panics > len(seeds) / 50:
                raise
            continue
        actual = list(run(ours, random.Random(seed)))
        for step, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
            assert got == wanted, f"seed {seed}, step {step}"


def test_encode_and_decode():
    def run(lib, rng):
        tokenizer = build(lib, rng)
        for _ in range(8):
            split = rng.random() < 0.2
            texts = [
                [cases.text(rng, 3) for _ in range(3)] if split else cases.text(rng)
                for _ in range(rng.randint(1, 2))
            ]
            special = rng.random() < 0.8
            encoding = tokenizer.encode(*texts, is_pretokenized=split, add_special_tokens=special)
            yield contents(encoding)
            if encoding.ids:
                yield [tokenizer.decode(encoding.ids, skip) for skip in (True, False)]

    compare(run, 250)


def test_truncation_and_padding():
    def run(lib, rng):
        tokenizer = build(lib, rng)
        limit(tokenizer, rng)
        yield tokenizer.truncation, tokenizer.padding
        for _ in range(4):
            batch = [(cases.text(rng, 8), cases.text(rng, 8)), cases.text(rng)][: rng.randint(1, 2)]
            result = outcome(tokenizer.encode_batch, batch, add_special_tokens=rng.random() < 0.8)
            yield result if result == "fails" else list(map(contents, result))

    compare(run, 150)


def test_maps_between_characters_tokens_and_words():
    def run(lib, rng):
        tokenizer = build(lib, rng)
        tokenizer.enable_padding(length=20, direction=rng.choice(["left", "right"]))
        encoding = tokenizer.encode(*(cases.text(rng, 5) for _ in range(rng.randint(1, 2))))
        for name in ("token_to_sequence", "token_to_chars", "token_to_word"):
            yield [getattr(encoding, name)(index) for index in range(len(encoding) + 2)]
        for name in ("word_to_tokens", "word_to_chars", "char_to_token", "char_to_word"):
            yield [getattr(encoding, name)(index, side) for index in range(12) for side in (0, 1)]

    compare(run, 60)


def test_changing_an_encoding():
    def run(lib, rng):
        tokenizer = build(lib, rng)
        parts = [tokenizer.encode(cases.text(rng, 5), add_special_tokens=False) for _ in range(2)]
        yield contents(tokenizer.post_process(*parts))
        parts[0].truncate(rng.choice([0, 4, 6]), rng.randint(0, 2), rng.choice(["left", "right"]))
        parts[1].pad(9, direction=rng.choice(["left", "right"]), pad_id=3, pad_token="_")
        merged = lib.Encoding.merge(parts, rng.random() < 0.5)
        yield [contents(one) for one in (*parts, merged, pickle.loads(pickle.dumps(merged)))]

    compare(run, 60)


def test_files_and_copies():
    def run(lib, rng):
        tokenizer = build(lib, rng)
        limit(tokenizer, rng)
        yield json.loads(tokenizer.to_str())
        other = ours if lib is real else real
        text = cases.text(rng)
        for twin in (
            other.Tokenizer.from_str(tokenizer.to_str(pretty=True)),
            copy.deepcopy(tokenizer),
            pickle.loads(pickle.dumps(tokenizer)),
        ):
            yield json.loads(twin.to_str()), outcome(lambda t: contents(t.encode(text)), twin)

    compare(run, 50)


def test_adding_tokens_again_and_changing_the_normalizer():
    def run(lib, rng):
        tokenizer = build(lib, rng)
        for _ in range(4):
            tokens = [added_token(lib, rng, content) for content in rng.sample(ADDED, 2)]
            yield rng.choice([tokenizer.add_tokens, tokenizer.add_special_tokens])(
                [*tokens, "7", ""]
            )
            yield list(map(repr, tokens))
            if rng.random() < 0.3:
                tokenizer.normalizer = rng.choice([None, lib.normalizers.Lowercase()])
            added = tokenizer.get_added_tokens_decoder()
            yield repr(added), tokenizer.get_vocab(), tokenizer.get_vocab(False)
            yield tokenizer.get_vocab_size(), tokenizer.get_vocab_size(False)
            yield list(map(tokenizer.id_to_token, added)), list(map(tokenizer.token_to_id, ADDED))
            yield tokenizer.decode([0, *added, 10**6]), tokenizer.encode(" ".join(ADDED)).ids

    compare(run, 50)


def test_decode_stream():
    def run(lib, rng):
        tokenizer = build(lib, rng)
        ids = tokenizer.encode(cases.text(rng, 20)).ids
        start = rng.randint(0, 3)
        stream = lib.decoders.DecodeStream(ids[:start], rng.random() < 0.5)
        for number in ids[start:]:
            yield outcome(stream.step, tokenizer, rng.choice([number, number, [number, 3]]))

    compare(run, 100)


def test_offsets_belong_to_the_tokenizer_as_it_was():
    def run(lib, rng):
        tokenizer = lib.Tokenizer(cases.MODELS["WordPiece"](lib, rng))
        tokenizer.normalizer = lib.normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = lib.pre_tokenizers.Sequence([lib.pre_tokenizers.Whitespace()])
        encodings = [tokenizer.encode("The cat, the hat")]
        for change in (
            lambda: setattr(tokenizer.normalizer, "lowercase", False),
            lambda: setattr(tokenizer.model, "unk_token", "a"),
            lambda: tokenizer.pre_tokenizer.__setitem__(0, lib.pre_tokenizers.WhitespaceSplit()),
            lambda: tokenizer.add_tokens(["cat"]),
        ):
            change()
            encodings.append(tokenizer.encode("The cat, the hat"))
        yield from map(contents, encodings)

    compare(run, 1)


def test_dropout_gives_each_cut_as_often_as_the_real_one():
    def shares(lib, rng):
        vocabulary = cases.numbered(["a", "b", "c", "ab", "bc", "abc"])
        merges = [("a", "b"), ("b", "c"), ("ab", "c")]
        tokenizer = lib.Tokenizer(lib.models.BPE(vocabulary, merges, dropout=0.4))
        cuts = [" ".join(one.tokens) for one in tokenizer.encode_batch(["abc"] * 4000)]
        return {cut: cuts.count(cut) / len(cuts) for cut in set(cuts)}

    expected, actual = both(shares, 0)
    # More than six standard deviations of the difference.
    assert actual == pytest.approx(expected, abs=0.07)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda lib, t: t.encode(None),
        lambda lib, t: t.encode("\ud800"),
        lambda lib, t: t.encode("a", is_pretokenized=True),
        lambda lib, t: t.encode_batch("abc"),
        lambda lib, t: t.encode_batch([("a", "b", "c")]),
        lambda lib, t: t.decode([-100]),
        lambda lib, t: t.decode([1.0]),
        lambda lib, t: t.add_tokens("abc"),
        lambda lib, t: t.enable_truncation(3, stride=4),
        lambda lib, t: t.enable_padding(direction="up"),
        lambda lib, t: setattr(t, "normalizer", lib.decoders.Fuse()),
        lambda lib, t: lib.Tokenizer.from_str("{}"),
        lambda lib, t: lib.models.BPE({"a": 0}, [("a", "b")]),
        lambda lib, t: lib.models.WordPiece({"a": 0}).tokenize("b"),
        lambda lib, t: lib.models.Unigram([("a", 0.0)]).tokenize("b"),
        lambda lib, t: lib.processors.TemplateProcessing("[CLS] $A"),
        lambda lib, t: lib.normalizers.Precompiled(b""),
    ],
)
def test_misuse_is_an_error(misuse):
    assert outcome(misuse, real, build(real, random.Random(0))) == "fails"
    with pytest.raises((TypeError, ValueError, OverflowError)):
        misuse(ours, build(ours, random.Random(0)))


def test_an_added_token_that_normalizes_to_nothing_is_an_error():
    tokenizer = ours.Tokenizer(ours.models.Unigram())
    tokenizer.normalizer = ours.normalizers.BertNormalizer()
    tokenizer.add_tokens(["\u200b"])
    with pytest.raises(ValueError, match="empty once normalized"):
        tokenizer.encode("a")


def test_arrays_as_input():
    def run(lib, rng):
        tokenizer = build(lib, rng)
        yield tokenizer.decode_batch(np.arange(6).reshape(2, 3))
        yield contents(tokenizer.encode(np.array(["the", "cat"], object), is_pretokenized=True))
        yield [one.ids for one in tokenizer.encode_batch_fast(["the", ["a", "cat"]])]

    compare(run, 3)
