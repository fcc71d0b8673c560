"""A decoder with the shapes of Mistral 7B and seeded random weights in bf16, as such checkpoints are stored."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
from onnx import TensorProto, helper

TOKENS, HEAD, QUERIES_PER_KEY = 8, 64, 4
POOL = 2**22 + 15  # A prime, so that no two rows of a weight are alike.


@dataclass(frozen=True)
class Decoder:
    layers: int = 32
    width: int = 4096
    vocabulary: int = 32000

    def layer_shapes(self) -> dict[str, tuple[int, int]]:
        keys, inner = self.width // QUERIES_PER_KEY, self.width * 7 // 2
        attention = {"q": self.width, "k": keys, "v": keys, "o": self.width}
        shapes = {name: (self.width, size) for name, size in (attention | {"gate": inner, "up": inner}).items()}
        return shapes | {"down": (inner, self.width)}

    def parameters(self) -> int:
        return self.layers * sum(map(math.prod, self.layer_shapes().values())) + 2 * self.vocabulary * self.width


def bf16_bits(numbers: np.ndarray) -> np.ndarray:
    return (numbers.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


class WeightFile:
    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.random = np.random.default_rng(0)
        self.pool = self.random.standard_normal(POOL, np.float32)
        self.tensors: list[TensorProto] = []

    def add(self, name: str, shape: tuple[int, ...], numbers: np.ndarray) -> None:
        """The numbers repeat until they fill the shape."""
        count, bits = math.prod(shape), bf16_bits(numbers.ravel())
        tensor = TensorProto(name=name, data_type=TensorProto.BFLOAT16, dims=shape, data_location=TensorProto.EXTERNAL)
        for key, value in {"location": Path(self.file.name).name, "offset": self.file.tell()}.items():
            tensor.external_data.add(key=key, value=str(value))
        tensor.external_data.add(key="length", value=str(2 * count))
        for first in range(0, count, bits.size):
            self.file.write(bits[: count - first].data)
        self.tensors.append(tensor)

    def add_normal(self, name: str, shape: tuple[int, ...], deviation: float, mean: float = 0) -> None:
        drawn = np.roll(self.pool, self.random.integers(POOL))[: math.prod(shape)]
        self.add(name, shape, drawn * deviation + mean)


def layer_text(k: int, heads: int) -> str:
    keys = heads // QUERIES_PER_KEY
    return f"""
        a{k} = RMSNormalization(x{k}, attention_norm{k})
        q{k} = MatMul(a{k}, w_q{k})
        k{k} = MatMul(a{k}, w_k{k})
        v{k} = MatMul(a{k}, w_v{k})
        turned_q{k} = RotaryEmbedding<num_heads = {heads}>(q{k}, cos, sin)
        turned_k{k} = RotaryEmbedding<num_heads = {keys}>(k{k}, cos, sin)
        seen{k} = Attention<is_causal = 1, q_num_heads = {heads}, kv_num_heads = {keys}>(turned_q{k}, turned_k{k}, v{k})
        o{k} = MatMul(seen{k}, w_o{k})
        h{k} = Add(x{k}, o{k})
        m{k} = RMSNormalization(h{k}, mlp_norm{k})
        gate{k} = MatMul(m{k}, w_gate{k})
        up{k} = MatMul(m{k}, w_up{k})
        opening{k} = Sigmoid(gate{k})
        silu{k} = Mul(gate{k}, opening{k})
        gated{k} = Mul(silu{k}, up{k})
        down{k} = MatMul(gated{k}, w_down{k})
        x{k + 1} = Add(h{k}, down{k})"""


def write_decoder(decoder: Decoder, path: Path) -> None:
    """The weights go to a file beside it, whose name ends in .data."""
    width, layers = decoder.width, decoder.layers
    with path.with_suffix(".data").open("wb") as file:
        weights = WeightFile(file)
        angles = np.outer(np.arange(TOKENS), 10000.0 ** -np.linspace(0, 1, HEAD // 2, endpoint=False))
        weights.add("cos", (1, *angles.shape), np.cos(angles))
        weights.add("sin", (1, *angles.shape), np.sin(angles))
        weights.add_normal("embeddings", (decoder.vocabulary, width), 1)
        for k in range(layers):
            for name in ("attention_norm", "mlp_norm"):
                weights.add_normal(f"{name}{k}", (width,), 0.1, mean=1)
            for name, shape in decoder.layer_shapes().items():
                depth = 2 * layers if name in ("o", "down") else 1  # as GPT-2 starts its residual branches
                weights.add_normal(f"w_{name}{k}", shape, 1 / math.sqrt(shape[0] * depth))
        weights.add_normal("last_norm", (width,), 0.1, mean=1)
        weights.add_normal("head", (width, decoder.vocabulary), 1 / math.sqrt(width))
    graph = onnx.parser.parse_graph(f"""
        decoder (int32[1, {TOKENS}] tokens) => (float[1, {TOKENS}, {decoder.vocabulary}] logits) {{
            x0 = Gather(embeddings, tokens)
            {"".join(layer_text(k, width // HEAD) for k in range(layers))}
            last = RMSNormalization(x{layers}, last_norm)
            scores = MatMul(last, head)
            logits = Cast<to = {TensorProto.FLOAT}>(scores)
        }}""")
    graph.initializer.extend(weights.tensors)
    model = helper.make_model(graph, ir_version=11, opset_imports=[helper.make_opsetid("", 23)])
    path.write_bytes(model.SerializeToString())
