#!/usr/bin/env python3
"""Time opmap.simplify beside onnxsim.simplify on models in memory. Usage: in_memory.py FOLDER..."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from pathlib import Path

import onnx
import onnxsim
import opmap

GOAL = 4
RUNS = 3


def least_seconds(simplify: Callable[[onnx.ModelProto], object], path: Path) -> float:
    times = []
    for _ in range(RUNS):
        model = onnx.load(path)
        start = time.perf_counter()
        simplify(model)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> int:
    ratios = []
    for folder in map(Path, sys.argv[1:]):
        ours, theirs = (least_seconds(each, folder / "model.onnx") for each in (opmap.simplify, onnxsim.simplify))
        ratios.append(theirs / ours)
        print(f"{folder.name}: {ours:.2f} s, and onnxsim {onnxsim.__version__} {theirs:.2f} s: {ratios[-1]:.1f} times")
    print(f"the goal is {GOAL} times")
    return 0 if min(ratios) >= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
