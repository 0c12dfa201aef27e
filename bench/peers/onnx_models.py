"""The graphs that ONNX Runtime Web runs, with the fused operators of its own optimizer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from onnx import TensorProto, helper

_FUSED = {
    "MultiHeadAttention",
    "FastGelu",
    "GroupQueryAttention",
    "QuickGelu",
    "SkipSimplifiedLayerNormalization",
}
_CONTEXT = 1024


class _Graph:
    def __init__(self, dtype: str = "float32") -> None:
        self.kind = TensorProto.FLOAT16 if dtype == "float16" else TensorProto.FLOAT
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.initializers: list[Any] = []

    def input(self, name: str, shape: Sequence[int | str], kind: int = 0) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind or self.kind, shape))
        return name

    def constant(self, value: float) -> str:
        name = f"constant{len(self.initializers)}"
        self.initializers.append(helper.make_tensor(name, TensorProto.FLOAT, [], [value]))
        return name

    def axis(self, index: int) -> str:
        self.initializers.append(helper.make_tensor("axis", TensorProto.INT64, [1], [index]))
        return "axis"

    def weight(self, name: str, *shape: int) -> str:
        tensor = TensorProto(name=name, data_type=self.kind, dims=shape)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=name)
        self.initializers.append(tensor)
        return name

    def node(self, kind: str, *inputs: str, to: Sequence[str] = (), **attributes: Any) -> str:
        outputs = to or [f"node{len(self.nodes)}"]
        domain = "com.microsoft" if kind in _FUSED else ""
        self.nodes.append(helper.make_node(kind, inputs, outputs, domain=domain, **attributes))
        return outputs[0]

    def serialize(self, outputs: Sequence[str]) -> bytes:
        kinds = {name: TensorProto.INT64 if name == "choice" else self.kind for name in outputs}
        typed = [helper.make_tensor_value_info(name, kind, None) for name, kind in kinds.items()]
        graph = helper.make_graph(self.nodes, "bench", self.inputs, typed, self.initializers)
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
        )


def build(entry: str, size: dict[str, Any]) -> bytes:
    builders: dict[str, Callable[..., bytes]] = {
        "operate": _operation,
        "decode": _decoder,
        "llama": _llama,
    }
    return builders[entry](**size)


def _operation(
    kind: str, shape: Sequence[int], other: Sequence[int] = (), dtype: str = "float32"
) -> bytes:
    graph = _Graph(dtype)
    node, constant = graph.node, graph.constant
    x = graph.input("x", shape)
    if kind == "matmul":
        node("MatMul", x, graph.input("b", other))
    elif other:
        left = kind == "matmul_left_transposed"
        node("Gemm", x, graph.input("b", other), transA=int(left), transB=int(not left))
    elif kind == "elementwise":
        gate = node("Tanh", node("Add", node("Mul", x, constant(0.5)), constant(0.25)))
        excess = node("Mul", node("Relu", node("Sub", x, constant(1))), constant(2))
        node("Add", node("Mul", gate, x), excess)
    elif kind == "sum":
        node("ReduceSum", x, keepdims=0)
    elif kind in ("row_sums", "column_sums"):
        node("ReduceSum", x, graph.axis(int(kind == "row_sums")), keepdims=0)
    elif kind == "softmax":
        node("Softmax", x)
    else:
        node(
            "LayerNormalization", x, *(graph.input(name, shape[-1:]) for name in ("weight", "bias"))
        )
    graph.nodes[-1].output[0] = "output"
    return graph.serialize(["output"])


def _decoder(tokens: int, width: int, layers: int, heads: int, vocabulary: int) -> bytes:
    graph = _Graph()
    node, weight = graph.node, graph.weight

    def linear(name: str, x: str, inputs: int, outputs: int) -> str:
        product = node("MatMul", x, weight(f"{name}.weight", inputs, outputs))
        return node("Add", product, weight(f"{name}.bias", outputs))

    def norm(name: str, x: str) -> str:
        gain, bias = weight(f"{name}.weight", width), weight(f"{name}.bias", width)
        return node("LayerNormalization", x, gain, bias)

    def embedding(name: str, rows: int) -> str:
        index = graph.input(name, [1, 1], TensorProto.INT32)
        return node("Gather", weight(f"{name}s.weight", rows, width), index)

    x = node("Add", embedding("token", vocabulary), embedding("position", _CONTEXT))
    outputs = ["choice", "logits"]
    for layer in range(layers):
        name = f"blocks.{layer}"
        parts = [f"{name}.{part}" for part in "qkv"]
        mixed = linear(f"{name}.qkv", norm(f"{name}.ln1", x), width, 3 * width)
        node("Split", mixed, to=parts, axis=2, num_outputs=3)
        shape: list[int | str] = [1, heads, "past", width // heads]
        past = [graph.input(f"{part}{layer}", shape) for part in ("key", "value")]
        results = [f"{name}.attended", *(f"present_{part}" for part in past)]
        node("MultiHeadAttention", *parts, "", "", "", *past, to=results, num_heads=heads)
        outputs += results[1:]
        x = node("Add", x, linear(f"{name}.out", results[0], width, width))
        hidden = node("FastGelu", linear(f"{name}.up", norm(f"{name}.ln2", x), width, 4 * width))
        x = node("Add", x, linear(f"{name}.down", hidden, 4 * width, width))
    node("MatMul", norm("ln", x), weight("head", width, vocabulary), to=["logits"])
    node("ArgMax", "logits", to=["choice"], axis=2)
    return graph.serialize(outputs)


def _llama(
    tokens: int,
    width: int,
    hidden: int,
    layers: int,
    heads: int,
    shared_heads: int,
    vocabulary: int,
    dtype: str,
) -> bytes:
    graph, depth = _Graph(dtype), width // heads
    node, weight = graph.node, graph.weight

    def linear(name: str, x: str, inputs: int, outputs: int) -> str:
        return node("MatMul", x, weight(name, inputs, outputs))

    def add_and_norm(name: str, x: str, change: str) -> tuple[str, str]:
        results = [f"{name}.normed", "", "", f"{name}.sum"]
        gain = weight(name, width)
        node("SkipSimplifiedLayerNormalization", x, change, gain, to=results, epsilon=1e-5)
        return results[3], results[0]

    x = node(
        "Gather",
        weight("tokens", vocabulary, width),
        graph.input("token", [1, 1], TensorProto.INT32),
    )
    lengths = (
        graph.input("position", [1], TensorProto.INT32),
        graph.input("length", [], TensorProto.INT32),
    )
    turns = [weight(name, tokens, depth // 2) for name in ("cosines", "sines")]
    normed = node("SimplifiedLayerNormalization", x, weight("blocks.0.ln1", width), epsilon=1e-5)
    outputs = ["choice", "logits"]
    for layer in range(layers):
        name = f"blocks.{layer}"
        counts = {"q": heads, "k": shared_heads, "v": shared_heads}
        parts = [linear(f"{name}.{part}", normed, width, n * depth) for part, n in counts.items()]
        past = [
            graph.input(f"{part}{layer}", [1, shared_heads, "past", depth])
            for part in ("key", "value")
        ]
        results = [f"{name}.attended", *(f"present_{part}" for part in past)]
        options = {"num_heads": heads, "kv_num_heads": shared_heads, "do_rotary": 1}
        node("GroupQueryAttention", *parts, *past, *lengths, *turns, to=results, **options)
        outputs += results[1:]
        x, normed = add_and_norm(f"{name}.ln2", x, linear(f"{name}.out", results[0], width, width))
        gate = node("QuickGelu", linear(f"{name}.gate", normed, width, hidden), alpha=1.0)
        gated = node("Mul", gate, linear(f"{name}.up", normed, width, hidden))
        following = f"blocks.{layer + 1}.ln1" if layer + 1 < layers else "ln"
        x, normed = add_and_norm(following, x, linear(f"{name}.down", gated, hidden, width))
    node("MatMul", normed, weight("head", width, vocabulary), to=["logits"])
    node("ArgMax", "logits", to=["choice"], axis=2)
    return graph.serialize(outputs)
