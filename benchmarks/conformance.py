#!/usr/bin/env python3
"""Count the conformance cases of ONNX that a conversion gets right. Usage: conformance.py OPMAP [OPTIONS OF CONVERT]

Each case is converted as it is, and again with constant inputs for axes, shapes, counts and scales, as exporters write
them. The exit status is 1 if a result is wrong.
"""

from __future__ import annotations

import contextlib
import importlib
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from cases import Feeds
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from sessions import open_session

Array = np.ndarray[Any, Any]
RANDOM = ("training_dropout", "bernoulli")
RELATIVE_TOLERANCE = {"float16": 1e-2, "bfloat16": 5e-2, "float32": 1e-3, "float64": 1e-3}


@dataclass(frozen=True)
class Case:
    name: str
    model: onnx.ModelProto
    feeds: Feeds
    expected: list[Array]


def as_array(value: Array | onnx.TensorProto) -> Array:
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def deterministic_cases_on_tensors() -> Iterator[Case]:
    for test in importlib.import_module("onnx.backend.test.case.node").collect_testcases():
        graph = test.model.graph
        has_only_tensors = all(value.type.HasField("tensor_type") for value in [*graph.input, *graph.output])
        if has_only_tensors and not any(word in test.name for word in RANDOM):
            inputs, outputs = test.data_sets[0]
            feeds = {value.name: as_array(given) for value, given in zip(graph.input, inputs, strict=True)}
            yield Case(test.name, test.model, feeds, list(map(as_array, outputs)))


def with_constant_parameters(case: Case) -> Case:
    model, feeds = onnx.ModelProto(), dict(case.feeds)
    model.CopyFrom(case.model)
    for value in model.graph.input[1:]:
        if feeds[value.name].ndim <= 1 and (feeds[value.name].dtype == np.int64 or value.name in ("scales", "roi")):
            model.graph.input.remove(value)
            model.graph.initializer.append(numpy_helper.from_array(feeds.pop(value.name), value.name))
            model.ir_version = max(model.ir_version, 4)
    return replace(case, model=model, feeds=feeds)


def agrees(got: Array, expected: Array) -> bool:
    if got.shape != expected.shape:
        return False
    if expected.dtype.kind in "OU":
        return bool(np.all(got.astype(str) == expected.astype(str)))
    if got.dtype != expected.dtype:
        return False
    if expected.dtype.kind in "iub":
        return bool(np.all(got == expected))
    tolerance = RELATIVE_TOLERANCE.get(expected.dtype.name, 0)
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    typical = np.median(np.abs(finite)) if (finite := expected[np.isfinite(expected)]).size else 0
    return np.allclose(got, expected, tolerance, tolerance * typical + 1e-6, equal_nan=True)


def is_reproduced(path: Path, case: Case) -> bool:
    """By ONNX Runtime, or else by ONNX's reference evaluator."""
    for open_runtime in open_session, lambda file: ReferenceEvaluator(onnx.load(file)):
        with contextlib.suppress(Exception):  # Each raises its own kinds for an op that it lacks.
            outputs = map(np.asarray, open_runtime(path).run(None, case.feeds))
            if all(agrees(got, expected) for got, expected in zip(outputs, case.expected, strict=True)):
                return True
    return False


def verdict(case: Case, command: list[str], folder: Path) -> str:
    source, result = folder / "source.onnx", folder / "result.onnx"
    onnx.save(case.model, source)
    done = subprocess.run([*command, source, "-o", result], capture_output=True, check=False)
    if done.returncode != 0:
        return "refused" if done.returncode == 1 else "WRONG"
    onnx.checker.check_model(result)
    if is_reproduced(result, case):
        return "right"
    return "WRONG" if is_reproduced(source, case) else "unjudged"


def main() -> int:
    warnings.simplefilter("ignore")  # The cases overflow on purpose.
    command = [sys.argv[1], "convert", *(sys.argv[2:] or ["--target", "core"])]
    as_they_are: Counter[str] = Counter()
    with_constants: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in deterministic_cases_on_tensors():
            plain, constant = verdict(case, command, Path(folder)), with_constant_parameters(case)
            frozen = plain if len(constant.feeds) == len(case.feeds) else verdict(constant, command, Path(folder))
            as_they_are[plain] += 1
            with_constants[frozen] += 1
            if (plain, frozen) != ("right", "right"):
                print(f"{case.name}: {plain}; with constants {frozen}", flush=True)
    for title, counts in ("as they are", as_they_are), ("with constants", with_constants):
        print(f"{title}: {counts['right']} of {counts.total()} right ({counts['right'] / counts.total():.1%})", end="")
        print("".join(f", {counts[each]} {each}" for each in ("refused", "unjudged", "WRONG")))
    return 1 if as_they_are["WRONG"] or with_constants["WRONG"] else 0


if __name__ == "__main__":
    sys.exit(main())
