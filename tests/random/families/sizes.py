"""Arithmetic on sizes, and the ops that take its results."""

import numpy as np
from draft import Draft, Value, require, step
from onnx import TensorProto, numpy_helper

from families.elementwise import combine
from families.movement import HUGE, size_list, size_of_axis


def some_size(g: Draft) -> Value:
    """A list of one integer that is computed from sizes."""
    x = g.pick(ranks=(1, 2, 3, 4))
    n = size_of_axis(g, x, g.between(0, x.rank - 1))
    if g.chance(0.1):
        n = g.op("Unsqueeze", g.op("Size", x), axes=[0])
    elif g.chance(0.1):
        n = g.op(g.one_of("ReduceProd", "ReduceSum", "ReduceMax", "ReduceMin"), g.op("Shape", x))
    for _ in range(g.one_of(0, 1, 1, 2, 3)):
        other = some_size(g) if g.chance(0.2) else g.constant([g.one_of(1, 1, 2, 2, 3, 4, 0, -1, -2)], "i8")
        form = g.between(0, 9)
        if form == 0:
            test = g.op(g.one_of("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"), n, other)
            n = g.op("Where", test, *g.shuffled([n, g.one_of(other, g.constant([1], "i8"))]))
        elif form == 1:
            real = g.op("Cast", n, to=g.one_of(TensorProto.FLOAT, TensorProto.FLOAT, TensorProto.DOUBLE))
            real = g.op(g.one_of("Mul", "Div", "Add", "Sub"), real, g.one_of(0.5, 2, 1.5, 3, 0.25))
            n = g.op("Cast", g.op(g.one_of("Floor", "Ceil", "Round", "Identity"), real), to=TensorProto.INT64)
        elif form == 2:
            narrow = g.op("Cast", n, to=g.one_of(TensorProto.INT32, TensorProto.BOOL, TensorProto.UINT8))
            n = g.op("Cast", narrow, to=TensorProto.INT64)
        elif form == 3:
            n = g.op(g.one_of("Neg", "Abs", "Sign"), n)
        else:
            n = combine(g, g.one_of("Add", "Sub", "Sub", "Mul", "Div", "Div", "Mod", "Max", "Min"), n, other)
    require(n.all(lambda a: abs(a) <= 300))
    return n


def some_count(g: Draft) -> Value:
    n = some_size(g)
    require(n.all(lambda a: (a >= 0) & (a <= 24)))
    return n


def scalar(g: Draft, n: Value) -> Value:
    return g.op("Squeeze", n, axes=[0])


@step(3)
def shape(g: Draft) -> None:
    x = g.pick()
    g.op(g.one_of("Shape", "Shape", "Shape", "Size"), x, start=g.maybe(0, 1, -1, -2, 7), end=g.maybe(1, 2, -1, 9, -9))
    some_size(g)


@step(4)
def slice_by_sizes(g: Draft) -> None:
    x = g.pick(ranks=(1, 2, 3, 4))
    axis, stride = g.between(0, x.rank - 1), g.one_of(1, 1, 1, 2, -1, -2)

    def edge() -> object:
        form = g.between(0, 3)
        if form == 0:
            return [g.one_of(0, 1, -1, HUGE[2], -HUGE[0])]
        return some_size(g) if form == 1 else g.op("Sub", size_of_axis(g, x, axis), [g.between(-1, 3)])

    require(g.opset >= 10)
    g.op("Shape", g.op("Slice", x, starts=edge(), ends=edge(), axes=[axis], steps=[stride]))


@step(3)
def filled(g: Draft) -> None:
    x = g.pick()
    sizes = g.op("Shape", x) if g.chance(0.4) else size_list(g, x.shape) if g.chance(0.6) else some_count(g)
    fill = numpy_helper.from_array(np.array([g.one_of(0, 1, 1, 2)], x.dtype))
    y = g.op("ConstantOfShape", sizes, value=fill if g.chance(0.9) else None)
    combine(g, g.one_of("And", "Or") if x.dtype.kind == "b" else g.one_of("Add", "Mul", "Sub", "Max"), x, y)


@step(3)
def ranges(g: Draft) -> None:
    ends = [scalar(g, some_size(g)) if g.chance(share) else g.constant(g.between(-2, 5), "i8") for share in (0.2, 0.8)]
    operands = [*ends, g.constant(g.one_of(1, 1, 1, 2, 3, -1, -2), "i8")]
    if g.chance(0.3):
        to = g.one_of(TensorProto.FLOAT, TensorProto.INT32)
        operands = [g.op("Cast", operand, to=to) for operand in operands]
    y = g.op("Range", *operands)
    if g.chance(0.4):
        g.op("Shape", y)
    elif g.chance(0.5):
        g.op("Less", y, g.op("Unsqueeze", y, axes=[1]))


@step(2)
def expand_as_exported(g: Draft) -> None:
    """PyTorch spells a kept size as -1, and replaces it at run time."""
    x = g.pick(ranks=(1, 2, 3, 4))
    sizes = size_list(g, [g.size() if size == 1 else g.one_of(-1, size) for size in x.shape])
    ones = g.op("ConstantOfShape", g.op("Shape", sizes), value=numpy_helper.from_array(np.array([1], "i8")))
    g.op("Expand", x, g.op("Where", g.op("Equal", sizes, g.op("Mul", ones, -1)), ones, sizes))


@step(4)
def sized_by_arithmetic(g: Draft) -> None:
    x, form = g.pick(ranks=(1, 2, 3)), g.between(0, 4)
    n = some_count(g)
    if form == 0:
        y = g.op("Pad", x, pads=g.op("Concat", [0] * (2 * x.rank - 1), n, axis=0))
    elif form == 1:
        y = g.op("Tile", x, g.op("Concat", n, [1] * (x.rank - 1), axis=0))
    elif form == 2:
        y = g.op("Expand", x, g.op("Concat", n, [1] * x.rank, axis=0))
    elif form == 3:
        require(n.all(lambda a: a > 0) or g.chance(0.5))
        y = g.op("Reshape", x, g.op("Concat", *g.shuffled([n, [-1]]), axis=0))
    else:
        first = g.op("Min", n, whole := size_of_axis(g, x, 0))
        y = g.node("Split", 2, x, split=g.op("Concat", first, g.op("Sub", whole, first), axis=0))[1]
    if g.chance(0.5):
        g.op("Shape", y)
