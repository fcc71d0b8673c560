#!/usr/bin/env python3
"""Export a causal language model from Hugging Face to ONNX, with a cache that grows. Needs torch and transformers.

export_decoder.py HuggingFaceTB/SmolLM2-135M-Instruct FOLDER
"""

import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache


class WithFlatCache(torch.nn.Module):
    """Takes and gives each layer's keys and values as plain tensors."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.decoder = AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager", dtype=torch.float32)

    def forward(
        self, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> list[torch.Tensor]:
        cache = DynamicCache()
        for number, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, number)
        outputs = [self.decoder(ids, mask, positions, past_key_values=cache).logits]
        for layer in cache.layers:
            outputs += [layer.keys, layer.values]
        return outputs


def export(name: str, folder: Path) -> None:
    model = WithFlatCache(name).eval()
    config = model.decoder.config
    caches = [f"{kind}_{layer}" for layer in range(config.num_hidden_layers) for kind in ("keys", "values")]
    inputs = {
        "input_ids": (torch.zeros(2, 3, dtype=torch.int64), {1: "tokens"}),
        "attention_mask": (torch.ones(2, 8, dtype=torch.int64), {1: "total"}),
        "position_ids": (torch.zeros(2, 3, dtype=torch.int64), {1: "tokens"}),
    }
    for cache in caches:
        inputs[f"past_{cache}"] = (torch.zeros(2, config.num_key_value_heads, 5, config.head_dim), {2: "past"})
    folder.mkdir(exist_ok=True)
    torch.onnx.export(
        model,
        tuple(example for example, _ in inputs.values()),
        str(folder / "model.onnx"),
        input_names=list(inputs),
        output_names=["logits", *(f"present_{cache}" for cache in caches)],
        dynamic_axes={key: {0: "batch", **axes} for key, (_, axes) in inputs.items()},
        opset_version=17,
        dynamo=False,
    )
    AutoTokenizer.from_pretrained(name).backend_tokenizer.save(str(folder / "tokenizer.json"))


if __name__ == "__main__":
    with torch.no_grad():
        export(sys.argv[1], Path(sys.argv[2]))
