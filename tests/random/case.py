"""A model with the options and inputs to try it on, and its form as text."""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from runtime import Feed, code_of, graphs

WHOLE_NUMBER = r"(?<=[ \[,])-?\d+(?=[,\]]|$)"


@dataclass(frozen=True)
class Case:
    model: onnx.ModelProto
    options: list[tuple[str, ...]]  # each a flag with its value
    profile: dict[str, Any] | None  # the target, if it is a file
    feeds: list[Feed]

    def text(self) -> str:
        """ONNX's text syntax, with the rest in comments."""
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        for graph in graphs(model.graph):
            attributes = [a.t for node in graph.node for a in node.attribute if a.HasField("t")]
            for tensor in [*graph.initializer, *attributes]:
                array, name = numpy_helper.to_array(tensor), tensor.name
                if array.dtype == "f2":  # the printer leaves these numbers out; the parser takes their bits
                    array, name = array.view("u2"), f"HALF_{name}"
                tensor.CopyFrom(helper.make_tensor(name, code_of(array.dtype), array.shape, array.flatten()))
        lines = [f"# option: {' '.join(option)}" for option in self.options]
        lines += [f"# profile: {json.dumps(self.profile)}"] if self.profile else []
        for feed in self.feeds:
            numbers = {
                name: [
                    a.shape,
                    [json.loads(str(n).lower().replace("inf", "Infinity").replace("nan", "NaN")) for n in a.flat],
                ]
                for name, a in feed.items()
            }
            lines.append(f"# inputs: {json.dumps(numbers, separators=(',', ':'))}")
        text = re.sub(r"uint16(\S*) HALF_", r"float16\1 ", onnx.printer.to_text(model))
        # The parser takes an attribute without a point for an integer, whatever its type.
        lines.append(re.sub(r": floats? = (\[.*?\]|[^,>]*)", lambda m: re.sub(WHOLE_NUMBER, r"\g<0>.0", m[0]), text))
        return "".join(f"{line.rstrip()}\n" for line in "\n".join(lines).splitlines())


def parse_case(text: str) -> Case:
    def comments(key: str) -> list[str]:
        return [line.removeprefix(f"# {key}: ") for line in text.splitlines() if line.startswith(f"# {key}: ")]

    model = onnx.parser.parse_model(text)
    dtypes = {x.name: helper.tensor_dtype_to_np_dtype(x.type.tensor_type.elem_type) for x in model.graph.input}
    feeds = [
        {name: np.array(numbers, dtypes[name]).reshape(shape) for name, (shape, numbers) in json.loads(line).items()}
        for line in comments("inputs")
    ]
    profile = next(map(json.loads, comments("profile")), None)
    return Case(model, [tuple(line.split()) for line in comments("option")], profile, feeds)
