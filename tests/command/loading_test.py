"""What the writer does so that ONNX Runtime and ONNX's checker take a result."""

import unittest

import numpy as np
from harness import CommandCase
from onnx import helper, numpy_helper

# isort: split
import onnxruntime

QUANTIZED_PRODUCTS = [
    "o# = MatMulInteger(q, w#, u, z#) y# = Cast<to = 1>(o#)",
    "o# = QLinearMatMul(q, s, u, w#, s, z#, s, u) y# = DequantizeLinear(o#, s, u)",
    "d# = DequantizeLinear(w#, s, z#) y# = MatMul(x, d#)",
    "y# = com.microsoft.QGemm(q, s, u, w#, s, z#)",
    "y# = com.microsoft.MatMulIntegerToFloat(q, w#, s, s, u, z#)",
    "y# = com.microsoft.DynamicQuantizeMatMul(x, w#, s, z#)",
]


def run(path, **feeds):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(path, options).run(None, feeds)


class LoadingTest(CommandCase):
    def check(self, source, *options, **feeds):
        self.opmap("convert", source, "-o", self.out, *options)
        for got, expected in zip(run(self.out, **feeds), run(source, **feeds), strict=True):
            np.testing.assert_allclose(got, expected, atol=1e-4)
        return self.result()

    def test_equal_int8_weights_and_zero_points_are_not_shared(self):
        def add_constants(model):
            model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
            w0 = w1 = np.random.default_rng(0).integers(-127, 127, (8, 8), np.int8)
            constants = {"s": np.float32(0.5), "u": np.uint8(128), "z0": np.int8(0), "z1": np.int8(0)}
            for name, array in {**constants, "w0": w0, "w1": w1}.items():
                model.graph.initializer.append(numpy_helper.from_array(array, name))

        for product in QUANTIZED_PRODUCTS:
            nodes = " ".join(product.replace("#", k) for k in "01")
            text = f"(float[8,8] x) => (float[8,8] y0, float[8,8] y1) {{ q = QuantizeLinear(x, s, u) {nodes} }}"
            for target in "onnx", "onnxruntime":
                with self.subTest(product=product, target=target):
                    self.check(self.model(text, add_constants), "--target", target, x=np.eye(8, dtype="f4"))

    def test_values_that_only_share_the_name_of_a_size_share_no_buffer(self):
        source = self.model("""(float[n] x, float[n] u) => (float[?] y) {
            a = Sin(x) b = Cos(a) c = ReduceMax(b) d = Add(u, c) e = Sin(d) y = Cos(e) }""")
        self.opmap("convert", source, "-o", self.out)
        [y] = run(self.out, x=np.zeros(2, "f4"), u=np.zeros(5, "f4"))
        np.testing.assert_allclose(y, np.full(5, np.cos(np.sin(1))), rtol=1e-5)

    def test_a_size_that_onnx_infers_wrongly_is_not_declared(self):
        for node in (
            "p = MaxPool<kernel_shape = [1], strides = [2], ceil_mode = 1>(x)",
            's = Constant<value = float[3] {1, 1, 0.7}>() p = Resize(x, "", s)',
            't = Transpose(x) p = Einsum<equation = "i...,ijk->i...">(x, t)',
        ):
            with self.subTest(node):
                source = self.model(f"(float[1,1,10] x) => (float y) {{ {node} y = ReduceMax<keepdims = 0>(p) }}")
                self.check(source, "--no-simplify", x=np.ones((1, 1, 10), "f4"))

    def test_functions_need_no_newer_ir_version(self):
        source = self.model("(float[1,2,3,3] x, float[2,2,1,1] w) => (float[1,2,3,3] y) { y = Conv(x, w) }")
        feeds = {"x": np.ones((1, 2, 3, 3), "f4"), "w": np.ones((2, 2, 1, 1), "f4")}
        result = self.check(source, "--layout", "nhwc", **feeds)
        self.assertTrue(result.functions)
        self.assertEqual(result.ir_version, 8)


if __name__ == "__main__":
    unittest.main()
