#!/usr/bin/env python3
"""Convert models to LiteRT with opmap and with onnx2tf, and time the conversions and the results.

    litert.py OPMAP PYTHON_WITH_ONNX2TF FOLDER...

Both get one sample of 128 tokens, or one channels-last image. The results run in turn, with XNNPACK on one thread.
Exit status 0: opmap's results are right, it converts at least 20 times as fast, its results take at most 0.85 of
the time as a geometric mean, and none is slower.
"""

from __future__ import annotations

import argparse
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import no_telemetry  # noqa: F401
import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter
from cases import Feeds, inputs_for, models_in
from sessions import open_session, outputs_of
from verdict import difference

TOKENS = 128
LEAST_SPEEDUP, MOST_RUN_TIME = 20, 0.85


def one_sample(model: Path) -> Feeds:
    feeds = inputs_for(model)
    return {name: np.resize(x[-1], (1, TOKENS)) if x.ndim == 2 else x[:1] for name, x in feeds.items()}


def convert_by_opmap(opmap: str, model: Path, result: Path, feeds: Feeds) -> float:
    words = [f"--input-shape={name}={','.join(map(str, x.shape))}" for name, x in feeds.items()]
    words += ["--io-layout=nhwc"] * any(x.ndim == 4 for x in feeds.values())
    start = time.perf_counter()
    subprocess.run([opmap, "convert", model, "-o", result, *words], check=True, capture_output=True)
    return time.perf_counter() - start


def convert_by_peer(python: str, model: Path, folder: Path, feeds: Feeds) -> float:
    shapes = [f"{name}:{','.join(map(str, x.shape))}" for name, x in feeds.items()]
    script = Path(__file__).with_name("run_onnx2tf.py")
    done = subprocess.run([python, "-B", script, model, folder, *shapes], check=True, capture_output=True, text=True)
    return float(done.stdout.split()[-1])


def load(result: Path, feeds: Feeds) -> Interpreter:
    """It has run once on these inputs."""
    interpreter = Interpreter(str(result), num_threads=1)
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        x = feeds[port["name"]]
        interpreter.set_tensor(port["index"], np.moveaxis(x, 1, 3) if x.ndim == 4 else x)
    interpreter.invoke()
    return interpreter


def run_times(interpreters: list[Interpreter], seconds: float) -> list[list[float]]:
    times: list[list[float]] = [[] for _ in interpreters]
    while sum(map(sum, times)) < seconds:
        for interpreter, own in zip(interpreters, times, strict=True):
            start = time.thread_time()
            interpreter.invoke()
            own.append(time.thread_time() - start)
    return times


def multiplications(interpreter: Interpreter) -> int:
    """In its convolutions and matrix products."""
    shapes = {tensor["index"]: tensor["shape"].tolist() for tensor in interpreter.get_tensor_details()}
    count = 0
    for op in interpreter._get_ops_details():
        if op["op_name"] in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL"):
            x, w, y = (shapes[k] for k in (*op["inputs"][:2], op["outputs"][0]))
            count += math.prod(y) * (x[-1] if op["op_name"] == "BATCH_MATMUL" else math.prod(w) // y[-1])
    return count


def large_product(opmap: str, folder: Path) -> Interpreter:
    """XNNPACK multiplies no faster than in this."""
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[1008,512] x) => (float[1008,1024] y) { y = MatMul(x, w) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones([512, 1024], np.float32), "w"))
    onnx.save(model, folder / "product.onnx")
    feeds: Feeds = {"x": np.ones([1008, 512], np.float32)}
    convert_by_opmap(opmap, folder / "product.onnx", folder / "product.tflite", feeds)
    return load(folder / "product.tflite", feeds)


def check(model: Path, interpreter: Interpreter, feeds: Feeds) -> None:
    expected = outputs_of(open_session(model), feeds)
    for port, (name, array) in zip(interpreter.get_output_details(), expected.items(), strict=True):
        if how := difference(interpreter.get_tensor(port["index"]), array):
            sys.exit(f"{model.parent.name}: {name} {how}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("opmap")
    parser.add_argument("python")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=8, help="of runs for each model; default 8")
    args = parser.parse_args()
    speedups, ratios = [], []
    print(f"{'':16} converts faster   run time   its multiplications alone, at XNNPACK's best rate")
    for model in models_in(args.folders):
        with tempfile.TemporaryDirectory() as scratch:
            folder, feeds = Path(scratch), one_sample(model)
            seconds = min(convert_by_opmap(args.opmap, model, folder / "own.tflite", feeds) for _ in range(3))
            speedups.append(min(convert_by_peer(args.python, model, folder, feeds) for _ in range(2)) / seconds)
            own, peer = (load(folder / name, feeds) for name in ("own.tflite", "model_float32.tflite"))
            check(model, own, feeds)
            product = large_product(args.opmap, folder)
            own_times, peer_times, product_times = run_times([own, peer, product], args.seconds)
            ratios.append(statistics.median(np.divide(own_times, peer_times)))
            floor = (
                statistics.median(np.divide(product_times, peer_times))
                * multiplications(own)
                / multiplications(product)
            )
        print(f"{model.parent.name:16} {speedups[-1]:15.0f} {ratios[-1]:10.2f} {floor:6.2f}", flush=True)
    mean = statistics.geometric_mean(ratios)
    print(f"{'geometric mean':16} {statistics.geometric_mean(speedups):15.0f} {mean:10.2f}")
    return 0 if min(speedups) >= LEAST_SPEEDUP and mean <= MOST_RUN_TIME and max(ratios) <= 1 else 1


if __name__ == "__main__":
    sys.exit(main())
