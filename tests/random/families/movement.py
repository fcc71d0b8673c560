"""Ops that only move elements, alone and in the chains that the simplifications merge."""

import itertools
import math

from draft import SAMPLES, Draft, Size, Value, at, least, require, size_of, static, step

HUGE = (2**63 - 1, 2**31 - 1, 10**9)


def size_list(g: Draft, sizes: list[Size]) -> Value:
    """These sizes as a tensor. The dynamic ones are read from values that have them, if there are any."""
    if all(isinstance(size, int) for size in sizes) and (not sizes or g.chance(0.85)):
        return g.constant(sizes, "i8")
    pieces = []
    for size in sizes:
        sources = [(x, k) for x in g.pool for k in range(x.rank) if x.shape[k] == size]
        if sources and (not isinstance(size, int) or g.chance(0.5)):
            pieces.append(size_of_axis(g, *g.one_of(*sources)))
        elif isinstance(size, int):
            pieces.append(g.constant([size], "i8"))
        else:
            pieces.append(size_of_axis(g, g.input([size]), 0))
    return g.op("Concat", *pieces, axis=0)


def size_of_axis(g: Draft, x: Value, axis: int) -> Value:
    form = g.between(0, 3)
    if form == 0 and g.opset >= 15:
        return g.op("Shape", x, start=g.spelled(axis, x.rank), end=axis + 1)
    if form == 1:
        return g.op("Slice", g.op("Shape", x), starts=[axis], ends=[axis + 1])
    if form == 2:
        return g.op("Gather", g.op("Shape", x), indices=[g.spelled(axis, x.rank)])
    return g.op("Unsqueeze", g.op("Gather", g.op("Shape", x), indices=axis), axes=[0])


def product(sizes: list[Size]) -> Size:
    return size_of([math.prod(at(size, k) for size in sizes) for k in range(SAMPLES)])


def reshape_to(g: Draft, x: Value, sizes: list[Size]) -> Value:
    allow_zero = g.maybe(0, 1) if g.opset >= 14 else None
    same = [k < x.rank and x.shape[k] == size for k, size in enumerate(sizes)]
    target = [0 if same[k] and not allow_zero and g.chance(0.5) else size for k, size in enumerate(sizes)]
    if target and g.chance(0.5):
        k = g.one_of(*([k for k, size in enumerate(target) if not isinstance(size, int)] or range(len(target))))
        if least(product(sizes[:k] + sizes[k + 1 :])) > 0:
            target[k] = -1
    return g.op("Reshape", x, size_list(g, target), allowzero=allow_zero)


@step(6)
def reshape(g: Draft) -> None:
    x = g.pick()
    sizes = list(x.shape)
    for _ in range(g.between(0, 3)):
        k, form = g.between(0, len(sizes)), g.one_of("merge", "merge", "split", "split", "one", "shuffle")
        if form == "split" and k < len(sizes):
            numbers = [at(sizes[k], sample) for sample in range(SAMPLES)]
            factor = g.one_of(*([f for f in (2, 3, 4) if all(n % f == 0 for n in numbers)] or [1]))
            sizes[k : k + 1] = g.shuffled([factor, size_of([n // factor for n in numbers])])
        elif form == "shuffle":
            sizes = g.shuffled(sizes)
        else:
            count = 2 if form == "merge" else 0
            sizes[k : k + count] = [product(sizes[k : k + count])]
    reshape_to(g, x, sizes)


@step(6)
def transpose(g: Draft) -> None:
    x = g.pick(ranks=(1, 2, 2, 3, 3, 4, 4, 5, 6))
    order = list(range(x.rank))
    g.op("Transpose", x, perm=g.one_of(None, order, order[:-2] + order[-2:][::-1], *[g.shuffled(order)] * 4))


@step(5)
def unit_axes(g: Draft) -> None:
    x = g.pick()
    ones = [g.spelled(k, x.rank) for k in range(x.rank) if x.shape[k] == 1]
    if ones and g.chance(0.6):
        g.op("Squeeze", x, axes=g.shuffled(ones)[: g.between(1, len(ones))] if g.chance(0.85) else None)
    elif g.chance(0.3):
        g.op("Flatten", x, axis=g.one_of(x.rank, 0, g.axis(max(x.rank, 1))))
    else:
        rank = x.rank + g.one_of(1, 1, 2)
        g.op("Unsqueeze", x, axes=[g.spelled(k, rank) for k in g.shuffled(range(rank))[: rank - x.rank]])


@step(4)
def expand(g: Draft) -> None:
    x = g.pick()
    if g.chance(0.25):
        g.op("Tile", x, size_list(g, [g.one_of(1, 1, 1, 2, g.size()) for _ in x.shape]))
        return
    sizes = [g.size() if size == 1 else g.one_of(size, 1) for size in x.shape]
    g.op("Expand", x, size_list(g, g.one_of(sizes, sizes, sizes[1:], [g.size(), *sizes])))


def bound(g: Draft, size: Size) -> int:
    n = at(size, 0)
    return g.one_of(0, 1, -1, n, g.between(-n - 2, n + 2), g.between(0, n), g.one_of(*HUGE), -g.one_of(*HUGE) - 1)


@step(7)
def slices(g: Draft) -> None:
    x = g.pick(ranks=(1, 2, 3, 4))
    for _ in range(g.one_of(1, 1, 2)):
        axes = g.axes(x.rank)
        steps = [g.one_of(1, 1, 1, 1, 2, 3, -1, -1, -2) if g.opset >= 10 else 1 for _ in axes]
        starts, ends = [], []
        for axis, stride in zip(axes, steps, strict=True):
            usual = (g.one_of(0, 1, -2), g.one_of(-1, 2, *HUGE)) if stride > 0 else (g.one_of(-1, -2), -HUGE[0])
            start, end = usual if g.chance(0.6) else (bound(g, x.shape[axis]), bound(g, x.shape[axis]))
            starts.append(start)
            # Going backwards, ONNX Runtime reads the largest i32 and i64 as "to the front".
            ends.append(10**9 if stride < 0 and end in HUGE else end)
        is_plain = axes == list(range(len(axes))) and g.chance(0.5)
        has_steps = set(steps) != {1} or g.chance(0.5)
        x = g.op(
            "Slice", x, starts=starts, ends=ends, axes=None if is_plain else axes, steps=steps if has_steps else None
        )


@step(5)
def concat(g: Draft) -> None:
    x = g.pick(ranks=(1, 2, 3, 4))
    axis = g.between(0, x.rank - 1)
    for _ in range(g.one_of(1, 1, 2)):
        sizes = [g.one_of(0, g.size(), g.size(), x.shape[axis]) for _ in range(g.between(0, 3))]
        others = [g.like([*x.shape[:axis], size, *x.shape[axis + 1 :]], x.dtype) for size in sizes]
        x = g.op("Concat", *g.shuffled([x, *others]), axis=g.spelled(axis, x.rank))
    n = least(x.shape[axis])
    if g.chance(0.3):
        start = g.between(-n, n)
        g.op("Slice", x, starts=[start], ends=[g.one_of(start + 1, start + 2, HUGE[0])], axes=[axis])
    elif g.chance(0.3):
        k = g.between(-n, n - 1)
        g.op("Gather", x, indices=g.one_of(k, [k], [k, g.between(-n, n - 1)]), axis=axis)


@step(5)
def pieces(g: Draft) -> None:
    x = g.pick(ranks=(1, 2, 3, 4))
    axis = g.axis(x.rank)
    n, form = least(x.shape[axis]), g.one_of("split", "equal", "slices", "gathers")
    cuts = [0, *sorted(g.between(0, n) for _ in range(g.between(0, 2))), n]
    spans = list(itertools.pairwise(cuts))
    if form == "split":
        parts = g.node("Split", len(spans), x, axis=axis, split=[b - a for a, b in spans])
    elif form == "equal":
        count = g.one_of(1, 2, 3, min(max(n, 1), 6))
        parts = g.node("Split", count, x, axis=axis, num_outputs=count)
    elif form == "slices":
        parts = [
            g.op("Slice", x, starts=[a], ends=[g.one_of(b, HUGE[0]) if b == n else b], axes=[axis]) for a, b in spans
        ]
    else:
        is_scalar = g.chance(0.5)
        parts = [g.op("Gather", x, indices=k if is_scalar else [k], axis=axis) for k in range(min(n, 4))]
    require(parts)
    if all(part.rank == x.rank for part in parts):
        if g.chance(0.5):
            g.op("Concat", *g.one_of(parts, parts, parts[1:] or parts, g.shuffled(parts), [x, *parts]), axis=axis)
        elif all(part.shape[axis] == 1 for part in parts):
            for part in parts:
                g.op("Squeeze", part, axes=[axis])


@step(4)
def pad(g: Draft) -> None:
    x = g.pick(ranks=(1, 2, 3, 4))
    mode = g.one_of(None, "constant", "edge", "reflect", "wrap" if g.opset >= 19 else None)
    axes = g.axes(x.rank) if g.opset >= 18 and g.chance(0.4) else None
    sizes = [least(x.shape[axis]) for axis in axes or range(x.rank)]
    if mode in (None, "constant"):
        pads = [g.one_of(0, 0, 1, 2, -1 if n > 1 else 0) for n in sizes * 2]
    else:
        pads = [g.between(0, max(min(n - (mode == "reflect"), 3), 0)) for n in sizes * 2]
    fill = g.maybe(0, 1, 2)
    g.op(
        "Pad", x, pads=pads if g.chance(0.9) else [0] * len(pads), mode=mode, value=fill, constant_value=fill, axes=axes
    )


@step(2)
def blocks(g: Draft) -> None:
    form, k = g.between(0, 3), g.one_of(1, 2, 2, 3)
    if form == 0:
        x = g.like([g.size(), k * k * g.between(1, 2), g.size(), g.size()], g.float)
        g.op("DepthToSpace", x, blocksize=k, mode=g.maybe("DCR", "CRD"))
    elif form == 1:
        g.op("SpaceToDepth", g.like([g.size(), g.size(), product([k, g.size()]), 2 * k], g.float), blocksize=k)
    elif form == 2:
        x = g.pick(ranks=(1, 2, 3))
        axes = g.axes(x.rank)
        g.op("CenterCropPad", x, size_list(g, g.sizes(len(axes))), axes=axes)
    else:
        x = g.pick(ranks=(3, 4))
        channels = static(x.shape[1])
        groups = g.one_of(*(f for f in (1, 2, 3, 4) if channels % f == 0))
        y = reshape_to(g, x, [x.shape[0], groups, channels // groups, *x.shape[2:]])
        reshape_to(g, g.op("Transpose", y, perm=[0, 2, 1, *range(3, y.rank)]), x.shape)


@step(6)
def movements(g: Draft) -> None:
    g.grow(g.between(2, 4), [reshape, transpose, transpose, unit_axes])
