#!/usr/bin/env python3
"""Export the examples' two models, with seeded random weights, into this folder. Needs PyTorch 2.9."""

from __future__ import annotations

from pathlib import Path
from typing import Any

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


def export(model: nn.Module, name: str, outputs: list[str]) -> None:
    model(torch.randn(8, 3, 32, 32))  # gives the normalizations their statistics
    torch.onnx.export(
        model.eval(),
        (torch.randn(1, 3, 32, 32),),
        Path(__file__).with_name(name),
        input_names=["image"],
        output_names=outputs,
        opset_version=17,
        do_constant_folding=False,
        dynamo=False,
    )


if __name__ == "__main__":
    torch.manual_seed(0)
    export(Classifier(), "classifier.onnx", ["scores", "classes"])
    export(nn.Sequential(block(3, 8, 2, CustomMish()), block(8, 4, 2, CustomMish())), "mish.onnx", ["features"])
