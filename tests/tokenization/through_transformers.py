"""Uses tokenizers as transformers' users do, with either library, and writes what came out.

Arguments: `real` or `ours`, a folder for the results, and the folders of the models.
"""

import copy
import hashlib
import json
import sys
from pathlib import Path

from tablab import _standins

TEXTS = [
    "Hello,  wörld! It's <mask> [MASK] 3.14 \U0001f600 中文\r\n\tnew_word <|im_end|></s>",
    " The quick brown ﬁx jumps over the lazy dog. " * 3,
    "",
]


def uses(tokenizer, folder):
    import numpy as np
    from transformers import AutoTokenizer, TextIteratorStreamer

    yield tokenizer.add_tokens(["new_word"]), tokenizer.add_special_tokens({"pad_token": "<pad>"})
    yield len(tokenizer), tokenizer.vocab_size, repr(tokenizer.added_tokens_decoder)
    details = {"return_offsets_mapping": True, "return_special_tokens_mask": True}
    batch = tokenizer(TEXTS, padding=True, **details)
    yield dict(batch), batch.word_ids(0), batch.tokens(1), batch.char_to_token(0, 9)
    yield [tokenizer.batch_decode(batch["input_ids"], skip_special_tokens=s) for s in (True, False)]
    windows = {"truncation": "only_second", "max_length": 24, "stride": 4}
    batch = tokenizer("Who jumps?", TEXTS[1], return_overflowing_tokens=True, **windows, **details)
    yield dict(batch), batch.sequence_ids(1)
    yield dict(tokenizer(TEXTS[1].split(), is_split_into_words=True))
    yield tokenizer.tokenize(TEXTS[0], split_special_tokens=True)
    yield tokenizer.convert_tokens_to_string(tokenizer.tokenize(TEXTS[0]))
    yield copy.deepcopy(tokenizer).encode(TEXTS[0])
    tokenizer.chat_template = "{{ messages[0].role }}<pad>{{ messages[0].content }}"
    yield dict(tokenizer.apply_chat_template([{"role": "user", "content": TEXTS[0]}]))
    streamer = TextIteratorStreamer(tokenizer)
    for number in tokenizer.encode(TEXTS[0]):
        streamer.put(np.array([number]))
    streamer.end()
    yield list(streamer)
    tokenizer.save_pretrained(folder)
    saved = json.loads((folder / "tokenizer.json").read_bytes())
    yield hashlib.sha256(json.dumps(saved).encode()).hexdigest()
    yield AutoTokenizer.from_pretrained(folder).encode(TEXTS[0])
    if saved["model"]["type"] == "BPE":
        retrained = tokenizer.train_new_from_iterator([TEXTS], 320, show_progress=False)
        yield retrained.get_vocab(), retrained.encode(TEXTS[0])


def main(library, output, *folders):
    # Tokenizers do not need PyTorch, and importing it takes seconds.
    sys.modules["torch"] = None
    if library == "ours":
        aliases = {"tokenizers": _standins.names()["tokenizers"]}
        sys.meta_path.insert(0, _standins._AliasImporter(aliases))
    import tokenizers
    from transformers import AutoTokenizer

    results = {"library": tokenizers.__name__}
    for folder in map(Path, folders):
        steps = uses(AutoTokenizer.from_pretrained(folder), Path(output, folder.name))
        results |= {f"{folder.name} {index}": step for index, step in enumerate(steps)}
    Path(output, "results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
