"""Models that arrive quantized stay so, on targets that take only some forms."""

import unittest

import numpy as np
import onnx
from precision_case import PrecisionCase, normal

TENSORRT = ("--target", "tensorrt")
X = normal(1, 3, 8, 8)
RANDOM = np.random.default_rng(0)
SCALES = {"s": np.float32(0.031), "ws": np.float32([0.004, 0.003, 0.005, 0.002]), "ys": np.float32(0.043)}


def weights(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


class QuantizedModels(PrecisionCase):
    def assert_in_bytes(self, size):
        self.assertEqual({w.dtype.name for w in self.weights.values() if w.size == size}, {"int8"})

    def assert_no_u8(self):
        model = onnx.shape_inference.infer_shapes(self.result())
        dtypes = {each.type.tensor_type.elem_type for each in model.graph.value_info}
        self.assertNotIn(onnx.TensorProto.UINT8, dtypes | {each.data_type for each in model.graph.initializer})

    def operator_form(self, zero, weight_zero, opset=13):
        text = """(float[1,3,8,8] x) => (float[1,4,3,3] y) {
            q = QuantizeLinear(x, s, z)  c = QLinearConv(q, s, z, w, ws, wz, ys, z, b)
            p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(c)  y = DequantizeLinear(p, ys, z) }"""
        w = weights(weight_zero.dtype, 4, 3, 3, 3)
        bias = np.int32([600, -12000, 3600, 0])
        self.source(text, opset, z=zero, w=w, wz=np.full(4, weight_zero), b=bias, **SCALES)

    def test_operator_form_becomes_pairs_around_zero(self):
        for zero, weight_zero in (np.int8(0), np.int8(0)), (np.uint8(128), np.int8(0)), (np.uint8(128), np.uint8(128)):
            with self.subTest(zero=zero, weight_zero=weight_zero):
                self.operator_form(zero, weight_zero)
                self.convert(*TENSORRT, "--verify")
                self.assertEqual((self.ops["Conv"], self.ops["QuantizeLinear"], self.ops["Round"]), (1, 3, 0))
                self.assert_in_bytes(108)
                self.assert_no_u8()
                self.assertLess(self.error(x=X), 2e-3)

    def test_other_zero_points_leave_the_weights_in_bytes(self):
        for opset in 12, 13:
            with self.subTest(opset=opset):
                self.operator_form(np.uint8(100), np.uint8(119), opset)
                self.convert(*TENSORRT, "--verify")
                self.assert_in_bytes(108)
                self.assert_no_u8()
                self.assertLess(self.error(x=X), 2e-3)

    def test_weights_of_four_bits_stay_so(self):
        def codes(name, array):
            return onnx.helper.make_tensor(name, onnx.TensorProto.UINT4, array.shape, array.ravel().tolist())

        text = """(float[2,64] x) => (float[2,40] y) {
            d = DequantizeLinear<axis=0, block_size=32>(w, s, z)  y = MatMul(x, d) }"""
        for zeros in np.full((2, 40), 8), RANDOM.integers(0, 16, (2, 40)):
            self.source(text, 21, s=np.abs(normal(2, 40)))
            model = onnx.load(self.original)
            model.ir_version = 10
            model.graph.initializer.extend([codes("w", RANDOM.integers(0, 16, (64, 40))), codes("z", zeros)])
            onnx.save(model, self.original)
            self.convert(*TENSORRT)
            self.assertIn("int4", {w.dtype.name for w in self.weights.values() if w.size == 2560})
            self.assertLess(self.error(x=normal(2, 64)), 1e-6)

    def test_a_target_without_pairs_keeps_the_exact_integers(self):
        self.operator_form(np.uint8(100), np.uint8(119))
        self.convert("--target", "core")
        self.assertIn("QLinearConvViaInteger", str(self.report))
        self.assertEqual(self.error(x=X), 0)

    def test_a_pair_takes_the_sign_that_the_target_has(self):
        text = "(float[1,3,8,8] x) => (float[1,3,8,8] y) { q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, t, z) }"
        for zero, other in (np.uint8(3), "i8"), (np.int8(-100), "u8"):
            self.source(text, s=np.float32(0.03), t=np.float32(0.05), z=zero)
            limits = {"QuantizeLinear": {"ports": {"y": {"dtypes": [other]}}}, "DequantizeLinear": {"dtypes": [other]}}
            self.convert(*self.profile(limits))
            self.assertEqual(self.ops, {"QuantizeLinear": 1, "DequantizeLinear": 1})
            self.assertEqual(self.error(x=X * 3), 0)

    def test_a_dynamically_quantized_model(self):
        text = """(int64[5] at) => (float[5,16] y) {
            r = Gather(table, at)  x = DequantizeLinear(r, s, z)  q, step, zero = DynamicQuantizeLinear(x)
            p = MatMulInteger(q, w, zero, wz)  f = Cast<to=1>(p)  both = Mul(step, s)  y = Mul(f, both) }"""
        for weight_zero in np.int8(0), np.uint8(120):
            with self.subTest(weight_zero):
                tensors = {"table": weights(np.uint8, 10, 300), "w": weights(weight_zero.dtype, 300, 16)}
                self.source(text, s=np.float32(0.01), z=np.uint8(140), wz=weight_zero, **tensors)
                self.convert(*TENSORRT, "--verify")
                self.assert_in_bytes(3000)
                self.assert_in_bytes(4800)
                self.assert_no_u8()
                self.assertLess(self.error(at=np.array([0, 3, 9, -1, 2])), 1e-6)

    def test_scales_and_zero_points_of_different_counts(self):
        text = """(float[1,3,8,8] x) => (float[1,4,6,6] y) {
            q = QuantizeLinear(x, s, z)  c = QLinearConv(q, s, z, w, ws, wz, ys, z)  y = DequantizeLinear(c, ys, z) }"""
        for ws, wz in (SCALES["ws"], np.int8(0)), (np.float32(0.003), np.zeros(4, np.int8)):
            with self.subTest(ws=ws):
                self.source(text, z=np.uint8(128), w=weights(np.int8, 4, 3, 3, 3), wz=wz, **SCALES | {"ws": ws})
                self.convert("--target", "npu")
                self.assertLess(self.error(x=X), 2e-3)

    def test_moves_of_bytes(self):
        for nodes, k in (
            ("a, b = Split<axis=2>(q, k)  m = Concat<axis=2>(b, a)", np.array([3, 5])),
            ("m = Pad(q, k)", np.array([0, 0, 1, 2, 0, 0, 2, 0])),
            ("m = Pad(q, k, z)", np.array([0, 0, 1, 2, 0, 0, 2, 0])),
            ("m = Resize(q, , k)", np.float32([1, 1, 2, 2])),
            ("m = Tile(q, k)", np.array([1, 2, 1, 1])),
            ("m = Clip(q, z, k)", np.uint8(150)),
        ):
            for zero in np.uint8(128), np.uint8(90):
                with self.subTest(nodes, zero=zero):
                    body = f"q = QuantizeLinear(x, s, z)  {nodes}  y = DequantizeLinear(m, s, z)"
                    self.source(f"(float[1,3,8,8] x) => (float[n,c,h,w] y) {{ {body} }}", s=SCALES["s"], z=zero, k=k)
                    self.convert(*TENSORRT, "--verify")
                    self.assert_no_u8()
                    self.assertEqual(self.error(x=X), 0)

    def test_the_largest_of_bytes(self):
        text = """(float[1,3,8,8] x) => (float[1,1,8,8] y) {
            q = QuantizeLinear(x, s, z)  at = ArgMax<axis=1>(q)  y = Cast<to=1>(at) }"""
        self.source(text, s=SCALES["s"], z=np.uint8(128))
        self.convert(*TENSORRT)
        self.assert_no_u8()
        self.assertEqual(self.error(x=X), 0)

    def test_a_pair_of_16_bits(self):
        text = "(float[1,3,8,8] x) => (float[1,3,8,8] y) { q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z) }"
        self.source(text, 21, s=np.float32(2**-14), z=np.uint16(30000))
        self.convert(*TENSORRT)
        self.assertEqual(self.error(x=X), 0)

    def test_a_product_in_i32_leaves_its_weight_in_bytes(self):
        text = """(float[1,3,8,8] x) => (float[1,3,8,200] y) {
            q = QuantizeLinear(x, s, z)  p = MatMulInteger(q, w, z)  y = Cast<to=1>(p) }"""
        self.source(text, s=SCALES["s"], z=np.uint8(100), w=weights(np.int8, 8, 200))
        self.convert("--target", "npu")
        self.assert_in_bytes(1600)
        self.assertEqual(self.error(x=X), 0)

    def test_onnx_runtimes_operator_form(self):
        text = """(float[1,3,8,8] x) => (float[1,3,8,8] y) { q = QuantizeLinear(x, s, z)
            a = com.microsoft.QLinearAdd(q, s, z, q, s, z, ys, z)  y = DequantizeLinear(a, ys, z) }"""
        self.source(text, s=SCALES["s"], ys=SCALES["ys"], z=np.uint8(128))
        model = onnx.load(self.original)
        model.opset_import.add(domain="com.microsoft", version=1)
        onnx.save(model, self.original)
        self.convert(*TENSORRT)
        self.assertEqual(set(self.ops), {"Add", "QuantizeLinear", "DequantizeLinear"})
        self.assert_no_u8()
        self.assertLess(self.error(x=X), 2e-3)


if __name__ == "__main__":
    unittest.main()
