"""The case that a seed names: a graph, its inputs, and the options of convert."""

from typing import Any

import families  # noqa: F401
import onnx
from case import Case
from disguise import disguise
from draft import STEPS, Draft
from onnx import helper
from runtime import code_of, graphs, model_of, reads

# What routes are made of. A profile that lacks some of these has to take the other routes.
BASICS = """Abs Add And Cast Ceil Clip Concat Conv CumSum Div Equal Erf Exp Expand Flatten Floor Gather
GatherElements Gemm Greater GreaterOrEqual Less LessOrEqual Log MatMul Max Min Mod Mul Neg Not Or Pad Pow Range
Reciprocal ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape Round ScatterElements ScatterND Sigmoid Slice Split
Sqrt Squeeze Sub Tanh Tile TopK Transpose Unsqueeze Where Xor"""
# To list one of these would drop the limits that keep it from dtypes at which ONNX Runtime lacks it or is wrong.
GAPPED = ("Clip", "Max", "Min", "Mod", "ReduceMax", "ReduceMin", "Relu", "ScatterND", "Sign", "TopK")
NEEDED = ("Shape", "Add", "Mul", "Cast")  # without which little converts
BROADCASTING = ("Add", "Sub", "Mul", "Div", "Where", "Less", "Equal", "And", "MatMul")


def draw_profile(g: Draft, used: list[str]) -> dict[str, Any]:
    """Mostly a target that lacks some of the very ops that the model has."""
    base, share = g.one_of("onnx", "onnx", "core"), g.one_of(0, 0.05, 0.15, 0.3)
    ops: dict[str, Any] = {op: True for op in BASICS.split() if base == "core" and op not in GAPPED and g.chance(0.4)}
    ops |= {op: False for op in BASICS.split() if op not in NEEDED and g.chance(share)}
    ops |= {op: False for op in used if g.chance(0.15 if op in BASICS.split() else 0.7) and op not in NEEDED}
    if g.chance(0.25):
        ops |= {op: {"broadcast": g.one_of("none", "scalars")} for op in BROADCASTING if g.chance(0.5)}
    if g.chance(0.25):
        ops |= {
            op: {"tensors": {"rank": {"max": g.between(2, 4)}}} for op in used if op not in GAPPED and g.chance(0.3)
        }
    if g.chance(0.2):
        ops |= {op: {"dtypes": ["f32"]} for op in ("Add", "Mul", "Max", "MatMul", "Gather", "Where") if g.chance(0.4)}
    if "Conv" in used and g.chance(0.5):
        limits = g.one_of({"group": 1}, {"pads": 0, "auto_pad": "NOTSET"}, {"dilations": 1})
        ops["Conv"] = g.one_of({"attributes": limits}, {"layout": "nhwc"}, {"ports": {"B": {"unused": True}}})
    return {"format": 1, "extends": base, "ops": ops}


def draw_options(g: Draft, used: list[str]) -> tuple[list[tuple[str, ...]], dict[str, Any] | None]:
    target = g.one_of(*["onnx", "core", "onnxruntime"] * 2, "onnx", "npu", *["profile"] * 4)
    options: list[tuple[str, ...]] = [] if target in ("onnx", "profile") else [("--target", target)]
    if target == "npu" or (target == "profile" and g.chance(0.6)):
        options.append(("--fallback",))
    if "Softmax" in used and "MatMul" in used and g.chance(0.5):
        options.append(("--opset", "23"))  # which has Attention
    elif g.chance(0.45):
        options.append(("--opset", str(g.one_of(g.between(7, 26), g.between(11, 26), 23))))
    if target != "npu" and g.chance(0.5 if any("Conv" in op or "Pool" in op for op in used) else 0.03):
        options.append(("--layout", g.one_of("nhwc", "nc1hwc0")))
    if g.chance(0.15):
        options.append(("--no-simplify",))
    return options, draw_profile(g, used) if target == "profile" else None


def drop_unread(graph: onnx.GraphProto) -> None:
    """Removes the inputs and constants that nothing reads."""
    read = {name for node in graph.node for name in reads(node)} | {y.name for y in graph.output}
    for inner in graphs(graph):
        read.update(name for node in inner.node for name in node.input)
    for items in (graph.input, *(inner.initializer for inner in graphs(graph))):
        for k in reversed(range(len(items))):
            if items[k].name not in read:
                del items[k]


def generate(seed: int) -> Case:
    g = Draft(seed)
    g.grow(g.one_of(1, 2, 4, 6, 8, 10))
    while not any(node.input for node in g.main.node):
        g.grow(1, STEPS)
    for x in g.shuffled(g.pool)[: g.one_of(0, 0, 3)]:  # opmap answers these from its shape inference
        g.op("Shape", x)
    read = {name for node in g.main.node for name in reads(node)}
    exposed = g.one_of(0, 0, 0.05, 0.2)
    results = [g.values[name] for node in g.main.node if node.input for name in node.output]
    results = [y for y in results if not y.is_sequence]
    outputs = [y for y in results if g.chance(exposed if y.name in read else 0.9)] or results[-1:]
    if g.chance(0.1):  # an input or a constant as an output
        outputs += g.shuffled([g.values[x.name] for x in [*g.main.input, *g.main.initializer]])[:1]
    for y in g.shuffled(outputs):
        g.main.output.append(helper.make_tensor_value_info(y.name, code_of(y.dtype), [None] * y.rank))
    drop_unread(g.main)
    names = {x.name for x in g.main.input}
    feeds = [{name: array for name, array in feed.items() if name in names} for feed in g.feeds]
    model = model_of(g.main, g.opset)
    disguise(g, model)
    used = {node.op_type for graph in graphs(g.main) for node in graph.node} - {"Constant", "Identity", "Upsample"}
    options, profile = draw_options(g, sorted(used))
    sizes = {dim.dim_param for x in g.main.input for dim in x.type.tensor_type.shape.dim if dim.dim_param[:1] == "n"}
    if sizes and g.chance(0.1):  # a size's name lists what it is in each sample
        name, sample = g.one_of(*sorted(sizes)), g.between(0, len(feeds) - 1)
        options, feeds = [*options, ("--dim", f"{name}={name[1:].split('_')[sample]}")], [feeds[sample]]
    return Case(model, options, profile, feeds)
