"""Runs a model node by node, to see all its values, or to see how far rounding errors can move its outputs."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from runtime import Array, Feed, run_node

EXACT = """Abs Ceil CenterCropPad Clip Compress Concat ConcatFromSequence ConstantOfShape DepthToSpace Dropout
Expand EyeLike Flatten Floor Gather GatherElements GatherND GlobalMaxPool Hardmax Identity Max MaxPool Min Neg
OneHot Pad ReduceMax ReduceMin Relu Reshape ReverseSequence Round SequenceAt Sign Slice SpaceToDepth Split Squeeze
TensorScatter ThresholdedRelu Tile TopK Transpose Trilu Unique Unsqueeze Where"""
ROUNDED_ONCE = ("Add", "Sub", "Mul", "Div", "Sqrt", "Reciprocal", "Cast", "CastLike", "Exp", "Pow", "Range")
# These ops round or cancel inside, which an error in their result alone would not show.
SENSITIVE_INPUTS = {
    "QuantizeLinear": 0,
    "DynamicQuantizeLinear": 0,
    "QLinearMatMul": 1,
    "QLinearConv": 1,
    "GridSample": 1,
}
SENSITIVE_INPUTS |= {f"{kind}Normalization": 0 for kind in ("Layer", "Instance", "Group", "MeanVariance")}
NOISE = {2: 1e-3, 4: 1e-6, 8: 1e-7}  # by bytes; f64 has attributes of f32


def magnitude(array: Array) -> float:
    """The largest number but for infinities and the fills of masks."""
    sizes = np.abs(np.asarray(array, "f8"))
    return float(sizes[sizes < 5000].max(initial=0))


def cancelled_inside(op: str, attributes: dict[str, Any], x: Array) -> Array:
    """ONNX Runtime scales an image before it takes the mean off, so that a flat one loses digits."""
    if op != "InstanceNormalization" and not (op == "BatchNormalization" and attributes.get("training_mode")):
        return 0
    axes = (*((0,) if op == "BatchNormalization" else ()), *range(2, x.ndim))
    return np.abs(x) / np.sqrt(x.astype("f8").var(axes, keepdims=True) + attributes.get("epsilon", 1e-5))


def is_undefined(op: str, inputs: list[Array], y: Array) -> bool:
    """ONNX leaves the mean of nothing open, and ONNX Runtime does not write the product with an empty vector."""
    is_with_vector = op == "MatMul" and min(x.ndim for x in inputs) == 1
    return bool((op == "ReduceMean" or is_with_vector) and inputs[0].size == 0 and y.size > 0)


class Stepper:
    def __init__(self, model: onnx.ModelProto, noise: np.random.Generator | None = None) -> None:
        self.model, self.noise = model, noise
        self.values: Feed = {}  # no subgraph hides an outer name
        self.saw_undefined = False

    def run(self, feed: Feed) -> list[Array]:
        return self.call(self.model.graph, feed)

    def call(self, graph: onnx.GraphProto, feed: Feed) -> list[Array]:
        self.values |= {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer} | feed
        for node in graph.node:
            results = self.results(node)
            self.values |= zip(filter(None, node.output), results, strict=True)
        return [self.values[y.name] for y in graph.output]

    def call_by_position(self, body: onnx.GraphProto, arguments: list[Array]) -> list[Array]:
        return self.call(body, dict(zip((x.name for x in body.input), arguments, strict=True)))

    def results(self, node: onnx.NodeProto) -> list[Array]:
        inputs = [self.values[name] if name else None for name in node.input]
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        if node.op_type == "Constant":
            return [numpy_helper.to_array(attributes["value"])]
        if node.domain:
            return self.call(self.body_of(node), {})
        if node.op_type == "If":
            return self.call(attributes["then_branch" if inputs[0] else "else_branch"], {})
        if node.op_type == "Loop":
            return self.loop(attributes["body"], inputs)
        if node.op_type == "Scan":
            return self.scan(attributes, inputs)
        feed = {name: x for name, x in zip(node.input, inputs, strict=True) if name}
        if (k := SENSITIVE_INPUTS.get(node.op_type)) is not None and inputs[k] is not None:
            feed[node.input[k]] = self.disturbed("Div", inputs[k], [])
        results = run_node(node, self.model.opset_import[0].version, [feed])[0]
        self.saw_undefined |= is_undefined(node.op_type, inputs, results[0])
        inside = cancelled_inside(node.op_type, attributes, inputs[0]) if inputs else 0
        return [self.disturbed(node.op_type, y, inputs, inside if k == 0 else 0) for k, y in enumerate(results)]

    def body_of(self, call: onnx.NodeProto) -> onnx.GraphProto:
        """Of the one local function, which names its values as its caller does."""
        body = onnx.GraphProto(node=self.model.functions[0].node, output=[{"name": name} for name in call.output])
        for attribute in call.attribute:
            body.node[-1].attribute[0].CopyFrom(attribute)
        return body

    def loop(self, body: onnx.GraphProto, inputs: list[Array]) -> list[Array]:
        trips, going, *states = inputs
        going, rows = np.array(True) if going is None else going, list[list[Array]]()
        while going and (trips is None or len(rows) < trips):
            going, *results = self.call_by_position(body, [np.array(len(rows), "i8"), going, *states])
            rows.append(results[len(states) :])
            states = results[: len(states)]
        return [*states, *map(np.stack, zip(*rows, strict=True))]

    def scan(self, attributes: dict[str, Any], inputs: list[Array]) -> list[Array]:
        """With one scanned input and output, as the generator makes it."""

        def setting(name: str) -> int:
            return int(attributes.get(f"scan_{name}", [0])[0])

        *states, x = inputs
        rows = []
        for row in np.moveaxis(x, setting("input_axes"), 0)[:: 1 - 2 * setting("input_directions")]:
            *states, y = self.call_by_position(attributes["body"], [*states, np.array(row)])
            rows.append(y)
        return [*states, np.stack(rows[:: 1 - 2 * setting("output_directions")], setting("output_axes"))]

    def disturbed(self, op: str, y: Array, inputs: list[Array], inside: Array = 0) -> Array:
        if self.noise is None or isinstance(y, list) or y.dtype.kind != "f" or op in EXACT.split():
            return y
        reach = np.abs(y.astype("f8")) + inside
        if op not in ROUNDED_ONCE:  # sums cancel, and approximations have absolute errors
            reach = reach + max(magnitude(y), magnitude(inputs[0]), 1)
        elif op in ("Add", "Sub", "Mul", "Cast") and all(np.all(a.astype("f8") % 0.25 == 0) for a in (y, *inputs)):
            reach = np.where(reach < 256, 0, reach)  # no one rounds here, as in arithmetic on sizes
        errors = self.noise.uniform(-1, 1, y.shape) * NOISE[y.itemsize] * np.where(np.isfinite(reach), reach, 0)
        moved = np.asarray(y + errors, y.dtype)
        return np.where(np.isfinite(moved), moved, y)


def run_disturbed(model: onnx.ModelProto, feed: Feed, seed: int) -> list[Array]:
    """With errors of a few roundings in every inexact result, and in the sensitive inputs."""
    return Stepper(model, np.random.default_rng(seed)).run(feed)
