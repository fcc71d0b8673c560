#!/usr/bin/env python3
"""Measure `opmap convert` on a large model against a plain copy of its file. Needs Linux.

Time is the wall clock of whole processes, `cp --reflink=never` and opmap in turn, with the source in the page cache
and no earlier output in the way. Heap is the smallest RLIMIT_DATA under which the conversion succeeds, found by
bisection: that limit counts all private writable memory, touched or not, and no page of a read-only mapping.
Exit status 0: both goals are met.
"""

from __future__ import annotations

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MB = 10**6
MOST_TIMES_A_COPY = 2.5
MOST_HEAP_MB = 100


def generate_bert_base(path: Path) -> None:
    """An encoder with BERT-base's layers and sizes, and seeded random weights."""
    import numpy as np
    from onnx import NodeProto, TensorProto, helper, numpy_helper, save

    layers, width, heads, inner, vocabulary, positions = 12, 768, 12, 3072, 30522, 512
    random = np.random.default_rng(0)
    nodes: list[NodeProto] = []
    constants: list[TensorProto] = []

    def constant(values: object, dtype: type = np.float32) -> str:
        constants.append(numpy_helper.from_array(np.asarray(values, dtype), f"constant{len(constants)}"))
        return constants[-1].name

    def weight(*shape: int) -> str:
        return constant(0.02 * random.standard_normal(shape, np.float32))

    def op(op_type: str, *inputs: str, **attributes: int | list[int]) -> str:
        name = f"{op_type}{len(nodes)}"
        nodes.append(helper.make_node(op_type, inputs, [name], name))
        nodes[-1].attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        return name

    def dense(x: str, rows: int = width, columns: int = width) -> str:
        return op("Add", op("MatMul", x, weight(rows, columns)), weight(columns))

    def add_and_normalize(x: str, y: str) -> str:
        return op("LayerNormalization", op("Add", x, y), weight(width), weight(width))

    def split_heads(x: str, perm: list[int]) -> str:
        return op("Transpose", op("Reshape", dense(x), constant([0, 0, heads, width // heads], np.int64)), perm=perm)

    def attention(x: str) -> str:
        scores = op("MatMul", split_heads(x, [0, 2, 1, 3]), split_heads(x, [0, 2, 3, 1]))
        shares = op("Softmax", op("Div", scores, constant((width // heads) ** 0.5)))
        mixed = op("Transpose", op("MatMul", shares, split_heads(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        return dense(op("Reshape", mixed, constant([0, 0, width], np.int64)))

    def gelu(x: str) -> str:
        return op("Mul", op("Mul", x, op("Add", op("Erf", op("Div", x, constant(2**0.5))), constant(1))), constant(0.5))

    tables = {"tokens": vocabulary, "positions": positions, "segments": 2}
    token, position, segment = (op("Gather", weight(rows, width), name) for name, rows in tables.items())
    hidden = add_and_normalize(op("Add", token, position), segment)
    for _ in range(layers):
        hidden = add_and_normalize(hidden, attention(hidden))
        hidden = add_and_normalize(hidden, dense(gelu(dense(hidden, width, inner)), inner, width))
    pooled = op("Tanh", dense(op("Gather", hidden, constant(0, np.int64), axis=1)))

    inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "length"]) for name in tables]
    outputs = [
        helper.make_tensor_value_info(hidden, TensorProto.FLOAT, ["batch", "length", width]),
        helper.make_tensor_value_info(pooled, TensorProto.FLOAT, ["batch", width]),
    ]
    graph = helper.make_graph(nodes, "bert_base", inputs, outputs, constants)
    save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)


def empty(folder: Path) -> None:
    for path in folder.iterdir():
        path.unlink()


def seconds(command: list[str], outputs: Path) -> float:
    empty(outputs)
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def fits(command: list[str], outputs: Path, megabytes: int) -> bool:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * MB, megabytes * MB))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    empty(outputs)
    return subprocess.run(command, capture_output=True, preexec_fn=cap).returncode == 0


def peak_heap_megabytes(command: list[str], outputs: Path) -> int:
    too_little, enough = 0, 16
    while not fits(command, outputs, enough):
        too_little, enough = enough, 2 * enough
        if enough > 2**20:
            sys.exit("the conversion fails under any memory limit")
    while enough - too_little > 1:
        middle = (too_little + enough) // 2
        too_little, enough = (too_little, middle) if fits(command, outputs, middle) else (middle, enough)
    return enough


def summary(times: list[float]) -> str:
    return f"{statistics.median(times):.3f} s (median of {len(times)}; {min(times):.3f} to {max(times):.3f})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--generate", type=Path, metavar="FILE", help="only write the generated BERT-base")
    parser.add_argument("opmap", nargs="?", default="build/bin/opmap", help="the command, such as build/bin/opmap")
    parser.add_argument("model", nargs="?", type=Path, help="a model in one file; by default a generated BERT-base")
    parser.add_argument("--runs", type=int, default=9, metavar="N", help="default 9")
    args = parser.parse_args()
    if args.generate:
        generate_bert_base(args.generate)
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        model, outputs = args.model or Path(scratch, "bert_base.onnx"), Path(scratch, "outputs")
        outputs.mkdir()
        if not args.model:
            generate_bert_base(model)
        with model.open("rb") as file:
            os.fsync(file.fileno())  # or else writing a new file back would disturb the first runs
        copy = ["cp", "--reflink=never", str(model), str(outputs / "copy.onnx")]
        convert = [args.opmap, "convert", str(model), "-o", str(outputs / "converted.onnx")]
        rounds = [(seconds(copy, outputs), seconds(convert, outputs)) for _ in range(args.runs + 1)]
        copies, conversions = (list(times[1:]) for times in zip(*rounds, strict=True))  # the first warms the cache
        ratio = statistics.median(conversions) / statistics.median(copies)
        heap = peak_heap_megabytes(convert, outputs)
        print(f"model    {model.name}, {model.stat().st_size / MB:.0f} MB")
    print(f"copy     {summary(copies)}")
    print(f"convert  {summary(conversions)}")
    print(f"ratio    {ratio:.2f} (goal: at most {MOST_TIMES_A_COPY})")
    print(f"heap     {heap} MB (goal: under {MOST_HEAP_MB})")
    return 0 if ratio <= MOST_TIMES_A_COPY and heap < MOST_HEAP_MB else 1


if __name__ == "__main__":
    sys.exit(main())
