"""The real transformers, installed in a real kernel, against a hub on loopback."""

import json
import re
from pathlib import Path

import pytest

import torch
from support.mirror import transformers_kernel
from support.web import Site
from tablab._server.permissions import Permission

pytestmark = pytest.mark.browser

TOKENIZER = {"tokenizer_class": "BertTokenizer", "chat_template": "{{ messages[0].content }} world"}
FILES = {
    "config.json": json.dumps({"model_type": "bert", "hidden_size": 12}).encode(),
    "tokenizer_config.json": json.dumps(TOKENIZER).encode(),
    "vocab.txt": b"[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nhello\nworld\n",
}


@pytest.fixture(scope="module")
def hub():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def kernel(tmp_path_factory, hub):
    scratch = tmp_path_factory.mktemp("transformers")
    with transformers_kernel(scratch, environment={"HF_ENDPOINT": hub.url}) as started:
        yield started


def test_a_tokenizer_comes_from_the_hub_and_then_from_the_cache(kernel, hub):
    code = """
        import transformers
        tokenizer = transformers.AutoTokenizer.from_pretrained("owner/tiny")
        chat = tokenizer.apply_chat_template([{"role": "user", "content": "Hello"}])
        chat["input_ids"], transformers.AutoConfig.from_pretrained("owner/tiny").hidden_size
    """
    hub.publish_model("owner/tiny", FILES)
    permission = Permission("private-host", hub.address)
    kernel.server.permissions.grant(permission)
    assert kernel.value(code) == ([5, 6], 12)
    kernel.server.permissions.revoke(permission)
    assert kernel.value(code, timeout=20) == ([5, 6], 12)


def test_images_can_be_read(kernel):
    assert kernel.value("import transformers; transformers.is_vision_available()") is True


def test_a_model_goes_to_the_gpu_and_writes_what_it_writes_on_pytorch(kernel):
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "vocab_size": 64, "num_hidden_layers": 1}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=2, num_key_value_heads=1)
    model = transformers.LlamaForCausalLM(config)
    model.save_pretrained(kernel.server.folder / "model")
    expected = model.generate(torch.tensor([[5, 6, 7]]), max_new_tokens=6).tolist()
    code = """
        import torch, transformers
        model = transformers.AutoModelForCausalLM.from_pretrained("model", device_map="auto")
        model.generate(torch.tensor([[5, 6, 7]], device="cuda"), max_new_tokens=6).tolist()
    """
    assert kernel.value(code) == expected
    streaming = """
        import threading, types
        names = types.SimpleNamespace(decode=lambda ids, **_: "".join(f"{each} " for each in ids))
        streamer = transformers.TextIteratorStreamer(names, skip_prompt=True)
        prompt = torch.tensor([[5, 6, 7]], device="cuda")
        options = {"max_new_tokens": 6, "streamer": streamer}
        thread = threading.Thread(target=model.generate, args=[prompt], kwargs=options)
        thread.start()
        [(int(text), thread.is_alive()) for text in streamer if text]
    """
    tokens, was_making_more = zip(*kernel.value(streaming), strict=True)
    assert list(tokens) == expected[0][3:] and was_making_more[0]


def test_the_manuals_pipeline(kernel, hub, tmp_path):
    import transformers

    page = (Path(__file__).resolve().parents[2] / "docs" / "libraries.md").read_text("utf-8")
    block = page.split("```py\n")[1].partition("```")[0]
    torch.manual_seed(0)
    sizes = {"dim": 8, "hidden_dim": 8, "n_heads": 2, "n_layers": 1, "vocab_size": 7}
    config = transformers.DistilBertConfig(**sizes, initializer_range=1.0)
    transformers.DistilBertForSequenceClassification(config).save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").write_bytes(FILES["vocab.txt"])
    (expected,) = transformers.pipeline("sentiment-analysis", str(tmp_path))("hello world")
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    hub.publish_model(re.search(r'model="(.+?)"', block)[1], files)
    kernel.server.permissions.grant(Permission("private-host", hub.address))
    kernel.run(block)
    assert kernel.value('classify("hello world")') == [pytest.approx(expected)]
