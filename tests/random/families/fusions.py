"""Activations and normalizations as exporters spell them. A draft's mischief bends them into near misses."""

import math

import numpy as np
from draft import Draft, Value, least, require, static, step
from onnx import TensorProto
from runtime import code_of

from families.movement import reshape_to
from families.windows import by_channel, epilogue, image


def number(g: Draft, x: Value, n: float) -> Value:
    return g.constant(np.full([1] * g.one_of(*[0] * 12, 1, x.rank, x.rank + 1), n), x.dtype)


def times(g: Draft, *factors: Value | float) -> Value:
    """The product in any order; a number may divide instead."""
    y, *others = g.shuffled([factor for factor in factors if isinstance(factor, Value)])
    rest: list[Value | float] = [*others, *(factor for factor in factors if not isinstance(factor, Value))]
    for factor in g.shuffled(rest):
        if isinstance(factor, Value):
            y = g.op("Mul", *g.shuffled([y, factor]))
        elif g.chance(0.3):
            y = g.op("Div", y, number(g, y, 1 / factor))
        else:
            y = g.op("Mul", *g.shuffled([y, number(g, y, factor)]))
    return y


def plus(g: Draft, x: Value, term: Value | float) -> Value:
    return g.op("Add", *g.shuffled([x, term if isinstance(term, Value) else number(g, x, term)]))


def square(g: Draft, x: Value) -> Value:
    return g.op("Pow", x, number(g, x, 2)) if g.chance(0.5) else g.op("Mul", x, x)


def widened(g: Draft, x: Value) -> Value:
    return g.op("Cast", x, to=TensorProto.FLOAT) if x.dtype != "f4" and g.chance(0.5) else x


def narrowed(g: Draft, y: Value, x: Value) -> Value:
    return y if y.dtype == x.dtype else g.op("Cast", y, to=code_of(x.dtype))


@step(7)
def spelled_activation(g: Draft) -> None:
    source, form = g.pick("f"), g.between(0, 7)
    x = widened(g, plus(g, source, g.weight(source.shape[-1:], source.dtype)) if g.chance(0.2) else source)
    gate = g.like(x.shape, x.dtype) if g.chance(g.mischief) else x
    if form == 0:
        y = times(g, gate, 0.5, plus(g, g.op("Erf", times(g, x, math.sqrt(0.5))), 1))
    elif form == 1:
        cubic = times(g, g.op("Pow", x, number(g, x, 3)), 0.044715) if g.chance(0.5) else times(g, x, x, x, 0.044715)
        y = times(g, gate, 0.5, plus(g, g.op("Tanh", times(g, plus(g, x, cubic), math.sqrt(2 / math.pi))), 1))
    elif form == 2:
        y = times(g, gate, g.op("Sigmoid", times(g, x, g.one_of(1.702, -1, 2)) if g.chance(0.5) else x))
    elif form == 3:
        y = g.op("Div", gate, plus(g, g.op("Exp", g.op("Neg", x)), 1))
    elif form == 4:
        soft = g.op("Softplus", x) if g.chance(0.5) else g.op("Log", plus(g, g.op("Exp", x), 1))
        if g.chance(0.3):
            soft = g.op("Where", g.op("Greater", x, g.one_of(20, 1)), x, soft)
        y = times(g, gate, g.op("Tanh", soft))
    elif form == 5:
        y = times(g, g.op("Clip", plus(g, x, 3), min=0, max=6), 1 / 6, *[gate] * g.between(0, 1))
    elif form == 6:
        y = g.op("Clip", plus(g, times(g, x, g.one_of(1 / 6, 0.2, -0.5)), 0.5), min=0, max=1)
        y = times(g, y, *[gate] * g.between(0, 1))
    else:
        y = times(g, gate, g.op("HardSigmoid", x, alpha=g.one_of(1 / 6, 1 / 6, None)))
    narrowed(g, y, source)


def standardized(g: Draft, x: Value, axes: list[int], is_centred: bool) -> Value:
    def mean(y: Value) -> Value:
        over = g.axes(y.rank) if g.chance(g.mischief) else axes
        return g.op("ReduceMean", y, axes=over, keepdims=0 if g.chance(g.mischief) else g.maybe(1))

    require(x.all(lambda a: a.size) or (min(axes) >= 0 and all(least(x.shape[axis]) for axis in axes)))
    centre = mean(x) if is_centred else None
    d = g.op("Sub", x, centre) if centre else x
    variance = g.op("Sub", mean(square(g, x)), square(g, centre)) if centre and g.chance(0.2) else mean(square(g, d))
    variance, form = plus(g, variance, g.one_of(1e-5, 1e-3, 0.1)), g.between(0, 3)
    if form == 0:
        return times(g, d, g.op("Pow", variance, number(g, x, -0.5)))
    root = g.op("Sqrt", variance)
    if form == 1:
        return times(g, d, g.op("Reciprocal", root) if g.chance(0.5) else g.op("Div", number(g, x, 1), root))
    return g.op("Div", d, root)


@step(6)
def spelled_norm(g: Draft) -> None:
    source = g.pick("f", (1, 2, 3, 3, 4))
    if g.chance(0.2):  # a mean far above the deviation
        source = g.input(source.shape, source.dtype, 900, 903)
    x = widened(g, plus(g, source, g.like(source.shape, source.dtype)) if g.chance(0.3) else source)
    axes = g.one_of([-1], [x.rank - 1], list(range(g.between(0, x.rank - 1), x.rank)), g.axes(x.rank))
    y = narrowed(g, standardized(g, x, axes, g.chance(0.6)), source)
    if g.chance(0.6):
        y = plus(g, times(g, y, g.weight(y.shape[-1:], y.dtype)), g.weight(y.shape[-1:], y.dtype))
    epilogue(g, y, axes[0])


@step(2)
def spelled_group_norm(g: Draft) -> None:
    x = image(g)
    if g.chance(0.2):
        x = g.input(x.shape, x.dtype, 900, 903)
    groups = g.one_of(*(n for n in (1, 2, 3, 4) if static(x.shape[1]) % n == 0))
    y = g.op("Reshape", x, shape=[0, groups, -1])
    if g.chance(0.6):
        fills = [
            g.constant(np.full(groups, n), x.dtype) if g.chance(0.8) else g.weight([groups], x.dtype) for n in (1, 0)
        ]
        y = g.op("InstanceNormalization", y, *fills, epsilon=g.maybe(1e-3))
    else:
        y = standardized(g, y, [2], is_centred=True)
    y = g.op("Reshape", y, g.op("Shape", x)) if g.chance(0.5) else reshape_to(g, y, x.shape)
    by_channel(g, by_channel(g, y))
