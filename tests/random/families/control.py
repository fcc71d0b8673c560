"""If, Loop and Scan with captures, sequences, unknown ranks, and nodes that repeat."""

import numpy as np
import onnx
from draft import SAMPLES, Draft, Value, least, require, step
from onnx import helper
from runtime import bodies, code_of

from families.elementwise import partner
from families.sizes import scalar, some_count, some_size


def declared(g: Draft, x: Value, has_rank: bool = False) -> onnx.ValueInfoProto:
    shape = [None] * x.rank if has_rank or g.chance(0.6) else None
    return helper.make_tensor_value_info(x.name, code_of(x.dtype), shape)


def parameter(g: Draft, arrays: list[object]) -> Value:
    x = g.value("p", [np.asarray(array) for array in arrays])
    g.graph.input.append(declared(g, x, has_rank=True))
    g.pool.append(x)
    return x


def give(g: Draft, x: Value) -> None:
    is_own = any(x.name in node.output for node in g.graph.node) and all(x.name != y.name for y in g.graph.output)
    g.graph.output.append(declared(g, x if is_own else g.op("Identity", x)))


def latest_like(g: Draft, x: Value, any_sizes: bool = False) -> Value:
    fitting = [y for y in g.pool if y.dtype == x.dtype and (y.rank == x.rank if any_sizes else y.shape == x.shape)]
    return g.one_of(*fitting[-2:]) if fitting else x


def condition(g: Draft) -> Value:
    form = g.between(0, 3)
    if form == 0:
        return g.constant(g.one_of(True, False, [True]))
    if form == 1:
        return g.input([], "?")
    return scalar(g, g.op(g.one_of("Equal", "Less", "Greater"), some_size(g), g.between(0, 3)))


@step(4)
def branch(g: Draft) -> None:
    require(g.depth < 2)
    test, models = condition(g), [g.pick() for _ in range(g.between(1, 2))]
    branches, any_sizes = {}, g.opset >= 11 and g.chance(0.5)
    for name in ("then_branch", "else_branch"):
        with g.body() as branches[name]:
            g.grow(g.between(0, 2))
            for x in models:
                give(g, latest_like(g, x, any_sizes))
    g.node("If", len(models), test, **branches)


def carry(g: Draft, states: list[Value]) -> None:
    for state in states:
        y = latest_like(g, state)
        give(g, g.op("Add", y, state) if state.dtype.kind in "fi" and g.chance(0.4) else y)


@step(4)
def loop(g: Draft) -> None:
    require(g.depth < 2)
    form = g.between(0, 3)
    trips = (
        g.input([], "i8", 0, 3) if form == 0 else scalar(g, some_count(g)) if form == 1 else g.constant(g.between(0, 4))
    )
    require(trips.all(lambda a: a <= 6))
    start = g.one_of(None, g.constant(True), g.constant(True), g.input([], "?"))
    initial = [g.pick() for _ in range(g.between(1, 2))]
    # With no trip, the sizes of a scan output are not defined.
    scans = g.between(0, 2) if trips.all(lambda a: a > 0) and (not start or start.all(lambda a: a)) else 0
    with g.body() as body:
        trip, going = parameter(g, [np.int64(0)] * SAMPLES), parameter(g, [True] * SAMPLES)
        states = [parameter(g, x.arrays) for x in initial]
        if g.chance(0.4):
            g.op("Add", states[0], g.op("Cast", trip, to=code_of(states[0].dtype)))
        g.grow(g.between(1, 2))
        stops = start and g.chance(0.3)
        give(g, g.op("Less", trip, g.between(0, 2)) if stops else g.one_of(going, going, g.constant(True)))
        if states[0].rank and not scans and g.chance(0.2):
            give(g, g.op("Concat", states[0], initial[0], axis=0))
            states = states[1:]
        carry(g, states)
        for _ in range(scans):
            give(g, g.pick())
    g.node("Loop", len(initial) + scans, trips, start, *initial, body=body)


@step(2)
def while_loop(g: Draft) -> None:
    """Without a count of trips. It may collect into a sequence, as TorchScript does."""
    require(g.depth < 2)
    x, collects = g.pick("f"), g.opset >= 13 and g.chance(0.5)
    initial = [x, g.op("SequenceEmpty", dtype=code_of("f4"))] if collects else [x]
    with g.body() as body:
        trip = parameter(g, [np.int64(0)] * SAMPLES)
        parameter(g, [True] * SAMPLES)
        state = parameter(g, x.arrays)
        g.grow(g.between(1, 2))
        give(g, g.op("Less", trip, g.between(0, 2)) if not collects else g.constant(True))
        carry(g, [state])
        if collects:
            items = g.value("p", [[]] * SAMPLES)
            longer = g.op("SequenceInsert", items, item := g.pick("f"))
            body.input.append(helper.make_tensor_sequence_value_info(items.name, code_of("f4"), None))
            body.output.append(helper.make_tensor_sequence_value_info(longer.name, code_of("f4"), None))
    trips = g.one_of(g.input([], "i8", 1, 3), g.constant(g.between(1, 12))) if collects else None
    results = g.node("Loop", len(initial), trips, g.constant(True), *initial, body=body)
    if collects:
        stacks = g.between(0, 1)
        g.op("ConcatFromSequence", results[1], axis=g.axis(item.rank + stacks), new_axis=stacks)


@step(2)
def scan(g: Draft) -> None:
    require(g.depth < 2 and g.opset >= 9)
    x, initial = g.pick(ranks=(1, 2, 3)), [g.pick() for _ in range(g.between(0, 2))]
    axis = g.axis(x.rank)
    require(least(x.shape[axis]) and x.all(lambda a: a.size))
    with g.body() as body:
        states = [parameter(g, state.arrays) for state in initial]
        row = parameter(g, [np.take(array, 0, axis) for array in x.arrays])
        g.op("Xor" if row.dtype.kind == "b" else "Mul", row, partner(g, row))
        g.grow(g.between(0, 2))
        carry(g, states)
        give(g, y := g.pick())
    g.node(
        "Scan", len(initial) + 1, *initial, x, body=body, num_scan_inputs=1, scan_input_axes=[axis],
        scan_input_directions=g.maybe([0], [1]), scan_output_directions=g.maybe([0], [1]),
        scan_output_axes=g.maybe([g.axis(y.rank + 1)]),
    )  # fmt: skip


@step(3)
def sequence(g: Draft) -> None:
    x = g.pick("fi", (1, 2, 3))
    axis = g.axis(x.rank)
    if g.chance(0.5):
        items = g.op("SequenceConstruct", x, *(g.like(x.shape, x.dtype) for _ in range(g.between(0, 2))))
        for _ in range(g.between(0, 2)):
            items = g.op("SequenceInsert", items, g.like(x.shape, x.dtype), g.maybe(0, 1, -1))
        if len(items.arrays[0]) > 1 and g.chance(0.2):
            items = g.op("SequenceErase", items, g.maybe(0, -1))
    else:
        n = least(x.shape[axis])
        require(n > 0)
        first = g.between(0, n)
        split = g.maybe(1, 2, [first, n - first])
        items = g.op("SplitToSequence", x, split, axis=axis, keepdims=g.maybe(0, 1) if split is None else None)
    count = min(map(len, items.arrays))
    for _ in range(g.between(1, 2)):
        form = g.between(0, 4)
        if form == 0:
            g.op("SequenceLength", items)
        elif form < 3:
            g.op("SequenceAt", items, g.between(-count, count - 1))
        else:
            require(len({item.shape for item in items.arrays[0]}) == 1)
            g.op("ConcatFromSequence", items, axis=axis, new_axis=g.maybe(0, 1))


@step(2)
def hide_rank(g: Draft) -> None:
    """The same tensor, of a rank that no inference knows."""
    x = g.pick()
    g.op("Reshape", x, g.op("Compress", g.op("Shape", x), g.fed([np.ones(x.rank, "?")] * SAMPLES)))


@step(3)
def repeat(g: Draft) -> None:
    """An earlier node again, so that it may be merged; or with its two operands swapped, so that it may not."""
    node = onnx.NodeProto()
    node.CopyFrom(g.one_of(*(node for node in g.graph.node if node.input and not bodies(node))))
    if node.op_type in ("Add", "Sub", "Mul", "Less", "Max", "Concat") and g.chance(0.5):
        node.input.reverse()
    g.add(node, len(node.output))
