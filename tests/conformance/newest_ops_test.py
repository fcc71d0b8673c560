"""What came with opsets 28 and 29, beyond ONNX's own cases: `opmap run`, and conversions run in ONNX Runtime, against
ONNX's reference evaluator."""

import itertools
import unittest

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from harness import CommandCase
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

RANDOM = np.random.default_rng(0)
EDGES = [0, 1e-30, 1e-8, 1e-3, 0.5, 0.99999, 1, 1.5, 3, 20, 88, 1e10, 3e38, np.inf]
EDGES = np.array([np.nan, *EDGES, *np.negative(EDGES)], np.float32)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def run(path, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options).run(None, inputs)


def declared(name, array, is_dynamic):
    shape = [f"{name}_{axis}" for axis in range(array.ndim)] if is_dynamic else array.shape
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


class NewestOps(CommandCase):
    def write(self, op, arrays, outputs=1, dynamic=(), opset=29, **attributes):
        """One node. Returns its file, its inputs and what the reference evaluator gives."""
        inputs = {f"x{k}": np.asarray(array) for k, array in enumerate(arrays)}
        node = helper.make_node(op, list(inputs), [f"y{k}" for k in range(outputs)], **attributes)
        ends = [declared(name, array, k in dynamic) for k, (name, array) in enumerate(inputs.items())]
        graph = helper.make_graph([node], op, ends, map(helper.make_empty_tensor_value_info, node.output))
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
        onnx.save(model, self.folder / "in.onnx")
        with np.errstate(all="ignore"):
            return self.folder / "in.onnx", inputs, ReferenceEvaluator(model).run(None, inputs)

    def evaluated(self, source, inputs, count):
        for k, (name, array) in enumerate(inputs.items()):
            onnx.save_tensor(numpy_helper.from_array(array, name), self.folder / f"input_{k}.pb")
        results = self.folder / f"results_{len(list(self.folder.iterdir()))}"
        self.opmap("run", source, "--inputs", self.folder, "-o", results)
        for k in range(len(inputs)):
            (self.folder / f"input_{k}.pb").unlink()
        return [numpy_helper.to_array(onnx.load_tensor(results / f"output_{k}.pb")) for k in range(count)]

    def assert_close(self, results, expected, rtol, atol):
        for got, want in zip(results, expected, strict=True):
            if rtol:
                np.testing.assert_allclose(got, want, rtol=rtol, atol=atol, strict=True)
            else:
                np.testing.assert_array_equal(got, want, strict=True)

    def check(self, op, *arrays, rtol=0, atol=0, **options):
        with self.subTest(op=op, inputs=[(a.dtype.name, a.shape) for a in map(np.asarray, arrays)], **options):
            source, inputs, expected = self.write(op, arrays, **options)
            self.assert_close(self.evaluated(source, inputs, len(expected)), expected, rtol, atol)
            for words in ("--opset", 13), ("--opset", 26, "--target", "core"):
                self.opmap("convert", source, "-o", self.out, *words)
                self.assert_close(run(self.out, inputs), expected, rtol, atol)

    def test_every_format_of_dequantize_packed(self):
        for name, kind in GGUF_FORMATS.items():
            elements, size = GGUF_BLOCK_SIZES[kind]
            blocks = RANDOM.integers(0, 256, 96 * size, np.uint8)
            self.check("DequantizePacked", blocks, format=name, shape=[48, 2 * elements])

    def test_every_f16_as_a_scale(self):
        blocks = np.full((1 << 16, 17), 0x0201, np.uint16)
        blocks[:, 0] = np.arange(1 << 16)
        self.check("DequantizePacked", blocks.view(np.uint8).ravel(), format="gguf:q8_0", shape=[1 << 16, 32])

    def test_packing(self):
        groups = [{"bits": bits} for bits in (1, 3, 4, 8)]
        groups += [{"radix": radix, "group_size": size} for radix, size in ((3, 5), (5, 1), (3, 39), (256, 7))]
        for group, (word, axis, dynamic) in itertools.product(groups, ((2, -1, ()), (12, 0, (0,)))):
            codes = RANDOM.integers(0, group.get("radix") or 1 << group["bits"], (43, 2, 43), np.uint8)
            self.check("Pack", codes, axis=axis, output_type=word, dynamic=dynamic, **group)
            words = self.write("Pack", [codes], axis=axis, output_type=word, **group)[2][0]
            self.check("Unpack", words, np.int64(43), axis=axis, dynamic=dynamic, **group)

    def test_small_arguments_keep_their_digits(self):
        self.check("Expm1", EDGES, rtol=1e-6)
        self.check("Log1p", EDGES, rtol=1e-6)

    def test_running_log_sums(self):
        special = RANDOM.choice(np.array([-np.inf, -np.inf, -200, 0, 1, 200, np.inf, np.nan], np.float32), (64, 5))
        for x, dynamic in itertools.product((special, floats(2, 37, 3) * 50, floats(2, 1), floats(2, 0)), ((), (0,))):
            self.check("LogCumSumExp", x, axis=1, dynamic=dynamic, rtol=1e-5, atol=1e-6)

    def test_shifts_and_remainders(self):
        for dtype, direction in itertools.product(
            ["int8", "int16", "int32", "int64", "uint8", "uint32", "uint64"], ("LEFT", "RIGHT")
        ):
            facts = np.iinfo(dtype)
            x = np.array([facts.min, facts.min + 5, facts.max, facts.max // 3, 0, 1], dtype)[:, None]
            amounts = [0, 1, facts.bits - 2, facts.bits - 1, facts.bits, facts.max, facts.min]
            self.check("BitShift", x, np.array(amounts, dtype), direction=direction)
        self.check("Mod", EDGES[:, None], EDGES)

    def test_scatters_take_means_without_overflow(self):
        indices = np.array([[0], [2], [0], [-3], [2]], np.int32)
        for dtype in np.int8, np.int64:
            ends = np.iinfo(dtype)
            data, updates = (RANDOM.integers(ends.min, ends.max, (rows, 8), dtype) for rows in (3, 5))
            self.check("ScatterND", data, indices, updates, reduction="mean")
        data, updates = np.full((3, 1), 3e38, np.float32), np.full((5, 1), 2e38, np.float32)
        self.check("ScatterND", data, indices, updates, reduction="mean", rtol=1e-6)
        self.check("ScatterElements", data, indices, updates, reduction="mean", dynamic=(0, 1, 2), rtol=1e-6)

    def test_products_at_dynamic_sizes(self):
        close = {"rtol": 1e-5, "atol": 1e-5}
        groups = RANDOM.integers(0, 3, (5, 2), np.int32)
        self.check(
            "GroupedMatMul", floats(5, 4), floats(3, 6, 4), groups, floats(3, 6), transB=1, dynamic=(0, 2), **close
        )
        self.check("Gemm", floats(4), floats(4, 3), floats(3), transA=1, alpha=2.0, dynamic=(0,), **close)
        self.check("Gemm", floats(2, 4, 5), floats(3, 4), transA=1, transB=1, dynamic=(0,), **close)

    def test_new_attributes_of_old_ops(self):
        close = {"rtol": 1e-5, "atol": 1e-5}
        self.check("SpaceToDepth", floats(1, 3, 4, 6), blocksize=2, mode="CRD")
        self.check("HammingWindow", np.int64(9), **close)
        self.check("MeanVarianceNormalization", floats(2, 3), axes=[1], epsilon=0.5, **close)
        self.check("MeanVarianceNormalization", np.ones((2, 4), np.float32), axes=[1])
        self.check(
            "CausalConvWithState", floats(2, 3, 4), floats(3, 1, 3), outputs=2, dilation=3, dynamic=(0,), **close
        )
        heads = {"q_num_heads": 2, "kv_num_heads": 2, "v_num_heads": 4, "update_rule": "linear"}
        self.check("LinearAttention", floats(2, 3, 4), floats(2, 3, 4), floats(2, 3, 12), outputs=3, **heads, **close)

    def test_six_bit_floats(self):
        x = np.arange(-30, 30, 1 / 32, dtype=np.float32)[:-1]
        for dtype in ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn:
            for given, to in (x, dtype), (x.astype(dtype), np.float32):
                source, inputs, expected = self.write("Cast", [given], to=helper.np_dtype_to_tensor_dtype(np.dtype(to)))
                self.assertEqual(self.evaluated(source, inputs, 1)[0].tobytes(), expected[0].tobytes())

    def test_a_vector_is_a_row_to_an_older_gemm(self):
        for transposed, depth, opset in itertools.product((0, 1), ("1", "k"), (13, 28)):
            text = f"(float[] x, float[{depth},3] w) => (float[m,3] y) {{ y = Gemm<transA={transposed}>(x, w) }}"
            source = self.model(text)
            self.opmap("convert", source, "-o", self.out, "--target", "core", "--opset", opset)
            for x in floats(1), floats(1, 1):
                inputs = {"x": x, "w": floats(1, 3)}
                self.assert_close(run(self.out, inputs), run(source, inputs), 1e-6, 0)

    def test_raising_the_opset_makes_no_node_without_a_kernel(self):
        source = self.model(
            "(float[2,4] x) => (float[2,1] y) <float s = {0.1}> {"
            "q = QuantizeLinear(x, s) d = DequantizeLinear(q, s) y = ReduceLogSumExp<axes=[1]>(d) }"
        )
        self.opmap("convert", source, "-o", self.out, "--opset", 28)
        inputs = {"x": floats(2, 4)}
        self.assert_close(run(self.out, inputs), run(source, inputs), 1e-5, 0)


if __name__ == "__main__":
    unittest.main()
