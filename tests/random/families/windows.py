"""Convolutions, pools and resampling, with the pads and the affine ops that fold into them."""

from typing import Any

import numpy as np
from draft import Draft, Value, least, require, static, step

from families.elementwise import activation, broadcastable, combine
from families.movement import size_list


def image(g: Draft, ranks: tuple[int, ...] = (3, 4, 4, 4, 4, 5)) -> Value:
    fitting = [x for x in g.pool if x.dtype.kind == "f" and x.rank in ranks and isinstance(x.shape[1], int)]
    fitting = [x for x in fitting if all(map(least, x.shape[1:]))]
    if fitting and g.chance(0.85):
        return g.one_of(fitting[-1], fitting[-1], g.one_of(*fitting))
    spatial = [
        (g.between(4, 7), 5, g.between(1, 4)) if g.chance(g.dynamic_share) else g.between(1, 7) for _ in range(3)
    ]
    return g.input([g.size(), g.one_of(1, 2, 3, 4, 4, 6, 17), *spatial[: g.one_of(*ranks) - 2]])


def by_channel(g: Draft, x: Value, axis: int = 1) -> Value:
    """An affine op, whose constant mostly varies along this axis only."""
    shape = [x.shape[axis], *[1] * (x.rank - 1 - axis % x.rank)]
    shape = g.one_of(shape, shape, [*[1] * (x.rank - len(shape)), *shape], [], broadcastable(g, x.shape))
    if g.chance(0.1):
        return g.op("Neg", x)
    return combine(g, g.one_of("Mul", "Add", "Sub", "Div"), x, g.weight(shape, x.dtype, g.one_of(-2, 0.5), 2))


def batch_norm(g: Draft, x: Value) -> Value:
    parameters = [g.weight([x.shape[1]], x.dtype, low, 2) for low in (-2, -2, -2, 0.25)]
    return g.op("BatchNormalization", x, *parameters, epsilon=g.maybe(1e-3, 0.1))


def epilogue(g: Draft, y: Value, axis: int = 1) -> None:
    for _ in range(g.between(0, 3)):
        form = g.between(0, 6)
        if form == 0 and y.rank > 1:
            y = batch_norm(g, y)
        elif form == 1:
            y = activation(g, y)
        elif form == 2:
            y = g.op("Add", *g.shuffled([y, g.like(y.shape, y.dtype)]))
        elif form == 3:
            order = g.shuffled(range(y.rank))
            y, axis = g.op("Transpose", y, perm=order), order.index(axis % y.rank)
        else:
            y = by_channel(g, y, axis)


def padded(g: Draft, x: Value) -> Value:
    if g.chance(0.3):
        x = g.op("Relu", x)
    pads = [g.one_of(0, 1, 1, 1, 2) if k % x.rank > 1 else 0 for k in range(2 * x.rank)]
    fill = g.maybe(0, 1, -np.inf)
    return g.op("Pad", x, pads=pads, value=fill, constant_value=fill, mode=g.one_of(None, None, None, "edge"))


def window(g: Draft, x: Value, may_dilate: bool = True) -> dict[str, Any]:
    """Attributes of a window that fits into the padded image."""
    count = x.rank - 2
    kernel = [g.one_of(1, 2, 3, 3, 4) for _ in range(count)]
    auto_pad = g.one_of(*[None] * 6, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    is_same = auto_pad in ("SAME_UPPER", "SAME_LOWER")
    dilations = [g.between(1, 2) for _ in kernel] if may_dilate and not is_same and g.chance(0.25) else None
    pads = [g.between(0, k - 1) for k in kernel * 2] if auto_pad in (None, "NOTSET") and g.chance(0.6) else None
    for k in range(count):
        room = least(x.shape[2 + k]) + (pads[k] + pads[count + k] if pads else 0)
        if not is_same and (kernel[k] - 1) * (dilations[k] if dilations else 1) >= room:
            kernel[k] = 1
            pads = pads and [0 if j % count == k else amount for j, amount in enumerate(pads)]
    # ONNX Runtime shifts the windows of SAME where a stride is longer than the kernel.
    strides = g.maybe([g.between(1, k if is_same else 3) for k in kernel])
    return {"kernel_shape": kernel, "auto_pad": auto_pad, "dilations": dilations, "pads": pads, "strides": strides}


@step(9)
def convolution(g: Draft) -> None:
    x = image(g)
    x = padded(g, x) if g.chance(0.25) else by_channel(g, x) if g.chance(0.2) else x
    require(x.is_tame() and x.rank > 2 and all(map(least, x.shape[1:])))
    channels = static(x.shape[1])
    group = g.one_of(1, 1, channels, 2 if channels % 2 == 0 else 1)
    features, attributes = group * g.between(1, 3), window(g, x)
    kernel = attributes["kernel_shape"] if g.chance(0.5) else attributes.pop("kernel_shape")
    bias = g.weight([features], x.dtype) if g.chance(0.6) else None
    if g.chance(0.75):
        y = g.op("Conv", x, g.weight([features, channels // group, *kernel], x.dtype), bias, group=group, **attributes)
    else:
        extra = g.maybe([g.between(0, stride - 1) for stride in attributes["strides"] or [1] * len(kernel)])
        w = g.weight([channels, features // group, *kernel], x.dtype)
        y = g.op("ConvTranspose", x, w, bias, group=group, output_padding=extra, **attributes)
    epilogue(g, y)


@step(6)
def pool(g: Draft) -> None:
    x = image(g)
    if g.chance(0.2):
        g.op(g.one_of("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"), x, p=g.maybe(1, 2, 3))
        return
    op = g.one_of("MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool")
    x = padded(g, x) if g.chance(0.35) else x
    require(op == "MaxPool" or x.is_tame())
    attributes = window(g, x)
    has_indices = op == "MaxPool" and g.opset >= 8 and g.chance(0.2)
    results = g.node(
        op, 1 + has_indices, x, ceil_mode=None if attributes["auto_pad"] else g.maybe(0, 1), p=g.maybe(1, 2, 3),
        count_include_pad=g.maybe(0, 1), storage_order=g.maybe(0, 1) if has_indices else None, **attributes,
    )  # fmt: skip
    if not results[0].is_tame():  # for a window of only -inf, ONNX Runtime gives the lowest finite number
        g.take_back(results)


@step(4)
def resize(g: Draft) -> None:
    x = image(g, (3, 4, 4, 4))
    factors = (1, 2, 2, 3, 1.5) if g.opset < 10 else (1, 1, 2, 2, 3, 1.5, 0.5, 0.75)
    scales = [1.0, 1.0, *(float(g.one_of(*factors)) for _ in x.shape[2:])]
    mode = g.one_of(None, "nearest", "linear", "linear", "cubic" if g.opset >= 11 else None)
    if g.opset < 11:
        g.op("Upsample" if g.opset < 10 else "Resize", x, scales=scales, mode=mode)
        return
    first = 2 if g.opset >= 18 and g.chance(0.3) else 0
    sizes = size_list(g, [*x.shape[first:2], *(g.between(1, 8) for _ in x.shape[2:])]) if g.chance(0.4) else None
    nothing = g.constant([], "f4") if g.opset < 13 else None
    coordinates = ("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric")
    g.op(
        "Resize", x, nothing, nothing if sizes else scales[first:], sizes, mode=mode,
        axes=list(range(2, x.rank)) if first else None,
        coordinate_transformation_mode=g.maybe(*coordinates[: 5 if g.opset >= 19 else 4]),
        nearest_mode=g.maybe("floor", "ceil", "round_prefer_ceil", "round_prefer_floor"),
        exclude_outside=g.maybe(0, 1) if mode == "cubic" else None, cubic_coeff_a=g.maybe(-0.5),
        antialias=1 if mode in ("linear", "cubic") and g.chance(0.15) else None,
    )  # fmt: skip


@step(2)
def sampled(g: Draft) -> None:
    x, form = image(g, (4,)), g.between(0, 3)
    require(least(x.shape[0]))
    if form < 2:
        modes = ("linear", "nearest", "cubic") if g.opset >= 20 else ("bilinear", "nearest", "bicubic")
        if form == 0:
            grid = g.input([x.shape[0], g.between(1, 3), g.between(1, 3), 2], x.dtype, -1.4, 1.4)
        else:
            sizes = size_list(g, [*x.shape[:2], g.between(2, 4), g.between(2, 4)])
            grid = g.op("AffineGrid", g.input([x.shape[0], 2, 3], x.dtype, -1, 1), sizes, align_corners=g.maybe(0, 1))
        padding = g.maybe("zeros", "border", "reflection")
        g.op("GridSample", x, grid, mode=g.maybe(*modes), padding_mode=padding, align_corners=g.maybe(0, 1))
    elif form == 2:
        count = g.between(1, 3)
        corners = np.sort(g.array([count, 2, 2], x.dtype, 0, 6), 1).reshape(count, 4)
        g.op(
            "RoiAlign", x, g.constant(corners), g.input([count], "i8", 0, least(x.shape[0]) - 1), output_height=2,
            output_width=g.between(1, 3), sampling_ratio=g.maybe(0, 1, 2), spatial_scale=g.maybe(0.5),
            coordinate_transformation_mode=g.maybe("half_pixel", "output_half_pixel"),
        )  # fmt: skip
    else:
        height, width = g.between(2, 4), g.between(2, 4)
        columns = g.like([g.size(), 4 * g.between(1, 2), (height - 1) * (width - 1)], x.dtype)
        g.op("Col2Im", columns, g.constant([height, width]), g.constant([2, 2]))


@step(3)
def image_norm(g: Draft) -> None:
    x, form = image(g), g.between(0, 4)
    channels = static(x.shape[1])
    scale, bias = g.weight([channels], x.dtype), g.weight([channels], x.dtype)
    if form == 0:
        y = batch_norm(g, x)
    elif form == 1:
        y = g.op("InstanceNormalization", x, scale, bias, epsilon=g.maybe(1e-2))
    elif form == 2:
        groups = g.one_of(*(n for n in (1, 2, 3, channels) if channels % n == 0))
        y = g.op("GroupNormalization", x, scale, bias, num_groups=groups, epsilon=g.maybe(1e-2))
    elif form == 3:
        y = g.op("LRN", x, size=g.one_of(1, 3, 5), alpha=g.maybe(0.5), beta=g.maybe(0.5, 1), bias=g.maybe(2))
    else:
        require(x.dtype == "f4")  # ONNX's definition has constants of f32
        y = g.op("MeanVarianceNormalization", x, axes=sorted({axis % x.rank for axis in g.axes(x.rank)}))
    epilogue(g, y)
