"""Arithmetic, comparisons, logic and casts, with broadcasts and neutral or absorbing constants."""

import numpy as np
from draft import Draft, Size, Value, require, step
from runtime import code_of

ANYWHERE = "Abs Neg Relu Sigmoid Tanh Erf Exp Sin Cos Tan Atan Sinh Cosh Asinh Softplus Softsign Floor Ceil Round Sign"
ANYWHERE += " HardSwish Mish Identity"
DOMAINS = {"Sqrt": (0, 1e3), "Log": (0.01, 1e3), "Reciprocal": (0.05, 1e3), "Acosh": (1, 1e3)}
DOMAINS |= {"Asin": (-1, 1), "Acos": (-1, 1), "Atanh": (-0.99, 0.99)}
ACTIVATIONS = ("Relu", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid", "Elu", "Selu", "Celu", "Gelu", "Swish")


def broadcastable(g: Draft, shape: list[Size], may_grow: bool = True) -> list[Size]:
    form = g.one_of("same", "scalar", "ones", "one axis", "some", "some")
    if form in ("same", "scalar"):
        return shape if form == "same" else []
    kept = g.between(0, max(len(shape) - 1, 0))
    keeps = [form != "ones" and (k == kept if form == "one axis" else g.chance(0.5)) for k in range(len(shape))]
    sizes = [size if keep else 1 for size, keep in zip(shape, keeps, strict=True)]
    if may_grow and g.chance(0.25):
        grown = [g.size() if old == 1 and g.chance(0.5) else new for old, new in zip(shape, sizes, strict=True)]
        return [g.one_of(1, g.size()), *grown] if g.chance(0.6) else grown
    return sizes[g.one_of(0, min(kept, len(sizes))) :]


def fits(a: Value, b: Value) -> bool:
    return all(m == n or 1 in (m, n) for m, n in zip(a.shape[::-1], b.shape[::-1], strict=False))


def partner(g: Draft, x: Value, dtype: object = None) -> Value:
    dtype = x.dtype if dtype is None else dtype
    others = [y for y in g.pool if y.dtype == dtype and fits(x, y)]
    if others and g.chance(0.4):
        return g.one_of(*others)
    shape = broadcastable(g, x.shape)
    if g.chance(0.25):
        return g.input(shape, dtype)
    if g.chance(0.4) and all(isinstance(size, int) for size in shape):
        return g.constant(np.full(np.array(shape, int), g.one_of(0, 1, 1, -1, 2, 0.5)), dtype)
    return g.weight(shape, dtype, -3, 3)


def activation(g: Draft, x: Value) -> Value:
    if g.chance(0.2):
        return clamp(g, x)
    return g.op(
        g.one_of(*ACTIVATIONS), x, alpha=g.maybe(0.1, 0.5, 1, 2, -0.5, 1 / 6), beta=g.maybe(0.5, 0, 0.7),
        gamma=g.maybe(1, 2.5), approximate=g.maybe("tanh", "none"),
    )  # fmt: skip


@step(8)
def unary(g: Draft) -> None:
    op = g.one_of(*ANYWHERE.split())
    y = g.op(op, g.pick("fi" if op in ("Abs", "Neg", "Sign", "Relu", "Identity") else "f"))
    if g.chance(0.2) and y.is_tame():
        g.op(op, y)


@step(3)
def unary_on_domain(g: Draft) -> None:
    op, x = g.one_of(*DOMAINS), g.pick("f")
    low, high = DOMAINS[op]
    if not x.all(lambda a: (low <= a) & (a <= high)):
        x = g.op("Add", g.op("Abs", x), 1) if high > 1 else g.op("Mul", g.op("Sin", x), 0.9)
    g.op(op, x)


@step(5)
def activated(g: Draft) -> None:
    x, form = g.pick("f"), g.between(0, 7)
    if form == 0:
        g.op("PRelu", x, g.weight(broadcastable(g, x.shape, may_grow=False), x.dtype, -2, 2))
    elif form == 1:
        g.op(
            g.one_of("Shrink", "ThresholdedRelu"), x, alpha=g.maybe(0, -1, 0.5), bias=g.maybe(1.5), lambd=g.maybe(0, 1)
        )
    elif form == 2:
        g.node("Dropout", g.between(1, 2) if g.opset >= 12 else 1, x, ratio=g.maybe(0.0, 0.5))
    else:
        activation(g, x)


def combine(g: Draft, op: str, x: Value, y: Value) -> Value:
    x, y = (y, x) if g.chance(0.3) else (x, y)
    if op in ("Div", "Mod"):
        require(y.all(lambda a: np.abs(a.astype("f8")) > 0.05))
    return g.op(op, x, y, fmod=1 if x.dtype.kind == "f" else g.maybe(0, 1))


@step(14)
def arithmetic(g: Draft) -> None:
    x = g.pick("fiu")
    ops = g.one_of(("Add", "Sub"), ("Mul", "Div"), ("Add", "Sub", "Mul", "Div", "Max", "Min", "Mod"))
    for _ in range(g.one_of(1, 1, 2, 3)):
        y = partner(g, x)
        if g.chance(0.1):
            y = g.op(g.one_of("Neg", "Reciprocal"), y)
        require(x.is_tame() and y.is_tame())
        x = combine(g, g.one_of(*ops), x, y)


@step(2)
def power(g: Draft) -> None:
    x = g.pick("fi")
    if x.dtype.kind == "i":
        g.op("Pow", x, g.weight(broadcastable(g, x.shape), g.one_of(x.dtype, g.float), 0, 0 if g.chance(0.1) else 1))
    elif g.chance(0.3):
        g.op("Pow", *g.shuffled([x, partner(g, x)]))
    else:
        exponent = np.full([1] * g.one_of(0, 0, 1, x.rank + 1), g.one_of(0, 1, 2, 2, 3, 5, -1, -2, 0.5, -0.5, 1.5))
        g.op(
            "Pow", g.op("Abs", x) if g.chance(0.4) else x, g.constant(exponent, g.one_of(x.dtype, x.dtype, "i8", "f4"))
        )


@step(2)
def variadic(g: Draft) -> None:
    x = g.pick("fi")
    g.op(g.one_of("Sum", "Mean", "Max", "Min"), *g.shuffled([x, *(partner(g, x) for _ in range(g.between(0, 3)))]))


def clamp(g: Draft, x: Value) -> Value:
    bounds = (0, 0, 1, -1, 2, 6, *((0.5, -np.inf, np.inf) if x.dtype.kind == "f" else ()))
    low, high = g.one_of(*bounds), g.one_of(*bounds)
    if g.chance(0.9):
        low, high = min(low, high), max(low, high)
    return g.op("Clip", x, min=g.one_of(low, low, None), max=g.one_of(high, high, None))


@step(3)
def clamps(g: Draft) -> None:
    x = g.pick("fi")
    for _ in range(g.between(1, 3)):
        op = g.one_of("Clip", "Clip", "Relu", "Max", "Min")
        bound = [] if op == "Relu" else [np.full([1] * g.one_of(0, 0, 1, 3), g.between(-2, 2))]
        x = clamp(g, x) if op == "Clip" else g.op(op, x, *bound)


@step(3)
def comparison(g: Draft) -> Value:
    x = g.pick()
    if x.dtype.kind == "f" and g.chance(0.1):
        return g.op(g.one_of("IsNaN", "IsInf"), x, detect_negative=g.maybe(0, 1), detect_positive=g.maybe(0, 1))
    return combine(g, g.one_of("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"), x, partner(g, x))


@step(3)
def logic(g: Draft) -> None:
    x = g.pick("b") if g.chance(0.5) else comparison(g)
    for _ in range(g.between(1, 3)):
        x = g.op("Not", x) if g.chance(0.4) else combine(g, g.one_of("And", "Or", "Xor"), x, partner(g, x))


@step(4)
def where(g: Draft) -> None:
    x = g.pick()
    condition = partner(g, x, np.dtype("?")) if g.chance(0.6) else g.op("Less", x, partner(g, x))
    other = g.constant(-np.inf, x.dtype) if x.dtype.kind == "f" and g.chance(0.1) else partner(g, x)
    g.op("Where", g.op("Not", condition) if g.chance(0.3) else condition, *g.shuffled([x, other]))


@step(1)
def bits(g: Draft) -> None:
    x = g.pick("iu")
    op = g.one_of("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot", "BitShift", "BitCast")
    if op == "BitShift":
        g.op(op, x, g.weight(broadcastable(g, x.shape), x.dtype, 0, 7), direction=g.one_of("LEFT", "RIGHT"))
    elif op in ("BitwiseNot", "BitCast"):
        g.op(op, x, to=code_of(f"{g.one_of('i', 'u')}{x.dtype.itemsize}"))
    else:
        combine(g, op, x, partner(g, x))


@step(5)
def casts(g: Draft) -> None:
    x = g.pick()
    first = x.dtype
    for _ in range(g.between(1, 3)):
        to = g.one_of(first, first, g.float, g.dtype("iu"), *map(np.dtype, ("f4", "f2", "f8", "i8", "i4", "?")))
        if x.dtype.kind == "f" and to.kind in "iu":  # out of range, the result is undefined
            require(x.all(lambda a: (a >= 0) & (a < 127)) if to.kind == "u" else x.all(lambda a: abs(a) < 127))
        x = g.op("CastLike", x, g.like([], to)) if g.chance(0.15) else g.op("Cast", x, to=code_of(to))
        require(x.is_tame())
