#!/usr/bin/env python3
"""Export the examples' models, with seeded random weights, and sample images into this folder. Needs PyTorch 2.9."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def block(inputs: int, outputs: int, stride: int, activation: nn.Module) -> nn.Sequential:
    norm = nn.BatchNorm2d(outputs, momentum=1.0)
    nn.init.uniform_(norm.weight, 0.5, 1.5)
    nn.init.normal_(norm.bias, std=0.2)
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), norm, activation)


class Classifier(nn.Module):
    """A stem, a residual block, and the three best of ten classes."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = block(3, 16, 2, nn.ReLU())
        self.residual = nn.Sequential(block(16, 24, 1, nn.SiLU()), block(24, 16, 1, nn.Identity()))
        self.head = nn.Sequential(block(16, 32, 2, nn.LeakyReLU(0.1)), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.scores = nn.Linear(32, 10)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        x = self.stem(image)
        best = self.scores(self.head(torch.relu(x + self.residual(x)))).topk(3)
        return best.values, best.indices


class MishFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:  # noqa: ANN401
        return nn.functional.mish(x)

    @staticmethod
    def symbolic(graph: Any, x: Any) -> Any:  # noqa: ANN401
        return graph.op("com.example::Mish", x).setType(x.type())


class CustomMish(nn.Module):
    """Is exported as the custom op com.example::Mish."""

    def forward(self, x: Tensor) -> Tensor:
        return MishFunction.apply(x)


class Encoder(nn.Module):
    """One layer of a transformer, with two heads."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(50, 16)
        self.query, self.key, self.value = (nn.Linear(16, 16) for _ in range(3))
        self.feed_forward = nn.Sequential(nn.LayerNorm(16), nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 16))

    def forward(self, input_ids: Tensor) -> Tensor:
        x = self.embedding(input_ids)
        batch, sequence, width = x.shape
        q, k, v = (layer(x).view(batch, sequence, 2, 8).transpose(1, 2) for layer in (self.query, self.key, self.value))
        weights = torch.softmax(q @ k.transpose(2, 3) / 8**0.5, -1)
        x = x + (weights @ v).transpose(1, 2).reshape(batch, sequence, width)
        return x + self.feed_forward(x)


def export(model: nn.Module, name: str, inputs: dict[str, Tensor], outputs: list[str], **options: Any) -> None:  # noqa: ANN401
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        Path(__file__).with_name(name),
        input_names=list(inputs),
        output_names=outputs,
        do_constant_folding=False,
        dynamo=False,
        **{"opset_version": 17} | options,
    )


def export_for_images(model: nn.Module, name: str, outputs: list[str], **options: Any) -> None:  # noqa: ANN401
    model(torch.randn(8, 3, 32, 32))  # gives the normalizations their statistics
    export(model, name, {"image": torch.randn(1, 3, 32, 32)}, outputs, **options)


if __name__ == "__main__":
    torch.manual_seed(0)
    export_for_images(Classifier(), "classifier.onnx", ["scores", "classes"])
    with_mish = nn.Sequential(block(3, 8, 2, CustomMish()), block(8, 4, 2, CustomMish()))
    export_for_images(with_mish, "mish.onnx", ["features"])

    segmenter = nn.Sequential(block(3, 8, 1, nn.ReLU()), block(8, 8, 1, nn.ReLU()), nn.Conv2d(8, 1, 1), nn.Sigmoid())
    pixels = {0: "batch", 2: "height", 3: "width"}
    export_for_images(segmenter, "segmenter.onnx", ["mask"], dynamic_axes={"image": pixels, "mask": pixels})

    tokens, ids = {0: "batch", 1: "sequence"}, {"input_ids": torch.randint(50, (2, 5))}
    axes = {"input_ids": tokens, "states": tokens}
    export(Encoder(), "encoder.onnx", ids, ["states"], opset_version=14, dynamic_axes=axes)

    np.save(Path(__file__).with_name("images.npy"), torch.randn(5, 3, 32, 32).half().numpy())
