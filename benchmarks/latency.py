#!/usr/bin/env python3
"""Time converted models in ONNX Runtime against their originals, on one thread.

    latency.py OPMAP FOLDER... [-- ARGUMENTS FOR opmap convert]

A folder holds model.onnx, or folders that do. Inputs come from test_data_set_0 beside it, or else are generated.
The two models run in turn, and a ratio is the median over those pairs of runs, in the thread's own CPU time.
Exit status 0: at each optimization level the geometric mean is under 1, and no model is more than 15% slower.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Feeds = dict[str, NDArray[np.generic]]
LEVELS = {"off": ort.GraphOptimizationLevel.ORT_DISABLE_ALL, "all": ort.GraphOptimizationLevel.ORT_ENABLE_ALL}
MOST_SLOWDOWN = 1.15
DYNAMIC_SIZE = 8
SESSIONS = 3  # where a session's buffers happen to lie changes its speed


def models_in(folder: Path) -> list[Path]:
    return list(folder.glob("model.onnx")) or sorted(folder.glob("*/model.onnx"))


def inputs_for(path: Path) -> Feeds:
    graph = onnx.load(path, load_external_data=False).graph
    defaults = {tensor.name for tensor in graph.initializer}
    feeds: Feeds = {}
    for k, value in enumerate(value for value in graph.input if value.name not in defaults):
        if (stored := path.parent / f"test_data_set_0/input_{k}.pb").exists():
            tensor = onnx.load_tensor(str(stored))
            feeds[tensor.name or value.name] = numpy_helper.to_array(tensor)
        else:
            shape = [dim.dim_value or DYNAMIC_SIZE for dim in value.type.tensor_type.shape.dim]
            dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            feeds[value.name] = np.random.default_rng(k).uniform(0, 2, shape).astype(dtype)
    return feeds


def open_session(path: Path, level: str) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = LEVELS[level]
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def run_time(session: ort.InferenceSession, feeds: Feeds) -> float:
    start = time.thread_time()
    session.run(None, feeds)
    return time.thread_time() - start


def ratio(original: Path, converted: Path, level: str, seconds: float) -> float:
    feeds = inputs_for(original)
    ratios = []
    for _ in range(SESSIONS):
        before, after = open_session(original, level), open_session(converted, level)
        for _ in range(2):  # the second run is the first with a memory plan
            pair = run_time(before, feeds) + run_time(after, feeds)
        pairs = max(3, int(seconds / SESSIONS / pair))
        ratios += [run_time(after, feeds) / run_time(before, feeds) for _ in range(pairs)]
    return statistics.median(ratios)


def main() -> int:
    words = sys.argv[1:]
    cut = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("opmap")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=0.6, help="for each model and level; default 0.6")
    args = parser.parse_args(words[:cut])
    models = [path for folder in args.folders for path in models_in(folder)]
    ratios: dict[str, list[float]] = {level: [] for level in LEVELS}
    print(f"converted / original in ONNX Runtime {ort.__version__}, with its optimizations {' and '.join(LEVELS)}")
    with tempfile.TemporaryDirectory() as scratch:
        for model in models:
            converted = Path(scratch, "converted.onnx")
            command = [args.opmap, "convert", str(model), "-o", str(converted), *words[cut + 1 :]]
            subprocess.run(command, check=True, capture_output=True)
            try:
                open_session(model, "off")
            except Exception:  # its errors share no narrower class
                print(f"{model.parent.name:28} ONNX Runtime cannot run the original")
                continue
            for level, found in ratios.items():
                found.append(ratio(model, converted, level, args.seconds))
            print(f"{model.parent.name:28}", *(f"{found[-1]:5.2f}" for found in ratios.values()), flush=True)
    if not ratios["off"]:
        sys.exit("no model ran")
    means = [statistics.geometric_mean(found) for found in ratios.values()]
    worst = [max(found) for found in ratios.values()]
    print(f"{'geometric mean':28}", *(f"{mean:5.2f}" for mean in means))
    print(f"{'worst':28}", *(f"{each:5.2f}" for each in worst))
    return 0 if max(means) < 1 and max(worst) <= MOST_SLOWDOWN else 1


if __name__ == "__main__":
    sys.exit(main())
