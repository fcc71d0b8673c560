"""Reductions, scans along an axis, softmax and sorting."""

from draft import Draft, least, require, step

from families.movement import reshape_to

REDUCTIONS = "Sum Sum Mean Mean Max Min Prod L1 L2 SumSquare LogSum LogSumExp"


@step(8)
def reduce(g: Draft) -> None:
    op = "Reduce" + g.one_of(*REDUCTIONS.split())
    x = g.pick("fi" if op in ("ReduceSum", "ReduceL1") else "fiub" if op in ("ReduceMax", "ReduceMin") else "f")
    has_noop = g.opset >= (13 if op == "ReduceSum" else 18)
    axes = g.axes(x.rank) if x.rank and g.chance(0.8) else g.maybe([]) if has_noop else None
    # Over nothing these are undefined, and ONNX Runtime gives 0 for the extreme of integers.
    if op in ("ReduceMean", "ReduceLogSum") or (op in ("ReduceMax", "ReduceMin") and x.dtype.kind != "f"):
        require(all(least(x.shape[axis]) for axis in axes or range(x.rank)))
    # Of an empty input, ONNX Runtime ignores noop_with_empty_axes and the axes that count from the back.
    is_filled = x.all(lambda a: a.size)
    if axes and not is_filled:
        axes = [axis % x.rank for axis in axes]
    require(op != "ReduceProd" or x.all(lambda a: a.size <= 200))  # or the order decides whether it overflows
    keeps = g.maybe(0, 0, 1)
    y = g.op(op, x, axes=axes, keepdims=keeps, noop_with_empty_axes=g.maybe(0, 1) if is_filled else None)
    if axes and g.chance(0.4):
        if g.chance(0.3):
            reshape_to(g, y, [1 if k in axes or k - x.rank in axes else size for k, size in enumerate(x.shape)])
        else:
            g.op("Unsqueeze" if keeps == 0 else "Squeeze", y, axes=axes if g.chance(0.8) else g.axes(x.rank))


@step(2)
def extreme_index(g: Draft) -> None:
    x = g.pick("fi", (1, 2, 3, 4))
    axis = g.axis(x.rank)
    n = least(x.shape[axis])
    require(n > 0 and x.all(lambda a: a.size))  # ONNX Runtime's TopK crashes on some empty inputs
    if g.chance(0.5):
        g.op(g.one_of("ArgMax", "ArgMin"), x, axis=axis, keepdims=g.maybe(0, 1), select_last_index=g.maybe(0, 1))
    else:
        k = g.between(1, n)
        g.node("TopK", 2, x, k=k, K=[k], axis=axis, largest=g.maybe(0, 1))


@step(2)
def running(g: Draft) -> None:
    x = g.pick("fi", (1, 2, 3, 4))
    axis = g.constant(g.axis(x.rank), g.one_of("i8", "i4"))
    g.op(g.one_of("CumSum", "CumSum", "CumProd"), x, axis, exclusive=g.maybe(0, 1), reverse=g.maybe(0, 1))


@step(4)
def softmax(g: Draft) -> None:
    x = g.pick("f", (1, 2, 3, 4))
    axis = None if x.rank > 1 and g.chance(0.3) else g.axis(x.rank)
    g.op(g.one_of("Softmax", "Softmax", "LogSoftmax", "Hardmax"), x, axis=axis)


@step(1)
def loss(g: Draft) -> None:
    x = g.pick("f", (2, 3, 4))
    require(least(x.shape[1]) and x.all(lambda a: a.size))
    labels = g.input([x.shape[0], *x.shape[2:]], "i8", 0, least(x.shape[1]) - 1)
    weights = g.weight([x.shape[1]], x.dtype, 0.5, 2) if g.chance(0.5) else None
    op = g.one_of("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
    g.op(op, x, labels, weights, reduction=g.maybe("none", "sum", "mean"), ignore_index=g.maybe(0, 1, -100))
