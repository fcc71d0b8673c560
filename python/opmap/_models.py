"""A ModelProto crosses apart from its weights: protobuf would copy those several times, and hold only 2 GB."""

from typing import Any, NamedTuple

import onnx
from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet

from . import _native

LEAST_WEIGHT_BYTES = 2**16


class SplitModel(NamedTuple):
    """A serialized model, and its external data by location."""

    skeleton: bytes
    weights: dict[str, bytes]


def fields_of(message: Message) -> dict[str, Any]:
    return {field.name: value for field, value in message.ListFields()}


def can_rebuild(message: Message, fields: dict[str, Any]) -> bool:
    """Python cannot set a field of a newer ONNX, or a text that is not UTF-8, which it reads as bytes."""
    has_broken_text = any(isinstance(value, bytes) for name, value in fields.items() if name != "raw_data")
    return not has_broken_text and len(UnknownFieldSet(message)) == 0


def without_elements(tensor: onnx.TensorProto, weights: dict[str, bytes]) -> onnx.TensorProto:
    """Large elements go to `weights`, to which the result then refers."""
    fields = fields_of(tensor)
    is_large = len(fields.get("raw_data", b"")) >= LEAST_WEIGHT_BYTES
    if not is_large or tensor.data_location == tensor.EXTERNAL or not can_rebuild(tensor, fields):
        return tensor
    location = f"<raw_data {len(weights)}>"
    weights[location] = fields.pop("raw_data")
    entries = [{"key": "location", "value": location}, {"key": "length", "value": str(len(weights[location]))}]
    return onnx.TensorProto(**fields | {"data_location": tensor.EXTERNAL, "external_data": entries})


def split(model: onnx.ModelProto) -> SplitModel:
    model_fields, graph_fields = fields_of(model), fields_of(model.graph)
    if not (model.graph.initializer and can_rebuild(model, model_fields) and can_rebuild(model.graph, graph_fields)):
        return SplitModel(model.SerializeToString(), {})
    weights: dict[str, bytes] = {}
    graph_fields["initializer"] = [without_elements(tensor, weights) for tensor in model.graph.initializer]
    model_fields["graph"] = graph_fields
    return SplitModel(onnx.ModelProto(**model_fields).SerializeToString(), weights)


def joined(skeleton: bytes, weights: list[_native.Weight]) -> onnx.ModelProto:
    """It drops each weight once that is copied, so that the next may use its memory."""
    model = onnx.load_from_string(skeleton)
    while weights:
        weight = weights.pop()
        tensor = model.graph.initializer[weight.index]
        tensor.dims[:] = weight.dims()
        tensor.raw_data = weight.raw_data()
    return model
