#!/usr/bin/env python3
"""Write the struct of every standard op from onnx.defs. With --check, only say whether the file is current."""

from __future__ import annotations

import argparse
import json
import re
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, defs, helper

ROOT = Path(__file__).resolve().parent.parent

Attribute = defs.OpSchema.Attribute
Parameter = defs.OpSchema.FormalParameter

MEMBER_TYPES = {
    "INT": "std::int64_t",
    "FLOAT": "float",
    "STRING": "std::string",
    "TENSOR": "Tensor",
    "INTS": "Ints",
    "FLOATS": "Floats",
    "STRINGS": "Strings",
    "SPARSE_TENSOR": "EncodedAttribute",
    "TYPE_PROTO": "EncodedAttribute",
}
DTYPE_ATTRIBUTES = [
    "to",
    "dtype",
    "output_dtype",
    "output_datatype",
    "output_type",
    "stash_type",
    "softmax_precision",
    "precision",
]
DTYPE_DEFAULTS = {0: "DType::unknown", 1: "f32", 2: "u8", 6: "i32"}
CONTAINERS = ("tensor({})", "seq(tensor({}))", "optional(tensor({}))", "optional(seq(tensor({})))")

# Opset 28 took the integers from these. Their structs keep the ports of opset 18, so that older models still load.
PORTS_OF_OPSET = {"ReduceLogSum": 18, "ReduceLogSumExp": 18}

# What ONNX's schemas do not record.
TRAITS = {
    "elementwise": """Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor
        Cast Ceil Celu Clip Cos Cosh Div Elu Equal Erf Exp Expm1 Floor Gelu Greater GreaterOrEqual HardSigmoid
        HardSwish IsInf IsNaN LeakyRelu Less LessOrEqual Log Log1p Max Mean Min Mish Mod Mul Neg Not Or PRelu Pow
        Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum Swish Tan Tanh
        ThresholdedRelu Where Xor""",
    "commutative": "Add And BitwiseAnd BitwiseOr BitwiseXor Equal Max Mean Min Mul Or Sum Xor",
    "associative": "Add Mul",
    "random": "Bernoulli Dropout Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike",
}
WORK = {
    "reshapes": "Flatten Identity Reshape Squeeze Unsqueeze",
    "permutes": "DepthToSpace SpaceToDepth Transpose",
    "selects": "Compress Expand Gather GatherElements GatherND ReverseSequence Slice Split Tile",
    "merges": "CenterCropPad Concat Pad ScatterElements ScatterND TensorScatter Trilu Where",
    "measures": "Shape Size",
    "compares": """ArgMax ArgMin Clip Equal Greater GreaterOrEqual Less LessOrEqual Max MaxPool Min NonZero ReduceMax
        ReduceMin Relu Sign TopK""",
}
ALONG = {
    "axis": "CumProd CumSum Hardmax LogSoftmax LpNormalization Softmax TopK",
    "axes": "MeanVarianceNormalization",
}
KEEPS_QUANTIZATION = """DepthToSpace Expand Flatten Gather Identity MaxPool Reshape Slice SpaceToDepth Squeeze Transpose
    Unsqueeze"""
# Inputs named "axis" or "axes" have the role `axes`.
ROLES = {
    "sizes": """CenterCropPad.shape ConstantOfShape.input Expand.shape OneHot.depth Pad.pads Reshape.shape Resize.sizes
        Split.split Tile.repeats TopK.K""",
    "bounds": "Loop.M Range.delta Range.limit Range.start Slice.ends Slice.starts Slice.steps",
    "indices": "Gather.indices GatherElements.indices GatherND.indices ScatterElements.indices ScatterND.indices",
}


def keys_listing(word: str, table: dict[str, str]) -> list[str]:
    return [key for key, words in table.items() if word in words.split()]


def traits_of(op: str) -> list[str]:
    traits = [f".work = Work::{work}" for work in keys_listing(op, WORK)]
    traits += [f'.along = "{name}"' for name in keys_listing(op, ALONG)]
    traits += [".keeps_quantization = true"] * (op in KEEPS_QUANTIZATION.split())
    return [f".traits = {{{', '.join(traits)}}}"] if traits else []


def name_of(enumerator: object) -> str:
    return str(enumerator).rpartition(".")[2]


def histories() -> dict[str, list[defs.OpSchema]]:
    """Each standard op's schemas, oldest first; the ops by name."""
    found: dict[str, list[defs.OpSchema]] = {}
    for schema in sorted(defs.get_all_schemas_with_history(), key=lambda s: (s.name, s.since_version)):
        if schema.domain == "":
            found.setdefault(schema.name, []).append(schema)
    return found


def type_set(parameter: Parameter) -> str:
    """A TypeSet: bit k of each mask stands for the dtype numbered k."""
    masks = [
        sum(
            1 << number for name, number in TensorProto.DataType.items() if form.format(name.lower()) in parameter.types
        )
        for form in CONTAINERS
    ]
    while len(masks) > 1 and not masks[-1]:
        masks.pop()
    return f"detail::type_set({', '.join(hex(mask) for mask in masks)})"


def port(parameter: Parameter) -> str:
    variable = parameter.type_str if re.fullmatch(r"\w+", parameter.type_str) else ""
    arity = {"Single": "", "Optional": "optional", "Variadic": "variadic"}[name_of(parameter.option)]
    if arity == "variadic" and not parameter.is_homogeneous:
        arity = "mixed_variadic"
    return f'{{"{parameter.name}", "{variable}", {type_set(parameter)}{", Port::Arity::" * bool(arity)}{arity}}}'


def port_with_role(op: str, parameter: Parameter) -> str:
    roles = ["axes"] if parameter.name in ("axis", "axes") else keys_listing(f"{op}.{parameter.name}", ROLES)
    return f"holding(Port::Role::{roles[0]}, {port(parameter)})" if roles else port(parameter)


def literal(value: object) -> str:
    if isinstance(value, list):
        return "{" + ", ".join(map(literal, value)) + "}"
    if isinstance(value, bytes):
        return json.dumps(value.decode())
    return f"{np.float32(value)!s}F" if isinstance(value, float) else str(value)


def member_of(attribute: Attribute) -> tuple[str, str | None]:
    """Its type and its default, in C++."""
    is_dtype = attribute.name in DTYPE_ATTRIBUTES
    kind = "DType" if is_dtype else MEMBER_TYPES[name_of(attribute.type)]
    if not attribute.default_value.type:
        return kind, None
    default = helper.get_attribute_value(attribute.default_value)
    return kind, DTYPE_DEFAULTS[default] if is_dtype else literal(default)


def member(attribute: Attribute) -> str:
    kind, default = member_of(attribute)
    if default:
        return f"{kind} {attribute.name} = {default};"
    return f"{kind} {attribute.name}{{}};" if attribute.required else f"std::optional<{kind}> {attribute.name}{{}};"


def ordered_attributes(history: list[defs.OpSchema]) -> list[Attribute]:
    """By the version that brought them, then by name, so that a later opset only appends members."""

    def age(attribute: Attribute) -> tuple[int, str]:
        return next(s.since_version for s in history if attribute.name in s.attributes), attribute.name

    return sorted((a for a in history[-1].attributes.values() if name_of(a.type) != "GRAPH"), key=age)


def bodies_of(schema: defs.OpSchema) -> list[str]:
    return sorted((a.name for a in schema.attributes.values() if name_of(a.type) == "GRAPH"), reverse=True)


def op_struct(index: int, history: list[defs.OpSchema]) -> str:
    schema = history[-1]
    attributes, bodies = ordered_attributes(history), bodies_of(schema)
    fields = [f'.name = "{schema.name}"']
    signature = defs.get_schema(schema.name, PORTS_OF_OPSET.get(schema.name, schema.since_version))
    for side, parameters in ("inputs", signature.inputs), ("outputs", signature.outputs):
        if parameters:
            ports = [port_with_role(schema.name, parameter) for parameter in parameters]
            fields.append(f".{side} = {{" + (",\n" + " " * (len(side) + 11)).join(ports) + "}")
    if bodies:
        fields.append(".bodies = {" + ", ".join(f'"{name}"' for name in bodies) + "}")
    facts = [f".versions = {literal([s.since_version for s in history])}"]
    facts += [f".{trait} = true" for trait in keys_listing(schema.name, TRAITS)] + traits_of(schema.name)
    fields.append(", ".join([*facts, f".standard_index = {index}"]))

    lines = [f"struct {schema.name} {{", *(f"  {member(a)}" for a in attributes)]
    lines.append("  static constexpr Schema schema{\n      " + ",\n      ".join(fields) + "};")
    if attributes:
        lines.append("  static constexpr void attributes(auto visit) {")
        lines += [f'    visit("{a.name}", &{schema.name}::{a.name}{", required" * a.required});' for a in attributes]
        lines.append("  }")
    return "\n".join([*lines, "};\n"])


def op_structs() -> str:
    table = histories()
    names = list(table)
    rows = [", ".join(names[k : k + 6]) for k in range(0, len(names), 6)]
    separator = ",\n    "
    return f"""#pragma once

// Generated by tools/generate_ops.py from ONNX {onnx.__version__}. Include "opmap/ops/ops.hpp" instead.

#include "opmap/core/attribute.hpp"
#include "opmap/core/op_set.hpp"

namespace opmap::ops {{

inline constexpr int newest_opset = {defs.onnx_opset_version()};

{chr(10).join(op_struct(index, history) for index, history in enumerate(table.values()))}
using All = OpSet<
    {separator.join(rows)}>;

inline constexpr std::size_t count = {len(names)};

}}  // namespace opmap::ops
"""


def emit(path: Path, text: str, description: str | None) -> int:
    """The main function of a generator."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--check", action="store_true")
    if not parser.parse_args().check:
        path.write_text(text)
    elif path.read_text() != text:
        print(f"{path} is not what {parser.prog} writes", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(emit(ROOT / "include/opmap/ops/detail/op_structs.hpp", op_structs(), __doc__))
