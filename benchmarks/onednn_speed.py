#!/usr/bin/env python3
"""Time the oneDNN engine with and without opmap's fusion and layout, beside ONNX Runtime, on one thread.

A folder holds model.onnx. Inputs come from test_data_set_0 beside it, or else are generated. Without a folder, the
model is a generated ResNet-50. The variants and a fully optimizing ONNX Runtime run in turn, and a ratio is the median
over those rounds. Exit status 0: every variant gives ONNX Runtime's outputs, and both goals are met.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import no_telemetry  # noqa: F401
import numpy as np
import onnx
import onnxruntime as ort
from cases import Feeds, inputs_for, save_data_set
from onnx import TensorProto, helper, numpy_helper
from sessions import open_session, outputs_of

VARIANTS = {"both": "with fusion and layout", "layout": "with layout only", "neither": "with neither"}
LEAST_GAIN = 1.2
MOST_TIMES_ONNX_RUNTIME = 1.3
TOLERANCE = 5e-4


def generate_resnet50(path: Path) -> None:
    """Its layers and sizes for one image, with the batch normalizations folded, and seeded random weights."""
    random = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    weights: list[TensorProto] = []

    def weight(deviation: float, *shape: int) -> str:
        values = np.float32(deviation) * random.standard_normal(shape, np.float32)
        weights.append(numpy_helper.from_array(values, f"weight{len(weights)}"))
        return weights[-1].name

    def op(op_type: str, *inputs: str, window: int = 0, stride: int = 1) -> str:
        nodes.append(helper.make_node(op_type, inputs, [f"{op_type}{len(nodes)}"]))
        if window:
            geometry = {"kernel_shape": [window] * 2, "strides": [stride] * 2, "pads": [window // 2] * 4}
            nodes[-1].attribute.extend(helper.make_attribute(*each) for each in geometry.items())
        return str(nodes[-1].output[0])

    def conv(x: str, inputs: int, outputs: int, window: int = 1, stride: int = 1) -> str:
        filters = weight(inputs**-0.5 / window, outputs, inputs, window, window)
        return op("Conv", x, filters, weight(0.1, outputs), window=window, stride=stride)

    x, channels = op("MaxPool", op("Relu", conv("image", 3, 64, 7, 2)), window=3, stride=2), 64
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            inner = op("Relu", conv(op("Relu", conv(x, channels, width)), width, width, 3, stride))
            shortcut = x if block > 0 else conv(x, channels, 4 * width, 1, stride)
            x, channels = op("Relu", op("Add", conv(inner, width, 4 * width), shortcut)), 4 * width
    scores = op("Gemm", op("Flatten", op("GlobalAveragePool", x)), weight(0.02, channels, 1000), weight(0.1, 1000))

    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224])
    result = helper.make_tensor_value_info(scores, TensorProto.FLOAT, [1, 1000])
    graph = helper.make_graph(nodes, "resnet50", [image], [result], weights)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)


def write_case(folder: Path, source: Path, feeds: Feeds, session: ort.InferenceSession) -> None:
    """The source's files, with these inputs and ONNX Runtime's outputs as the only data set."""
    for file in filter(Path.is_file, source.iterdir()):
        (folder / file.name).symlink_to(file.resolve())
    save_data_set(folder, 0, feeds, outputs_of(session, feeds))


def measure(timer: str, source: Path, rounds: int) -> bool:
    feeds, session = inputs_for(source / "model.onnx"), open_session(source / "model.onnx", "all")
    times: dict[str, list[float]] = {name: [] for name in (*VARIANTS, "onnxruntime")}
    with tempfile.TemporaryDirectory() as case:
        write_case(Path(case), source, feeds, session)
        pipe, one_thread = subprocess.PIPE, os.environ | {"OMP_NUM_THREADS": "1"}
        with subprocess.Popen([timer, case], stdin=pipe, stdout=pipe, env=one_thread, text=True, bufsize=1) as engine:
            assert engine.stdin and engine.stdout
            lines = [engine.stdout.readline().split() for _ in VARIANTS]
            if not all(lines):
                sys.exit(f"the engine cannot run {source}")
            facts = {variant: (float(error), int(nodes)) for variant, error, nodes in lines}
            for _ in range(rounds):
                for variant in VARIANTS:
                    print(variant, file=engine.stdin)
                    times[variant].append(float(engine.stdout.readline()))
                start = time.perf_counter()
                session.run(None, feeds)
                times["onnxruntime"].append(time.perf_counter() - start)

    def ratio(above: str, below: str) -> float:
        return statistics.median(a / b for a, b in zip(times[above], times[below], strict=True))

    print(
        f"{source.name}: ONNX Runtime {ort.__version__} takes {1000 * statistics.median(times['onnxruntime']):.1f} ms"
    )
    for variant, words in VARIANTS.items():
        error, nodes = facts[variant]
        print(f"  {words:24}{ratio(variant, 'onnxruntime'):5.2f} times that; {nodes} nodes; error {error:.0e}")
    gain = ratio("neither", "both")
    print(f"  fusion and layout make it {gain:.2f} times as fast")
    is_right = all(error <= TOLERANCE for error, _ in facts.values())
    return is_right and gain >= LEAST_GAIN and ratio("both", "onnxruntime") <= MOST_TIMES_ONNX_RUNTIME


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("timer", help="the program onednn_timer")
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--rounds", type=int, default=21, help="default 21")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not args.folders:
            args.folders = [Path(scratch, "resnet50")]
            args.folders[0].mkdir()
            generate_resnet50(args.folders[0] / "model.onnx")
        met = [measure(args.timer, folder, args.rounds) for folder in args.folders]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
