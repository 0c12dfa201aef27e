"""Each kind of component by itself, against the real one."""

import json
import pickle
import random

import pytest

from tokenization import cases
from tokenization.cases import both, ours, real, stored

SEEDS = range(25 * cases.ROUNDS)


def samples(make):
    for seed in SEEDS:
        expected, actual = both(make, seed)
        assert stored(actual) == stored(expected)
        rng = random.Random(seed)
        for _ in range(20):
            yield expected, actual, rng


@pytest.mark.parametrize("name", cases.NORMALIZERS)
def test_normalizer(name):
    for expected, actual, rng in samples(cases.NORMALIZERS[name]):
        text = cases.text(rng)
        assert actual.normalize_str(text) == expected.normalize_str(text), (expected, text)


@pytest.mark.parametrize("name", cases.NORMALIZERS)
def test_normalizer_keeps_track_of_each_character(name):
    def make(lib, rng):
        tokenizer = lib.Tokenizer(lib.models.Unigram([("?", 0.0)], 0))
        tokenizer.normalizer = cases.NORMALIZERS[name](lib, rng)
        tokenizer.pre_tokenizer = lib.pre_tokenizers.FixedLength(1)
        return tokenizer

    for seed in SEEDS:
        tokenizers, rng = both(make, seed), random.Random(seed)
        for text in (cases.text(rng) for _ in range(10)):
            expected, actual = (cases.contents(one.encode(text)) for one in tokenizers)
            assert actual == expected, (tokenizers[0].normalizer, text)


@pytest.mark.parametrize("name", cases.PRE_TOKENIZERS)
def test_pre_tokenizer(name):
    for expected, actual, rng in samples(cases.PRE_TOKENIZERS[name]):
        text = cases.text(rng)
        assert actual.pre_tokenize_str(text) == expected.pre_tokenize_str(text), (expected, text)


@pytest.mark.parametrize("pattern", cases.PATTERNS)
def test_pattern(pattern):
    expected, actual = (lib.normalizers.Replace(lib.Regex(pattern), "<>") for lib in (real, ours))
    rng = random.Random(0)
    for text in (cases.text(rng) for _ in range(300 * cases.ROUNDS)):
        assert actual.normalize_str(text) == expected.normalize_str(text), text


@pytest.mark.parametrize(
    "pattern", [r"(a)\1", r"\X", r"\p{Tamil}", "[[:alpha:]]", "(?i)\xe9", "(?i)ss", "(?<=a|bc)d"]
)
def test_a_pattern_that_cannot_be_matched_exactly_is_refused(pattern):
    real.Regex(pattern)
    with pytest.raises(NotImplementedError, match="does not support"):
        ours.Regex(pattern)


@pytest.mark.parametrize("pattern", ["(a", "a)", "[a", "*a", "[z-a]", "a\\"])
def test_a_broken_pattern_is_an_error(pattern):
    assert cases.outcome(real.Regex, pattern) == "fails"
    with pytest.raises(ValueError, match="not valid"):
        ours.Regex(pattern)


@pytest.mark.parametrize("name", cases.MODELS)
def test_model(name):
    for expected, actual, rng in samples(cases.MODELS[name]):
        word = "".join(rng.choices(cases.LETTERS[:6] * 5 + cases.LETTERS, k=rng.randint(0, 9)))
        word += cases.text(rng, 2)
        wanted = [token.as_tuple() for token in expected.tokenize(word)]
        assert [token.as_tuple() for token in actual.tokenize(word)] == wanted, word


@pytest.mark.parametrize("name", cases.MODELS)
def test_model_files(name, tmp_path):
    models = both(cases.MODELS[name], 0)
    folders = tmp_path / "real", tmp_path / "ours"
    for model, folder in zip(models, folders, strict=True):
        folder.mkdir()
        model.save(str(folder), "x")
    expected, actual = ({path.name: path.read_bytes() for path in f.iterdir()} for f in folders)
    assert actual == expected


def test_models_read_their_own_files(tmp_path):
    (tmp_path / "vocab.json").write_text('{"a": 0, "b": 1, "ab": 2}')
    (tmp_path / "merges.txt").write_bytes(b"#version: 0.2\r\na b\r\n")
    (tmp_path / "vocab.txt").write_bytes("[UNK]\na \r\nb\u2028c\n".encode())
    files = {"BPE": "vocab.json merges.txt", "WordLevel": "vocab.json", "WordPiece": "vocab.txt"}
    for name, names in files.items():
        paths = [str(tmp_path / file) for file in names.split()]
        expected, actual = (getattr(lib.models, name).from_file(*paths) for lib in (real, ours))
        assert stored(actual) == stored(expected)


@pytest.mark.parametrize("name", cases.DECODERS)
def test_decoder(name):
    odd = ["<0x41>", "<0xC3>", "<0xA9>", "<0xff>", "##a", "\u2581a\u2581", "\xc3", "\xa9", "n't"]
    for expected, actual, rng in samples(cases.DECODERS[name]):
        tokens = [rng.choice([cases.text(rng, 3), *rng.sample(odd, 2)]) for _ in range(8)]
        assert actual.decode(tokens) == expected.decode(tokens), (expected, tokens)


def test_strip_decoder_at_both_ends():
    tokens = ["  a   ", "a", " b c "]
    expected, actual = (lib.decoders.Strip(" ", 1, 2).decode(tokens) for lib in (real, ours))
    assert actual == expected


def test_components_can_be_pickled():
    families = cases.NORMALIZERS, cases.PRE_TOKENIZERS, cases.DECODERS, cases.PROCESSORS
    for make in (make for family in families for make in family.values()):
        expected, actual = both(make, 1)
        assert stored(pickle.loads(pickle.dumps(actual))) == stored(expected)


def test_custom_components():
    class Custom:
        def normalize(self, text):
            text.nfkc()
            text.filter(lambda character: not character.isdigit())
            text.map(lambda character: "b" if character == "a" else character)
            text.uppercase()
            text.append("!")

        def pre_tokenize(self, text):
            text.split(lambda _, piece: piece.split(" ", "removed"))
            text.split(lambda _, piece: [piece[0:1], piece[1:]] if str(piece)[1:] else [piece])

        def decode_chain(self, tokens):
            return tokens[::-1]

    def run(lib, rng):
        tokenizer = lib.Tokenizer(cases.MODELS["Unigram"](lib, rng))
        tokenizer.normalizer = lib.normalizers.Normalizer.custom(Custom())
        tokenizer.pre_tokenizer = lib.pre_tokenizers.PreTokenizer.custom(Custom())
        tokenizer.decoder = lib.decoders.Decoder.custom(Custom())
        encoding = tokenizer.encode("a \ufb01ne 12 caf\xe9. stra\xdfe")
        return (
            cases.contents(encoding),
            tokenizer.decode(encoding.ids),
            cases.outcome(tokenizer.to_str),
        )

    expected, actual = both(run, 0)
    assert actual == expected


@pytest.mark.parametrize("family", ["pre_tokenizer", "decoder"])
@pytest.mark.parametrize("scheme", [{"prepend_scheme": name} for name in cases.SCHEMES])
@pytest.mark.parametrize("prefix", [True, False])
def test_metaspace_in_a_file_that_still_says_add_prefix_space(family, scheme, prefix):
    step = {"type": "Metaspace", "replacement": "_", "add_prefix_space": prefix, **scheme}
    model = {"type": "WordLevel", "vocab": {}, "unk_token": "?"}
    text = json.dumps({"model": model, family: step})

    def load(lib):
        return stored(getattr(lib.Tokenizer.from_str(text), family))

    assert cases.outcome(load, ours) == cases.outcome(load, real)
