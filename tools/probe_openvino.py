#!/usr/bin/env python3
"""Find out what the installed OpenVINO compiles for the CPU. Needs the Python packages openvino and onnx.

    probe_openvino.py profile > profiles/openvino.json
    probe_openvino.py count OPMAP    how many conformance models compile before and after --target openvino

The probes are ONNX's single-node conformance models, with each type variable set to each dtype in turn.
"""

from __future__ import annotations

import importlib
import importlib.metadata
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# OpenVINO sends usage reports unless this is set before it is imported.
os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", ORT_DISABLE_TELEMETRY="1")

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
INTEGER_OPS = {"ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"}

# ONNX's names, as in tensor(float), and opmap's.
DTYPES = {
    "float": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "double": "f64",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    "bool": "bool",
    "string": "string",
    **{f"{kind}{bits}": f"{kind[0]}{bits}" for bits in (4, 2) for kind in ("int", "uint")},
    **{f"float{form}": f"f{form}" for form in ("8e4m3fn", "8e4m3fnuz", "8e5m2", "8e5m2fnuz", "4e2m1", "8e8m0")},
}

REDUCTIONS = "L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"

# For the ops that have no conformance model of their own, and the forms that those leave out.
MORE_PROBES = [
    "(float[1,2,3,3] x) => (float y) { y = GlobalLpPool(x) }",
    "(float[1,2,6,6] x, float[1,5] r) => (float y) { y = MaxRoiPool<pooled_shape = [2, 2]>(x, r) }",
    "(float[1,3] x) => (int32 y) { y = Multinomial<dtype = 6>(x) }",
    "() => (float y) { y = RandomNormal<dtype = 1, shape = [2]>() }",
    "() => (float y) { y = RandomUniform<dtype = 1, shape = [2]>() }",
    "(float[2] x) => (float y) { y = RandomNormalLike<dtype = 1>(x) }",
    "(float[2] x) => (float y) { y = RandomUniformLike<dtype = 1>(x) }",
    "(float[3,4] x, float[3,2] s) => (uint8[3,4] y) { y = QuantizeLinear<block_size = 2>(x, s) }",
    "(uint8[3,4] x, float[3,2] s) => (float[3,4] y) { y = DequantizeLinear<block_size = 2>(x, s) }",
    "(float[1,1,5] x, int64[2] axes) => (float[5] y) { y = Squeeze(x, axes) }",
    """(float[2,3] x) => (float[2,3] y) { y = Scan<num_scan_inputs = 1, body = rows (float[3] a) => (float[3] b) {
        b = Scan<num_scan_inputs = 1, body = cells (float c) => (float d) { d = Neg(c) }>(a) }>(x) }""",
    *(
        f"(float[3,4,5] x, int64[2] axes) => (float[5] y) {{ y = Reduce{kind}<keepdims = 0>(x, axes) }}"
        for kind in REDUCTIONS
    ),
]


def serve(pipe: Connection) -> None:
    core = importlib.import_module("openvino").Core()
    while True:
        model = pipe.recv_bytes()
        try:
            core.compile_model(core.read_model(model), "CPU", {"INFERENCE_NUM_THREADS": 1})
            pipe.send(True)
        except RuntimeError:
            pipe.send(False)


class Engine:
    """OpenVINO in one child process, which is started again when a model crashes or stalls it."""

    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.Process(target=serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()

    def compiles(self, model: onnx.ModelProto) -> bool:
        try:
            self.pipe.send_bytes(model.SerializeToString())
            if self.pipe.poll(120):
                return bool(self.pipe.recv())
        except (EOFError, ConnectionError):
            pass
        self.process.kill()
        self.process.join()
        self.start()
        return False


@dataclass(frozen=True)
class Probe:
    """A model of one node, and tensors for its inputs."""

    model: onnx.ModelProto
    tensors: dict[str, TensorProto]
    constants: frozenset[str] = frozenset()

    @property
    def node(self) -> onnx.NodeProto:
        node: onnx.NodeProto = self.model.graph.node[0]
        return node

    def ports(self) -> dict[str, onnx.defs.OpSchema.FormalParameter]:
        """The port of each value."""
        schema = onnx.defs.get_schema(self.node.op_type)
        sides = (self.node.input, schema.inputs), (self.node.output, schema.outputs)
        return {name: ports[min(k, len(ports) - 1)] for names, ports in sides for k, name in enumerate(names) if name}

    def features(self) -> set[tuple[str, Any]]:
        """The optional ports that it uses, and its attributes that are words or flags."""
        optional = onnx.defs.OpSchema.FormalParameterOption.Optional
        found: set[tuple[str, Any]] = {(port.name, None) for port in self.ports().values() if port.option == optional}
        given = {attribute.name: attribute for attribute in self.node.attribute}
        for name, declared in onnx.defs.get_schema(self.node.op_type).attributes.items():
            value, default = given.get(name, declared.default_value), declared.default_value
            if default.type == onnx.AttributeProto.STRING:
                found.add((name, value.s.decode()))
            elif default.type == onnx.AttributeProto.INT and {default.i, value.i} <= {0, 1} and "axis" not in name:
                found.add((name, value.i))
        return found

    def ranks(self) -> dict[str, int]:
        """Of each port whose shape the model declares."""
        ports = self.ports()
        types = {value.name: value.type.tensor_type for value in [*self.model.graph.input, *self.model.graph.output]}
        return {ports[name].name: len(type_.shape.dim) for name, type_ in types.items() if type_.HasField("shape")}

    def changed_integers(self) -> set[tuple[str, int]]:
        """The integer attributes that depart from their defaults, with those defaults."""
        declared = onnx.defs.get_schema(self.node.op_type).attributes
        pairs = [(given, declared[given.name].default_value) for given in self.node.attribute if given.name in declared]
        return {(given.name, usual.i) for given, usual in pairs if usual.type == usual.INT and given.i != usual.i}

    def drops_computed_axes(self) -> bool:
        """Whether it breaks the predicate one_computed_axis."""
        inputs = [value for value in self.model.graph.input if value.name not in self.constants]
        axes = [value.type.tensor_type.shape for value in inputs if self.ports()[value.name].name == "axes"]
        drops = self.node.op_type == "Squeeze" or ("keepdims", 1) in self.changed_integers()
        return drops and any(size.dim_value > 1 for shape in axes for size in shape.dim)

    def is_nested(self) -> bool:
        """Whether it breaks the predicate not_nested."""
        return any(inner.op_type == self.node.op_type for each in self.node.attribute for inner in each.g.node)

    def dtype_attributes(self) -> list[onnx.AttributeProto]:
        """Those that give the dtype of its first output."""
        return [attribute for attribute in self.node.attribute if attribute.name in ("to", "dtype")]

    def with_dtype(self, variable: str, dtype: str) -> Probe:
        number = TensorProto.DataType.Value(dtype.upper())
        model, tensors = onnx.ModelProto(), dict(self.tensors)
        model.CopyFrom(self.model)
        for value in model.graph.input:
            if self.ports()[value.name].type_str != variable:
                continue
            value.type.tensor_type.elem_type = number
            if value.name in self.constants:
                elements = numpy_helper.to_array(tensors[value.name]).astype(np.float64)
                converted = elements.astype(str if dtype == "string" else helper.tensor_dtype_to_np_dtype(number))
                tensors[value.name] = numpy_helper.from_array(converted, value.name)
        retyped = replace(self, model=model, tensors=tensors)
        for attribute in retyped.dtype_attributes():
            if self.ports()[self.node.output[0]].type_str == variable:
                attribute.i = number
        return retyped

    def build(self) -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        del model.graph.input[:]
        model.graph.input.extend(value for value in self.model.graph.input if value.name not in self.constants)
        model.graph.initializer.extend(self.tensors[name] for name in sorted(self.constants))
        for output in model.graph.output:
            output.ClearField("type")
        return model


def probes() -> Iterator[Probe]:
    for folder in sorted(CASES.iterdir()):
        model = onnx.load(folder / "model.onnx")
        if len(model.graph.node) != 1 or model.graph.node[0].domain or "expanded" in folder.name:
            continue
        op = model.graph.node[0].op_type
        own, newest = onnx.defs.get_schema(op, model.opset_import[0].version), onnx.defs.get_schema(op)
        if newest.deprecated or any(a.name != b.name for a, b in zip(own.inputs, newest.inputs, strict=False)):
            continue
        tensors = {}
        for k, value in enumerate(model.graph.input):
            if value.type.HasField("tensor_type"):
                tensors[value.name] = onnx.load_tensor(folder / f"test_data_set_0/input_{k}.pb")
                tensors[value.name].name = value.name
        yield Probe(model, tensors)
    for text in MORE_PROBES:
        yield Probe(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> probe {text}'), {})


def with_fewest_constants(engine: Engine, probe: Probe) -> Probe | None:
    """The probe in a form that compiles. Its first input stays computed, or the node would only be folded."""
    if engine.compiles(probe.build()):
        return probe
    probe = replace(probe, constants=frozenset(name for name in probe.node.input[1:] if name in probe.tensors))
    if not probe.constants or not engine.compiles(probe.build()):
        return None
    for name in sorted(probe.constants):
        fewer = replace(probe, constants=probe.constants - {name})
        if fewer.constants and engine.compiles(fewer.build()):
            probe = fewer
    return probe


def dtype_limits(engine: Engine, passed: list[Probe]) -> dict[str, list[str]]:
    """The dtypes of each port that does not take all that ONNX allows."""
    schema = onnx.defs.get_schema(passed[0].node.op_type)
    if any(declared.type == onnx.defs.OpSchema.AttrType.GRAPH for declared in schema.attributes.values()):
        return {}
    limits = {}
    for constraint in schema.type_constraints:
        variable = constraint.type_param_str
        allowed = [dtype for dtype in DTYPES if f"tensor({dtype})" in constraint.allowed_type_strs]
        uses = [
            (probe, port.name, name)
            for probe in passed
            for name, port in probe.ports().items()
            if port.type_str == variable and (name in probe.node.input or probe.dtype_attributes())
        ]
        if not uses or len(allowed) < 2:
            continue
        seen = {probe.tensors[name].data_type for probe, _, name in uses if name in probe.tensors}
        probe, port, _ = min(
            uses, key=lambda use: any(t.data_type > TensorProto.INT64 for t in use[0].tensors.values())
        )
        taken = [
            DTYPES[dtype]
            for dtype in allowed
            if TensorProto.DataType.Value(dtype.upper()) in seen
            or engine.compiles(probe.with_dtype(variable, dtype).build())
        ]
        if taken and len(taken) < len(allowed):
            limits[port] = taken
    return limits


def dtype_rows(engine: Engine, probe: Probe, names: list[str]) -> list[dict[str, str]]:
    """The floats that these ports take when they all have the same."""
    variables = {port.type_str for port in probe.ports().values() if port.name in names}
    rows = []
    for dtype in "float", "float16", "bfloat16", "double":
        retyped = probe
        for variable in variables:
            retyped = retyped.with_dtype(variable, dtype)
        if engine.compiles(retyped.build()):
            rows.append(dict.fromkeys(names, DTYPES[dtype]))
    return rows


def has_usual_dtypes(probe: Probe) -> bool:
    values = [*probe.model.graph.input, *probe.model.graph.output]
    dtypes = [value.type.tensor_type.elem_type for value in values]
    return all(0 < dtype <= TensorProto.UINT64 and dtype != TensorProto.STRING for dtype in dtypes)


def rank_limit(passed: list[Probe], failed: list[Probe]) -> tuple[str, set[int]] | None:
    """A port whose rank in every failure is one that never compiled, and the ranks that did."""
    for port in failed[0].ranks():
        taken = {probe.ranks()[port] for probe in passed if port in probe.ranks()}
        if taken and all(probe.ranks().get(port, min(taken)) not in taken for probe in failed):
            return port, taken
    return None


def describe_op(engine: Engine, all_probes: Iterable[Probe]) -> dict[str, Any] | None:
    results = [(probe, with_fewest_constants(engine, probe)) for probe in all_probes]
    passed = [result for _, result in results if result]
    if not passed:
        return None
    ports: dict[str, dict[str, Any]] = defaultdict(dict)
    attributes = {}
    limits = dtype_limits(engine, passed)
    bound = [port for port, dtypes in limits.items() if dtypes == ["f32"]]  # perhaps only to each other
    rows = dtype_rows(engine, passed[0], bound) if len(bound) > 1 else []
    for port, dtypes in limits.items():
        if not rows or port not in bound:
            ports[port]["dtypes"] = dtypes

    inputs = [(probe.ports()[name].name, name in probe.constants) for probe in passed for name in probe.tensors]
    for port in sorted({port for port, _ in inputs if (port, False) not in inputs}):
        ports[port]["constant"] = True

    # A failure is laid to what no probe that compiled had.
    fine = set().union(*(probe.features() for probe in passed))
    failed = [probe for probe, result in results if not result and has_usual_dtypes(probe)]
    for name, value in sorted(set().union(*(probe.features() for probe in failed)) - fine, key=str):
        if value is None:
            ports[name] = {"unused": True}
        elif values := sorted(each for key, each in fine if key == name and each is not None):
            attributes[name] = values

    # The other failures are laid to what they all share: a predicate, a rank, or an attribute that is not its default.
    requires = None
    if left := [probe for probe in failed if probe.features() <= fine]:
        breaking = {"one_computed_axis": Probe.drops_computed_axes, "not_nested": Probe.is_nested}
        if names := [name for name, test in breaking.items() if all(map(test, left)) and not any(map(test, passed))]:
            requires = names[0]
        elif bounded := rank_limit(passed, left):
            ports[bounded[0]]["rank"] = {"min": min(bounded[1]), "max": max(bounded[1])}
        elif shared := set.intersection(*(probe.changed_integers() for probe in left)):
            attributes.update({name: [usual] for name, usual in sorted(shared)})
        else:
            print("no limit explains", *(probe.model.graph.name for probe in left), file=sys.stderr)
    entry = {"dtype_rows": rows, "ports": dict(ports), "attributes": attributes, "requires": requires}
    return {key: value for key, value in entry.items() if value}


def print_profile(engine: Engine) -> None:
    by_op = defaultdict(list)
    for probe in probes():
        by_op[probe.node.op_type].append(probe)
    alike = defaultdict(list)
    for op in sorted(by_op):
        entry = describe_op(engine, by_op[op])
        print(op, entry, file=sys.stderr, flush=True)
        if entry is not None and op in INTEGER_OPS:
            entry["cost"] = 4  # so quantized groups stay, which OpenVINO fuses by itself
        if entry is not None:
            alike[json.dumps(entry or True)].append(op)
    version = importlib.metadata.version("openvino")
    description = f"What OpenVINO {version} compiles for the CPU, found with models of one op. No result was compared."
    lines = [
        f'    "{" ".join(ops[k : k + 8])}": {entry}' for entry, ops in alike.items() for k in range(0, len(ops), 8)
    ]
    print("// Written by tools/probe_openvino.py.")
    print(f'{{\n  "format": 1,\n  "name": "openvino",\n  "description": "{description}",')
    # The probes tell nothing of the forms of Resize before 11, nor of the attributes that came from 25 on.
    print('  "opset": {"min": 11, "max": 24},\n  "ops": {')
    print(",\n".join(lines) + "\n  }\n}")


def print_counts(engine: Engine, opmap: str) -> None:
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "out.onnx"
        for path in sorted(CASES.glob("*/model.onnx")):
            before = "compiles" if engine.compiles(onnx.load(path)) else "fails"
            command = [opmap, "convert", str(path), "-o", str(out), "--target", "openvino"]
            done = subprocess.run(command, capture_output=True, check=False)
            after = "refused" if done.returncode else "compiles" if engine.compiles(onnx.load(out)) else "fails"
            print(path.parent.name, before, after, file=sys.stderr, flush=True)
            counts[f"before: {before}, after: {after}"] += 1
    for outcome, count in sorted(counts.items()):
        print(f"{count:5} {outcome}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["profile"]:
            print_profile(Engine())
        case ["count", program]:
            print_counts(Engine(), program)
        case _:
            sys.exit(__doc__)
