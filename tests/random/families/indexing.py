"""Gathers, scatters, masks, and the ops whose sizes depend on values."""

import numpy as np
from draft import Draft, Size, Value, least, require, static, step
from runtime import code_of


def indices(g: Draft, shape: list[Size], size: Size, dtype: str = "i8") -> Value:
    n = least(size)
    require(n > 0)
    low = -n if g.opset >= 11 and g.chance(0.5) else 0
    return g.weight(shape, dtype, low, n - 1) if g.chance(0.6) else g.input(shape, dtype, low, n - 1)


@step(5)
def gather(g: Draft) -> None:
    x = g.pick(ranks=(1, 2, 3, 4))
    if g.chance(0.15):
        x = g.weight([g.between(1, 6), g.between(1, 4)], g.float)
    axis = g.axis(x.rank)
    n = least(x.shape[axis])
    if g.chance(0.3):
        run = list(range(n))
        g.op("Gather", x, indices=g.one_of(run, run[::-1], run[1:], run[1:] + run[:1], [k - n for k in run]), axis=axis)
    else:
        g.op("Gather", x, indices(g, g.sizes(g.between(0, 2)), n, g.one_of("i8", "i4")), axis=axis)


@step(2)
def gather_elements(g: Draft) -> None:
    x = g.pick(ranks=(1, 2, 3, 4))
    axis = g.axis(x.rank)
    shape = [g.one_of(size, size, min(least(size), 2)) for size in x.shape]
    shape[axis] = g.size()
    g.op("GatherElements", x, indices(g, shape, x.shape[axis], g.one_of("i8", "i4")), axis=axis)


@step(2)
def gather_tuples(g: Draft) -> None:
    x = g.pick(ranks=(1, 2, 3, 4))
    batch = g.between(0, x.rank - 1) if g.opset >= 12 and g.chance(0.4) else 0
    depth = g.between(1, x.rank - batch)
    shape = [*x.shape[:batch], *g.sizes(g.between(0, 2)), depth]
    g.op("GatherND", x, indices(g, shape, min(map(least, x.shape[batch : batch + depth]))), batch_dims=batch)


@step(3)
def scatter(g: Draft) -> None:
    x = g.pick(ranks=(1, 2, 3))
    reductions = ("none", "add", "mul", "max", "min")[: 5 if g.opset >= 18 else 3 if g.opset >= 16 else 1]
    reduction = g.maybe(*reductions) if x.dtype.kind != "b" else None
    is_elements = g.chance(0.5)
    axis = g.between(0, x.rank - 1) if is_elements else 0
    n = least(x.shape[axis])
    places = g.shuffled(range(n))[: g.between(0, n)]  # a place that is written twice is undefined
    if reduction not in (None, "none"):
        places += places[: g.between(0, 2)]
    chosen = np.array(
        [k - n if isinstance(x.shape[axis], int) and g.opset >= 11 and g.chance(0.3) else k for k in places], "i8"
    )
    if is_elements:
        shape = [
            len(chosen) if k == axis else g.one_of(least(size), min(least(size), 1)) for k, size in enumerate(x.shape)
        ]
        chosen = np.broadcast_to(chosen.reshape([len(chosen) if k == axis else 1 for k in range(x.rank)]), shape).copy()
        op, updates = "ScatterElements" if g.opset >= 11 else "Scatter", g.like(shape, x.dtype)
    else:
        depth = g.between(1, x.rank)
        others = [g.array([len(chosen)], "i8", 0, g.between(0, least(size) - 1)) for size in x.shape[1:depth]]
        op, updates = "ScatterND", g.like([len(chosen), *x.shape[depth:]], x.dtype)
        chosen = np.stack([chosen, *others], -1)
    where = g.constant(chosen) if g.chance(0.6) else g.fed([chosen] * len(x.arrays))
    g.op(op, x, where, updates, axis=g.spelled(axis, x.rank), reduction=reduction)


@step(3)
def masks(g: Draft) -> None:
    form = g.between(0, 2)
    if form == 0:
        g.op("Trilu", g.pick(ranks=(2, 3, 4)), k=g.maybe(0, 1, -1, 2, -7, 7), upper=g.maybe(0, 1))
    elif form == 1:
        g.op("EyeLike", g.pick("fi", (2,)), k=g.maybe(0, 1, -1, 5), dtype=g.maybe(code_of("f4"), code_of("i8")))
    else:
        hot = g.input(g.sizes(g.between(1, 2)), "i8", -5 if g.opset >= 11 else 0, 5)
        off_on = g.constant(g.one_of([0, 1], [2, -1]), g.one_of("f4", "i8"))
        g.op("OneHot", hot, g.constant(g.one_of(1, 3, [4]), "i8"), off_on, axis=g.maybe(g.axis(hot.rank + 1)))


@step(3)
def sized_by_values(g: Draft) -> None:
    x, form = g.pick(ranks=(1, 2, 3)), g.between(0, 3)
    axis = g.maybe(g.axis(x.rank))
    if form == 0:
        g.op("GatherND", x, g.op("Transpose", g.op("NonZero", x)))
    elif form == 1:
        g.op("NonZero", x)
    elif form == 2:
        size = x.shape[axis or 0]
        require(axis is not None or x.all(lambda a: a.size))
        g.op("Compress", x, g.like([g.one_of(size, min(least(size), 2))], np.dtype("?")), axis=axis)
    else:
        require(x.all(lambda a: a.size))
        g.node("Unique", g.between(1, 4), x, axis=axis, sorted=g.maybe(0, 1))


@step(1)
def by_lengths(g: Draft) -> None:
    x = g.pick("fi", (2, 3, 4))
    if g.opset >= 24 and x.rank > 2 and g.chance(0.7):
        n, mode = static(x.shape[-2]), g.maybe("linear", "circular")
        count = g.between(1, n)
        starts = g.input([x.shape[0]], "i8", 0, n if mode == "circular" else n - count)
        g.op("TensorScatter", x, g.like([*x.shape[:-2], count, x.shape[-1]], x.dtype), g.maybe(starts), mode=mode)
    else:
        time = g.between(0, 1)
        lengths = g.weight([x.shape[1 - time]], "i8", 1, g.between(1, least(x.shape[time])))
        g.op("ReverseSequence", x, lengths, time_axis=time, batch_axis=1 - time)
