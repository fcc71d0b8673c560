"""Matrix products, normalizations, recurrent layers, quantized ops and transforms."""

from draft import Draft, Size, Value, least, require, static, step

from families.elementwise import broadcastable
from families.movement import product, reshape_to
from families.windows import by_channel, epilogue, image, window


def matrix(g: Draft, shape: list[Size], x: Value) -> Value:
    if len(shape) > 1 and g.chance(0.25):
        order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        return g.op("Transpose", g.like([shape[k] for k in order], x.dtype), perm=order)
    return g.weight(shape, x.dtype) if g.chance(0.6) else g.like(shape, x.dtype)


@step(8)
def matmul(g: Draft) -> None:
    x = g.pick(g.one_of("f", "f", "fi"), (1, 2, 2, 3, 4))
    x = by_channel(g, x, -1) if g.chance(0.25) else x
    batch = g.one_of([], [], broadcastable(g, x.shape[:-2]))
    # Of empty operands ONNX Runtime multiplies only matrices rightly; it leaves parts of other results unwritten.
    require((x.rank == 2 and not batch) or x.all(lambda a: all(a.shape[-2:])))
    if g.chance(0.2) and x.rank > 1:
        y = g.op("MatMul", matrix(g, g.one_of([*batch, g.size(), x.shape[-2]], [x.shape[-2]]), x), x)
    else:
        y = g.op("MatMul", x, matrix(g, [*batch, x.shape[-1], g.size()] if g.chance(0.9) else [x.shape[-1]], x))
    if y.rank and y.dtype.kind == "f":
        epilogue(g, y, -1)


@step(5)
def gemm(g: Draft) -> None:
    source = g.pick("f", (2, 2, 3, 4))
    x = source if source.rank == 2 else reshape_to(g, source, [product(source.shape[:-1]), source.shape[-1]])
    turns_a, turns_b, n = source.rank == 2 and g.chance(0.3), g.chance(0.5), g.size()
    m, k = x.shape[::-1] if turns_a else x.shape
    w = matrix(g, [n, k] if turns_b else [k, n], x)
    c = g.weight(broadcastable(g, [m, n], may_grow=False), x.dtype) if g.opset < 11 or g.chance(0.7) else None
    y = g.op(
        "Gemm", x, w, c, transA=int(turns_a), transB=int(turns_b), alpha=g.maybe(1, 0.5, -2), beta=g.maybe(1, 0, 2)
    )
    epilogue(g, y if source.rank == 2 else reshape_to(g, y, [*source.shape[:-1], n]), -1)


@step(2)
def einsum(g: Draft) -> None:
    x = g.pick("f", (1, 2, 3, 4))
    sizes = dict(zip("abcd", x.shape, strict=False)) | {"e": g.size(), "f": g.size()}
    terms, operands = ["abcd"[: x.rank]], [x]
    for _ in range(g.one_of(0, 1, 1, 1, 2)):
        labels = g.shuffled(list(sizes))[: g.between(1, 3)]
        terms.append("".join(labels + labels[:1] * g.chance(0.1)))
        operands.append(g.like([sizes[label] for label in terms[-1]], x.dtype))
    require(all(operand.all(lambda a: a.size) for operand in operands))
    result = "".join(label for label in g.shuffled(sorted(set("".join(terms)))) if g.chance(0.6))
    equation = ",".join(terms) + ("->" + result if g.chance(0.8) else "")
    can_elide = "a" in result and "->" in equation and all(term.count("a") < 2 for term in terms)
    g.op("Einsum", *operands, equation=equation.replace("a", "...") if can_elide and g.chance(0.4) else equation)


@step(3)
def norm(g: Draft) -> None:
    x = g.pick("f", (1, 2, 3, 4))
    axis, op = g.one_of(-1, -1, g.axis(x.rank)), g.one_of("LayerNormalization", "RMSNormalization", "LpNormalization")
    require(all(map(least, x.shape[axis:])))
    if g.chance(0.4):
        x = g.op("Add", x, g.like(g.one_of(x.shape, x.shape[1:], x.shape[-1:]), x.dtype))
    shape = g.one_of(x.shape[axis:], x.shape[axis:], broadcastable(g, x.shape[axis:], may_grow=False))
    count = {"LayerNormalization": g.between(1, 2), "RMSNormalization": 1, "LpNormalization": 0}[op]
    # ONNX Runtime rounds the statistics of f16 to f16.
    outputs = g.one_of(1, 1, 1, 3) if op == "LayerNormalization" and x.dtype != "f2" else 1
    parameters = [g.weight(shape, x.dtype) for _ in range(count)]
    epilogue(g, g.node(op, outputs, x, *parameters, axis=axis, epsilon=g.maybe(1e-2, 1e-6), p=g.maybe(1, 2))[0], -1)


@step(2)
def recurrent(g: Draft) -> None:
    x = g.pick("f", (3,))
    require(x.all(lambda a: a.size))
    op, gates = g.one_of(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction, hidden = g.maybe("forward", "reverse", "bidirectional"), g.between(1, 3)
    ways = 2 if direction == "bidirectional" else 1

    def optional(*shape: Size) -> Value | None:
        return g.weight([ways, *shape], x.dtype, *g.one_of((-1, 1), (-1, 1), (0, 0))) if g.chance(0.5) else None

    w, r = g.weight([ways, gates * hidden, x.shape[2]], x.dtype), g.weight([ways, gates * hidden, hidden], x.dtype)
    lengths = g.input([x.shape[1]], "i4", 1, least(x.shape[0])) if g.chance(0.3) else None
    g.node(
        op, g.between(1, 3 if op == "LSTM" else 2), x, w, r, optional(2 * gates * hidden), lengths,
        optional(x.shape[1], hidden), initial_c=optional(x.shape[1], hidden), P=optional(3 * hidden),
        hidden_size=hidden, direction=direction, linear_before_reset=g.maybe(0, 1),
    )  # fmt: skip


@step(3)
def quantize(g: Draft) -> None:
    x = g.pick("f")
    require(x.dtype != "f2")  # which ONNX Runtime truncates instead of rounding
    if g.chance(0.2):
        require(x.all(lambda a: a.any()))  # or else the scale is 0
        g.op("DequantizeLinear", *g.node("DynamicQuantizeLinear", 3, x))
        return
    axis = g.axis(x.rank) if g.opset >= 13 and x.rank and g.chance(0.4) else None
    shape = [] if axis is None else [x.shape[axis]]
    scale = g.weight(shape, x.dtype, 0.02, 0.5)
    zero = g.weight(shape, g.one_of("u1", "i1"), 0, 100) if g.chance(0.8) else None
    g.op("DequantizeLinear", g.op("QuantizeLinear", x, scale, zero, axis=axis), scale, zero, axis=axis)


@step(2)
def integer_product(g: Draft) -> None:
    # Without VNNI, ONNX Runtime saturates the sums of 8-bit products; these ranges stay below that.
    def zero() -> Value:
        return g.weight([], "u1", 0, 100)

    def scale() -> Value:
        return g.weight([], "f4", 0.02, 0.1)

    if g.chance(0.5):
        x = g.input(g.sizes(g.between(2, 3)), "u1", 0, 127)
        require(least(x.shape[-1]))  # or ONNX Runtime leaves the result unwritten
        op, w, attributes = "MatMul", g.weight([x.shape[-1], g.size()], "u1", 0, 127), {}
    else:
        x = g.input(image(g, (3, 4)).shape, "u1", 0, 127)
        op, attributes = "Conv", window(g, x)
        w = g.weight([g.between(1, 3), x.shape[1], *attributes["kernel_shape"]], "u1", 0, 127)
    if g.chance(0.5):
        g.op(op + "Integer", x, w, g.maybe(zero()), g.maybe(zero()), **attributes)
    else:
        g.op("QLinear" + op, x, scale(), zero(), w, scale(), zero(), g.weight([], "f4", 0.5, 2), zero(), **attributes)


@step(1)
def transform(g: Draft) -> None:
    form, n = g.between(0, 3), g.between(1, 4)
    if form == 0:
        g.op("Det", g.like([*g.sizes(g.between(0, 1)), n, n], g.float))
    elif form == 1:
        g.op(g.one_of("HannWindow", "HammingWindow", "BlackmanWindow"), n + 1, periodic=g.maybe(0, 1))
    else:
        x = g.like([g.size(), g.between(4, 9), g.between(1, 2)], g.float)
        require(least(x.shape[0]))
        is_real = static(x.shape[2]) == 1
        if form == 2:
            inverse = g.between(0, 1)
            g.op("DFT", x, g.maybe(4, 6), axis=1, inverse=inverse, onesided=int(is_real and not inverse and n > 2))
        else:
            require(is_real)
            g.op("STFT", x, g.between(1, 2), g.weight([4], x.dtype), 4, onesided=g.between(0, 1))
