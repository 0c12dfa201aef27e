"""Greedy decoding with a key-value cache, by a model of GPT-2's form with seeded weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from bench.programs.kit import Trial, parameter
from bench.programs.operations import DEVICE, on_device, synchronize, tensor_digest

F = torch.nn.functional
FIRST_TOKEN = 1
_CONTEXT = 1024


class Decoder:
    def __init__(self, width: int, layers: int, heads: int, vocabulary: int) -> None:
        self.width, self.layers, self.heads = width, layers, heads
        shapes: dict[str, tuple[int, ...]]
        shapes = {"tokens.weight": (vocabulary, width), "positions.weight": (_CONTEXT, width)}
        block = {
            "ln1": (width,),
            "qkv": (3 * width, width),
            "out": (width, width),
            "ln2": (width,),
            "up": (4 * width, width),
            "down": (width, 4 * width),
        }
        modules = {f"blocks.{i}.{name}": s for i in range(layers) for name, s in block.items()}
        for name, shape in {**modules, "ln": (width,)}.items():
            shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
        self.weights = {name: on_device(parameter(name, shape)) for name, shape in shapes.items()}

    def linear(self, name: str, x: Any) -> Any:
        return F.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def norm(self, name: str, x: Any) -> Any:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return F.layer_norm(x, (self.width,), weight, bias)

    def logits(self, token: Any, position: Any, attend: Callable[..., Any]) -> Any:
        table = self.weights["tokens.weight"]
        x = F.embedding(token, table) + F.embedding(position, self.weights["positions.weight"])
        for layer in range(self.layers):
            name = f"blocks.{layer}"
            mixed = self.linear(f"{name}.qkv", self.norm(f"{name}.ln1", x))
            parts = (part.reshape(1, self.heads, 1, -1) for part in mixed.split(self.width, dim=1))
            x = x + self.linear(f"{name}.out", attend(layer, *parts).reshape(1, self.width))
            hidden = self.linear(f"{name}.up", self.norm(f"{name}.ln2", x))
            x = x + self.linear(f"{name}.down", F.gelu(hidden, approximate="tanh"))
        return F.linear(self.norm("ln", x), table)

    def generate(self, tokens: int) -> Any:
        """Returns the last logits, which depend on every token chosen before."""
        cache: dict[int, Any] = {}

        def attend(layer: int, q: Any, k: Any, v: Any) -> Any:
            if layer in cache:
                k, v = torch.cat([cache[layer][0], k], 2), torch.cat([cache[layer][1], v], 2)
            cache[layer] = k, v
            return F.scaled_dot_product_attention(q, k, v)

        token = FIRST_TOKEN
        with torch.no_grad():
            for position in range(tokens):
                ids = torch.tensor([token], device=DEVICE)
                logits = self.logits(ids, torch.tensor([position], device=DEVICE), attend)
                token = int(logits.argmax(1).item())
        return logits


def decode(tokens: int, **architecture: int) -> Trial:
    decoder = Decoder(**architecture)
    return Trial(lambda: decoder.generate(tokens), synchronize, tensor_digest)
