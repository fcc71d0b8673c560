#!/usr/bin/env python3
"""Write docs/op_list.md, the table of the structs, from onnx.defs. With --check, fail if it is out of date."""

from __future__ import annotations

import sys

import onnx
from generate_ops import ROOT, Attribute, Parameter, bodies_of, emit, histories, member_of, name_of, ordered_attributes
from onnx import defs

PREAMBLE = f"""# The standard ops

`tools/generate_op_list.py` writes this page from ONNX {onnx.__version__}. Each op is a struct in `opmap::ops`, in its
form of opset {defs.onnx_opset_version()}. [Limits](embedding.md#limits) and [profiles](profiles.md) take these
names of ports and attributes. `opmap targets NAME` prints what a target does with each op.

A port `x?` is optional, and `x...` variadic. Attributes are in the order of the struct's members, which designated
initializers must keep. One without a default is a `std::optional` (`?`), unless it is required. The opsets are those in
which the op changed; [files](files.md#opsets) says how the older forms are read and written.

Three structs differ from their newest form. `Gemm` multiplies matrices only: a Gemm of opset 29 whose `A` may have
another rank is decomposed into a `MatMul` for an engine. `ReduceLogSum` and `ReduceLogSumExp` still take integers.

| struct | inputs | outputs | attributes | opsets |
| --- | --- | --- | --- | --- |
"""


def port(parameter: Parameter) -> str:
    mark = {"Single": "", "Optional": "?", "Variadic": "..."}[name_of(parameter.option)]
    return f"`{parameter.name}{mark}`"


def attribute(each: Attribute) -> str:
    kind, default = member_of(each)
    kind = kind.removeprefix("std::")
    if default:
        return f"`{kind} {each.name} = {default}`"
    return f"`{kind} {each.name}` (required)" if each.required else f"`{kind}? {each.name}`"


def row(history: list[defs.OpSchema]) -> str:
    schema = history[-1]
    inputs = [*map(port, schema.inputs), *(f"the subgraph `{name}`" for name in bodies_of(schema))]
    cells = [
        f"`{schema.name}`",
        ", ".join(inputs),
        ", ".join(map(port, schema.outputs)),
        ", ".join(map(attribute, ordered_attributes(history))),
        ", ".join(f"{each.since_version}{' (deprecated)' * each.deprecated}" for each in history),
    ]
    return f"| {' | '.join(cells)} |\n"


if __name__ == "__main__":
    sys.exit(emit(ROOT / "docs/op_list.md", PREAMBLE + "".join(map(row, histories().values())), __doc__))
