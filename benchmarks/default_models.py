#!/usr/bin/env python3
"""Make the benchmarks' default models in a new folder, each with inputs at two sizes.

Four are exported from PyTorch with seeded random weights, and one is downloaded from Hugging Face.
`./dev bench` runs this once, in an environment that has PyTorch, torchvision and transformers.
"""

from __future__ import annotations

import argparse
import shutil
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import no_telemetry  # noqa: F401
import torch
import torchvision
import transformers
from cases import save_data_set
from huggingface_hub import hf_hub_download

Tensors = dict[str, torch.Tensor]
Axes = dict[str, dict[int, str]]
PER_SAMPLE = {0: "batch"}
PER_TOKEN = {0: "batch", 1: "sequence"}


class Positional(torch.nn.Module):
    """The exporter wants a module from tensors to tensors."""

    def __init__(self, model: torch.nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs: torch.Tensor) -> object:
        return self.call(*inputs)


def vary_vectors(model: torch.nn.Module) -> None:
    """Biases and scales start as zeros and ones, which an optimizer could drop or share, unlike trained ones."""
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter += torch.empty_like(parameter).uniform_(-0.2, 0.2)


def save_inputs(case: Path, samples: list[Tensors]) -> None:
    for n, sample in enumerate(samples):
        save_data_set(case, n, {name: tensor.numpy() for name, tensor in sample.items()})


def export(case: Path, model: torch.nn.Module, samples: list[Tensors], axes: Axes, opset: int, fold: bool) -> None:
    """`axes` has the dynamic axes of every input and output."""
    torch.onnx.export(
        model.eval(),
        tuple(samples[0].values()),
        str(case / "model.onnx"),
        input_names=list(samples[0]),
        output_names=[name for name in axes if name not in samples[0]],
        dynamic_axes=axes,
        opset_version=opset,
        do_constant_folding=fold,
        dynamo=False,
    )
    save_inputs(case, samples)


def sentences() -> list[Tensors]:
    """For BERT's vocabulary. The first sentence of a batch is padded."""
    samples = []
    for shape in (2, 13), (3, 22):
        mask = torch.ones(shape, dtype=torch.int64)
        mask[0, -4:] = 0
        ids, segments = torch.randint(1000, 30000, shape), torch.randint(2, shape)
        samples.append({"input_ids": ids, "attention_mask": mask, "token_type_ids": segments})
    return samples


def export_classifier(case: Path, model: torch.nn.Module, opset: int) -> None:
    vary_vectors(model)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0  # the next batch sets its statistics
    model.train()(torch.randn(4, 3, 224, 224))
    samples = [{"image": torch.randn(batch, 3, 224, 224)} for batch in (2, 1)]
    export(case, model, samples, {"image": PER_SAMPLE, "logits": PER_SAMPLE}, opset=opset, fold=False)


def resnet50(case: Path) -> None:
    export_classifier(case, torchvision.models.resnet50(), opset=13)


def mobilenetv3(case: Path) -> None:
    export_classifier(case, torchvision.models.mobilenet_v3_large(), opset=14)


def bert_base(case: Path) -> None:
    model = transformers.BertModel(transformers.BertConfig(attn_implementation="eager"))
    vary_vectors(model)
    samples = sentences()

    def encode(*inputs: torch.Tensor) -> object:
        return model(**dict(zip(samples[0], inputs, strict=True))).to_tuple()

    axes = dict.fromkeys([*samples[0], "last_hidden_state"], PER_TOKEN) | {"pooler_output": PER_SAMPLE}
    export(case, Positional(model, encode), samples, axes, opset=14, fold=True)


def llama_deep(case: Path) -> None:
    """As deep as Llama 3 8B, with its cache as inputs and outputs, but so narrow that the nodes take the time."""
    config = transformers.LlamaConfig(
        num_hidden_layers=32,
        hidden_size=96,
        intermediate_size=256,
        num_attention_heads=6,
        num_key_value_heads=2,
        vocab_size=256,
        max_position_embeddings=64,
        initializer_range=0.1,  # with less, attention is so even that a wrong rotation would hardly show
        attn_implementation="sdpa",
    )
    model = transformers.LlamaForCausalLM(config)
    vary_vectors(model)
    entries = [f"{layer}.{half}" for layer in range(config.num_hidden_layers) for half in ("key", "value")]

    def sample(batch: int, past: int, new: int) -> Tensors:
        mask = torch.ones(batch, past + new, dtype=torch.int64)
        mask[0, 0] = 0
        cached = batch, config.num_key_value_heads, past, config.head_dim
        return {
            "input_ids": torch.randint(config.vocab_size, (batch, new)),
            "attention_mask": mask,
            "position_ids": torch.arange(past, past + new).repeat(batch, 1),
        } | {f"past_key_values.{entry}": torch.randn(cached) for entry in entries}

    def decode(ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor) -> object:
        pairs = list(zip(past[::2], past[1::2], strict=True))
        cache = transformers.DynamicCache(pairs)
        for layer, pair in zip(cache.layers, pairs, strict=True):
            layer.keys, layer.values = pair  # or the graph would append each to an empty tensor first
        logits = model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache, use_cache=True).logits
        return [logits, *(half for layer in cache.layers for half in (layer.keys, layer.values))]

    axes = dict.fromkeys(["input_ids", "position_ids", "logits"], PER_TOKEN)
    axes["attention_mask"] = {0: "batch", 1: "total_sequence"}
    for entry in entries:
        axes[f"past_key_values.{entry}"] = {0: "batch", 2: "past_sequence"}
        axes[f"present.{entry}"] = {0: "batch", 2: "total_sequence"}
    export(case, Positional(model, decode), [sample(2, 5, 7), sample(3, 10, 1)], axes, opset=17, fold=True)


def minilm(case: Path) -> None:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), case / "model.onnx")
    save_inputs(case, sentences())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")  # the tracer warns of every size that Python code looks at
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, torch.no_grad():
        unfinished = Path(scratch, "models")
        for make in minilm, llama_deep, resnet50, mobilenetv3, bert_base:
            print(f"making {folder / make.__name__}", flush=True)
            (case := unfinished / make.__name__).mkdir(parents=True)
            torch.manual_seed(0)
            make(case)
        unfinished.rename(folder)


if __name__ == "__main__":
    main()
