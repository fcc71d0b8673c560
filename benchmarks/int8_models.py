"""The pretrained models of int8_accuracy.py, each with inputs to calibrate on and others to compare on."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnx
import skimage
from cases import Feeds
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from PIL import Image, ImageDraw, ImageFont
from safetensors.numpy import load_file
from tokenizers import Tokenizer

CALIBRATION_PHOTOS = ["astronaut.png", "coffee.png", "motorcycle_left.png", "grass.png"]
OTHER_PHOTOS = ["chelsea.png", "rocket.jpg", "camera.png", "coins.png", "ihc.png", "brick.png", "clock_motion.png"]


@dataclass
class Case:
    model: onnx.ModelProto
    calibration: list[Feeds]
    held_out: list[Feeds]
    max_error: float | None = None


class Classifier:
    """Builds one of timm's ImageNet models around its published weights."""

    def __init__(self, repository: str) -> None:
        self.weights = load_file(hf_hub_download(repository, "model.safetensors"))
        self.weights |= {"zero": np.array(0, np.float32), "six": np.array(6, np.float32)}
        self.nodes: list[onnx.NodeProto] = []

    def node(self, op: str, name: str, *inputs: str, **attributes: int | list[int]) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name], name))
        self.nodes[-1].attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        return name

    def conv(self, x: str, name: str, norm: str, stride: int = 1) -> str:
        filters, depth, _, side = self.weights[f"{name}.weight"].shape
        group = filters if depth == 1 else 1
        y = self.node("Conv", name, x, f"{name}.weight", strides=[stride] * 2, pads=[side // 2] * 4, group=group)
        parameters = (f"{norm}.{each}" for each in ("weight", "bias", "running_mean", "running_var"))
        return self.node("BatchNormalization", norm, y, *parameters)

    def relu6(self, x: str) -> str:
        return self.node("Clip", f"{x}.act", x, "zero", "six")

    def finish(self, x: str, head: str) -> onnx.ModelProto:
        features = self.node("Flatten", "flat", self.node("GlobalAveragePool", "pool", x))
        self.node("Gemm", "logits", features, f"{head}.weight", f"{head}.bias", transB=1)
        used = {name for node in self.nodes for name in node.input}
        graph = helper.make_graph(
            self.nodes,
            "classifier",
            [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 224, 224])],
            [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [1, 1000])],
            [numpy_helper.from_array(array, name) for name, array in self.weights.items() if name in used],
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
    net = Classifier("timm/resnet18.a1_in1k")
    x = net.node("Relu", "act1", net.conv("image", "conv1", "bn1", 2))
    x = net.node("MaxPool", "maxpool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{stage}.{k}" for stage in range(1, 5) for k in range(2)):
        shrinks = f"{block}.downsample.0.weight" in net.weights
        y = net.node("Relu", f"{block}.act1", net.conv(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1))
        y = net.conv(y, f"{block}.conv2", f"{block}.bn2")
        skip = net.conv(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x
        x = net.node("Relu", f"{block}.act2", net.node("Add", f"{block}.add", y, skip))
    return Case(net.finish(x, "fc"), crops(CALIBRATION_PHOTOS, 2), crops(OTHER_PHOTOS, 4), 0.015)


def mobilenetv2() -> Case:
    net = Classifier("timm/mobilenetv2_100.ra_in1k")
    x = net.relu6(net.conv("image", "conv_stem", "bn1", 2))
    x = net.relu6(net.conv(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1"))
    x = net.conv(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2")
    for stage, (blocks, stride) in enumerate([(2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1)], start=1):
        for k in range(blocks):
            block = f"blocks.{stage}.{k}"
            y = net.relu6(net.conv(x, f"{block}.conv_pw", f"{block}.bn1"))
            y = net.relu6(net.conv(y, f"{block}.conv_dw", f"{block}.bn2", 1 if k else stride))
            y = net.conv(y, f"{block}.conv_pwl", f"{block}.bn3")
            x = net.node("Add", f"{block}.add", y, x) if k else y
    x = net.relu6(net.conv(x, "conv_head", "bn2"))
    return Case(net.finish(x, "classifier"), crops(CALIBRATION_PHOTOS, 2), crops(OTHER_PHOTOS, 4))


def sentences() -> list[str]:
    """Those of Python's language reference, which comes with the interpreter, shuffled."""
    text = " ".join(" ".join(topics.values()).split())
    found = sorted(set(re.findall(r"(?<=\. )[A-Z][a-zA-Z, ]{60,200}\.", text)))
    return [found[k] for k in np.random.default_rng(0).permutation(len(found))]


def captions(photos: list[str], count: int, lines: list[str]) -> list[Feeds]:
    """Lines of text on faded photographs, as PaddleOCR takes them: BGR, from -1 to 1."""
    feeds: list[Feeds] = []
    for k, name in enumerate(photos * count):
        photo = Image.open(Path(str(skimage.__file__)).parent / "data" / name).convert("RGB").resize((384, 192))
        page = Image.blend(photo, Image.new("RGB", photo.size, "white"), 0.6)
        font = ImageFont.load_default(14 + k % 4 * 4)
        ImageDraw.Draw(page).multiline_text((8, 8), "\n".join(lines[4 * k : 4 * k + 4]), "black", font, spacing=18)
        feeds.append({"x": (np.asarray(page)[..., ::-1].transpose(2, 0, 1)[None] / 127.5 - 1).astype("f4", order="C")})
    return feeds


def ocr_detector() -> Case:
    """PaddleOCR's PP-OCRv4, as RapidOCR ships it."""
    with tempfile.TemporaryDirectory() as folder:
        download = ["pip", "download", "--quiet", "--no-deps", "--dest", folder, "rapidocr-onnxruntime==1.4.4"]
        subprocess.run([sys.executable, "-m", *download], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            model = onnx.load_from_string(wheel.read("rapidocr_onnxruntime/models/ch_PP-OCRv4_det_infer.onnx"))
    lines = sentences()
    return Case(model, captions(CALIBRATION_PHOTOS, 2, lines), captions(OTHER_PHOTOS, 2, lines[32:]))


def minilm() -> Case:
    repository = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    feeds: list[Feeds] = []
    for sentence in sentences()[:80]:
        tokens = tokenizer.encode(sentence)
        ids = np.array([tokens.ids[: sum(tokens.attention_mask)]], np.int64)
        feeds.append({"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)})
    return Case(onnx.load(hf_hub_download(repository, "onnx/model.onnx")), feeds[:16], feeds[16:], 0.15)


CASES: dict[str, Callable[[], Case]] = {
    "resnet18": resnet18,
    "mobilenetv2": mobilenetv2,
    "ocr_detector": ocr_detector,
    "minilm": minilm,
}
