#!/usr/bin/env python3
"""Compare opmap's int8 with its peers' on pretrained models, and try the error budget.

    int8_accuracy.py OPMAP PYTHON_WITH_ONNX2TF [MODEL...]

All quantize the same f32 model from the same calibration data. ONNX Runtime and LiteRT run the results on other inputs.
Exit status 0: opmap's mean cosine is at least that of quantize_static for QDQ files, and that of onnx2tf with
ai-edge-quantizer for .tflite files; and the error budget is met.
It needs the packages of int8_requirements.txt, and downloads the models.
"""

from __future__ import annotations

import argparse
import json
import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import no_telemetry  # noqa: F401
import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from ai_edge_quantizer import qtyping, quantizer, recipe
from cases import Feeds
from int8_models import CASES, Case
from litert import convert_by_peer
from numpy.typing import NDArray
from onnxruntime import quantization
from sessions import open_session

Reals = NDArray[np.float64]
LAYERS = ["Conv", "ConvTranspose", "Gemm", "MatMul"]
UNBOUNDED = "--max-error", "inf"  # Like the peers, opmap is to quantize every layer and refuse nothing.


def channels_last(feeds: Feeds) -> Feeds:
    return {name: np.ascontiguousarray(np.moveaxis(x, 1, 3)) for name, x in feeds.items()}


def litert_output(interpreter: Interpreter, feeds: Feeds) -> Reals:
    """The models have one input, and one output whose order is the same in both layouts."""
    (x,), (port,), (result,) = (
        channels_last(feeds).values(),
        interpreter.get_input_details(),
        interpreter.get_output_details(),
    )
    if port["dtype"] == np.int8:
        scale, zero = port["quantization"]
        x = np.clip(np.round(x / scale) + zero, -128, 127).astype(np.int8)
    interpreter.set_tensor(port["index"], x)
    interpreter.invoke()
    scale, zero = result["quantization"] if result["dtype"] == np.int8 else (1, 0)
    y: Reals = (interpreter.get_tensor(result["index"]).astype(np.float64).ravel() - zero) * scale
    return y


def outputs(model: Path, inputs: list[Feeds]) -> list[Reals]:
    """ONNX Runtime does not optimize, so that the figures are those of the files and not of one CPU's kernels."""
    if model.suffix == ".tflite":
        # XNNPACK crashes on the peer's OCR detector.
        interpreter = Interpreter(
            str(model), experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        )
        interpreter.allocate_tensors()
        return [litert_output(interpreter, feeds) for feeds in inputs]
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


class Comparison:
    def __init__(self, opmap: str, case: Case, folder: Path) -> None:
        self.opmap, self.case, self.folder = opmap, case, folder
        self.original, self.wide = folder / "in.onnx", folder / "f32.onnx"
        self.int8 = ["--precision", "int8", "--calibration", str(folder / "samples")]
        onnx.save(case.model, self.original)
        (folder / "samples").mkdir()
        for k, feeds in enumerate(case.calibration):
            np.savez(folder / "samples" / f"{k:02}.npz", allow_pickle=False, **feeds)
        self.expected = outputs(self.original, case.held_out)
        images = {name: x.shape for name, x in case.calibration[0].items() if x.ndim == 4}
        self.has_images = bool(images)
        shapes = [f"--input-shape={name}={','.join(map(str, shape))}" for name, shape in images.items()]
        self.convert(self.original, self.wide, "--opset", "13", *shapes)  # the peers too get their BatchNorms folded

    def convert(self, source: Path, result: Path, *words: str) -> int:
        """Returns the number of layers that the error budget keeps in f32."""
        done = subprocess.run(
            [self.opmap, "convert", source, "-o", result, "--json", *words], check=True, stdout=subprocess.PIPE
        )
        return sum(kept["sensitivity"] is not None for kept in json.loads(done.stdout)["kept_wide"])

    def score(self, label: str, result: Path) -> float:
        got = outputs(result, self.case.held_out)
        found = cosines(got, self.expected)
        figures = f"{np.mean(found):11.5f} {min(found):12.5f} {worst_error(got, self.expected):11.4f}"
        print(f"  {label:44} {figures} {result.stat().st_size / 1e6:6.1f}", flush=True)
        return float(np.mean(found))

    def quantize_static(self, label: str, ops: list[str] | None) -> float:
        result = self.folder / "peer.onnx"
        quantization.quantize_static(
            self.wide,
            result,
            Reader(self.case.calibration),
            quant_format=quantization.QuantFormat.QDQ,
            op_types_to_quantize=ops,
            per_channel=True,
            extra_options={"MatMulConstBOnly": True},
        )
        return self.score(label, result)

    def as_qdq(self) -> bool:
        peer = self.quantize_static("QDQ, quantize_static", None)
        self.quantize_static("QDQ, quantize_static, layers only", [*LAYERS, "Relu", "Clip"])
        result = self.folder / "out.onnx"
        self.convert(self.wide, result, *self.int8, *UNBOUNDED)
        is_as_close = self.score("QDQ, opmap", result) >= peer
        bound = self.case.max_error
        if bound is None:
            return is_as_close
        kept = self.convert(self.wide, result, *self.int8, "--max-error", str(bound))
        self.score(f"QDQ, opmap --max-error {bound}", result)
        error = worst_error(outputs(result, self.case.calibration), outputs(self.original, self.case.calibration))
        print(f"  the budget kept {kept} layers in f32; on the calibration data the error is {error:.4f}")
        return is_as_close and error <= bound

    def as_tflite(self, python_with_onnx2tf: str) -> bool:
        convert_by_peer(python_with_onnx2tf, self.wide, self.folder / "onnx2tf", self.case.calibration[0])
        floats = self.folder / "onnx2tf" / "model_float32.tflite"
        peer = quantizer.Quantizer(str(floats), recipe.static_wi8_ai8())
        # It fails on the padding before ResNet's MaxPool, which thus stays in f32.
        peer.update_quantization_recipe(".*", qtyping.TFLOperationName.PADV2, algorithm_key="no_quantize")
        (signature,) = Interpreter(str(floats)).get_signature_list()
        ranges = peer.calibrate({signature: [channels_last(feeds) for feeds in self.case.calibration]})
        theirs, ours = self.folder / "peer.tflite", self.folder / "out.tflite"
        peer.quantize(ranges).export_model(str(theirs))
        self.convert(self.wide, ours, *self.int8, *UNBOUNDED, "--io-layout", "nhwc")
        return self.score(".tflite, onnx2tf and ai-edge-quantizer", theirs) <= self.score(".tflite, opmap", ours)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("opmap")
    parser.add_argument("python_with_onnx2tf")
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"{', '.join(CASES)}; by default all")
    args = parser.parse_args()
    if unknown := set(args.models) - set(CASES):
        parser.error(f"there is no model {unknown.pop()}")
    logging.disable(logging.WARNING)  # quantize_static advises its own preprocessing
    passed = []
    for name in args.models or CASES:
        case = CASES[name]()
        print(f"{name}: {len(case.calibration)} inputs to calibrate, {len(case.held_out)} others to compare")
        with tempfile.TemporaryDirectory() as scratch:
            comparison = Comparison(args.opmap, case, Path(scratch))
            print(f"  {'':44} mean cosine least cosine worst error     MB")
            passed.append(comparison.as_qdq())
            passed.append(not comparison.has_images or comparison.as_tflite(args.python_with_onnx2tf))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
