"""The forms that the onnxruntime target chooses for speed give the model's outputs, optimized by the runtime or not."""

import unittest
from collections import Counter

import numpy as np
import onnx
import onnxruntime
from harness import CommandCase
from onnx import numpy_helper

RANDOM = np.random.default_rng(0)
LEVELS = onnxruntime.GraphOptimizationLevel
LAYER_NORM = """m = ReduceMean<axes = [-1]>(s) d = Sub(s, m) p = Pow(d, two) v = ReduceMean<axes = [-1]>(p)
    a = Add(v, e) r = Sqrt(a) q = Div(d, r) h = Mul(q, g) y = Add(h, g)"""


def normal(*shape):
    return RANDOM.normal(0, 0.3, shape).astype("f4")


def run(path, x, level):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    return onnxruntime.InferenceSession(path, options).run(None, {"x": x})[0]


class FasterResults(CommandCase):
    def convert(self, shape, body, inputs, opset=17, target="onnxruntime", rank=None, **weights):
        """Checks the result on inputs of these shapes, and counts its ops."""
        sizes = ", ".join("?" * (rank or len(inputs[0])))
        imports = f'<ir_version: 8, opset_import: ["": {opset}]>'
        model = onnx.parser.parse_model(f"{imports} main (float[{shape}] x) => (float[{sizes}] y) {{ {body} }}")
        for name, value in weights.items():
            array = np.array(value, "f4" if isinstance(value, float) else None)
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        onnx.save(model, source := self.folder / "in.onnx")
        self.opmap("convert", source, "-o", self.out, "--target", target)
        for x in (normal(*each) for each in inputs):
            expected = run(source, x, LEVELS.ORT_DISABLE_ALL)
            for level in LEVELS.ORT_DISABLE_ALL, LEVELS.ORT_ENABLE_ALL:
                np.testing.assert_allclose(run(self.out, x, level), expected, rtol=1e-4, atol=1e-4, strict=True)
        return Counter(node.op_type for node in self.result().graph.node)

    def test_residual_convolutions_along_one_axis_stay_images(self):
        body = """l = LeakyRelu(x) c = Conv<pads = [2, 2], dilations = [2]>(l, w, b) s = Add(c, x)
            a = LeakyRelu<alpha = 0.1>(s) d = Conv<pads = [3, 1], group = 16>(a, v) t = Add(s, d) y = Tanh(t)"""
        weights = {"w": normal(16, 16, 3), "v": normal(16, 1, 5), "b": normal(16)}
        for opset in 11, 17:
            ops = self.convert("n, 16, t", body, [(2, 16, 9), (1, 16, 1), (0, 16, 4)], opset, **weights)
            self.assertEqual((ops["Squeeze"], ops["Unsqueeze"], ops["LeakyRelu"]), (1, 2, 1))

    def test_a_sum_that_broadcasts_leaves_the_image(self):
        body = "c = Conv<pads = [1, 1]>(x, w) m = ReduceMean<axes = [1]>(x) y = Add(c, m)"
        ops = self.convert("n, 16, t", body, [(2, 16, 5)], w=normal(16, 16, 3))
        self.assertEqual(ops, {"Unsqueeze": 1, "Conv": 1, "Squeeze": 1, "ReduceMean": 1, "Add": 1})

    def test_only_convolutions_that_gain_become_images(self):
        gains = {(64, 1, 64): 1, (32, 16, 3): 1, (16, 16, 1): 0, (24, 24, 3): 0, (64, 16, 3): 0, (32, 1, 9): 0}
        for shape, squeezes in gains.items():
            inputs = [(2, shape[1], 70)]
            ops = self.convert(f"n, {shape[1]}, t", "y = Conv<strides = [2]>(x, w)", inputs, w=normal(*shape))
            self.assertEqual(ops["Squeeze"], squeezes, shape)

    def test_a_few_channels_of_zeros_fill_the_last_block(self):
        for channels, opset, pads in (129, 17, 1), (129, 10, 1), (65, 17, 0), (144, 17, 0):
            weights = {"w": normal(32, channels, 3), "b": normal(32)}
            inputs = [(2, channels, 5), (0, channels, 4)]
            ops = self.convert(f"n, {channels}, t", "y = Conv<pads = [1, 0]>(x, w, b)", inputs, opset, **weights)
            self.assertEqual((ops["Pad"], ops["Squeeze"]), (pads, channels > 128), channels)

    def test_declared_sizes_do_not_lead_the_runtime_to_its_slow_skip_normalization(self):
        body = f"i = NonZero(x) j = Gather(i, one) k = Gather<axis = 1>(x, j) b = Tanh(k) s = Add(b, k) {LAYER_NORM}"
        weights = {"one": 1, "two": 2.0, "e": 1e-5, "g": normal(8)}
        self.convert("n, t, 8", body, [(2, 3, 8)], 11, "onnx", **weights)
        shapes = {value.name: value.type.tensor_type.shape for value in self.result().graph.value_info}
        self.assertNotEqual(shapes["b"], shapes["k"])
        self.assertEqual([size.dim_param for size in shapes["k"].dim][::2], ["n", ""])

    def test_the_columns_of_a_reshaped_product_are_not_taken_for_channels(self):
        weights = {"w": normal(8, 16), "image": [1, 16, 8, 8], "c": normal(16, 1, 1), "v": normal(16, 16, 3, 3)}
        body = "p = MatMul(x, w) i = Reshape(p, image) a = Add(i, c) y = Conv<pads = [1, 1, 1, 1]>(a, v)"
        self.assertNotIn("BatchNormalization", self.convert("64, 8", body, [(64, 8)], rank=4, **weights))
        weights = {"w": normal(8, 16), "image": [1, 16, 8, 8], "k": 1 + normal(16) ** 2}
        body = "p = MatMul(x, w) f = Flatten<axis = 0>(p) i = Reshape(f, image) y = BatchNormalization(i, k, k, k, k)"
        self.convert("64, 8", body, [(64, 8)], target="onnx", rank=4, **weights)

    def test_channels_that_are_only_declared_make_no_large_constants(self):
        body = "a = Add(x, c) y = GlobalAveragePool(a)"
        self.convert("1, 65536, h, w", body, [(1, 65536, 2, 1)], c=1.5)
        self.assertLess(self.out.stat().st_size, 1000)

    def test_empty_keys_still_broadcast_the_batch(self):
        body = "k = Transpose<perm = [0, 2, 3, 1]>(x) y = MatMul(q, k)"
        self.convert("3, n, h, 4", body, [(3, 0, 2, 4), (3, 5, 2, 4)], q=normal(3, 1, 1, 4))

    def test_affine_steps_around_a_hard_swish(self):
        body = """c = Conv(x, w) m = Mul(c, k) s = Add(m, k) t = Add(s, three) g = Clip(t, zero, six) p = Mul(s, g)
            h = Div(p, six) n = Mul(h, k) a = Add(n, shift) y = Conv<pads = [{0}, 0, 0, {0}]>(a, v)"""
        weights = {"w": normal(16, 16, 1, 1), "v": normal(16, 16, 3, 3), "shift": normal(16, 1, 1)}
        weights |= {"k": 1.5, "three": 3.0, "zero": 0.0, "six": 6.0}
        inputs = [(2, 16, 5, 4), (0, 16, 3, 3)]
        folded = {"Conv": 2, "HardSigmoid": 1, "Mul": 1}
        self.assertEqual(self.convert("n, 16, h, w", body.format(0), inputs, 12, "onnx", **weights), folded)
        padded = self.convert("n, 16, h, w", body.format(1), inputs, 12, **weights)
        self.assertEqual(padded, {**folded, "BatchNormalization": 1})

    def test_a_shift_that_varies_by_pixel_is_no_batch_norm(self):
        body = "a = Add(x, c) y = Conv<pads = [1, 1, 1, 1]>(a, w)"
        ops = self.convert("n, 16, 4, 16", body, [(1, 16, 4, 16)], c=normal(16), w=normal(16, 16, 3, 3))
        self.assertEqual(ops, {"Add": 1, "Conv": 1})

    def test_a_normalization_is_left_to_the_runtime_without_its_residual(self):
        residual, inputs = "u = Sin(x) s = Add(x, u) ", [(2, 3, 8), (1, 1, 8)]
        ops = self.convert("n, t, 8", residual + "y = LayerNormalization(s, g)", inputs, g=normal(8))
        self.assertEqual(ops, {"Sin": 1, "Sum": 1, "LayerNormalization": 1})
        ops = self.convert("n, t, 8", residual + LAYER_NORM, inputs, 11, g=normal(8), two=2.0, e=1e-5)
        self.assertEqual((ops["Sum"], ops["Pow"], ops["ReduceMean"]), (1, 1, 2))

    def test_a_square_is_a_product(self):
        self.assertEqual(self.convert("n", "y = Pow(x, two)", [(5,), (0,)], two=2.0), {"Mul": 1})

    def test_the_default_target_makes_no_swish(self):
        self.assertEqual(
            self.convert("n", "s = Sigmoid(x) y = Mul(x, s)", [(5,)], 24, "onnx"), {"Sigmoid": 1, "Mul": 1}
        )

    def test_keys_are_transposed_in_whole_rows(self):
        body = "u = Sin(x) q = Transpose<perm = [0, 2, 1, 3]>(u) k = Transpose<perm = [0, 2, 3, 1]>(x) y = MatMul(q, k)"
        self.convert("n, t, 2, 4", body, [(2, 3, 2, 4), (0, 3, 2, 4), (2, 0, 2, 4)])
        perms = [node.attribute[0].ints for node in self.result().graph.node if node.op_type == "Transpose"]
        self.assertEqual(perms, [[0, 2, 1, 3]] * 2)

    def test_a_quantized_product_keeps_its_bias(self):
        body = """q, s, z = DynamicQuantizeLinear(x) i = MatMulInteger(q, w, z) f = Cast<to = 1>(i) t = Mul(s, k)
            p = Mul(f, t) a = Add(p, b) y = Gelu(a)"""
        w = RANDOM.integers(-50, 50, (8, 4)).astype("i1")
        ops = self.convert("n, 8", body, [(3, 8)], 20, w=w, k=0.02, b=normal(4))
        self.assertEqual((ops["Add"], ops["Gelu"]), (1, 1))


if __name__ == "__main__":
    unittest.main()
