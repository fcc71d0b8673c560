#!/usr/bin/env python3
"""Find out what the installed TVM or OpenVINO computes rightly on the CPU.

    probe_engine.py tvm profile OPMAP > profiles/tvm.json
    probe_engine.py tvm count OPMAP       how many of ONNX's node tests are right before and after --target tvm

It needs onnx and onnxruntime as in tests/newest_requirements.txt, and apache-tvm or openvino.

A probe is one node: one of ONNX's node tests, a line of probe_nodes.txt, or a variant of these. opmap writes it, since
an engine sees only opmap's spelling of a node. The profile admits what was seen right, and no probe that failed.
"""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import importlib
import importlib.metadata
import itertools
import json
import multiprocessing
import os
import random
import re
import shelve
import subprocess
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

# The runtimes send usage reports unless this is set before they are imported.
os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", ORT_DISABLE_TELEMETRY="1", TVM_NUM_THREADS="1")

Array = np.ndarray[Any, Any]
Feeds = dict[str, Array]
Port = onnx.defs.OpSchema.FormalParameter

# ONNX's names, as in tensor(float), and opmap's.
ONNX_NAMES = {
    "float": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "double": "f64",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    "bool": "bool",
    **{f"{kind}{bits}": f"{kind[0]}{bits}" for bits in (4, 2) for kind in ("int", "uint")},
    **{f"float{form}": f"f{form}" for form in ("8e4m3fn", "8e4m3fnuz", "8e5m2", "8e5m2fnuz", "4e2m1", "8e8m0")},
}
NUMBERS = {name: TensorProto.DataType.Value(theirs.upper()) for theirs, name in ONNX_NAMES.items()}
DTYPES = {name: helper.tensor_dtype_to_np_dtype(number) for name, number in NUMBERS.items()}
NAMES = {dtype: name for name, dtype in DTYPES.items()}

RANDOM_OPS = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
INTEGER_OPS = {"ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"}


# The engines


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


# The probes


def value_info(name: str, array: Array) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, NUMBERS[NAMES[array.dtype]], array.shape)


def nodes_in(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    yield node
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from nodes_in(inner)


@dataclass(frozen=True)
class Probe:
    label: str
    node: onnx.NodeProto
    opset: int
    inputs: Feeds
    constants: frozenset[str]
    expected: list[Array] | None = None  # By default, ONNX Runtime tells.
    in_branch: bool = False
    is_dynamic: bool = False
    varied: tuple[str, ...] = ()  # A variant's failure is laid only to these kinds of fact.

    def feeds(self) -> Feeds:
        computed = {name: array for name, array in self.inputs.items() if name not in self.constants}
        return computed | ({"takes_first": np.array(True)} if self.in_branch else {})

    def model(self) -> onnx.ModelProto:
        node, results = self.node, [name for name in self.node.output if name]
        outputs = list(map(helper.make_empty_tensor_value_info, results))
        if self.in_branch:
            branch = helper.make_graph([node], "branch", [], outputs)
            results = [f"chosen_{name}" for name in results]
            node = helper.make_node("If", ["takes_first"], results, then_branch=branch, else_branch=branch)
            outputs = list(map(helper.make_empty_tensor_value_info, results))
        inputs = list(itertools.starmap(value_info, self.feeds().items()))
        for axis, size in enumerate(inputs[0].type.tensor_type.shape.dim[2:] if self.is_dynamic else []):
            size.dim_param = f"size_{axis}"
        constants = [numpy_helper.from_array(self.inputs[name], name) for name in sorted(self.constants)]
        graph = helper.make_graph([node], "probe", inputs, outputs, constants)
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", self.opset)])

    def variant(self, label: str, *varied: str, **changes: Any) -> Probe:  # noqa: ANN401
        expected = None if "inputs" in changes else self.expected
        return replace(self, label=f"{self.label}, {label}", varied=varied, expected=expected, **changes)

    def with_first_input(self, label: str, array: Array, *varied: str) -> Probe:
        return self.variant(label, *varied, inputs=self.inputs | {self.node.input[0]: array})

    def with_dtype(self, variables: set[str], dtype: str) -> Probe:
        schema = onnx.defs.get_schema(self.node.op_type, self.opset)
        names = [name for name, port in ports_of(self.node, schema) if port.type_str in variables]
        inputs = {name: converted(array, dtype) if name in names else array for name, array in self.inputs.items()}
        node = onnx.NodeProto()
        node.CopyFrom(self.node)
        for attribute in node.attribute:
            if attribute.name in ("to", "dtype", "output_datatype") and node.output[0] in names:
                attribute.i = NUMBERS[dtype]
            if attribute.name == "value" and node.output[0] in names:
                attribute.t.CopyFrom(numpy_helper.from_array(converted(numpy_helper.to_array(attribute.t), dtype)))
        return self.variant(
            f"{' '.join(sorted(variables))} as {dtype}", "dtypes", "dtype_rows", node=node, inputs=inputs
        )


def ports_of(node: onnx.NodeProto, schema: onnx.defs.OpSchema) -> list[tuple[str, Port]]:
    sides = (node.input, schema.inputs), (node.output, schema.outputs)
    return [(name, ports[min(k, len(ports) - 1)]) for names, ports in sides for k, name in enumerate(names) if name]


def converted(array: Array, dtype: str) -> Array:
    """Floats become small integers other than 0, so that nothing overflows or divides by zero."""
    numbers = array.astype(np.float64)
    if dtype == "bool":
        return np.asarray(numbers > 0)
    if dtype[0] in "iu" and "float" in array.dtype.name:
        numbers = np.copysign(np.clip(np.ceil(np.abs(np.nan_to_num(numbers)) * 2), 1, 5), numbers)
    if dtype[0] in "iu":
        end = 2 ** (min(int(dtype[1:]), 32) - 1)
        numbers = np.clip(np.abs(numbers) if dtype[0] == "u" else numbers, -end, end - 1).astype(np.int64)
    return np.asarray(numbers).astype(DTYPES[dtype])


def true_results(probe: Probe) -> list[Array] | None:
    """ONNX Runtime's, with 16-bit floats computed in f32. ONNX's reference stands in where it cannot run."""
    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    is_half = {name: NAMES[array.dtype] in ("f16", "bf16") for name, array in probe.inputs.items()}
    inputs = {name: array.astype(np.float32) if is_half[name] else array for name, array in probe.inputs.items()}
    wide = replace(probe, inputs=inputs)
    try:
        typed = onnx.shape_inference.infer_shapes(probe.model(), check_type=True, strict_mode=True)
        dtypes = [helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type) for value in typed.graph.output]
        results = None
        if all(dtype.isbuiltin == 1 for dtype in [*dtypes, *(array.dtype for array in inputs.values())]):
            with contextlib.suppress(Exception):
                results = runtime.InferenceSession(wide.model().SerializeToString(), options).run(None, wide.feeds())
        results = results or ReferenceEvaluator(wide.model()).run(None, wide.feeds())
        return [np.asarray(result).astype(dtype) for result, dtype in zip(results, dtypes, strict=True)]
    except Exception:  # The probe is not valid.
        return None


def node_tests() -> list[tuple[str, onnx.ModelProto, Feeds, list[Array]]]:
    """Those of ONNX's own ops on tensors of numbers."""
    tests = []
    for test in importlib.import_module("onnx.backend.test.case.node").collect_testcases():
        assert test.model and test.data_sets
        graph = test.model.graph
        numbers = {value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]}
        is_random = "training_dropout" in test.name
        if numbers <= set(NUMBERS.values()) and not any(node.domain for node in graph.node) and not is_random:
            inputs, outputs = (
                [numpy_helper.to_array(each) if isinstance(each, TensorProto) else np.asarray(each) for each in side]
                for side in test.data_sets[0]
            )
            tests.append(
                (test.name, test.model, {v.name: x for v, x in zip(graph.input, inputs, strict=True)}, outputs)
            )
    return sorted(tests, key=lambda test: test[0])


def parse_probe(text: str) -> Probe:
    op, arguments, count = re.fullmatch(r"(.*?) : ?(.*?)(?: -> (\d))?", text).groups()  # type: ignore[union-attr]
    generator = np.random.default_rng(0)
    names, inputs = [], {}
    for k, argument in enumerate(filter(None, arguments.split("; "))):
        names.append("" if argument == "_" else f"x{k}")
        if parts := re.fullmatch(r"(\w+)\[(.*)\](\+?)(?:=(.*))?", argument):
            dtype, shape = parts[1], json.loads(f"[{parts[2]}]")
            if parts[4]:
                inputs[f"x{k}"] = np.resize(json.loads(f"[{parts[4]}]"), shape).astype(DTYPES[dtype])
            else:
                numbers = generator.uniform(0.5, 1.5, shape) if parts[3] else generator.normal(size=shape)
                inputs[f"x{k}"] = converted(np.asarray(numbers), dtype)
    results = ", ".join(f"y{k}" for k in range(int(count or 1)))
    node = onnx.parser.parse_node(f"{results} = {op}({', '.join(f'x{k}' for k in range(len(names)))})")
    node.input[:] = names
    opset = 21 if onnx.defs.has(node.op_type, 21) else 23  # From 22 on ONNX Runtime lacks some ops.
    return Probe(text, node, opset, inputs, frozenset(inputs) - {"x0"})


def listed_probes() -> Iterator[Probe]:
    """A line gives one probe for each combination of its choices, or for a sample of them."""
    text = Path(__file__).with_name("probe_nodes.txt").read_text().replace("\n  ", " ")
    for line in text.splitlines():
        if line and not line.startswith("#"):
            parts = re.split(r"\(([^()]*\|[^()]*)\)", line)
            lines = list(map("".join, itertools.product(*(part.split("|") for part in parts))))
            yield from map(parse_probe, lines if len(lines) <= 60 else random.Random(0).sample(lines, 60))


def all_probes(bench: Bench) -> dict[str, list[Probe]]:
    """All inputs are constant but the first, without which the node would only be folded."""
    by_op = defaultdict(list)
    for probe in listed_probes():
        by_op[probe.node.op_type].append(probe)
    for name, model, inputs, expected in bench.remembered(onnx.ModelProto(doc_string=onnx.__version__), {}, node_tests):
        node = model.graph.node[0]
        if len(model.graph.node) == 1 and inputs and "expanded" not in name:
            constants = frozenset(inputs) - {node.input[0]}
            by_op[node.op_type].append(Probe(name, node, model.opset_import[0].version, inputs, constants, expected))
    return {
        op: by_op[op]
        for op in sorted(by_op)
        if not onnx.defs.get_schema(op).deprecated and op not in bench.engine.left_out
    }


def dtype_variants(probe: Probe) -> Iterator[Probe]:
    """Each type variable takes each dtype, alone and together with those that have the same dtype now."""
    schema = onnx.defs.get_schema(probe.node.op_type, probe.opset)
    present = {port.type_str: probe.inputs.get(name) for name, port in reversed(ports_of(probe.node, schema))}
    dtypes = {variable: array.dtype for variable, array in present.items() if array is not None}
    for variable, allowed in dtype_choices(schema).items():
        alike = {other for other, dtype in dtypes.items() if variable in dtypes and dtype == dtypes[variable]}
        for dtype in allowed if variable in present else []:
            yield probe.with_dtype({variable}, dtype)
            if len(alike) > 1:
                yield probe.with_dtype(alike, dtype)


def data_variants(probe: Probe) -> Iterator[Probe]:
    """Its first input is empty, a scalar, or holds large numbers, small ones and ties."""
    yield probe.variant("in a branch", "requires", in_branch=True)
    x = next(iter(probe.inputs.values()), None)
    if x is None or x.ndim == 0 or x.size == 0:
        return
    yield probe.with_first_input("empty", x[:0], "requires")
    yield probe.with_first_input("scalar", x.reshape(-1)[:1].reshape(()), "rank")
    if x.dtype == np.float32:
        spread = np.resize(np.array([30, -0.5, 2.5, -100, 0, 1e-3, -1.5, 0.5, 9, -7, 0.75], np.float32), x.shape)
        yield probe.with_first_input("spread", np.abs(spread) + 1e-3 if x.min() > 0 else spread, "values")


def dtype_choices(schema: onnx.defs.OpSchema) -> dict[str, list[str]]:
    """The dtypes of each type variable that has several. Those of If, Loop and Scan are left to their subgraphs."""
    if any(attribute.type == schema.AttrType.GRAPH for attribute in schema.attributes.values()):
        return {}
    return {
        each.type_param_str: [name for theirs, name in ONNX_NAMES.items() if f"tensor({theirs})" in allowed]
        for each in schema.type_constraints
        if len(allowed := each.allowed_type_strs) > 1
    }


# What a profile can say of a node


class Key(NamedTuple):
    kind: str  # The profile's key.
    subject: str = ""  # A port, an attribute or a predicate.


# Facts give the values that a node has for each key, and limits those that it may have.
Facts = dict[Key, set[Any]]


@dataclass(frozen=True)
class Trial:
    """A probe as opmap writes it, and how the engine failed on it."""

    probe: Probe
    node: onnx.NodeProto
    opset: int
    arrays: Feeds  # By the name of the value.
    constants: frozenset[str]
    fault: str | None

    @cached_property
    def schema(self) -> onnx.defs.OpSchema:
        return onnx.defs.get_schema(self.node.op_type, self.opset)

    @cached_property
    def attributes(self) -> dict[str, Any]:
        given = {attribute.name: attribute for attribute in self.node.attribute}
        protos = {name: given.get(name, each.default_value) for name, each in self.schema.attributes.items()}
        return {name: helper.get_attribute_value(proto) if proto.type else None for name, proto in protos.items()}

    def input(self, k: int) -> Array | None:
        return self.arrays.get(self.node.input[k]) if k < len(self.node.input) else None

    def predicates(self) -> dict[str, bool]:
        """Whether each of opmap's named predicates holds."""
        op, x, y = self.node.op_type, self.input(0), self.arrays[next(filter(None, self.node.output))]
        holds = {
            "outside_subgraphs": not self.probe.in_branch,
            "not_empty": y.size > 0 and (x is None or x.size > 0),
            "not_nested": sum(inner.op_type == op for inner in nodes_in(self.node)) == 1,
        }
        if x is None:
            return holds
        if op == "Resize":
            sizes, scales = np.array(x.shape)[self.attributes["axes"] or slice(None)], self.input(2)
            holds["keeps_batch_and_channels"] = x.shape[:2] == y.shape[:2]
            holds["exact_scales"] = scales is None or not np.any(sizes * scales.astype(np.float64) % 1)
        if op in ("LayerNormalization", "RMSNormalization"):
            weights = [weight for weight in map(self.input, (1, 2)) if weight is not None]
            holds["full_weights"] = all(weight.shape == x.shape[self.attributes["axis"] :] for weight in weights)
        if (op == "Squeeze" or op.startswith("Reduce")) and (axes := self.input(1)) is not None:
            is_computed = self.node.input[1] not in self.constants
            holds["one_computed_axis"] = bool(self.attributes.get("keepdims")) or not is_computed or axes.size < 2
        return holds

    @cached_property
    def facts(self) -> Facts:
        facts: Facts = defaultdict(set)
        newest = onnx.defs.get_schema(self.node.op_type)
        for port in [*newest.inputs, *newest.outputs]:
            if port.option == port.option.Optional:
                facts[Key("unused", port.name)] = {True}
        main_ports, dtypes = dtype_ports(self.schema), {}
        for name, port in ports_of(self.node, newest):
            array = self.arrays[name]
            facts[Key("rank", port.name)].add(array.ndim)
            if port.option == port.option.Optional:
                facts[Key("unused", port.name)] = {False}
            if port.name in main_ports:
                facts[Key("dtypes", port.name)].add(NAMES[array.dtype])
            if name in self.node.input:
                facts[Key("constant", port.name)].add(name in self.constants)
                dtypes.update({port.name: array.dtype} if port.name in main_ports else {})
            if port.name in LEAST_USUAL_ELEMENTS:
                is_usual = name in self.constants and bool(np.all(array >= LEAST_USUAL_ELEMENTS[port.name]))
                facts[Key("values", port.name)].add(is_usual)
        if len(dtypes) > 1:
            facts[Key("dtype_rows")] = {len(set(dtypes.values())) == 1}
        for name, value in self.attributes.items():
            if not isinstance(value, onnx.GraphProto | TensorProto) and name not in UNLIMITED_ATTRIBUTES:
                elements = value if isinstance(value, list) else [value]
                facts[Key("attributes", name)] = {e.decode() if isinstance(e, bytes) else e for e in elements}
        facts.update({Key("requires", name): {holds} for name, holds in self.predicates().items()})
        return dict(facts)

    def keeps(self, limits: Facts) -> bool:
        return all(self.facts.get(key, set()) <= allowed for key, allowed in limits.items())


# An equation is no choice among words, and the others repeat the dtype of a port.
UNLIMITED_ATTRIBUTES = {"equation", "to", "dtype", "output_datatype", "output_dtype"}
NEUTRAL_ELEMENTS = {"dilations": 1, "strides": 1, "pads": 0, "output_padding": 0}
LEAST_USUAL_ELEMENTS = {"pads": 0, "steps": 1, "split": 1}


def dtype_ports(schema: onnx.defs.OpSchema) -> dict[str, list[str]]:
    """One port for each type variable, if possible one that cannot be omitted, and the dtypes that ONNX allows it."""
    newest = onnx.defs.get_schema(schema.name)
    pairs = [*zip(schema.inputs, newest.inputs, strict=False), *zip(schema.outputs, newest.outputs, strict=False)]
    pairs.sort(key=lambda pair: pair[0].option == pair[0].option.Optional)
    names = {port.type_str: renamed.name for port, renamed in reversed(pairs)}
    return {names[variable]: allowed for variable, allowed in dtype_choices(schema).items() if variable in names}


def usual_values(schema: onnx.defs.OpSchema, name: str) -> set[Any]:
    default = schema.attributes[name].default_value
    value = helper.get_attribute_value(default) if default.type else None
    return set(value) if isinstance(value, list) else {value, NEUTRAL_ELEMENTS.get(name, value)}


def values_seen(trials: Iterable[Trial]) -> Facts:
    seen: Facts = defaultdict(set)
    for trial in trials:
        for key, values in trial.facts.items():
            seen[key] |= values
    return seen


def limits_to_seen(passed: list[Trial]) -> Facts:
    """Admits only the dtypes, words, optional ports, computed inputs and changed numbers that were seen right."""
    limits = {}
    for key, seen in values_seen(passed).items():
        if key.kind == "attributes" and not any(isinstance(value, str) for value in seen):
            if seen <= (usual := usual_values(passed[0].schema, key.subject)):
                limits[key] = usual
        elif key.kind in ("dtypes", "attributes") or (key.kind in ("unused", "constant") and seen == {True}):
            limits[key] = seen
    return limits


def further_limits(passed: list[Trial]) -> Iterator[tuple[Key, set[Any]]]:
    """Each leaves out some of what was seen right."""
    order = ["requires", "constant", "unused", "values", "dtype_rows", "attributes", "dtypes", "rank"]
    for key, seen in sorted(values_seen(passed).items(), key=lambda item: (order.index(item[0].kind), item[0])):
        if key.kind == "rank":
            for rank in sorted(seen):
                yield from ((key, set(ranks)) for ranks in (range(rank + 1), range(rank, 65)))
        elif key.kind == "dtypes" or any(isinstance(value, str) for value in seen):
            yield from ((key, seen - {value}) for value in sorted(seen - {"f32"}, key=str))
        elif key.kind == "attributes":
            yield key, usual_values(passed[0].schema, key.subject)
            yield from ((key, {flag}) for flag in (0, 1) if seen <= {0, 1})
        else:
            yield key, {True}


def find_limits(trials: list[Trial]) -> Facts | None:
    """Limits that no failure keeps, at the price of few successes. None if the op has no such limits."""
    chosen: Facts = {}
    while passed := [trial for trial in trials if not trial.fault and trial.keeps(chosen)]:
        limits = chosen | limits_to_seen(passed)
        failed = [trial for trial in trials if trial.fault and trial.keeps(limits)]
        if not failed:
            return limits
        worths = []
        for key, allowed in further_limits(passed):
            blamed = [trial for trial in failed if key.kind in (trial.probe.varied or [key.kind])]
            gained, lost = (sum(not trial.keeps({key: allowed}) for trial in side) for side in (blamed, passed))
            # A rank at which something was right is no cause, but may coincide with one.
            if gained and lost < (1 if key.kind == "rank" else len(passed)):
                worths.append((gained / (1 + lost), key, allowed))
        if not worths:
            break
        _, key, allowed = max(worths, key=lambda worth: worth[0])
        chosen[key] = chosen.get(key, allowed) & allowed
    return None


# The profile


def is_finite(arrays: Iterable[Array]) -> bool:
    return all(np.isfinite(array.astype(float)).all() for array in arrays)


def try_probe(bench: Bench, probe: Probe) -> Trial | None:
    """None if the probe is not valid, or the engine's opset cannot express it."""
    model, opset = probe.model(), bench.engine.opsets[1]

    def find() -> tuple[onnx.ModelProto, list[Array], str | None] | None:
        expected = probe.expected or true_results(probe)
        # Made-up inputs may leave the op's domain.
        if expected is None or (not probe.expected and is_finite(probe.inputs.values()) and not is_finite(expected)):
            return None
        ops = sorted({inner.op_type for inner in nodes_in(model.graph.node[0])})
        target = bench.scratch / "as_it_is.json"
        target.write_text(json.dumps({"format": 1, "opset": opset, "ops": ops}))
        written = bench.convert(model, "--target", target, "--no-simplify")
        if written is None or [node.op_type for node in written.graph.node] != [model.graph.node[0].op_type]:
            return None
        return written, expected, bench.fault(written, probe.feeds(), expected)

    if not (found := bench.remembered(model, probe.feeds(), find)):
        return None
    written, expected, fault = found
    if any(re.fullmatch(pattern, f"{probe.label}: {fault}") for pattern in bench.engine.tolerated):
        fault = None
    graph = written.graph.node[0].attribute[0].g if probe.in_branch else written.graph
    tensors = [*written.graph.initializer, *graph.initializer]
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}
    results = dict(zip(filter(None, graph.node[0].output), expected, strict=True))
    return Trial(probe, graph.node[0], opset, probe.feeds() | constants | results, frozenset(constants), fault)


def most_telling(probes: list[Probe]) -> Iterable[Probe]:
    """The one with the most inputs, and for each mode the longest, whose sums show in which dtype they are kept."""

    def is_convertible(probe: Probe) -> bool:
        return all(np.all(np.abs(x.astype(float)) < 6e4) for x in probe.inputs.values() if "float" in x.dtype.name)

    def length(probe: Probe) -> int:
        return max((max(x.shape, default=1) for x in probe.inputs.values()), default=0)

    probes = list(filter(is_convertible, probes)) or probes
    by_mode = defaultdict(list)
    for probe in probes:
        by_mode[tuple(each.s for each in probe.node.attribute if each.name == "mode")].append(probe)
    chosen = [*(max(alike, key=length) for alike in by_mode.values()), max(probes, key=lambda probe: len(probe.inputs))]
    return {probe.label: probe for probe in chosen}.values()


def try_op(bench: Bench, probes: list[Probe]) -> list[Trial]:
    trials: list[Trial] = []

    def passing(more: Iterable[Probe]) -> list[Probe]:
        tried = [trial for probe in more if (trial := try_probe(bench, probe))]
        trials.extend(tried)
        return [trial.probe for trial in tried if not trial.fault]

    passing(probes)
    if not bench.engine.tensors.get("static"):  # At static sizes, opmap spells the padding out.
        padded = [probe for probe in probes if any(each.name == "auto_pad" for each in probe.node.attribute)]
        passing(probe.variant("dynamic", is_dynamic=True) for probe in padded)
    if (limits := find_limits(trials)) is None:
        return trials
    admitted = [trial.probe for trial in trials if not trial.fault and trial.keeps(limits)]
    for probe in admitted:
        if probe.constants and not passing([probe.variant("computed", "constant", "requires", constants=frozenset())]):
            passing(
                probe.variant(f"{name} computed", "constant", "requires", constants=probe.constants - {name})
                for name in sorted(probe.constants)
            )
    for probe in most_telling(admitted):
        passing([*dtype_variants(probe), *data_variants(probe)])
    return trials


def spelled(attribute: str, value: Any) -> Any:  # noqa: ANN401
    if attribute in ("stash_type", "precision", "softmax_precision"):
        return NAMES[helper.tensor_dtype_to_np_dtype(value)] if value else None
    return float(str(np.float32(value))) if isinstance(value, float) else value


def as_entry(limits: Facts, trials: list[Trial], engine_dtypes: set[str]) -> dict[str, Any]:
    """The op's entry in the profile, without the limits that say nothing."""
    schema = trials[0].schema
    choices, is_cast = dtype_ports(schema), schema.name in ("Cast", "CastLike")
    entry: dict[str, Any] = defaultdict(dict)
    ports: dict[str, dict[str, Any]] = defaultdict(dict)
    for (kind, subject), allowed in sorted(limits.items()):
        if kind == "dtypes" and (is_cast or engine_dtypes.intersection(choices[subject]) - allowed):
            is_main = not is_cast and [subject] == [port.name for port in schema.inputs[:1]]
            (entry if is_main else ports[subject])["dtypes"] = [name for name in DTYPES if name in allowed]
        elif kind == "dtype_rows":
            tied = [port.name for port in schema.inputs if port.name in choices]
            entry[kind] = [dict.fromkeys(tied, name) for name in DTYPES if name in limits[Key("dtypes", tied[0])]]
        elif kind == "attributes":
            entry[kind][subject] = sorted((spelled(subject, value) for value in allowed), key=str)
        elif kind == "requires":
            entry.setdefault(kind, []).append(subject)
        elif kind == "rank":
            bounds = {"min": min(allowed), "max": max(allowed)}
            ports[subject][kind] = {end: rank for end, rank in bounds.items() if 0 < rank < 64} or 0
        elif kind == "values":
            ports[subject][kind] = {"min": LEAST_USUAL_ELEMENTS[subject]}
        elif kind in ("constant", "unused"):
            ports[subject][kind] = True
    if ports:
        entry["ports"] = dict(sorted(ports.items()))
    if schema.name in INTEGER_OPS:
        entry["cost"] = 4  # Quantized groups then stay, which an engine fuses by itself.
    return dict(entry)


def print_profile(bench: Bench, name: str) -> None:
    found = {}
    for op, probes in all_probes(bench).items():
        trials = try_op(bench, probes)
        print(f"{op}: {sum(not trial.fault for trial in trials)} of {len(trials)} right", file=sys.stderr, flush=True)
        for trial in trials:
            if trial.fault:
                print(f"  {trial.probe.label}: {trial.fault}", file=sys.stderr)
        if (limits := find_limits(trials)) is not None:
            found[op] = limits, trials
        elif not all(trial.fault for trial in trials):
            print("  left out, since no limit explains its failures", file=sys.stderr)
    every_limit = [limit for limits, _ in found.values() for limit in limits.items()]
    dtypes = {dtype for key, allowed in every_limit if key.kind == "dtypes" for dtype in allowed}
    alike = defaultdict(list)
    for op, (limits, trials) in found.items():
        alike[json.dumps(as_entry(limits, trials, dtypes) or True)].append(op)
    engine = bench.engine
    oldest, newest = engine.opsets
    head = {
        "format": 1,
        "name": name,
        "description": f"What {engine.title} {bench.version} computes rightly on the CPU, found with models of one op.",
        "opset": newest if oldest == newest else {"min": oldest, "max": newest},
        "tensors": engine.tensors | {"dtypes": [dtype for dtype in DTYPES if dtype in dtypes]},
        **({} if engine.empty_outputs else {"empty_outputs": False}),
    }
    lines = [f'"{" ".join(ops[k : k + 8])}": {entry}' for entry, ops in alike.items() for k in range(0, len(ops), 8)]
    print("// Written by tools/probe_engine.py.\n{")
    print(*(f'  "{key}": {json.dumps(value)},' for key, value in head.items()), sep="\n")
    print('  "ops": {\n    ' + ",\n    ".join(lines) + "\n  }\n}")


def with_constant_parameters(model: onnx.ModelProto, inputs: Feeds) -> Feeds:
    """Makes axes, shapes and scales constant, as an exporter does. Returns the inputs that are left."""
    feeds = dict(inputs)
    for value in model.graph.input[1:]:
        if feeds[value.name].ndim <= 1 and (feeds[value.name].dtype == np.int64 or value.name in ("scales", "roi")):
            model.graph.input.remove(value)
            model.graph.initializer.append(numpy_helper.from_array(feeds.pop(value.name), value.name))
            model.ir_version = max(model.ir_version, 4)
    return feeds


def print_counts(bench: Bench, target: str) -> None:
    def verdict(model: onnx.ModelProto | None, feeds: Feeds, expected: list[Array]) -> str:
        if model is None:
            return "refused"
        fault = bench.remembered(model, feeds, lambda: bench.fault(model, feeds, expected))
        return "right" if not fault else str(fault) if fault.startswith("wrong") else f"fails: {fault}"

    counts: Counter[str] = Counter()
    for name, model, inputs, expected in bench.remembered(onnx.ModelProto(doc_string=onnx.__version__), {}, node_tests):
        feeds = with_constant_parameters(model, inputs)
        models = model, bench.convert(model, "--target", target)
        before, after = (verdict(each, feeds, expected) for each in models)
        print(name, before, after, sep=" | ", file=sys.stderr, flush=True)
        counts[f"before: {before.split(':')[0]}, after: {after.split(':')[0]}"] += 1
    for outcome, count in sorted(counts.items()):
        print(f"{count:5} {outcome}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("job", choices=("profile", "count"))
    parser.add_argument("opmap")
    parser.add_argument("--target", help="for count: a profile's file, in place of the one that ships")
    parser.add_argument("--cache", metavar="FILE", help="keep each verdict here, for a later run")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch, shelve.open(args.cache or f"{scratch}/verdicts") as verdicts:
        bench = Bench(ENGINES[args.engine], args.opmap, Path(scratch), verdicts)
        if args.job == "profile":
            print_profile(bench, args.engine)
        else:
            print_counts(bench, args.target or args.engine)


if __name__ == "__main__":
    main()
