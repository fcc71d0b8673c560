"""Attention and rotary embeddings, as single ops and spelled out."""

import numpy as np
from draft import SAMPLES, Draft, Size, Value, at, require, size_of, static, step

from families.fusions import plus, times
from families.movement import HUGE, reshape_to, size_list


def heads(g: Draft, batch: Size, count: int, length: Size, width: int) -> Value:
    if g.chance(0.5):
        return g.like([batch, count, length, width], g.float)
    split = reshape_to(g, g.like([batch, length, count * width], g.float), [batch, length, count, width])
    return g.op("Transpose", split, perm=[0, 2, 1, 3])


def repeated(g: Draft, x: Value, copies: int) -> Value:
    batch, count, length, width = x.shape
    axis = g.one_of(2, 2, 2, 1)
    sizes = [batch, count, length, width]
    sizes.insert(axis, copies)
    y = g.op("Expand", g.op("Unsqueeze", x, axes=[axis]), size_list(g, sizes))
    return reshape_to(g, y, [batch, static(count) * copies, length, width])


def mask_shape(g: Draft, scores: list[Size]) -> list[Size]:
    return [size if g.chance(0.85 if k > 1 else 0.5) else 1 for k, size in enumerate(scores)][g.one_of(0, 0, 1, 2) :]


def left_padded(g: Draft, shape: list[Size]) -> Value:
    """A causal mask that hides the first key too, so that the first query sees none."""
    arrays = [np.tril(np.ones([at(size, k) for size in shape], "?")) for k in range(SAMPLES)]
    for array in arrays:
        array[..., :1] = False
    return g.fed(arrays)


def masked(g: Draft, scores: Value) -> Value:
    shape, fill = mask_shape(g, scores.shape), g.one_of(-np.inf, float(np.finfo(scores.dtype).min), -1e4)
    form = g.between(0, 4)
    if form == 0:
        return plus(g, scores, g.like(shape, scores.dtype))
    if form == 1:
        causal = np.triu(np.full([static(size) for size in scores.shape[-2:]], fill), 1)
        return plus(g, scores, g.constant(causal, scores.dtype))
    keep = left_padded(g, shape) if g.chance(0.5) else g.input(shape, "?")
    if form == 4:
        return plus(g, scores, g.fed([np.where(a, 0, fill).astype(scores.dtype) for a in keep.arrays]))
    if form == 2:
        return g.op("Where", keep, *g.shuffled([scores, g.constant(fill, scores.dtype)]))
    return plus(g, scores, g.op("Where", keep, g.constant(0, scores.dtype), g.constant(fill, scores.dtype)))


@step(7)
def spelled_attention(g: Draft) -> None:
    batch, queries, keys = g.sizes(3)
    count, copies, width = g.between(1, 3), g.one_of(1, 1, 2), g.one_of(2, 4)
    q = heads(g, batch, count * copies, queries, width)
    shared = g.one_of(*[batch] * 6, 1)
    k, v = heads(g, shared, count, keys, width), heads(g, shared, count, keys, g.one_of(width, width, 3))
    if g.chance(0.3):
        past = g.size()
        k, v = (g.op("Concat", g.input([shared, count, past, x.shape[3]]), x, axis=g.spelled(2, 4)) for x in (k, v))
    if copies > 1:
        k, v = repeated(g, k, copies), repeated(g, v, copies)
    if g.chance(0.15):
        q, k, v = (g.op("Gather", x, indices=0, axis=1) for x in (q, k, v))
    k = g.op("Transpose", k, perm=[*range(k.rank - 2), k.rank - 1, k.rank - 2])
    q, k = (times(g, x, 0.7) if g.chance(0.3) else x for x in (q, k))
    scores = g.op("MatMul", q, k)
    if g.chance(0.6):
        scores = times(g, scores, g.one_of(width**-0.5, 0.3, -1))
    if g.chance(0.15):
        scores = times(g, g.op("Tanh", times(g, scores, 0.2)), 5)
    for _ in range(g.one_of(0, 1, 1, 2)):
        scores = masked(g, scores)
    weights = g.op(
        "Softmax", scores, axis=g.axis(scores.rank) if g.chance(g.mischief) else g.spelled(scores.rank - 1, scores.rank)
    )
    if g.chance(0.15):
        weights = g.op("Where", g.op("IsNaN", weights), 0, weights)
    y = g.op("MatMul", weights, v)
    if y.rank == 4 and g.chance(0.6):
        y = g.op("Transpose", y, perm=[0, 2, 1, 3])
        reshape_to(g, y, [*y.shape[:2], static(y.shape[2]) * static(y.shape[3])])


@step(2)
def attention(g: Draft) -> None:
    require(g.opset >= 23)
    batch, queries, keys, past = g.sizes(4)
    count, copies, width = g.between(1, 2), g.between(1, 2), g.one_of(2, 4)
    shapes = [(count * copies, queries, width), (count, keys, width), (count, keys, g.one_of(width, 3))]
    is_packed, has_past = g.chance(0.4), g.chance(0.3)
    q, k, v = (g.like([batch, n, h * w] if is_packed else [batch, h, n, w], g.float) for h, n, w in shapes)
    pasts = [g.input([batch, h, past, w]) for h, _, w in shapes[1:] if has_past]
    total = size_of([a.shape[-2] + (pasts[0].arrays[j].shape[2] if pasts else 0) for j, a in enumerate(k.arrays)])
    leads: list[list[Size]] = [[], [batch, 1], [1, count * copies]]
    mask = g.input([*g.one_of(*leads), queries, total]) if g.chance(0.5) else None
    g.node(
        "Attention", 3 if has_past else 1, q, k, v, mask, *pasts, is_causal=g.maybe(0, 1), scale=g.maybe(0.3, 1),
        softcap=None if mask else g.maybe(0, 2), q_num_heads=count * copies if is_packed else None,
        kv_num_heads=count if is_packed else None,
    )  # fmt: skip


@step(3)
def rotary(g: Draft) -> None:
    batch, length = g.sizes(2)
    half, rest, form = g.between(1, 3), g.one_of(0, 0, 2), g.between(0, 2)
    whole = heads(g, batch, g.between(1, 3), length, 2 * half + rest)
    if form == 0:
        positions = g.input([batch, length], "i8", 0, 7) if g.chance(0.5) else None
        cos, sin = (g.weight([8, half] if positions else [batch, length, half], whole.dtype) for _ in range(2))
        g.op(
            "RotaryEmbedding",
            whole,
            cos,
            sin,
            positions,
            interleaved=g.maybe(0, 1),
            rotary_embedding_dim=2 * half * bool(rest),
        )
        return

    def part(x: Value, start: int, end: int) -> Value:
        return g.op("Slice", x, starts=[start], ends=[end], axes=[g.spelled(3, 4)])

    x = part(whole, 0, 2 * half) if rest else whole
    a, b = part(x, 0, half), part(x, half, g.one_of(2 * half, HUGE[0]))
    lead: list[Size] = g.one_of([length], [1, 1, length], [batch, 1, length], [1], [batch, whole.shape[1], length])
    cos, sin = g.weight([*lead, half], x.dtype), g.weight([*lead, half], x.dtype)
    if form == 1:
        cos, sin = (
            g.op("Concat", t, t if g.chance(0.8) else g.like(t.shape, t.dtype), axis=t.rank - 1) for t in (cos, sin)
        )
        y = plus(g, times(g, x, cos), times(g, g.op("Concat", g.op("Neg", b), a, axis=3), sin))
    else:
        first = g.op("Sub", times(g, a, cos), times(g, b, sin))
        y = g.op("Concat", first, plus(g, times(g, b, cos), times(g, a, sin)), axis=3)
    if rest:
        g.op("Concat", y, part(whole, 2 * half, HUGE[0]), axis=3)
