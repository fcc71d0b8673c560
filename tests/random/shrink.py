"""Cuts a failing case down, for as long as it fails in the same way."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import onnx
from case import Case
from generate import drop_unread
from onnx import helper, numpy_helper
from runtime import Array, Feed, RunError, bodies, code_of, drop_dead, graphs, reads
from stepwise import Stepper


def copy_of(model: onnx.ModelProto) -> onnx.ModelProto:
    return onnx.load_from_string(model.SerializeToString())


def tidied(case: Case, model: onnx.ModelProto, more: Feed | None = None) -> Case:
    drop_dead(model.graph)
    drop_unread(model.graph)
    feeds = [feed | (more or {}) for feed in case.feeds]
    return replace(
        case, model=model, feeds=[{x.name: f[x.name] for x in model.graph.input if x.name in f} for f in feeds]
    )


def tensors(case: Case) -> Feed:
    stepper = Stepper(case.model)
    try:
        stepper.run(case.feeds[0])
    except (RunError, ValueError):
        return {}
    return {name: array for name, array in stepper.values.items() if not isinstance(array, list)}


def declared(name: str, array: Array, is_static: bool) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, code_of(array.dtype), array.shape if is_static else [None] * array.ndim)


def undisguised(case: Case) -> Iterator[Case]:
    if case.model.graph.value_info:
        model = copy_of(case.model)
        del model.graph.value_info[:]
        yield replace(case, model=model)
    for k, node in enumerate(case.model.graph.node):
        if node.domain:
            model, nodes = copy_of(case.model), case.model.graph.node
            del model.graph.node[k:], model.functions[:], model.opset_import[1:]
            model.graph.node.extend([*Stepper(case.model).body_of(node).node, *nodes[k + 1 :]])
            yield replace(case, model=model)


def fewer_feeds(case: Case) -> Iterator[Case]:
    if len(case.feeds) > 1:
        yield from (replace(case, feeds=[feed]) for feed in case.feeds)


def fewer_outputs(case: Case) -> Iterator[Case]:
    count = len(case.model.graph.output)
    halves = [range(count // 2), range(count // 2, count)] if count > 2 else []
    for dropped in [*halves, *([k] for k in range(count) if count > 1)]:
        model = copy_of(case.model)
        for k in reversed(dropped):
            del model.graph.output[k]
        yield tidied(case, model)


def earlier_outputs(case: Case) -> Iterator[Case]:
    values, outputs = tensors(case), {y.name for y in case.model.graph.output}
    last = [node for node in case.model.graph.node if outputs.intersection(node.output)]
    computed = {name for node in case.model.graph.node if node.input for name in node.output} - outputs
    for name in (name for node in last for name in reads(node) if name in computed and name in values):
        model = copy_of(case.model)
        del model.graph.output[:]
        model.graph.output.append(declared(name, values[name], is_static=False))
        yield tidied(case, model)


def opened_bodies(case: Case) -> Iterator[Case]:
    """A subgraph in the place of its node, with the arguments of its last run."""
    values = tensors(case)
    for k, node in enumerate(case.model.graph.node):
        for body in bodies(node):
            if all(x.name in values for x in [*body.input, *body.output]):
                model = copy_of(case.model)
                del model.graph.node[k:], model.graph.output[:]
                model.graph.node.extend(body.node)
                model.graph.initializer.extend(body.initializer)
                model.graph.input.extend(body.input)
                model.graph.output.extend(declared(y.name, values[y.name], is_static=False) for y in body.output)
                yield tidied(case, model, {x.name: values[x.name] for x in body.input})


def later_inputs(case: Case) -> Iterator[Case]:
    """A node's results become inputs, or constants."""
    values, outputs = tensors(case), {y.name for y in case.model.graph.output}
    for k, node in reversed(list(enumerate(case.model.graph.node))):
        if not outputs.isdisjoint(node.output) or not all(name in values for name in node.output):
            continue
        is_list = values[node.output[0]].dtype == "i8" and values[node.output[0]].ndim < 2
        for form in ("constant",) if not node.input else ("constant" if is_list else "static", "dynamic"):
            model, cut = copy_of(case.model), {name: values[name] for name in node.output}
            del model.graph.node[k]
            if form == "constant":
                model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in cut.items())
            else:
                model.graph.input.extend(declared(name, a, form == "static") for name, a in cut.items())
            yield tidied(case, model, cut)


def fewer_options(case: Case) -> Iterator[Case]:
    yield from (replace(case, options=[o for o in case.options if o != option]) for option in case.options)
    if case.profile:
        yield replace(case, profile=None)


def smaller_profile(case: Case) -> Iterator[Case]:
    if not case.profile:
        return
    ops = list(case.profile["ops"].items())
    used = {node.op_type for graph in graphs(case.model.graph) for node in graph.node}
    choices = [[op for op in ops if op[0] in used], ops[: len(ops) // 2], ops[len(ops) // 2 :]]
    choices += [ops[:k] + ops[k + max(len(ops) // 6, 1) :] for k in range(0, len(ops), max(len(ops) // 6, 1))]
    yield from (replace(case, profile=case.profile | {"ops": dict(kept)}) for kept in choices if len(kept) < len(ops))


def without_dead_code(case: Case) -> Iterator[Case]:
    if (smaller := tidied(case, copy_of(case.model))).model != case.model:
        yield smaller


def shrink(case: Case, still_fails: Callable[[Case], bool]) -> Case:
    def exhaust(*cuts: Callable[[Case], Iterator[Case]]) -> None:
        nonlocal case
        while smaller := next((c for cut in cuts for c in cut(case) if still_fails(c)), None):
            case = smaller

    exhaust(undisguised, without_dead_code, fewer_outputs, earlier_outputs)
    exhaust(fewer_feeds)
    if len(case.feeds) == 1:
        exhaust(opened_bodies, fewer_outputs, earlier_outputs, later_inputs)
    exhaust(fewer_options)
    exhaust(smaller_profile)
    return case
