"""ONNX Runtime's own ops come back to standard ones, which compute what its CPU kernels do."""

import math
import unittest
from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime
from harness import CommandCase
from onnx import helper, numpy_helper

onnxruntime.set_default_logger_severity(4)
RANDOM = np.random.default_rng(7)
IS_NEW = tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 32)


def real(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def scale(*shape):
    return RANDOM.uniform(0.02, 0.05, shape).astype(np.float32)


def octets(*shape, dtype=np.uint8):
    return RANDOM.integers(0, 256, shape).astype(dtype)


def i32(values):
    return np.array(values, np.int32)


def i64(values):
    return np.array(values, np.int64)


@dataclass
class Fed:
    """An input of the model, with one array for each run. `dims` names its leading sizes."""

    dims: str
    arrays: list[np.ndarray]


def fed(dims, *arrays):
    return Fed(dims, list(arrays))


@dataclass
class Op:
    """A node. Its inputs are constants, Fed or None. Each letter of `outputs` is a rank, or _ for a gap."""

    name: str
    inputs: list[np.ndarray | onnx.TensorProto | Fed | None]
    outputs: str = "3"
    attributes: dict[str, object] = field(default_factory=dict)


def node(name, *inputs, outputs="3", **attributes):
    return Op(name, list(inputs), outputs, attributes)


def model_of(nodes, opset, real_type=np.float32):
    """One model with all the nodes side by side, and the feeds of each run."""
    graph = helper.make_graph([], "main", [], [])
    feeds: list[dict[str, np.ndarray]] = [{}, {}, {}]

    def typed(array):
        return array.astype(real_type) if array.dtype == np.float32 else array

    for index, op in enumerate(nodes):
        names = ["" if given is None else f"n{index}_in{k}" for k, given in enumerate(op.inputs)]
        for name, given in zip(names, op.inputs, strict=True):
            if isinstance(given, Fed):
                first = typed(given.arrays[0])
                dims = [int(dim) if dim.isdigit() else f"{dim}{index}" for dim in given.dims.split()]
                dtype = helper.np_dtype_to_tensor_dtype(first.dtype)
                graph.input.append(helper.make_tensor_value_info(name, dtype, [*dims, *first.shape[len(dims) :]]))
                for run, feed in enumerate(feeds):
                    feed[name] = typed(given.arrays[run % len(given.arrays)])
            elif isinstance(given, onnx.TensorProto):
                graph.initializer.append(given)
                graph.initializer[-1].name = name
            elif given is not None:
                graph.initializer.append(numpy_helper.from_array(typed(np.asarray(given)), name))
        results = ["" if rank == "_" else f"n{index}_{op.name}_{k}" for k, rank in enumerate(op.outputs)]
        domain = "" if op.name in ("LayerNormalization", "SimplifiedLayerNormalization") else "com.microsoft"
        graph.node.append(helper.make_node(op.name, names, results, domain=domain, **op.attributes))
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in results if name)
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10), feeds


def outputs_of(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return [session.run(None, feed) for feed in feeds]


def tokens(width, *lengths, batch=2, dims="b s"):
    return fed(dims, *(real(batch, length, width) for length in lengths or (3, 1)))


def cache(heads, size, *lengths, batch=2):
    return fed(f"b {heads} p", *(real(batch, heads, length, size) for length in lengths))


def grouped(
    *more, pasts=(0, 3, 6), lengths=(3, 1, 1), seqlens=((2, 2), (3, 1), (2, 4)), totals=(3, 4, 5), **attributes
):
    """By default a prompt, a step with rows of two lengths, and a step in a cache that has room to spare."""
    batch = len(seqlens[0])
    widths = (128,) if attributes.pop("packed", False) else (64, 32, 32)
    qkv = [*(tokens(width, *lengths, batch=batch) for width in widths), None, None][:3]
    past = [cache(2, 16, *pasts, batch=batch) if pasts else None for _ in range(2)]
    counts = fed("b", *map(i32, seqlens)), fed("", *map(i32, totals))
    attributes = {"outputs": "344", "num_heads": 4, "kv_num_heads": 2} | attributes
    return node("GroupQueryAttention", *qkv, *past, *counts, *more, **attributes)


def grouped_forms():
    ids = fed("b s", i64([[4, 5, 6], [1, 2, 3]]), i64([[7], [2]]), i64([[0], [9]]))
    bias = fed("b 4 s t", real(2, 4, 3, 3), real(2, 4, 1, 4), real(2, 4, 1, 5))
    prompts = {"pasts": (), "lengths": (3, 1), "seqlens": ((2, 2), (0, 0)), "totals": (3, 1)}
    return [
        grouped(),
        grouped(packed=True, scale=0.2, local_window_size=2),
        grouped(real(12, 8), real(12, 8), do_rotary=1, packed=True),
        grouped(real(12, 8), real(12, 8), ids, do_rotary=1, rotary_interleaved=1),
        grouped(None, None, None, bias, softcap=1.5),
        grouped(None, None, None, bias),
        grouped(None, None, None, None, real(4), local_window_size=3),
        grouped(smooth_softmax=1),
        grouped(
            real(12, 8), real(12, 8), do_rotary=1, pasts=(3, 8), lengths=(2, 3), seqlens=((4,), (2,)), totals=(5, 3)
        ),
        grouped(real(12, 8), real(12, 8), do_rotary=1, **prompts),
        grouped(local_window_size=2, **prompts),
    ]


def bidirectional_forms():
    no_past = {"pasts": (), "lengths": (3, 1), "seqlens": ((2, 2), (0, 0)), "totals": (3, 1)}
    shared = [
        grouped(causal=causal, outputs="3", pasts=(5,), lengths=(2,), seqlens=((4,),), totals=(5,)) for causal in (0, 1)
    ]
    for op in shared:
        op.inputs[1:3] = [tokens(32, 0, batch=1, dims="b")] * 2
    return [
        *shared,
        grouped(causal=0),
        grouped(real(12, 8), real(12, 8), None, None, real(4), causal=0, do_rotary=1, softcap=2.0),
        grouped(causal=0, pasts=(3, 8), lengths=(2, 3), seqlens=((4,), (6,)), totals=(5, 7)),
        grouped(causal=0, **no_past),
        grouped(outputs="3", **no_past),
        grouped(outputs="3", causal=0, **no_past),
    ]


def multi_head(*more, keys=(3, 1), values=16, **attributes):
    k, v = (tokens(width, *keys, dims="b s" if keys == (3, 1) else "b k") for width in (16, values))
    return node("MultiHeadAttention", tokens(16), k, v, *more, num_heads=2, **attributes)


def attention_forms():
    past = cache(2, 8, 0, 2), cache(2, 8, 0, 2)
    mask = fed("b t", i32([[0, 1, 1], [0, 0, 0]]), i32([[1, 0, 2], [1, 1, 0]]))
    bias = fed("1 2 s t", real(1, 2, 3, 3), real(1, 2, 1, 3))
    square = fed("b s s", i32(RANDOM.integers(0, 2, (2, 3, 3))), i32([[[1]], [[0]]]))
    stacked = fed("2 b 2 p", real(2, 2, 2, 0, 8), real(2, 2, 2, 2, 8))
    weights = real(10, 48) / 3, real(48)
    return [
        multi_head(),
        multi_head(real(56), values=24, unidirectional=1, scale=0.5, outputs="344"),
        multi_head(None, mask, bias, *past, unidirectional=1, mask_filter_value=-3.0, outputs="344"),
        multi_head(None, None, None, *past, unidirectional=1, outputs="344"),
        multi_head(None, fed("b", i32([4, 2])), keys=(5, 4)),
        multi_head(None, square, mask_filter_value=-2.0),
        multi_head(keys=(5, 4), unidirectional=1),
        node("MultiHeadAttention", tokens(16), cache(2, 8, 5), cache(2, 8, 5), real(48), num_heads=2),
        node("Attention", tokens(10), *weights, num_heads=2, unidirectional=1),
        node("Attention", tokens(10), *weights, mask, stacked, num_heads=2, mask_filter_value=-3.0, outputs="35"),
        node(
            "Attention",
            tokens(10),
            *weights,
            square,
            None,
            fed("1 2 s s", real(1, 2, 3, 3), real(1, 2, 1, 1)),
            num_heads=2,
        ),
        node("Attention", tokens(10, 3), *weights, fed("m", i32([3, 2, 1, 0]), i32([2, 1])), num_heads=2),
        node("Attention", tokens(10), *weights, num_heads=2, qkv_hidden_sizes=[12, 12, 24]),
    ]


def rotary_forms():
    ids = fed("b s", i64([[4, 0, 6], [1, 2, 3]]), i64([[7], [2]]))
    heads = fed("b 3 s", real(2, 3, 3, 8), real(2, 3, 1, 8))
    tables = real(9, 4), real(9, 4)
    return [
        node("RotaryEmbedding", tokens(24), ids, *tables),
        node("RotaryEmbedding", tokens(24), fed("", i64([2])), *tables, interleaved=1),
        node("RotaryEmbedding", tokens(24), ids, *tables, num_heads=2, rotary_embedding_dim=8),
        node("RotaryEmbedding", tokens(24, dims="b s w"), ids, *tables),
        node("RotaryEmbedding", heads, i64(1), *tables, outputs="4"),
        node("RotaryEmbedding", heads, ids, real(9, 2), real(9, 2), num_heads=3, rotary_embedding_dim=4, outputs="4"),
    ]


def norm_forms():
    ids, segments = fed("b s", i32([[4, 0, 6], [1, 2, 3]])), fed("b s", i32([[0, 1, 1], [1, 1, 0]]))
    words, places, gamma = real(7, 8), real(5, 8), real(8)
    return [
        node("SimplifiedLayerNormalization", tokens(8), gamma, epsilon=0.1),
        node("SimplifiedLayerNormalization", tokens(8, 3, dims="b"), real(3, 8), axis=1),
        node("LayerNormalization", tokens(8), gamma, real(8), epsilon=0.1),
        node("SkipLayerNormalization", tokens(8), tokens(8), gamma, real(8), real(8), outputs="3__3"),
        node("SkipSimplifiedLayerNormalization", tokens(8), tokens(8), gamma, outputs="3__3", epsilon=0.1),
        node(
            "EmbedLayerNormalization", ids, segments, words, places, real(2, 8), gamma, gamma, segments, outputs="313"
        ),
        node(
            "EmbedLayerNormalization",
            ids,
            None,
            words,
            places,
            None,
            gamma,
            gamma,
            None,
            i32([[4, 2, 0]]),
            outputs="31",
        ),
    ]


def layer_forms():
    activations = {
        "Relu": {},
        "Softplus": {},
        "Softsign": {},
        "Selu": {"activation_alpha": 1.5, "activation_gamma": 2.0},
    }
    activations |= {name: {"activation_alpha": 0.3} for name in ("Elu", "ThresholdedRelu", "LeakyRelu")}
    gemm = fed("b", real(3, 4)), real(5, 4), real(5)
    return [
        *(
            node("FusedGemm", *gemm, outputs="2", transB=1, activation=name, **more)
            for name, more in activations.items()
        ),
        node("FusedConv", fed("b", real(2, 3, 5)), real(4, 3, 2), activation="Clip", activation_params=[0.0, 1.0]),
        node("FusedMatMul", tokens(4), real(5, 4), transB=1, alpha=0.5),
        *(node(name, tokens(4)) for name in ("Gelu", "FastGelu", "QuickGelu")),
        *(node(name, tokens(4), real(4)) for name in ("BiasGelu", "FastGelu")),
        node("SimplifiedLayerNormalization", tokens(8), real(8), outputs="33"),
        node("LayerNormalization", tokens(8), real(8), outputs="333"),
    ]


def n_bits(bits, block, zeros=None, order=None, bias=None, depth=72, rows=5):
    blocks = -(-depth // block)
    points = {None: None, "packed": octets(rows * -(-blocks * bits // 8)), "real": real(rows, blocks) + 8}[zeros]
    weight = octets(rows, blocks, block * bits // 8), scale(rows * blocks) * 2.0**-bits * 8
    return node(
        "MatMulNBits", tokens(depth), *weight, points, order, bias, K=depth, N=rows, bits=bits, block_size=block
    )


def n_bits_forms():
    return [
        *(n_bits(bits, block, zeros) for bits in (2, 4, 8) for block, zeros in ((16, "packed"), (32, None))),
        n_bits(4, 128, "packed", bias=real(5)),
        n_bits(4, 16, "real"),
        *(n_bits(4, 16, zeros, i32(RANDOM.permutation(64) // 16), depth=64) for zeros in (None, "real")),
    ]


def operand(*shape, dtype=np.uint8):
    return fed("b", octets(*shape, dtype=dtype)), scale(), octets(dtype=dtype)


def small(*shape):
    """Weights of 7 bits, since some CPUs saturate the sums of pairs of larger ones."""
    return RANDOM.integers(-63, 64, shape).astype(np.int8)


def quantized_forms():
    result, signed = (np.float32(0.1), np.uint8(100)), (np.float32(0.1), np.int8(3))
    weight = octets(4, 6), scale(4), octets(4), i32([900, -70, 0, 5])
    shares = np.float32(1 / 256), np.uint8(0)
    window = {"kernel_shape": [3, 2], "strides": [2, 3], "outputs": "4"}
    kernel = small(4, 3, 2), scale(4) / 8, np.zeros(4, np.int8)
    image = operand(2, 6, 7, 4)
    return [
        node("QGemm", *operand(3, 6), *weight, outputs="2", transB=1, alpha=0.5),
        node("QGemm", *operand(3, 6), *weight, *result, outputs="2", transB=1),
        node("QGemm", *operand(6, 3), small(6, 4), scale(4), np.int8([0] * 4), i32([[7], [80], [-900]]), transA=1),
        node("QGemm", *operand(3, 6), small(6, 4), scale(1), np.int8([0]), i32([[7, 8, 90, 0]]), *result),
        node("QLinearAdd", *operand(2, 3, 4), *operand(2, 1, 4), *result),
        node("QLinearMul", *operand(2, 3, 4, dtype=np.int8), *operand(2, 3, 4, dtype=np.int8), *signed),
        node("QLinearSigmoid", *operand(2, 3, 4), np.float32(0.004), np.uint8(0)),
        node("QLinearLeakyRelu", *operand(2, 3, 4), *result, alpha=0.3),
        *(node("QLinearGlobalAveragePool", *operand(2, 3, 5), *result, channels_last=last) for last in (0, 1)),
        *(
            node("QLinearAveragePool", *image, *result, **window, **padding, ceil_mode=ceil, count_include_pad=counts)
            for padding in ({"pads": [1, 0, 1, 1]}, {"channels_last": 1}, {"auto_pad": "SAME_LOWER"})
            for ceil in (0, 1)
            for counts in (0, 1)
        ),
        node("QLinearAveragePool", *operand(2, 3, 5, dtype=np.int8), result[0], kernel_shape=[2]),
        *(
            node("QLinearSoftmax", *operand(2, 3, 4), *shares, opset=opset, **axis)
            for opset in (11, 13)
            for axis in ({}, {"axis": 1})
        ),
        node("QLinearWhere", fed("b", real(2, 1, 4) > 0), *operand(2, 3, 4), *operand(2, 3, 1), *result),
        node("QLinearConcat", *signed, *(x for n in (1, 3, 2) for x in operand(2, n, 4, dtype=np.int8)), axis=-2),
        node("QLinearConv", *operand(2, 5, 3), *kernel, *result, weight[3], channels_last=1, pads=[1, 0]),
        node("QLinearConv", *operand(2, 3, 5), *kernel, *result, strides=[2]),
        node("NhwcMaxPool", image[0], **window, ceil_mode=1, pads=[1, 0, 0, 1]),
    ]


def dynamic_forms():
    codes, a_scale, a_zero = operand(2, 3, 10)
    ids, segments = fed("b s", i32([[4, 0, 6], [1, 2, 3]])), fed("b s", i32([[0, 1, 1], [1, 1, 0]]))
    tables = octets(7, 8), octets(5, 8), octets(2, 8), octets(8), octets(8)
    parameters = [*(scale() for _ in tables), *(octets() for _ in tables)]
    projection = codes, small(10, 48), real(48), a_scale
    past = fed("2 b 2 p", real(2, 2, 2, 2, 8))
    return [
        node("DynamicQuantizeMatMul", tokens(10, 3, 1, 0), small(10, 4), scale()),
        node("DynamicQuantizeMatMul", tokens(10), octets(10, 4), scale(4), octets(4), real(4)),
        node("DynamicQuantizeMatMul", fed("", real(10)), small(10, 4), scale(1), np.int8([2])),
        node("MatMulIntegerToFloat", codes, small(10, 4), a_scale, scale(4), a_zero, small(4) // 8, real(4)),
        node("MatMulIntegerToFloat", codes, fed("b", octets(2, 10, 4)), scale(3, 1), scale(), None, octets()),
        node("QAttention", *projection, scale() / 8, segments, a_zero, np.int8(1), num_heads=2),
        node(
            "QAttention",
            *projection,
            scale(48) / 8,
            None,
            a_zero,
            None,
            past,
            num_heads=2,
            unidirectional=1,
            outputs="35",
        ),
        node("QEmbedLayerNormalization", ids, segments, *tables, segments, *parameters, outputs="31"),
    ]


def recurrent_forms():
    def lstm(directions, per_column, *more, **attributes):
        sizes = (directions, 20) if per_column else (directions,)
        parameters = [each for _ in "WR" for each in (scale(*sizes) / 8, np.zeros(sizes, np.int8))]
        inputs = fed("s b", real(4, 2, 6)), small(directions, 6, 20), small(directions, 5, 20), *more
        inputs += (None,) * (8 - len(inputs))
        return node("DynamicQuantizeLSTM", *inputs, *parameters, **{"hidden_size": 5, "outputs": "433"} | attributes)

    state = fed("2 b", real(2, 2, 5) / 2)
    return [
        lstm(1, False),
        lstm(1, True, real(1, 40), direction="reverse", clip=0.5, outputs="_3"),
        lstm(2, False, real(2, 40), fed("b", i32([4, 2])), direction="bidirectional"),
        lstm(2, True, None, None, state, state, real(2, 15), direction="bidirectional"),
    ]


def packed(dtype, *shape):
    bits = 8 if "FLOAT8" in dtype else 4
    data = octets(-(-int(np.prod(shape)) * bits // 8)) & (0xBF if bits == 8 else 0xFF)  # So no float is a NaN.
    return helper.make_tensor("", getattr(onnx.TensorProto, dtype), shape, data.tobytes(), raw=True)


def table_forms():
    """ONNX Runtime 1.26 misreads rows of zero points that end within a byte."""
    ids = fed("b s", i64([[4, 0, -1], [1, -5, 3]]), i64([[2]]), i64([[]]))
    few = fed("n", i32([1, -2, 0]))

    def gather(data, indices, scales, zeros=None, **attributes):
        return node("GatherBlockQuantized", data, indices, scales, zeros, **{"block_size": 16} | attributes)

    forms = [
        *(
            gather(octets(5, width * bits // 8), ids, scale(5, blocks), zeros, bits=bits)
            for bits, width, blocks in [(4, 64, 4), (8, 40, 3), *IS_NEW * [(2, 40, 3), (4, 40, 3)]]
            for zeros in (None, octets(5, -(-blocks * bits // 8)))
        ),
        *(
            gather(packed(dtype, 5, width), ids, scale(5, blocks), zeros)
            for dtype in ("INT4", "UINT4")
            for width, blocks in ((32, 2), (35, 3))
            for zeros in (None, packed(dtype, 5, blocks))
        ),
        gather(
            packed("INT4", 40, 6), fed("", i64([39, -40, 17, -9])), scale(3, 6), packed("INT4", 3, 6), quantize_axis=0
        ),
        gather(
            packed("UINT4", 20, 3, 4), few, scale(2, 3, 4), packed("UINT4", 2, 3, 4), gather_axis=1, quantize_axis=0
        ),
        gather(packed("INT4", 2, 20, 4), few, scale(2, 2, 4), gather_axis=-1),
        gather(octets(5, 2, 16), fed("", i64(3)), scale(5, 2, 1), block_size=32, quantize_axis=-1),
        *(
            node(
                "MatMulBnb4",
                tokens(depth),
                octets(-(-depth * 5 // 2)),
                scale(3),
                K=depth,
                N=5,
                block_size=16,
                quant_type=kind,
            )
            for kind, depth in ((0, 8), (1, 9))
        ),
    ]
    return forms + IS_NEW * [
        gather(octets(5, 16), fed("", i64([5, -6, 2, 1 << 40])), scale(5, 2)),
        gather(packed("FLOAT8E4M3FN", 5, 20), ids, scale(1, 1), block_size=0),
        gather(packed("FLOAT8E5M2", 5, 20), ids, scale(5, 2)),
    ]


def twin_forms():
    grid = fed("b", real(2, 3, 2, 2))
    return [
        node("GridSample", fed("b", real(2, 3, 4, 5)), grid),
        *(
            node("GridSample", fed("b", real(2, 3, 4, 5)), grid, mode=mode, padding_mode=padding, align_corners=1)
            for mode, padding in (("nearest", "border"), ("bicubic", "reflection"))
        ),
        node("Trilu", tokens(4)),
        node("Trilu", tokens(4), i64([-1]), upper=0),
        node("Range", fed("", i32([1]), i32([9])), i32([5])),
        node("Range", fed("", real()), np.float32(-4), np.float32(-0.75)),
        node("GatherND", tokens(4), fed("n", i32([[1, -1], [0, 0]]))),
        node("Pad", tokens(4), i64([[0, 1, -1, 0, 0, 2]]), real(1)),
        node("Pad", tokens(4), i64([0, 0, 2, 0, 0, 1]), mode="reflect"),
        *(node("ExpandDims", tokens(4), i32(axis)) for axis in IS_NEW * (-1, 1, -4)),  # 1.26 crashes on it.
        node("Unique", fed("n", np.float32([2, 1, 1, 3, 2])), outputs="111"),
        node("QuantizeLinear", tokens(4), scale()),
        node("QuantizeLinear", tokens(4), scale(4) / 99, np.int16([1, 2, 300, -4]), axis=-1),
        node("DequantizeLinear", fed("b", octets(2, 3)), scale(3), octets(3)),
        node("DequantizeLinear", fed("b", octets(2, 3, dtype=np.uint16)), scale(1), np.uint16([999])),
    ]


def expert_forms():
    """The second run has ties."""
    x, routes = fed("b s", real(1, 3, 32), real(2, 1, 32)), fed("t", real(3, 4), np.zeros((2, 4), np.float32))
    gated = {"activation_type": "swiglu", "swiglu_fusion": 1}
    clamped = gated | {"swiglu_limit": 1.5, "activation_alpha": 1.7, "activation_beta": 1.0}

    def layer(rows, depth):
        return real(4, rows, depth) / 6, real(4, rows)

    def quantized(bits, block, has_zeros, rows=64, **attributes):
        inputs, zeros = [], []
        for height, depth in (rows, 32), (32, rows // 2 if "swiglu_fusion" in attributes else rows):
            sizes = (height, depth // block) if block else (height,)
            inputs += [octets(4, height, depth * bits // 8), scale(4, *sizes) * 8 / 2**bits, real(4, height)]
            zeros += [octets(4, *sizes[:-1], -(-sizes[-1] * bits // 8))] * has_zeros
        attributes |= {"expert_weight_bits": bits, "k": 2, "normalize_routing_weights": 1}
        return node(
            "QMoE", x, routes, *inputs, None, None, None, *zeros, **attributes, **{"block_size": block} if block else {}
        )

    return [
        *(
            node(
                "MoE",
                x,
                routes,
                *layer(6, 32),
                *layer(32, 6),
                activation_type=name,
                k=k,
                normalize_routing_weights=k % 2,
            )
            for name, k in (("relu", 1), ("gelu", 2), ("silu", 3), ("identity", 4))
        ),
        node("MoE", fed("t", real(3, 32), real(2, 32)), routes, real(4, 32, 6), None, real(4, 6, 32) / 9, outputs="2"),
        *(node("MoE", x, routes, *layer(12, 32), *layer(32, 6), k=2, **form) for form in (gated, clamped)),
        quantized(4, 0, False, **clamped),
        quantized(4, 16, True, **gated),
        quantized(8, 0, True, activation_type="silu"),
        *([quantized(2, 16, True)] if IS_NEW else []),
    ]


def ops_in(model):
    return [each.op_type for each in model.graph.node]


class MicrosoftOps(CommandCase):
    def save(self, model, outputs):
        for declared, array in zip(model.graph.output, outputs, strict=True):
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            declared.CopyFrom(helper.make_tensor_value_info(declared.name, dtype, [None] * array.ndim))
        onnx.save(model, self.folder / "in.onnx")
        return self.folder / "in.onnx"

    def assert_close(self, names, found, expected, slack=0):
        """`slack` is for steps that ONNX Runtime rounds otherwise."""
        for name, got, wanted in zip(names, found, expected, strict=True):
            self.assertEqual((name, got.dtype, got.shape), (name, wanted.dtype, wanted.shape))
            tolerance = {"float32": 1e-4, "float16": 1e-2}.get(wanted.dtype.name, 0)
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance + slack, err_msg=name)

    def check(self, nodes, *ways, real_type=np.float32, opset=14, keeps=False, slack=0):
        """Each way is the options of one conversion. Gives the last result."""
        model, feeds = model_of(nodes, opset, real_type)
        expected = outputs_of(model, feeds)
        source = self.save(model, expected[0])
        for way in ways or ("--target core", "--opset 23"):
            with self.subTest(way):
                self.opmap("convert", source, "-o", self.out, *way.split())
                if not keeps:
                    self.assertEqual([entry.domain for entry in self.result().opset_import], [""])
                for found, wanted in zip(outputs_of(onnx.load(self.out), feeds), expected, strict=True):
                    self.assert_close([output.name for output in model.graph.output], found, wanted, slack)
        return onnx.load(self.out)

    def converted(self, nodes, expected, *options):
        """The outputs of the first run, for forms that ONNX Runtime cannot judge as they are."""
        model, feeds = model_of(nodes, 14)
        self.opmap("convert", self.save(model, expected), "-o", self.out, "--target", "core", *options)
        return outputs_of(self.result(), feeds)[0]

    def assert_computes(self, op, *expected):
        expected = [each.astype(np.float32) for each in expected]
        self.assert_close([op.name] * len(expected), self.converted([op], expected), expected)

    def test_layers(self):
        self.check(layer_forms())

    def test_normalizations(self):
        self.check(norm_forms(), "--target core", "--target openvino", opset=12)
        self.assertIn("RMSNormalization", ops_in(self.check(norm_forms(), "--opset 23")))

    def test_rotary_embeddings(self):
        self.assertEqual(ops_in(self.check(rotary_forms())).count("RotaryEmbedding"), len(rotary_forms()))

    def test_attention(self):
        result = self.check(attention_forms(), "--target core", "--opset 23", "--opset 23 --assume nonempty")
        self.assertIn("Attention", ops_in(result))

    def test_packed_attention_is_that_of_its_parts(self):
        """The CPU has no kernel for the packed forms."""
        qkv = real(2, 3, 2, 3, 8)
        q, k, v = (fed("b s", qkv[:, :, :, part].reshape(2, 3, 16)) for part in range(3))
        expected = outputs_of(*model_of([node("MultiHeadAttention", q, k, v, num_heads=2)] * 2, 14))[0]
        forms = (fed("b s", qkv),), (q, fed("b s", qkv[:, :, :, 1:].copy()))
        model, feeds = model_of([node("MultiHeadAttention", *form, num_heads=2) for form in forms], 14)
        self.opmap("convert", self.save(model, expected), "-o", self.out, "--target", "onnx")
        self.assert_close(["qkv", "kv"], outputs_of(self.result(), feeds)[0], expected)

    def test_grouped_attention(self):
        self.check(grouped_forms())

    if IS_NEW:  # ONNX Runtime 1.26 lacks these options, so only the newest can judge them.

        def test_bidirectional_attention_and_no_presents(self):
            self.check(bidirectional_forms())

        def test_padded_chunks_and_sliding_caches(self):
            """Only the rows of tokens are specified, and only the filled places of a cache."""
            tables, ids = (real(16, 8), real(16, 8)), fed("b s", i64([[4, 9, 6], [1, 7, 3]]))
            for capacity, window, length, lengths, counts, more in (
                (9, 0, 3, (5, 1), (2, 1), tables),
                (9, 0, 3, (3, 6), (3, 0), (*tables, ids)),
                (9, 0, 3, (3, 2), (1, 2), (*tables, ids)),
                (9, 0, 1, (4, 6), (1, 0), tables),
                (4, 4, 1, (3, 11), None, tables),
                (6, 3, 1, (7, 10), None, tables),
                (6, 3, 1, (6, 11), None, tables),
                (4, 3, 7, (7, 7), None, tables),
                (4, 2, 7, (12,), None, tables),
                (5, 3, 3, (16, 6), (1, 3), tables),
                (5, 3, 3, (9, 2), (0, 2), (*tables, ids)),
            ):
                with self.subTest(capacity=capacity, lengths=lengths):
                    sliding = {"sliding_window_cache": 1, "local_window_size": window} if window else {}
                    inputs = [*more, *[None] * (9 - len(more)), fed("b", i32(counts))] if counts else more
                    step = {
                        "pasts": [capacity],
                        "lengths": [length],
                        "seqlens": [i32(lengths) - 1],
                        "totals": [max(lengths)],
                    }
                    op = grouped(*inputs, do_rotary=1, **step, **sliding)
                    expected = outputs_of(*model_of([op], 14))[0]
                    found = self.converted([op], expected)
                    self.assertEqual([each.shape for each in found], [each.shape for each in expected])
                    for row, filled in enumerate(lengths):
                        count = counts[row] if counts else min(length, filled)
                        while filled > capacity:
                            filled -= capacity - window + 1
                        parts = [
                            (y[row, :count], k[row, :, :filled], v[row, :, :filled]) for y, k, v in (found, expected)
                        ]
                        self.assert_close("ykv", *parts)

    def test_queries_and_keys_are_normalized_before_they_are_turned(self):
        """The CPU has no kernel for that, so it gets them normalized."""
        tables, weights = (real(12, 8), real(12, 8)), (real(16), real(16))
        op = grouped(*tables, *[None] * 5, *weights, do_rotary=1, qk_norm_epsilon=0.5, k_norm_epsilon=0.1)
        plain = Op(op.name, op.inputs[:9], op.outputs, {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1})
        for k, epsilon in enumerate((0.5, 0.1)):
            heads = [x.reshape(*x.shape[:2], -1, 16) for x in op.inputs[k].arrays]
            normed = [x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * weights[k] for x in heads]
            plain.inputs[k] = fed("b s", *(x.reshape(*x.shape[:2], -1) for x in normed))
        self.assert_computes(op, *outputs_of(*model_of([plain], 14))[0])

    def test_layers_of_a_decoder_share_their_mask(self):
        """As exporters write it, with the lengths taken from a mask; and with a total that is fed."""
        heads = "com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2>"
        feed = {"x": real(2, 1, 32), "past": real(2, 2, 3, 16), "mask": i64([[1, 1, 1, 1], [1, 1, 0, 0]]), "n": i32(4)}
        for total, attentions in ("Cast<to = 6>(width)", 2), ("Identity(n)", 0):
            source = self.model(
                f"""(float[b,s,32] x, float[b,2,p,16] past, int64[b,t] mask, int32 n) => (float[b,s,32] z)
                <int64 one = {{1}}, int64[1] axes = {{1}}> {{
                    sum = ReduceSum(mask, axes) last = Sub(sum, one) lengths = Cast<to = 6>(last)
                    shape = Shape(mask) width = Gather(shape, one) total = {total}
                    y, k1, v1 = {heads}(x, x, x, past, past, lengths, total)
                    z, k2, v2 = {heads}(y, y, y, past, past, lengths, total) }}""",
                lambda model: model.opset_import[1].CopyFrom(helper.make_opsetid("com.microsoft", 1)),
            )
            self.opmap("convert", source, "-o", self.out, "--opset", "23")
            self.assertEqual(ops_in(self.result()).count("Attention"), attentions)
            self.assert_close(["z"], outputs_of(self.result(), [feed])[0], outputs_of(onnx.load(source), [feed])[0])

    def test_low_bit_weights(self):
        self.check(n_bits_forms(), "--target core", "--opset 21", "--opset 25")

    def test_zero_points_count_beside_g_idx(self):
        """The CPU kernel ignores them there, so the yardstick is the same node without g_idx."""
        op = n_bits(4, 16, "packed", depth=64)
        expected = outputs_of(*model_of([op], 14))[0]
        op.inputs[4] = i32(np.arange(64) // 16)
        model, feeds = model_of([op], 14)
        words = "convert", self.save(model, expected), "-o", self.out, "--target", "core"
        self.assertIn("Convert it with:\n  --assume onnx-semantics\n", self.opmap(*words, status=1).stderr)
        self.opmap(*words, "--assume", "onnx-semantics")
        self.assert_close(["y"], outputs_of(self.result(), feeds)[0], expected)

    def test_large_low_bit_weights_stay_packed(self):
        large = [n_bits(4, 32, "packed", depth=1000, rows=256)]
        for way, dequantizes in ("--opset 14", False), ("--target core", False), ("--opset 21", True):
            result = self.check(large, way)
            self.assertEqual("DequantizeLinear" in ops_in(result), dequantizes)
            self.assertLess(result.ByteSize(), 1.3 * (self.folder / "in.onnx").stat().st_size)

    def test_quantized_layers(self):
        self.check(quantized_forms(), "--target core", "--target onnx", "--opset 23")

    def test_quantized_layers_stay_quantized(self):
        forms = quantized_forms()
        for op, inner in (forms[1], "Gemm"), (forms[10], "AveragePool"), (forms[-4], "Concat"):
            found = ops_in(self.check([op], "--target onnx"))
            self.assertEqual([name for name in found if name != "DequantizeLinear"], [inner, "QuantizeLinear"])

    def test_dynamically_quantized_layers(self):
        self.check(dynamic_forms())

    def test_a_quantized_lstm_keeps_its_weights_quantized(self):
        """ONNX Runtime rounds its inputs and states to 8 bits."""
        result = self.check(recurrent_forms(), "--target core", "--target onnx", slack=0.01)
        self.assertEqual(ops_in(result).count("DequantizeLinear"), 2 * len(recurrent_forms()))

    def test_quantized_tables(self):
        self.check(table_forms())

    def test_large_tables_and_experts_stay_packed(self):
        ids = fed("b s", i64([[4, 999]]))
        experts = octets(4, 256, 128), scale(4, 256) / 9, None
        for op in (
            node("GatherBlockQuantized", octets(1000, 128), ids, scale(1000, 2)),
            node("GatherBlockQuantized", packed("INT4", 1000, 256), ids, scale(1000, 2), packed("INT4", 1000, 2)),
            node("MatMulBnb4", tokens(512), octets(512 * 256), scale(4096), K=512, N=512, block_size=64, quant_type=1),
            node("QMoE", tokens(256, 1), fed("t", real(2, 4)), *experts, *experts[:2], normalize_routing_weights=1),
        ):
            result = self.check([op], "--target core")
            self.assertLess(result.ByteSize(), 1.1 * (self.folder / "in.onnx").stat().st_size)

    def test_twins_of_standard_ops(self):
        self.check(twin_forms(), "--target onnx", "--opset 23", opset=12)

    def test_experts(self):
        self.check(expert_forms())

    def test_gated_experts_in_other_layouts(self):
        """The CPU has a kernel only for interleaved rows."""
        given = tokens(8, 2), fed("t", real(4, 3))
        gate, linear, down = real(3, 5, 8), real(3, 5, 8), real(3, 8, 5)
        interleaved = np.stack([gate, linear], 2).reshape(3, 10, 8)
        gated = {"activation_type": "swiglu", "k": 2}
        [y] = outputs_of(*model_of([node("MoE", *given, interleaved, None, down, swiglu_fusion=1, **gated)], 14))[0]
        self.assert_computes(node("MoE", *given, np.hstack([gate, linear]), None, down, swiglu_fusion=2, **gated), y)
        for name in "swiglu", "silu":
            self.assert_computes(node("MoE", *given, gate, None, down, None, linear, activation_type=name, k=2), y)

    def test_layers_without_a_cpu_kernel_follow_their_formulas(self):
        x, gamma, beta, skip, bias, weight = real(2, 3, 5, 6), real(6), real(6), real(2, 6), real(6), real(4, 1, 2, 6)

        def group_norm(image):
            groups = image.reshape(2, 15, 2, 3)
            normed = (groups - groups.mean((1, 3), keepdims=True)) / np.sqrt(groups.var((1, 3), keepdims=True) + 0.1)
            return normed.reshape(x.shape) * gamma + beta

        y, total = group_norm(x), x + skip[:, None, None] + bias
        norm = {"groups": 2, "epsilon": 0.1, "activation": 0}
        self.assert_computes(
            node("GroupNorm", fed("b", x), gamma, beta, **norm | {"activation": 1}), y / (1 + np.exp(-y))
        )
        first = fed("b", np.moveaxis(x, 3, 1).copy())
        self.assert_computes(node("GroupNorm", first, gamma, beta, channels_last=0, **norm), np.moveaxis(y, 3, 1))
        op = node("SkipGroupNorm", fed("b", x), gamma, beta, fed("b", skip), bias, outputs="44", **norm)
        self.assert_computes(op, group_norm(total), total)
        self.assert_computes(node("BiasAdd", fed("b", x[0]), bias, fed("b", x[1])), x[0] + bias + x[1])
        left, right = np.split(x[0] + bias, 2, -1)
        gelu = right * (1 + np.vectorize(math.erf)(right / 2**0.5)) / 2
        self.assert_computes(node("BiasSplitGelu", fed("b", x[0]), bias), left * gelu)
        convolved = x[:, :, :-1] @ weight[:, 0, 0].T + x[:, :, 1:] @ weight[:, 0, 1].T + bias[:4]
        self.assert_computes(node("NhwcConv", fed("b", x), weight, bias[:4]), convolved)
        half, mean = np.float32(0.5), np.uint8([[13], [3]])
        op = node(
            "QLinearReduceMean",
            fed("b", np.uint8([[4, 8], [1, 1]])),
            half,
            None,
            half / 2,
            np.uint8(1),
            axes=[-1],
            keepdims=1,
        )
        self.assert_close(["mean"], self.converted([op], [mean]), [mean])

    def test_float16(self):
        nodes = [*norm_forms()[:5], *rotary_forms()[:3], *grouped_forms()[1:7], *n_bits_forms()[2:4], multi_head()]
        self.check([*nodes, *table_forms()[:12:3]], real_type=np.float16)

    def test_the_onnxruntime_target_keeps_them(self):
        nodes = [
            *norm_forms(),
            rotary_forms()[0],
            *attention_forms()[2:4],
            grouped(),
            n_bits(4, 16),
            *quantized_forms(),
            *dynamic_forms(),
            *recurrent_forms(),
            *table_forms(),
            *twin_forms(),
            *expert_forms(),
        ]
        names = [each.name for each in nodes]
        result = self.check(nodes, "--target onnxruntime", keeps=True)
        self.assertEqual(ops_in(result), names)
        self.assertFalse(result.functions)
        self.assertEqual(len(result.graph.node[names.index("GroupQueryAttention")].attribute), 2)
        self.assertEqual(ops_in(self.check(nodes[:3], "--target onnxruntime --opset 17", keeps=True)), names[:3])

    def test_a_profile_reads_them_and_may_take_them(self):
        profile = self.folder / "engine.json"
        profile.write_text('{"format": 1, "ops": ["Add", "LayerNormalization", "com.microsoft::Gelu"]}')
        result = self.check([norm_forms()[3], node("Gelu", tokens(4))], f"--target {profile}", opset=17, keeps=True)
        self.assertEqual(ops_in(result), ["Add", "Add", "LayerNormalization", "Gelu"])

    def test_run_computes_them(self):
        model, feeds = model_of([grouped_forms()[3], n_bits(4, 16, "packed"), norm_forms()[0]], 14)
        expected = outputs_of(model, feeds)[1]
        for name, array in feeds[1].items():
            np.save(self.folder / f"{name}.npy", array)
        self.opmap("run", self.save(model, expected), "--inputs", self.folder, "-o", self.folder / "results")
        found = [onnx.load_tensor(self.folder / f"results/output_{k}.pb") for k in range(len(expected))]
        self.assert_close([each.name for each in found], map(numpy_helper.to_array, found), expected)

    def test_other_forms_stay_unknown_with_the_reason(self):
        x, table = tokens(24), real(9, 4)
        for op, reason in (
            (node("RotaryEmbedding", x, i64([0]), table, table, scale=2.0), "it has a scale"),
            (node("RotaryEmbedding", x, i64([0]), table, table, is_packed_batching=1), "ragged"),
            (node("RotaryEmbedding", x, i64([0]), table, table, num_heads=3, rotary_embedding_dim=4), "half as wide"),
            (node("Attention", x, real(24, 48), real(48), num_heads=2, do_rotary=1), "without tables"),
            (multi_head(None, None, None, cache(2, 8, 2), cache(2, 8, 2)), "both presents"),
            (multi_head(None, None, None, cache(2, 8, 2), cache(2, 8, 2), i32([1])), "in place"),
            (grouped(k_quant_type="PER_TENSOR"), "quantized"),
            (grouped(qk_output=1), "its scores"),
            (grouped(local_window_size=0), "no key"),
            (grouped(outputs="3"), "both presents"),
            (grouped(causal=0, local_window_size=2), "need causal"),
            (grouped(sliding_window_cache=1), "needs a local_window_size"),
            (node("MoE", x, real(6, 2), real(2, 4, 24), None, real(2, 24, 4), use_sparse_mixer=1), "use_sparse_mixer"),
            (node("MoE", x, real(6, 2), real(2, 4, 24), None, real(2, 24, 4), activation_type="geglu"), "geglu"),
            (grouped(next_year=1), "next_year"),
            (node("QLinearSigmoid", fed("", octets(2)), scale(), None, scale(), None), "Y_zero_point"),
            (n_bits(3, 16), "3 bits"),
            (n_bits(4, 24), "power of 2"),
        ):
            with self.subTest(reason):
                source = self.save(model_of([op], 14)[0], [real(*[1] * int(rank)) for rank in op.outputs])
                self.assertIn("is unknown", self.opmap("convert", source, "-o", self.out).stderr)
                self.assertEqual(ops_in(self.result()), [op.name])
                self.assertIn(
                    reason, self.opmap("convert", source, "-o", self.out, "--target", "core", status=1).stderr
                )


if __name__ == "__main__":
    unittest.main()
