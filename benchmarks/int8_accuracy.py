#!/usr/bin/env python3
"""Compare opmap's int8 with onnxruntime.quantization on pretrained ResNet-18 and MiniLM, and try the error budget.

    int8_accuracy.py OPMAP [MODEL...]

Both quantize the same f32 model from the same calibration data, and ONNX Runtime runs all results on other inputs.
Exit status 0: opmap's mean cosine is at least that of quantize_static, and the error budget is met.
It needs the packages of int8_requirements.txt, and downloads the models from Hugging Face.
"""

from __future__ import annotations

import argparse
import json
import logging
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics

import no_telemetry  # noqa: F401
import numpy as np
import onnx
import skimage
from cases import Feeds
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime import quantization
from PIL import Image
from safetensors.numpy import load_file
from sessions import open_session
from tokenizers import Tokenizer

Reals = NDArray[np.float64]
LAYERS = ["Conv", "Gemm", "MatMul"]
CALIBRATION_PHOTOS = ["astronaut.png", "coffee.png", "motorcycle_left.png", "grass.png"]
OTHER_PHOTOS = ["chelsea.png", "rocket.jpg", "camera.png", "coins.png", "ihc.png", "brick.png", "clock_motion.png"]


@dataclass
class Case:
    model: onnx.ModelProto
    calibration: list[Feeds]
    held_out: list[Feeds]
    max_error: float


def resnet18_graph(weights: dict[str, NDArray[np.generic]]) -> onnx.ModelProto:
    nodes: list[onnx.NodeProto] = []

    def node(op: str, name: str, *inputs: str, **attributes: int | list[int]) -> str:
        nodes.append(helper.make_node(op, inputs, [name], name))
        nodes[-1].attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        return name

    def conv(x: str, name: str, norm: str, stride: int = 1) -> str:
        pad = weights[f"{name}.weight"].shape[-1] // 2
        y = node("Conv", name, x, f"{name}.weight", strides=[stride] * 2, pads=[pad] * 4)
        parameters = (f"{norm}.{each}" for each in ("weight", "bias", "running_mean", "running_var"))
        return node("BatchNormalization", norm, y, *parameters)

    x = node("Relu", "act1", conv("image", "conv1", "bn1", 2))
    x = node("MaxPool", "maxpool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{stage}.{k}" for stage in range(1, 5) for k in range(2)):
        shrinks = f"{block}.downsample.0.weight" in weights
        y = node("Relu", f"{block}.act1", conv(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1))
        y = conv(y, f"{block}.conv2", f"{block}.bn2")
        skip = conv(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x
        x = node("Relu", f"{block}.act2", node("Add", f"{block}.add", y, skip))
    node("Gemm", "fc", node("Flatten", "flat", node("GlobalAveragePool", "pool", x)), "fc.weight", "fc.bias", transB=1)
    graph = helper.make_graph(
        nodes,
        "resnet18",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 224, 224])],
        [helper.make_tensor_value_info("fc", onnx.TensorProto.FLOAT, [1, 1000])],
        [numpy_helper.from_array(array, name) for name, array in weights.items() if array.dtype == np.float32],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def crops(photos: list[str], count: int) -> list[Feeds]:
    """Random squares of scikit-image's photographs, normalized as for ImageNet."""
    rng = np.random.default_rng(0)
    feeds: list[Feeds] = []
    for name in photos:
        photo = Image.open(Path(str(skimage.__file__)).parent / "data" / name).convert("RGB")
        for _ in range(count):
            side = int(min(photo.size) * rng.uniform(0.6, 1))
            left, top = (int(rng.integers(0, size - side + 1)) for size in photo.size)
            pixels = np.asarray(photo.crop((left, top, left + side, top + side)).resize((224, 224))) / 255
            image = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
            feeds.append({"image": image.transpose(2, 0, 1)[None].astype(np.float32, order="C")})
    return feeds


def resnet18() -> Case:
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    return Case(resnet18_graph(weights), crops(CALIBRATION_PHOTOS, 2), crops(OTHER_PHOTOS, 4), 0.015)


def minilm() -> Case:
    """The sentences are those of Python's language reference, which comes with the interpreter."""
    repository = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    text = " ".join(" ".join(topics.values()).split())
    sentences = sorted(set(re.findall(r"(?<=\. )[A-Z][a-zA-Z, ]{60,200}\.", text)))
    feeds: list[Feeds] = []
    for k in np.random.default_rng(0).permutation(len(sentences))[:80]:
        tokens = tokenizer.encode(sentences[k])
        ids = np.array([tokens.ids[: sum(tokens.attention_mask)]], np.int64)
        feeds.append({"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)})
    return Case(onnx.load(hf_hub_download(repository, "onnx/model.onnx")), feeds[:16], feeds[16:], 0.15)


CASES: dict[str, Callable[[], Case]] = {"resnet18": resnet18, "minilm": minilm}


def outputs(model: Path, inputs: list[Feeds]) -> list[Reals]:
    """Without optimizations, so that the figures are those of the files and not of one CPU's integer kernels."""
    session = open_session(model)
    return [session.run(None, feeds)[0].astype(np.float64).ravel() for feeds in inputs]


def cosines(got: list[Reals], expected: list[Reals]) -> list[float]:
    return [float(a @ b / np.linalg.norm(a) / np.linalg.norm(b)) for a, b in zip(got, expected, strict=True)]


def worst_error(got: list[Reals], expected: list[Reals]) -> float:
    return max(float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a, b in zip(got, expected, strict=True))


class Reader:
    """What quantize_static takes for calibration data."""

    def __init__(self, inputs: list[Feeds]) -> None:
        self.left = iter(inputs)

    def get_next(self) -> Feeds | None:
        return next(self.left, None)


def quantize_by_peer(source: Path, target: Path, inputs: list[Feeds], float_results: list[str]) -> None:
    """With Relu among the ops, it too takes a Conv's range after the activation."""
    quantization.quantize_static(
        source,
        target,
        Reader(inputs),
        quant_format=quantization.QuantFormat.QDQ,
        op_types_to_quantize=[*LAYERS, "Relu"],
        per_channel=True,
        extra_options={"MatMulConstBOnly": True, "OpTypesToExcludeOutputQuantization": float_results},
    )


def compare(opmap: str, case: Case, folder: Path) -> bool:
    original, wide, result, samples = (folder / name for name in ("in.onnx", "f32.onnx", "out.onnx", "samples"))
    onnx.save(case.model, original)
    for k, feeds in enumerate(case.calibration):
        (samples / str(k)).mkdir(parents=True)
        for name, array in feeds.items():
            np.save(samples / str(k) / f"{name}.npy", array)
    expected = outputs(original, case.held_out)

    def convert(source: Path, target: Path, *words: object) -> int:
        """Returns the number of layers that the error budget keeps in f32."""
        command = [opmap, "convert", source, "-o", target, "--json", *words]
        report = json.loads(subprocess.run(list(map(str, command)), check=True, capture_output=True).stdout)
        return sum(kept["sensitivity"] is not None for kept in report["kept_wide"])

    def score(label: str) -> float:
        got = outputs(result, case.held_out)
        found = cosines(got, expected)
        figures = f"{np.mean(found):11.5f} {min(found):12.5f} {worst_error(got, expected):11.4f}"
        print(f"  {label:44} {figures} {result.stat().st_size / 1e6:6.1f}", flush=True)
        return float(np.mean(found))

    convert(original, wide, "--opset", 13)  # the peer too gets its BatchNorms folded
    print(f"  {'':44} mean cosine least cosine worst error     MB")
    quantize_by_peer(wide, result, case.calibration, [])
    peer = score("quantize_static")
    quantize_by_peer(wide, result, case.calibration, ["Gemm", "MatMul"])
    score("quantize_static, Gemm and MatMul results f32")
    int8 = ["--precision", "int8", "--calibration", samples]
    convert(wide, result, *int8)
    own = score("opmap")
    start = time.monotonic()
    kept = convert(wide, result, *int8, "--max-error", case.max_error)
    seconds = time.monotonic() - start
    score(f"opmap --max-error {case.max_error}")
    error = worst_error(outputs(result, case.calibration), outputs(original, case.calibration))
    print(
        f"  the budget kept {kept} layers in f32, in {seconds:.0f} s; on the calibration data the error is {error:.4f}"
    )
    return own >= peer and error <= case.max_error


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("opmap")
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"{' or '.join(CASES)}; by default both")
    args = parser.parse_args()
    if unknown := set(args.models) - set(CASES):
        parser.error(f"there is no model {unknown.pop()}")
    logging.disable(logging.WARNING)  # quantize_static advises its own preprocessing
    passed = []
    for name in args.models or CASES:
        case = CASES[name]()
        print(f"{name}: {len(case.calibration)} inputs to calibrate, {len(case.held_out)} others to compare")
        with tempfile.TemporaryDirectory() as scratch:
            passed.append(compare(args.opmap, case, Path(scratch)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
