"""The real transformers, installed in a real kernel, against a hub on loopback."""

import json

import pytest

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
