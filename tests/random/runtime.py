"""ONNX Runtime on one thread and without its optimizations, for whole models and for single nodes."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper

Array = Any  # an array of any dtype, or a list of them for a sequence
Feed = dict[str, Array]

onnxruntime.set_default_logger_severity(4)
OPTIONS = onnxruntime.SessionOptions()
OPTIONS.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
OPTIONS.intra_op_num_threads = OPTIONS.inter_op_num_threads = 1
OPTIONS.enable_cpu_mem_arena = OPTIONS.enable_mem_pattern = False
OPTIONS.log_severity_level = 4


class RunError(Exception):
    """A runtime does not load or run a model."""


class Session:
    def __init__(self, model: bytes) -> None:
        try:
            self.session = onnxruntime.InferenceSession(model, OPTIONS, ["CPUExecutionProvider"], enable_fallback=0)
        except Exception as error:
            raise RunError(str(error)) from None

    def run(self, feed: Feed) -> list[Array]:
        try:
            return list(self.session.run(None, feed))
        except Exception as error:
            raise RunError(str(error)) from None


cached_session = lru_cache(maxsize=4096)(Session)


def code_of(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def bodies(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.type == onnx.AttributeProto.GRAPH]


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for body in bodies(node):
            yield from graphs(body)


def reads(node: onnx.NodeProto) -> list[str]:
    """The node's inputs and what its subgraphs capture, each once."""
    names = [name for name in node.input if name]
    for body in bodies(node):
        own = {value.name for value in body.input} | {tensor.name for tensor in body.initializer}
        own.update(name for inner in body.node for name in inner.output)
        names += [name for inner in body.node for name in reads(inner) if name not in own]
    return list(dict.fromkeys(names))


def drop_dead(graph: onnx.GraphProto) -> None:
    live = {y.name for y in graph.output}
    for k in reversed(range(len(graph.node))):
        if live.isdisjoint(graph.node[k].output):
            del graph.node[k]
            continue
        for body in bodies(graph.node[k]):
            drop_dead(body)
        live.update(reads(graph.node[k]))


def model_of(graph: onnx.GraphProto, opset: int) -> onnx.ModelProto:
    imports = [helper.make_opsetid("", opset)]
    return onnx.ModelProto(
        graph=graph, opset_import=imports, ir_version=max(4, helper.find_min_ir_version_for(imports))
    )


def run_node(node: onnx.NodeProto, opset: int, feeds: list[Mapping[str, Array]]) -> list[list[Array]]:
    """The node's named outputs for each feed. An empty sequence counts as one of f32."""
    names = reads(node)
    graph = onnx.GraphProto(name="node", node=[node])
    # With names by position, equal nodes share a session.
    alias = {name: name if bodies(node) else f"in{k}" for k, name in enumerate(names)}
    graph.node[0].input[:] = [name and alias[name] for name in node.input]
    graph.node[0].output[:] = [name and f"out{k}" for k, name in enumerate(node.output)]
    for name in names:
        array, kind = feeds[0][name], graph.input.add(name=alias[name]).type
        if isinstance(array, list):
            kind.sequence_type.elem_type.tensor_type.elem_type = code_of(array[0].dtype if array else "f4")
        else:
            kind.tensor_type.elem_type = code_of(array.dtype)
    for name in filter(None, graph.node[0].output):
        graph.output.add(name=name)
    session = cached_session(model_of(graph, opset).SerializeToString())
    return [session.run({alias[name]: feed[name] for name in names}) for feed in feeds]
