"""Ops and forms that few models have."""

import numpy as np
from draft import SAMPLES, Draft, least, require, static, step
from runtime import code_of

from families.elementwise import combine
from families.movement import size_list
from families.windows import image


@step(1)
def unpool(g: Draft) -> None:
    x = image(g)
    require(all(least(size) > 1 for size in x.shape[2:]) and least(x.shape[0]))
    window = {"kernel_shape": [2] * (x.rank - 2), "strides": [2] * (x.rank - 2)}
    require(x.all(lambda a: all(n % 2 == 0 for n in a.shape[2:])))
    g.op("MaxUnpool", *g.node("MaxPool", 2, x, **window), g.op("Shape", x) if g.chance(0.4) else None, **window)


@step(1)
def transposed_to_shape(g: Draft) -> None:
    x = image(g, (3, 4))
    kernel, strides = ([g.between(1, 3) for _ in x.shape[2:]] for _ in range(2))
    whole = [(static(n) - 1) * s + k for n, s, k in zip(x.shape[2:], strides, kernel, strict=True)]
    g.op(
        "ConvTranspose", x, g.weight([x.shape[1], g.between(1, 2), *kernel], x.dtype), strides=strides,
        output_shape=[max(n - g.between(0, 2), 1) for n in whole], auto_pad=g.maybe("SAME_UPPER", "SAME_LOWER"),
    )  # fmt: skip


@step(1)
def deformed(g: Draft) -> None:
    x, k, features = image(g, (4,)), g.between(1, 2), g.between(1, 2)
    require(least(x.shape[0]))
    out = [static(n) - k + 1 for n in x.shape[2:]]
    require(min(out) > 0)
    mask = g.input([x.shape[0], k * k, *out], x.dtype) if g.chance(0.5) else None
    w, offsets = g.weight([features, x.shape[1], k, k], x.dtype), g.input([x.shape[0], 2 * k * k, *out], x.dtype)
    g.op("DeformConv", x, w, offsets, g.maybe(g.weight([features], x.dtype)), mask)


@step(1)
def regions(g: Draft) -> None:
    count = g.between(1, 5)
    corners = np.sort(g.array([count, 2, 2], "f4", 0, 5), 1).reshape(count, 4)
    if g.chance(0.4):
        rois = g.constant(np.concatenate([np.zeros([count, 1]), corners], 1), "f4")
        g.op("MaxRoiPool", image(g, (4,)), rois, pooled_shape=[2, g.between(1, 2)], spatial_scale=g.maybe(0.5))
    else:
        boxes, scores = g.constant(corners[None]), g.input([1, g.size(), count], "f4")
        limits = [g.between(0, 4)], g.maybe([0.0], [0.37]), g.maybe([-1.1], [0.6])
        g.op("NonMaxSuppression", boxes, scores, *limits, center_point_box=g.maybe(0, 1))


@step(1)
def resize_within(g: Draft) -> None:
    x = image(g, (4,))
    require(g.opset >= 18)
    sizes, mode = size_list(g, [g.between(1, 7), g.between(1, 7)]), g.one_of("nearest", "linear")
    if g.chance(0.5):
        policy = g.one_of("not_larger", "not_smaller")
        g.op("Resize", x, sizes=sizes, axes=[2, 3], mode=mode, keep_aspect_ratio_policy=policy)
    else:
        g.op(
            "Resize", x, g.constant([0.1, -0.23, 0.9, 1.17], "f4"), sizes=sizes, axes=[2, 3], mode=mode,
            coordinate_transformation_mode="tf_crop_and_resize", extrapolation_value=g.maybe(7),
        )  # fmt: skip


@step(1)
def quantize_in_blocks(g: Draft) -> None:
    x, block = g.pick("f", (1, 2, 3)), g.between(2, 3)
    require(g.opset >= 21 and x.dtype != "f2")
    axis = g.axis(x.rank)
    shape = list(x.shape)
    shape[axis] = -(-static(shape[axis]) // block)
    scale, zero = g.weight(shape, x.dtype, 0.02, 0.5), g.weight(shape, g.one_of("u1", "i1", "i2"), 0, 9)
    y = g.op("QuantizeLinear", x, scale, zero, axis=axis, block_size=block)
    g.op("DequantizeLinear", y, scale, zero, axis=axis, block_size=block)


@step(1)
def batch_norm_in_training(g: Draft) -> None:
    x = image(g)
    require(g.opset >= 14 and x.all(lambda a: a.size > a.shape[1]))  # one element has no variance
    parameters = [g.input([x.shape[1]], x.dtype, 0.25, 2) for _ in range(4)]  # ONNX Runtime writes into two of them
    g.node("BatchNormalization", 3, x, *(g.op("Abs", p) for p in parameters), training_mode=1, momentum=g.maybe(0.5))


@step(1)
def optional(g: Draft) -> None:
    x = g.pick()
    require(g.opset >= 18)
    g.op(g.one_of("OptionalHasElement", "OptionalGetElement"), x)


@step(3)
def wide_integers(g: Draft) -> None:
    """Numbers that wrap around, or that a float does not hold."""
    dtype = g.dtype("iu")
    top = min(int(np.iinfo(dtype).max), 2**31 - 1)  # beyond that, ONNX Runtime's Max and Min are wrong
    x = g.input(g.sizes(g.between(1, 2)), dtype, -top, top)
    require(x.all(lambda a: a.size))
    for _ in range(g.between(1, 3)):
        form = g.between(0, 4)
        if form == 0:
            x = g.op("Cast", x, to=code_of(g.one_of("i8", "i4", "i2", "u1", "u4", "i1")))
        elif form == 1:
            x = g.op(g.one_of("Neg", "Abs", "Sign", "BitwiseNot", "ReduceMax", "ReduceMin"), x)
        else:
            ops = ("Div", "Mod", "Max", "Min", "BitwiseAnd", "BitwiseXor", "Less", "Equal", "GreaterOrEqual")
            other = g.weight(g.one_of([], x.shape), x.dtype, *g.one_of((2, 9), (-100, 100)))
            x = combine(g, g.one_of(*ops), x, other)
        require(x.dtype.kind != "b" and x.peak < 2**31)


@step(2)
def far_floats(g: Draft) -> None:
    """Arguments at which a careless formula overflows."""
    x = g.input(g.sizes(g.between(1, 2)), g.float, *g.one_of((-30, 30), (-200, 200), (-0.01, 0.01), (-900, -100)))
    ops = "Sigmoid Tanh Softplus Softsign Elu Selu Celu Mish Gelu Swish HardSwish Erf Atan Asinh Softmax LogSoftmax"
    g.op(g.one_of(*ops.split(), "ReduceLogSumExp", "ReduceL2", "Round", "Floor", "Ceil", "Sin", "Cos"), x)


@step(4)
def non_finite(g: Draft) -> None:
    """Infinities, and NaN for the ops on which ONNX Runtime treats it consistently."""
    has_nan = g.chance(0.5)
    shape = [g.between(1, 3), g.between(2, 4)]
    numbers = np.array([np.inf, -np.inf, 0.0, -0.0, 1, -1, 2.5, -0.5, np.nan if has_nan else 3], g.float)
    x, y = (g.fed([g.numbers.choice(numbers, shape) for _ in range(SAMPLES)]) for _ in range(2))
    unary = "IsNaN IsInf Neg Abs Floor Ceil Round Trilu Transpose Sqrt Reciprocal"
    binary = "Less LessOrEqual Greater GreaterOrEqual Equal Sub Div Concat"
    if not has_nan:
        unary += " Relu LeakyRelu Elu Sign Sigmoid Tanh HardSigmoid ThresholdedRelu Shrink Erf Atan Exp Softplus ArgMax"
        binary += " Max Min"
    for _ in range(g.between(1, 3)):
        other, form = y if g.chance(0.5) else g.weight(shape, x.dtype), g.between(0, 5)
        if form < 2:
            g.op(g.one_of(*unary.split()), x)
        elif form < 4:
            g.op(g.one_of(*binary.split()), *g.shuffled([x, g.one_of(x, other, other)]), axis=0)
        elif form == 4:
            g.op("Where", g.like(shape, np.dtype("?")), *g.shuffled([x, other]))
        else:
            g.op("Not", g.op(g.one_of("Less", "Greater", "Equal"), x, other))
