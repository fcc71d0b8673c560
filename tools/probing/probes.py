"""The single nodes that an engine is tried on."""

from __future__ import annotations

import contextlib
import importlib
import importlib.metadata
import itertools
import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from .dtypes import DTYPES, NAMES, NUMBERS, ONNX_NAMES, Array, Feeds, Port
from .engines import (
    Bench,
)


def value_info(name: str, array: Array) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, NUMBERS[NAMES[array.dtype]], array.shape)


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
    text = Path(__file__).with_name("nodes.txt").read_text().replace("\n  ", " ")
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
