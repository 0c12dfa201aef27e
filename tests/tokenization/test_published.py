"""The tokenizers of published models, directly and through transformers."""

import json
import random
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.hub import CACHE, download
from tokenization import cases
from tokenization.cases import contents, ours, real

MODELS = [
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
]
PROSE = (Path(__file__).parents[2] / "LICENSE").read_text()

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("model", MODELS)
def test_tokenizer_file(model):
    path = str(download(model, "tokenizer.json"))
    expected, actual = real.Tokenizer.from_file(path), ours.Tokenizer.from_file(path)
    rng = random.Random(0)
    # A run of one character can be cut in ways that tie but for the last bit of the scores.
    runs = [character * size for character in ".-=0a!" for size in range(2, 24)]
    for text in [PROSE, *runs, *(cases.text(rng, 30) for _ in range(100 * cases.ROUNDS))]:
        pair = rng.choice([None, cases.text(rng)])
        encoding = expected.encode(text, pair)
        assert contents(actual.encode(text, pair)) == contents(encoding), (text, pair)
        for ids in (encoding.ids, encoding.ids[::2]):
            for skip in (True, False):
                assert actual.decode(ids, skip) == expected.decode(ids, skip), ids
    if expected.get_vocab_size() < 100_000:
        assert json.loads(actual.to_str()) == json.loads(expected.to_str())


def test_from_pretrained(monkeypatch):
    path, asked = download(MODELS[1], "tokenizer.json"), []

    def fetch(*arguments, **options):
        asked.append((arguments, options))
        return str(path)

    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(hf_hub_download=fetch))
    actual = ours.Tokenizer.from_pretrained(MODELS[1], "v1")
    assert asked == [((MODELS[1], "tokenizer.json"), {"revision": "v1", "token": None})]
    assert actual.encode(PROSE).ids == real.Tokenizer.from_file(str(path)).encode(PROSE).ids


def test_through_transformers(tmp_path):
    models = MODELS[0], MODELS[1], MODELS[3]
    for model in models:
        for name in ("tokenizer_config.json", "config.json", "tokenizer.json"):
            download(model, name)
    script = Path(__file__).with_name("through_transformers.py")
    folders = [str(CACHE / model) for model in models]
    runs = {
        library: subprocess.Popen([sys.executable, script, library, tmp_path / library, *folders])
        for library in ("real", "ours")
    }
    assert [run.wait() for run in runs.values()] == [0, 0]
    expected, actual = (json.loads((tmp_path / name / "results.json").read_text()) for name in runs)
    assert (expected.pop("library"), actual.pop("library")) == (real.__name__, ours.__name__)
    assert actual.keys() == expected.keys()
    for name in expected:
        assert actual[name] == expected[name], name
