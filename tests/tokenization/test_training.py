"""Trained vocabularies against the real ones."""

import json

import pytest

from tokenization import cases
from tokenization.cases import both, ours


def trained(lib, rng, model, trainer):
    tokenizer = lib.Tokenizer(model)
    tokenizer.normalizer = rng.choice([None, lib.normalizers.NFKC(), lib.normalizers.Lowercase()])
    name = rng.choice(["Whitespace", "ByteLevel", "Metaspace"])
    tokenizer.pre_tokenizer = cases.PRE_TOKENIZERS[name](lib, rng)
    tokenizer.add_special_tokens(["<mask>"][: rng.randint(0, 1)])
    texts = [cases.text(rng, 20) for _ in range(40)]
    tokenizer.train_from_iterator([texts[:10], *texts[10:]], trainer)
    return json.loads(tokenizer.to_str()), tokenizer.encode(texts[0]).ids


def settings(rng):
    return {
        "vocab_size": rng.choice([50, 300, 5000]),
        "min_frequency": rng.randint(0, 3),
        "special_tokens": ["<unk>", "[PAD]"],
        "show_progress": False,
    }


def bpe(lib, rng):
    trainer = lib.trainers.BpeTrainer(
        **settings(rng),
        initial_alphabet=rng.choice([[], lib.pre_tokenizers.ByteLevel.alphabet()]),
        max_token_length=rng.choice([3, 5, 100]),
    )
    return trained(lib, rng, lib.models.BPE(unk_token="<unk>"), trainer)


def word_level(lib, rng):
    trainer = lib.trainers.WordLevelTrainer(**settings(rng))
    return trained(lib, rng, lib.models.WordLevel(unk_token="<unk>"), trainer)


@pytest.mark.parametrize("train", [bpe, word_level])
def test_training(train):
    for seed in range(20 * cases.ROUNDS):
        expected, actual = both(train, seed)
        assert actual == expected, seed


@pytest.mark.parametrize("kind", ["WordPiece", "BPE"])
def test_training_with_affixes_from_a_file(kind, tmp_path):
    # The real library settles ties between affixed pairs by chance, so these counts have none.
    counts = {"abcd": 64, "abd": 32, "bcd": 16, "ca": 8, "dcb": 4, "Z": 1}
    path = tmp_path / "words.txt"
    path.write_text("".join(f"{word}\n" * count for word, count in counts.items()))

    def train(lib, rng):
        tokenizer = lib.Tokenizer(getattr(lib.models, kind)())
        tokenizer.pre_tokenizer = lib.pre_tokenizers.Whitespace()
        shared = {"limit_alphabet": 4, "min_frequency": 5, "show_progress": False}
        if kind == "BPE":
            trainer = lib.trainers.BpeTrainer(end_of_word_suffix="</w>", **shared)
        else:
            trainer = lib.trainers.WordPieceTrainer(**shared)
        tokenizer.train([str(path)], trainer)
        return sorted(tokenizer.get_vocab()), tokenizer.encode("abcd bcd dcb cab").tokens

    expected, actual = both(train, 0)
    assert actual == expected


def test_unigram_training_and_sampling_are_refused():
    with pytest.raises(NotImplementedError, match="cannot train a Unigram"):
        ours.Tokenizer(ours.models.Unigram()).train_from_iterator(["a"])
    with pytest.raises(NotImplementedError, match="alpha"):
        ours.models.Unigram([("a", 0.0)], 0, alpha=0.1)
