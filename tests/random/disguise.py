"""Changes to how a model is written that keep what it computes."""

import onnx
from draft import Draft
from onnx import helper
from runtime import bodies, graphs, reads


def annotate(g: Draft, model: onnx.ModelProto) -> None:
    """Declares the sizes of outputs and inner values, as exporters do, where ONNX's inference gets them right."""
    inferred = onnx.shape_inference.infer_shapes(model, data_prop=g.chance(0.5)).graph
    outputs = {y.name: y for y in model.graph.output}
    for info in [*inferred.value_info, *inferred.output]:
        value, dims = g.values[info.name], info.type.tensor_type.shape.dim
        if len(dims) == value.rank and all(
            dim.dim_value == size if dim.HasField("dim_value") else True
            for dim, size in zip(dims, value.shape, strict=True)
        ):
            (outputs[info.name] if info.name in outputs else model.graph.value_info.add()).CopyFrom(info)


def name_nodes(g: Draft, model: onnx.ModelProto) -> None:
    """With names that a converter might make up too."""
    nodes = [node for graph in graphs(model.graph) for node in graph.node]
    for k, node in enumerate(nodes):
        node.name = g.one_of(f"{node.op_type}_{k}", node.output[0], "")


def rename(graph: onnx.GraphProto, names: dict[str, str]) -> None:
    for inner in graphs(graph):
        for item in (*inner.input, *inner.output, *inner.value_info, *inner.initializer):
            item.name = names.get(item.name, item.name)
        for node in inner.node:
            node.input[:] = [names.get(name, name) for name in node.input]
            node.output[:] = [names.get(name, name) for name in node.output]


def reuse_names(g: Draft, model: onnx.ModelProto) -> None:
    """The subgraphs of the main graph's nodes all use the same names, which clash once they are inlined."""
    for body in (body for node in model.graph.node for body in bodies(node)):
        own = [*(x.name for x in body.input), *(name for node in body.node for name in node.output)]
        rename(body, {name: f"t{k}" for k, name in enumerate(own)})


def take_likely_names(g: Draft, model: onnx.ModelProto) -> None:
    """Values get the names that opmap would give to what it makes for other values."""
    made = [name for node in model.graph.node for name in node.output]
    pairs = zip(made[::2], made[1::2], strict=False)
    rename(model.graph, {name: f"{other}_{g.one_of('Mul', 'Reshape', 'Shape', 'Add', '1')}" for name, other in pairs})


def outline(g: Draft, model: onnx.ModelProto) -> None:
    """Moves a run of nodes into a local function, whose first attribute comes from the call."""
    graph = model.graph
    first = g.between(0, len(graph.node) - 1)
    nodes = list(graph.node[first : first + g.between(1, 4)])
    if any(map(bodies, nodes)):
        return
    made = [name for node in nodes for name in node.output]
    taken = list(dict.fromkeys(name for node in nodes for name in reads(node) if name not in made))
    function = helper.make_function("local", "Part", taken, made, nodes, model.opset_import)
    call = helper.make_node("Part", taken, made, domain="local")
    for attribute in function.node[-1].attribute[:1]:
        call.attribute.append(attribute)
        function.attribute.append(attribute.name)
        attribute.CopyFrom(onnx.AttributeProto(name=attribute.name, type=attribute.type, ref_attr_name=attribute.name))
    del graph.node[first : first + len(nodes)]
    graph.node.insert(first, call)
    model.functions.append(function)
    model.opset_import.append(helper.make_opsetid("local", 1))
    model.ir_version = max(model.ir_version, 8)


def disguise(g: Draft, model: onnx.ModelProto) -> None:
    shares = {annotate: 0.3, reuse_names: 0.5, take_likely_names: 0.1, name_nodes: 0.2, outline: 0.08}
    for change, share in shares.items():
        if g.chance(share):
            change(g, model)
