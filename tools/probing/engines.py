"""Runs a model in an engine, in a process of its own."""

from __future__ import annotations

import hashlib
import importlib
import importlib.metadata
import itertools
import multiprocessing
import os
import subprocess
from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from .dtypes import NAMES, NUMBERS, Array, Feeds

# The runtimes send usage reports unless this is set before they are imported.
os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", ORT_DISABLE_TELEMETRY="1", TVM_NUM_THREADS="1")

RANDOM_OPS = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}


def run_in_tvm(model: bytes, feeds: Feeds) -> list[Array]:
    tvm, relax = importlib.import_module("tvm"), importlib.import_module("tvm.relax")
    module = importlib.import_module("tvm.relax.frontend.onnx").from_onnx(onnx.load_from_string(model))
    returned = module["main"].ret_ty
    is_tuple = isinstance(returned, relax.TupleType)
    sizes = [size for result in (returned.fields if is_tuple else [returned]) for size in result.shape.values]
    # TVM takes a size of 0 for a symbol.
    if all(array.size for array in feeds.values()) and not all(isinstance(size, tvm.tirx.IntImm) for size in sizes):
        raise ValueError("the next node would not know the result's sizes")
    module = relax.transform.LegalizeOps()(relax.transform.DecomposeOpsForInference()(module))
    machine = relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())
    results = machine["main"](*map(tvm.runtime.tensor, feeds.values()))
    return [result.numpy() for result in (results if is_tuple else [results])]


@cache
def openvino_core() -> Any:  # noqa: ANN401
    return importlib.import_module("openvino").Core()


def run_in_openvino(model: bytes, feeds: Feeds) -> list[Array]:
    """Tensors cross as bytes, since OpenVINO gives no NumPy dtype to the narrow ones."""
    core = openvino_core()
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    for port in request.model_inputs:
        (name,) = port.names & feeds.keys()
        raw = numpy_helper.from_array(feeds[name]).raw_data
        request.get_tensor(port).shape = feeds[name].shape
        request.get_tensor(port).data.reshape(-1).view(np.uint8)[:] = np.frombuffer(raw, np.uint8)
    request.infer()
    results = []
    for tensor in request.output_tensors:
        dtype = tensor.element_type.to_string()
        number = NUMBERS[{"boolean": "bool", "f8e4m3": "f8e4m3fn"}.get(dtype, dtype)]
        proto = TensorProto(data_type=number, dims=tensor.shape, raw_data=tensor.data.tobytes())
        results.append(numpy_helper.to_array(proto))
    return results


@dataclass(frozen=True)
class Engine:
    title: str
    package: str
    run: Callable[[bytes, Feeds], list[Array]]
    opsets: tuple[int, int]  # The probes are written in the last.
    tensors: dict[str, Any]  # These limits hold for every op.
    empty_outputs: bool = True
    left_out: tuple[str, ...] = ()  # Ops whose faults show only in what is computed from their results.
    tolerated: tuple[str, ...] = ()  # Patterns of "probe: fault" that are too slight to give up an op for.
    quantization_slack: int = 0

    def slack(self, ops: set[str]) -> float:
        """By how much a model's results may be off."""
        return np.inf if ops & RANDOM_OPS else self.quantization_slack * ("QuantizeLinear" in ops)


ENGINES = {
    # TVM keeps computed sizes apart from tensors, and few of its ops take them. No probe of one node shows which.
    # It cannot load an empty constant, which is what opmap makes of an empty output.
    # Its LogSoftmax rounds a result near 0 to 0, and with it a small loss.
    "tvm": Engine(
        "TVM", "apache-tvm", run_in_tvm, (23, 23), {"static": True}, empty_outputs=False, left_out=("LogSoftmax",)
    ),
    # OpenVINO's CPU plug-in rejects any node that has a value of unknown rank.
    "openvino": Engine(
        "OpenVINO",
        "openvino",
        run_in_openvino,
        (11, 24),
        {"rank": {"min": 0}},
        tolerated=(
            r"(test_cast|test_logsoftmax|.*=-?Infinity).*e\+38 for -?inf",
            r"(?i).*nonmaxsuppression.*int64\[1, 3\] for int64\[2, 3\]",  # The overlap equals the threshold.
            r"Slice.*9223372036854775807.*: wrong: float32\[.*",  # A computed bound is cut to 32 bits.
            r"(TopK|test_top_k_same).*computed: wrong: \d for \d",  # Ties come in another order.
        ),
        quantization_slack=1,  # It rounds ties in its own way.
    ),
}


def serve(engine: Engine, pipe: Connection) -> None:
    for stream in 1, 2:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    while True:
        model, feeds = pipe.recv()
        try:
            pipe.send(engine.run(model, feeds))
        except Exception as error:  # The engines raise their own kinds.
            pipe.send(" ".join(f"{type(error).__name__}: {error}".split())[-120:])


def nodes_in(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    yield node
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from nodes_in(inner)


def difference(got: Array, want: Array, slack: float) -> str | None:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"wrong: {got.dtype}{list(got.shape)} for {want.dtype}{list(want.shape)}"
    tolerance = {"f32": 2e-4, "f64": 2e-4, "f16": 1e-2, "bf16": 5e-2}.get(NAMES[want.dtype], 0)
    if slack or "float" in want.dtype.name:
        got, want = got.astype(np.float64), want.astype(np.float64)
        ordinary = want[np.abs(want) < 1e4]  # Masks and infinities must not widen the tolerance.
        scale = np.sqrt(np.mean(ordinary**2)) if ordinary.size else 0
        agrees = np.isclose(got, want, tolerance, min(tolerance * scale + slack + 1e-7, 1e300), equal_nan=True)
    else:
        agrees = got == want
    return None if agrees.all() else f"wrong: {got[~agrees][0]} for {want[~agrees][0]}"


class Bench:
    """Runs opmap, and the engine in a child process that is started again when a model crashes or stalls it."""

    def __init__(self, engine: Engine, opmap: str, scratch: Path, verdicts: MutableMapping[str, Any]) -> None:
        self.engine, self.opmap, self.scratch, self.verdicts = engine, opmap, scratch, verdicts
        self.version = importlib.metadata.version(engine.package)
        self.start()

    def start(self) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("spawn").Process(
            target=serve, args=(self.engine, theirs), daemon=True
        )
        self.process.start()
        theirs.close()

    def run(self, model: onnx.ModelProto, feeds: Feeds) -> list[Array] | str:
        try:
            self.pipe.send((model.SerializeToString(), feeds))
            if self.pipe.poll(120):
                results: list[Array] | str = self.pipe.recv()
                return results
        except (EOFError, ConnectionError):
            pass
        self.process.kill()
        self.process.join()
        self.start()
        return "it crashed or stalled"

    def fault(self, model: onnx.ModelProto, feeds: Feeds, expected: list[Array]) -> str | None:
        results = self.run(model, feeds)
        if isinstance(results, str):
            return results
        if len(results) != len(expected):
            return f"wrong: {len(results)} results"
        slack = self.engine.slack({inner.op_type for node in model.graph.node for inner in nodes_in(node)})
        return next(filter(None, map(difference, results, expected, itertools.repeat(slack))), None)

    def convert(self, model: onnx.ModelProto, *options: str | Path) -> onnx.ModelProto | None:
        source, result = self.scratch / "in.onnx", self.scratch / "out.onnx"
        onnx.save(model, source)
        done = subprocess.run([self.opmap, "convert", source, "-o", result, *options], capture_output=True, check=False)
        return None if done.returncode else onnx.load(result)

    def remembered(self, model: onnx.ModelProto, feeds: Feeds, find: Callable[[], Any]) -> Any:  # noqa: ANN401
        parts = [self.version.encode(), model.SerializeToString(), *(array.tobytes() for array in feeds.values())]
        key = hashlib.sha256(b"".join(parts)).hexdigest()
        if key not in self.verdicts:
            self.verdicts[key] = find()
        return self.verdicts[key]
