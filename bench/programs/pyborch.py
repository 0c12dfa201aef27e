"""The same PyTorch programs on pyborch, with the scopes and recording that its docs advise."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from bench.programs.kit import Trial

# The shared programs import `torch`, so the alias comes before them.
torch: Any = sys.modules.setdefault("torch", importlib.import_module("borch_webgpu"))
operations = importlib.import_module("bench.programs.operations")


def operate(**size: Any) -> Trial:
    operation = operations.operation(**size)
    recorded: dict[str, Any] = {}

    # `compiled` would hoist an operation on constant inputs out of its replay.
    def step() -> Any:
        if recorded:
            recorded["capture"].replay()
        else:
            with torch.capture() as capture, torch.no_grad():
                recorded["output"] = operation()
            capture.fuse()
            recorded["capture"] = capture
        return recorded["output"]

    return Trial(step, _read_one(), operations.tensor_digest)


def train(**size: Any) -> Trial:
    training = importlib.import_module("bench.programs.training")
    train_on, x, y = training.set_up(**size)

    def scoped(x: Any, y: Any) -> Any:
        with torch.scope() as scope:
            return scope.keep(train_on(x, y))

    compiled = torch.compiled(scoped)

    def step() -> float:
        return float(compiled(x, y).item())

    return Trial(step, result=training.loss_check(step))


def decode(tokens: int, **architecture: int) -> Trial:
    """The cache has a fixed length and a mask, so that one recording serves every token."""
    decoding = importlib.import_module("bench.programs.decoding")
    decoder = decoding.Decoder(**architecture)
    # With its `F.linear` given a bias, the logits were wrong, so the bias is added apart.
    decoder.linear = lambda name, x: (
        decoding.F.linear(x, decoder.weights[f"{name}.weight"]) + decoder.weights[f"{name}.bias"]
    )
    shape = (1, decoder.heads, tokens, decoder.width // decoder.heads)
    cache = [[torch.zeros(*shape) for _ in "kv"] for _ in range(decoder.layers)]
    slots = torch.arange(tokens).float().reshape(1, 1, tokens, 1)

    def next_token(token: Any, position: Any) -> Any:
        newest = (slots == position.float()).float()
        mask = (slots > position.float()).float().reshape(1, 1, 1, tokens) * -1e9

        def attend(layer: int, q: Any, *fresh: Any) -> Any:
            for held, part in zip(cache[layer], fresh, strict=True):
                held.copy_(held * (1 - newest) + part * newest)
            return decoding.F.scaled_dot_product_attention(q, *cache[layer], attn_mask=mask)

        with torch.no_grad():
            logits = decoder.logits(token, position, attend)
            return logits, logits.argmax(1)

    compiled = torch.compiled(next_token)

    def step() -> Any:
        token = decoding.FIRST_TOKEN
        for position in range(tokens):
            logits, choice = compiled(torch.tensor([token]), torch.tensor([position]))
            token = int(choice.item())
        return logits

    return Trial(step, result=operations.tensor_digest)


def _read_one() -> Any:
    """The queue is in order, so a read waits for all work before it."""
    one = torch.ones(1)
    return lambda: (one + one).item()
