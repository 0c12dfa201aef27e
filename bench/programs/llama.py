"""Decoding by a model of Llama's form with seeded weights, written as transformers writes it."""

from __future__ import annotations

from typing import Any

import numpy as np

import torch
from bench.programs.kit import Trial, parameter
from bench.programs.operations import DEVICE, on_device, synchronize, tensor_digest

F = torch.nn.functional


class Llama:
    def __init__(
        self,
        width: int,
        hidden: int,
        layers: int,
        heads: int,
        shared_heads: int,
        vocabulary: int,
        dtype: str,
    ) -> None:
        self.layers, self.depth, self.dtype = layers, width // heads, getattr(torch, dtype)
        block = {
            "ln1": (width,),
            "q": (width, width),
            "k": (shared_heads * self.depth, width),
            "v": (shared_heads * self.depth, width),
            "out": (width, width),
            "ln2": (width,),
            "gate": (hidden, width),
            "up": (hidden, width),
            "down": (width, hidden),
        }
        shapes = {f"blocks.{i}.{name}": s for i in range(layers) for name, s in block.items()}
        shapes |= {"tokens": (vocabulary, width), "ln": (width,)}
        self.weights = {
            name: on_device(parameter(f"{name}.weight", shape)).to(self.dtype)
            for name, shape in shapes.items()
        }

    def norm(self, name: str, x: Any) -> Any:
        wide = x.float()
        wide = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)
        return self.weights[name] * wide.to(self.dtype)

    def block(self, name: str, x: Any, cos: Any, sin: Any, cache: dict[str, Any]) -> Any:
        def linear(part: str, given: Any) -> Any:
            return F.linear(given, self.weights[f"{name}.{part}"])

        def turned(heads: Any) -> Any:
            first, second = heads[..., : self.depth // 2], heads[..., self.depth // 2 :]
            return heads * cos + torch.cat((-second, first), -1) * sin

        normed = self.norm(f"{name}.ln1", x)
        q, k, v = (
            linear(each, normed).view(1, 1, -1, self.depth).transpose(1, 2) for each in "qkv"
        )
        q, k = turned(q), turned(k)
        if name in cache:
            k, v = torch.cat([cache[name][0], k], 2), torch.cat([cache[name][1], v], 2)
        cache[name] = k, v
        attended = F.scaled_dot_product_attention(q, k, v, enable_gqa=True)
        x = x + linear("out", attended.transpose(1, 2).reshape(x.shape))
        normed = self.norm(f"{name}.ln2", x)
        return x + linear("down", F.silu(linear("gate", normed)) * linear("up", normed))

    def generate(self, cosines: Any, sines: Any) -> Any:
        """Each choice is read, but fixed tokens are fed, since rounding could change a choice."""
        cache: dict[str, Any] = {}
        with torch.no_grad():
            for position in range(len(cosines)):
                token = torch.tensor([[position + 1]], device=DEVICE)
                x, cos, sin = (
                    F.embedding(token, self.weights["tokens"]),
                    cosines[position],
                    sines[position],
                )
                for layer in range(self.layers):
                    x = self.block(f"blocks.{layer}", x, cos, sin, cache)
                logits = F.linear(self.norm("ln", x), self.weights["tokens"])
                logits.argmax(-1).item()
        return logits


def llama(tokens: int, **architecture: Any) -> Trial:
    model = Llama(**architecture)
    angles = np.outer(range(tokens), 1e4 ** -(np.arange(0, model.depth, 2) / model.depth))
    turns = [
        on_device(np.tile(f(angles), 2).astype(np.float32)).to(model.dtype)
        for f in (np.cos, np.sin)
    ]
    return Trial(lambda: model.generate(*turns), synchronize, lambda x: tensor_digest(x.float()))
