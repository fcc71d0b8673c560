"""Devices that compute only in f16. ONNX's reference evaluator rounds as they do."""

import unittest

import numpy as np
from onnx.reference import ReferenceEvaluator
from precision_case import PrecisionCase, distance, normal

OPS = (
    "MatMul Resize Add Sub Mul Div Relu Clip Tanh Exp Sqrt Softmax ReduceMean ReduceMax Reshape Transpose Concat Gather"
)
ROWS = "(float[4,32] x) => (float[4,32] y)"
X, W = normal(4, 32), normal(32, 32, seed=1) / 6


class WithoutF32(PrecisionCase):
    def device(self, more=""):
        tensors = {"static": True, "dtypes": ["f16", "i8", "u8", "i32", "bool"]}
        return "--precision", "fp16", *self.profile({f"{OPS} Cast {more}": True}, tensors=tensors, opset=17)

    def assert_right(self, bound=3e-3, **feeds):
        got = ReferenceEvaluator(self.result()).run(None, feeds)[0]
        self.assertLess(distance(got, self.in_runtime(self.original, feeds)), bound)

    def test_squares_neither_overflow_nor_underflow(self):
        for body, epsilon in [
            ("p = Pow(x, two)  m = ReduceMean<axes=[-1]>(p)  v = Add(m, eps)  s = Sqrt(v)  y = Div(x, s)", 1e-6),
            ("p = Mul(x, x)  m = ReduceMean<axes=[1]>(p)  v = Add(eps, m)  s = Sqrt(v)  y = Div(x, s)", 1e-12),
            ("s = ReduceL2<axes=[0], keepdims=0>(x)  y = Add(x, s)", 0),
            ("t = MatMul(x, w)  p = Mul(x, x)  q = Mul(t, t)  v = Add(p, q)  y = Sqrt(v)", 0),
        ]:
            with self.subTest(body):
                self.source(f"{ROWS} {{ {body} }}", two=np.float32(2), eps=np.float32(epsilon), w=W)
                self.convert(*self.device(), "--verify")
                for scale in 1e-3, 1, 3000:
                    self.assert_right(x=X * np.float32(scale))

    def test_erf_and_resize(self):
        self.source(ROWS + "{ y = Erf(x) }")
        self.convert(*self.device(), "--verify")
        self.assert_right(x=3 * X)
        self.source("(float[1,1,4,32] x) => (float[1,1,8,64] y) { y = Resize(x, , s) }", s=np.float32([1, 1, 2, 2]))
        self.convert(*self.device())
        self.assertEqual(self.ops["Resize"], 1)

    def test_angles_of_positions_come_from_a_table(self):
        text = """(int32[2,1,3] at) => (float[2,3,8] y) { p = Cast<to=1>(at)  a = MatMul(w, p)
            t = Transpose<perm=[0,2,1]>(a)  j = Concat<axis=2>(t, t)  c = Cos(j)  s = Sin(j)  y = Sub(c, s) }"""
        self.source(text, w=np.float32([1, 0.31, 0.07, 0.001]).reshape(1, 4, 1))
        self.assertIn("--input-range", self.refusal(*self.device("Sin Cos")))
        for more in "", "Sin Cos":
            self.convert(*self.device(more), "--input-range", "at=-5:9000", "--verify")
            self.assertFalse({"Sin", "Cos"} & set(self.ops))
            self.assert_right(at=np.int32([[[-5, 0, 1]], [[4097, 8999, 9000]]]))

    def test_a_softmax_guard_goes_only_where_no_row_is_empty(self):
        text = ROWS + "{ s = MatMul(x, w)  m = Add(s, mask)  p = Softmax(m)  n = IsNaN(p)  y = Where(n, zero, p) }"
        mask = np.triu(np.full((4, 32), -np.inf, np.float32), 1)
        self.source(text, w=W, mask=mask, zero=np.float32(0))
        self.convert(*self.device())
        self.assert_right(x=X)
        self.convert(*self.device("IsNaN Where"))
        self.assertEqual(self.ops["IsNaN"], 1)
        mask[0, 0] = -np.inf
        self.source(text, w=W, mask=mask, zero=np.float32(0))
        self.assertIn("IsNaN", self.refusal(*self.device()))

    def test_what_may_overflow_needs_bounds_or_samples(self):
        self.source(ROWS + "{ e = Exp(x)  y = MatMul(e, w) }", w=W)
        self.assertIn("--calibration can show", self.refusal(*self.device()))
        for words in ["--input-range", "x=-8:8"], self.samples({"x": X}):
            self.convert(*self.device(), *words)
            self.assert_right(x=X)
        self.assertIn("overflows", self.refusal(*self.device(), *self.samples({"x": X * 8})))
        self.convert(*self.device(), "--fallback")
        self.assertEqual([part["runs_on"] for part in self.report["parts"]], ["host", "device"])
        self.assertGreater(self.report["device_share"], 0.9)

    def test_a_small_result_of_a_large_constant_is_folded(self):
        text = (
            ROWS
            + "{ c = ConstantOfShape<value=float[1] {1}>(big)  r = Resize(c, , , small)  s = Sin(r)  y = Add(x, s) }"
        )
        self.source(text, big=np.array([512, 512]), small=np.array([4, 32]))
        self.convert(*self.device())
        self.assertEqual(self.ops, {"Cast": 2, "Add": 1})
        self.assert_right(x=X)

    def test_an_input_can_be_pinned(self):
        self.source("(float[4,32] x, int64[2] k) => (float[2,32] y) { y = Gather(x, k) }")
        self.convert("--input-value", "k=3,1")
        np.testing.assert_array_equal(self.in_runtime(self.out, {"x": X}), X[[3, 1]])
        for value, words in [("k=1,2,3", "2 elements"), ("k=1.5", "an integer"), ("n=1", "no such input")]:
            self.assertIn(words, self.refusal("--input-value", value, status=2))

    def test_nodes_can_be_named(self):
        self.source(ROWS + "{ first = MatMul(x, w)  t = Tanh(first)  second = MatMul(t, w)  y = Relu(second) }", w=W)
        self.convert(*self.device(), "--fallback", "--on-host", "sec*")
        self.assertEqual([part["runs_on"] for part in self.report["parts"]], ["device", "host"])
        self.assertAlmostEqual(self.report["device_share"], 0.5, 1)
        self.convert("--precision", "fp16", "--keep-precision", "f?rst")
        self.assertEqual([each["node"] for each in self.report["kept_wide"]], ["MatMul 'first'"])
        self.assertIn("names no node", self.refusal("--precision", "fp16", "--keep-precision", "third", status=2))

    def test_integer_layers_beside_f16(self):
        self.source(ROWS + "{ a = MatMul(x, w)  t = Tanh(a)  m = Mul(t, x)  y = MatMul(m, w) }", w=W)
        target = self.device("QuantizeLinear DequantizeLinear")[2:]
        for words in target, ():
            self.convert("--precision", "int8+fp16", *words, *self.samples({"x": X}))
            self.assertEqual(self.weights["w"].dtype, np.int8)
            self.assertIn("NarrowToFp16", [each["rule"] for each in self.report["rewrites"]])
            self.assertLess(self.error(x=X), 0.04)


if __name__ == "__main__":
    unittest.main()
