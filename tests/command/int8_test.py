"""--precision int8, and quantized groups on targets with integer ops"""

import shutil
import unittest

import numpy as np
import onnx
import onnxruntime as ort
from precision_case import SPEECH, PrecisionCase, distance, normal

INT8 = ("--precision", "int8")
NETWORK = """(float[2,3,8,8] x) => (float[2,5] y) {
    a = Conv<pads=[1,1,1,1]>(x, w1, b1)  r = Relu(a)  p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r)
    c = Conv(p, w2, b2)  f = Flatten(c)  y = Gemm<transB=1>(f, w3, b3) }"""
WEIGHTS = {
    "w1": normal(4, 3, 3, 3, seed=1) * np.array([1, 0.01, 1e-12, 0], np.float32).reshape(4, 1, 1, 1),
    "b1": np.array([0.1, 0, 2, 1], np.float32),
    "w2": normal(4, 4, 1, 1, seed=2),
    "b2": normal(4, seed=3),
    "w3": normal(5, 64, seed=4),
    "b3": normal(5, seed=5),
}
IMAGE = normal(2, 3, 8, 8)
LAYER = "(float[64,32] x) => (float[64,32] y)"
W = normal(32, 32, seed=1) / 6
X = normal(64, 32)
ENDS = "QuantizeLinear DequantizeLinear"
QLINEAR = f"{ENDS} QLinearConv QLinearMatMul MaxPool Flatten Squeeze Unsqueeze"
SUMS = f"{ENDS} ConvInteger MatMulInteger Cast Mul Add Relu MaxPool Flatten"


class Int8(PrecisionCase):
    def int8(self, x, *words):
        self.convert(*INT8, *self.samples({"x": x}), *words)

    def constants_of(self, name):
        """The scale and zero point of the first node that reads a value."""
        node = next(node for node in self.result().graph.node if node.input[0] == name)
        return [self.weights[each] for each in node.input[1:]]

    def test_groups_with_weights_by_channel_and_whole_biases(self):
        self.source(NETWORK, 11, **WEIGHTS)
        self.int8(IMAGE)
        self.assertEqual(self.report["opset"], 13)
        self.assertEqual({self.weights[name].dtype.name for name in ("w1", "w2", "w3")}, {"int8"})
        self.assertEqual({self.weights[name].dtype.name for name in ("b1", "b2", "b3")}, {"int32"})
        self.assertEqual(np.abs(self.weights["w1"][:2]).max(axis=(1, 2, 3)).tolist(), [127, 127])
        np.testing.assert_allclose(self.weights["b1"] * self.constants_of("b1")[0], WEIGHTS["b1"], atol=1e-3)
        self.assertAlmostEqual(self.report["output_errors"][0]["error"], self.error(x=IMAGE), delta=2e-3)
        self.assertLess(self.error(x=IMAGE), 0.03)

    def test_onnx_runtime_runs_the_groups_in_integers(self):
        self.source(NETWORK, **WEIGHTS)
        self.int8(IMAGE)
        options = ort.SessionOptions()
        options.add_session_config_entry("session.x64quantprecision", "1")
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(self.folder / "fused.onnx")
        got = ort.InferenceSession(str(self.out), options).run(None, {"x": IMAGE})[0]
        self.assertLess(distance(got, self.in_runtime(self.original, {"x": IMAGE})), 0.03)
        self.assertFalse({"Conv", "Gemm"} & {node.op_type for node in onnx.load(self.folder / "fused.onnx").graph.node})

    def test_the_bias_takes_back_what_rounding_the_weights_loses(self):
        # Beside the one large weight of each channel, the others round to 0.
        for text, shape, x in [
            ("(float[64,32] x) => (float[64,4] y) { y = Gemm(x, w, b) }", (32, 4), np.ones((64, 32))),
            ("(float[64,32] x) => (float[64,4] y) { y = Gemm<transB=1>(x, w, b) }", (4, 32), np.ones((64, 32))),
            (
                "(float[1,8,2,3] x) => (float[1,4,2,2] y) { y = Conv<group=2,pads=[1,1,1,1],strides=[1,2]>(x, w, b) }",
                (4, 4, 3, 3),
                np.ones((1, 8, 2, 3)) * np.repeat([0.2, 1], 4).reshape(8, 1, 1),
            ),
        ]:
            with self.subTest(text):
                w, x = np.full(shape, 0.003, np.float32), x.astype(np.float32)
                (w.T if shape[0] == 32 else w.reshape(4, -1))[:, 4] = 1
                self.source(text, w=w, b=np.zeros(4, np.float32))
                for words in [], ["--target", "tensorrt"]:
                    self.int8(x, *words)
                    got, expected = (self.in_runtime(model, {"x": x}) for model in (self.out, self.original))
                    self.assertAlmostEqual(got.mean(), expected.mean(), delta=2e-3)

    def test_a_residual_block_is_all_integers_in_onnx_runtime(self):
        text = """(float[2,3,8,8] x) => (float[2,4] y) { a = Conv(x, w1)  r = Relu(a)  c = Conv(r, w2)  s = Add(c, r)
            t = Relu(s)  p = AveragePool<kernel_shape=[2,2]>(t)
            g = GlobalAveragePool(p)  f = Flatten(g)  y = MatMul(f, w) }"""
        self.source(text, 19, w1=normal(4, 3, 3, 3), w2=normal(4, 4, 1, 1), w=W[:4, :4])
        self.int8(IMAGE, "--verify")
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(self.folder / "fused.onnx")
        ort.InferenceSession(str(self.out), options)
        fused = {node.op_type for node in onnx.load(self.folder / "fused.onnx").graph.node}
        self.assertLessEqual({"QLinearConv", "QLinearAdd", "QLinearGlobalAveragePool"}, fused)
        self.assertLess(self.error(x=IMAGE), 0.03)

    def test_onnx_runtime_loads_a_dilated_pool(self):
        text = """(float[2,3,8,8] x) => (float[2,4,4,4] y) {
            a = Conv(x, w)  p = AveragePool<kernel_shape=[2,2], dilations=[2,2]>(a)  y = Conv(p, v) }"""
        self.source(text, 19, w=normal(4, 3, 3, 3), v=normal(4, 4, 1, 1))
        self.int8(IMAGE)
        options = ort.SessionOptions()
        options.add_session_config_entry("session.x64quantprecision", "1")
        got = ort.InferenceSession(str(self.out), options).run(None, {"x": IMAGE})[0]
        self.assertLess(distance(got, self.in_runtime(self.original, {"x": IMAGE})), 0.03)

    def test_a_declared_scheme_is_followed(self):
        self.source(
            LAYER + "{ a = MatMul(x, w)  s = Sigmoid(a)  t = Transpose(s)  p = MatMul(t, x)  y = MatMul(x, p) }", w=W
        )
        fixed = {"quantized": {"scale": 2**-8, "zero_point": 0}}
        ops = {"MatMul": {"quantized": "free"}, "Sigmoid": fixed, "Transpose": {"quantized": "shared"}}
        scheme = {"activations": "u8", "per_channel": False, "floats": False}
        self.int8(X, *self.profile(ops, quantization=scheme))
        self.assertEqual((self.ops["QuantizeLinear"], self.constants_of("w")[0].shape), (6, ()))
        for op in "Sigmoid", "Transpose":
            result = next(node.output[0] for node in self.result().graph.node if node.op_type == op)
            self.assertEqual(self.constants_of(result), [2**-8, 0])
        self.assertLess(self.error(x=X), 0.05)
        target = self.profile(ops | {"Sigmoid": True}, quantization=scheme)
        self.assertIn("no integer kernel", self.refusal(*INT8, *self.samples({"x": X}), *target))

    def test_weak_channels_are_raised_before_a_depthwise_convolution(self):
        gains = np.float32([1, 0.01, 0.01, 0.01]).reshape(4, 1, 1, 1)
        text = "(float[2,3,8,8] x) => (float[2,4,4,4] y) { a = Conv(x, w)  r = Relu(a)  y = Conv<group=4>(r, v) }"
        self.source(text, w=normal(4, 3, 3, 3) * gains, v=normal(4, 1, 3, 3) / gains)
        self.int8(IMAGE)
        self.assertLess(self.error(x=IMAGE), 0.06)

    def test_layers_in_a_subgraph(self):
        branches = """then_branch = p () => (float[64,32] t) { t = MatMul(x, w) },
            else_branch = q () => (float[64,32] e) { e = Gemm(x, w) }"""
        self.source(f"(float[64,32] x, bool c) => (float[64,32] y) {{ y = If<{branches}>(c) }}", w=W)
        self.convert(*INT8, *self.samples({"x": X, "c": np.array(True)}))
        self.assertEqual((self.ops["QuantizeLinear"], set(self.kept())), (1, {"Gemm"}))
        self.assertLess(self.error(x=X, c=np.array(True)), 0.02)

    def test_weights_alone(self):
        text = "(int64[5] at) => (float[5,32] y) { x = Gather(table, at)  y = MatMul(x, w) }"
        self.source(text, table=normal(2048, 32), w=W)
        for precision, bound, bytes_of_w in ("w8", 0.02, 1024), ("w4", 0.12, 512):
            self.convert("--precision", precision, "--verify")
            stored = {each.name: len(each.raw_data) for each in self.result().graph.initializer}
            self.assertEqual((stored["table"], stored["w"], self.ops["QuantizeLinear"]), (2048 * 32, bytes_of_w, 0))
            self.assertLess(self.error(at=np.array([0, 7, 99, 2047, -1])), bound)

    def test_the_budget_finds_a_layer_that_is_fatal_on_only_one_set(self):
        text = """(float[64,32] x, float[64,32] z) => (float[64,32] y, float[64,32] u, float[64,32] v) {
            y = MatMul(x, deaf)  t = Tanh(x)  u = MatMul(t, w)  v = Gemm(z, w) }"""
        deaf, loud = W.copy(), X.copy()
        deaf[0], loud[:, 0] = 0, 9000
        self.source(text, deaf=deaf, w=W)
        # The first set fares worst, and on it the Gemm loses nothing.
        sets = {"x": loud, "z": 0 * X}, {"x": 0 * X, "z": X / 30}, {"x": 0 * X, "z": X}
        self.convert(*INT8, *self.samples(*sets), "--max-error", 0.05)
        self.assertEqual([each["node"] for each in self.report["kept_wide"]], ["MatMul 'y'", "Gemm 'v'"])

    def test_an_old_opset_has_one_scale(self):
        self.source(NETWORK, 11, **WEIGHTS)
        self.int8(IMAGE, "--opset", 11)
        self.assertEqual(self.constants_of("w1")[0].shape, ())
        self.assertIn("one scale", self.report["warnings"][0])
        self.assertLess(self.error(x=IMAGE), 0.04)

    def test_the_scheme_follows_the_limits(self):
        self.source(NETWORK, **WEIGHTS)
        self.int8(IMAGE, "--target", "tensorrt")
        self.assertEqual((self.constants_of("x")[1], self.weights["b2"].dtype), (0, np.float32))
        self.assertEqual(self.weights["w2"].dtype, np.int8)
        self.assertLess(self.error(x=IMAGE), 0.04)

    def test_a_runtime_that_fuses_pairs_gets_the_scheme_that_it_declares(self):
        self.source(NETWORK, **WEIGHTS)
        scheme = {"fuses_pairs": True, "symmetric": True, "per_channel": False}
        self.int8(IMAGE, *self.profile({}, extends="onnx", quantization=scheme))
        zero = self.constants_of("x")[1]
        self.assertEqual((zero, zero.dtype, self.constants_of("w2")[0].shape), (0, np.int8, ()))
        self.assertLess(self.error(x=IMAGE), 0.05)

    def test_a_normalization_between_layers_gets_pairs(self):
        text = """(float[2,3,8,8] x) => (float[2,4,6,6] y) {
            a = Conv(x, w)  n = InstanceNormalization(a, k, b)  r = Relu(n)  y = Conv(r, v) }"""
        self.source(text, w=normal(4, 3, 3, 3), k=normal(4, seed=1), b=normal(4, seed=2), v=normal(4, 4, 1, 1))
        self.int8(IMAGE, "--verify")
        makers = {node.output[0]: node for node in self.result().graph.node}
        norm = next(node for node in makers.values() if node.op_type == "InstanceNormalization")
        self.assertEqual({makers[name].op_type for name in norm.input}, {"DequantizeLinear"})
        self.assertLess(self.error(x=IMAGE), 0.03)

    def test_a_percentile_leaves_outliers_out(self):
        self.source(LAYER + "{ y = MatMul(x, w) }", w=W)
        spiked = X.copy()
        spiked[0, 0] = 500
        self.int8(spiked)
        self.assertAlmostEqual(self.constants_of("x")[0], (500 - X.min()) / 255, delta=-X.min() / 255)
        self.assertGreater(self.error(x=X), 0.3)
        self.assertIn("over the bound", self.refusal(*INT8, *self.samples({"x": spiked}), "--percentile", 99.9))
        self.int8(spiked, "--percentile", 99.9, "--max-error", 1)
        self.assertLess(self.error(x=X), 0.02)

    def test_layers_without_a_range_or_a_weight_stay_wide(self):
        self.source("(float[32,32] x) => (float[32,32] y) { r = Relu(x)  a = Gemm(r, w)  y = MatMul(a, x) }", w=W)
        self.int8(-np.abs(W))
        self.assertIn("all 0", self.kept()["Gemm"])
        self.assertIn("no constant weight", self.kept()["MatMul"])
        self.assertEqual(self.report["warnings"], ["no layer was quantized"])

    def test_the_budget_keeps_the_sensitive_layer(self):
        outlier, deaf = np.ones(32, np.float32), W.copy()
        outlier[0], deaf[0] = 300, 0
        text = "{ a = MatMul(x, loud)  b = Gemm(a, deaf)  t = Tanh(b)  y = MatMul(t, w) }"
        self.source(LAYER + text, loud=W * outlier, deaf=deaf, w=W)
        self.int8(X, "--max-error", "inf")
        self.assertGreater(self.error(x=X), 0.3)
        self.int8(X, "--max-error", 0.03)
        self.assertEqual(set(self.kept()), {"Gemm"})
        self.assertGreater(self.report["kept_wide"][0]["sensitivity"], 0.3)
        self.assertLess(self.error(x=X), 0.03)
        self.int8(X, "--max-error", 0)
        self.assertEqual(self.ops["QuantizeLinear"], 0)

    def quantized(self):
        return {name for name, w in self.weights.items() if w.dtype == np.int8 and w.ndim > 1}

    def test_what_feeds_a_pole_or_an_index_is_left_alone(self):
        constants = "<float tiny = {1e-10}, float three = {3}>"
        for body, quantized in [
            ("a = MatMul(x, u)  p = Mul(a, a)  m = MatMul(p, bank)  f = Max(m, tiny)  n = Log(f)", {"w"}),
            ("a = MatMul(x, u)  p = Relu(a)  m = MatMul(p, bank)  n = Log(m)", {"w"}),
            ("a = MatMul(x, u)  p = Relu(a)  m = MatMul(p, v)  f = Abs(m)  n = Log(f)", {"u", "w"}),
            ("a = MatMul(x, u)  p = Softmax(a)  n = Log(p)", {"u", "w"}),
            ("a = MatMul(x, u)  n = Div(x, a)", {"w"}),
            ("a = MatMul(x, u)  p = Abs(a)  l = ReduceLogSum<axes=[1]>(p)  n = Add(x, l)", {"w"}),
            ("a = MatMul(x, u)  n = Round(a)", {"w"}),
            (
                "a = MatMul(x, u)  t = Tanh(a)  b = MatMul(t, v)  k = ArgMax<axis=1,keepdims=0>(b)  n = Gather(v, k)",
                {"w"},
            ),
            ("a = MatMul(x, u)  t = Tanh(a)  b = MatMul(t, v)  k = Cast<to=7>(b)  n = GatherElements(x, k)", {"w"}),
            (
                """a = MatMul(x, u)  n = If(c) <then_branch = p () => (float[64,32] t) { t = Ceil(a) },
                                               else_branch = q () => (float[64,32] e) { e = Neg(a) }>""",
                {"w"},
            ),
        ]:
            with self.subTest(body):
                text = f"(float[64,32] x, bool c) => (float[64,32] y) {constants} {{ {body}  y = MatMul(n, w) }}"
                self.source(text, u=W.T, v=W[::-1], w=W, bank=np.abs(W))
                self.convert(*INT8, *self.samples({"x": X, "c": np.array(True)}))
                self.assertEqual(self.quantized(), quantized)

    def test_a_single_target_near_zero_is_no_large_error(self):
        w = W[:, :1]
        self.source("(float[1,32] x) => (float[1,1] y) { y = MatMul(x, w) }", w=w)
        near_zero = X[:1] - (X[:1] @ w) * w.T / (w.T @ w)
        samples = self.samples({"x": near_zero}, *({"x": row[None]} for row in X[1:20]))
        self.convert(*INT8, *samples)
        self.assertIn("QuantizeLinear", self.ops)
        self.convert(*INT8, *samples, "--max-error", 0.5)
        self.assertNotIn("QuantizeLinear", self.ops)

    def test_a_classifier_keeps_only_its_last_layer_wide(self):
        text = "{ a = MatMul(x, u)  r = Relu(a)  b = MatMul(r, w)  y = ArgMax<axis=1>(b) }"
        self.source("(float[64,32] x) => (int64[64,1] y)" + text, u=W.T, w=W)
        self.int8(X)
        self.assertEqual(self.quantized(), {"u"})

    def test_all_that_a_length_comes_from_is_left_alone(self):
        self.source(SPEECH, u=W, v=W.T, w=W * 2)
        for words in [(), ("--max-error", 0.1)]:
            self.int8(X[:4], *words)
            self.assertEqual(self.quantized(), {"w"})
            self.assertLess(self.report["output_errors"][0]["error"], 0.03)

    def test_the_error_is_measured_on_samples_that_were_held_out(self):
        self.source(LAYER + "{ y = MatMul(x, w) }", w=W)

        def samples(third):
            return self.samples(*({"x": X * scale} for scale in (1, 1, third, 1, 1)))

        self.convert(*INT8, *samples(2))
        self.assertEqual(self.measured(), [(1, True, False), (4, False, False)])
        held_out, seen = (each["error"] for each in self.report["output_errors"])
        self.assertAlmostEqual(held_out, self.error(x=X * 2), delta=1e-3)
        self.assertAlmostEqual(seen, self.error(x=X), delta=1e-3)
        self.assertGreater(held_out, 3 * seen)
        self.assertIn("samples/2', which was held out", self.refusal(*INT8, *samples(20)))

    def test_probabilities_near_zero_are_no_large_error(self):
        samples = self.samples({"x": X}, {"x": X - 30})
        self.source(LAYER + "{ a = MatMul(x, w)  y = Sigmoid(a) }", w=np.abs(W))
        self.convert(*INT8, *samples)
        self.assertLess(self.report["output_errors"][0]["error"], 0.05)
        self.source(LAYER + "{ y = MatMul(x, w) }", w=W)
        self.assertIn("samples/0", self.refusal(*INT8, *self.samples({"x": X}, {"x": X * 1e5})))

    def test_a_target_with_only_integer_layers(self):
        self.source(NETWORK, **WEIGHTS)
        self.int8(IMAGE, *self.profile({QLINEAR: True}))
        self.assertEqual([self.ops[op] for op in ("QLinearConv", "QuantizeLinear", "DequantizeLinear")], [3, 1, 1])
        self.assertLess(self.error(x=IMAGE), 0.03)

    def test_a_norm_is_folded_into_a_layer_that_the_target_has_only_in_integers(self):
        text = "(float[2,3,8,8] x) => (float[2,4,6,6] y) { c = Conv(x, w)  y = BatchNormalization(c, k, b, b, k) }"
        self.source(text, w=normal(4, 3, 3, 3), k=np.float32([1, 2, 3, 4]), b=normal(4))
        self.int8(IMAGE, *self.profile({f"{QLINEAR} Add Sub Mul": True}))
        self.assertEqual(set(self.ops), {"QuantizeLinear", "QLinearConv", "DequantizeLinear"})
        self.assertLess(self.error(x=IMAGE), 0.03)

    def test_a_gemm_on_a_target_whose_product_has_no_bias(self):
        self.source(LAYER + "{ y = Gemm<transB=1>(x, w, b) }", w=W, b=normal(32))
        self.int8(X, *self.profile({f"{ENDS} QLinearMatMul Add": True}))
        self.assertEqual(set(self.ops), {"QuantizeLinear", "QLinearMatMul", "DequantizeLinear", "Add"})
        self.assertLess(self.error(x=X), 0.03)

    def test_groups_that_come_in(self):
        self.source(NETWORK, **WEIGHTS)
        self.int8(IMAGE)
        shutil.copy(self.out, self.original)
        for words, expected in [
            ([], {"Conv": 2, "QLinearConv": 0}),
            (["--precision", "fp16"], {"Conv": 2, "Cast": 0}),
            (self.profile({f"{QLINEAR} Gemm": True}), {"QLinearConv": 2, "Relu": 0, "QuantizeLinear": 1}),
        ]:
            self.convert(*words)
            self.assertEqual({op: self.ops[op] for op in expected}, expected)
            self.assertLess(self.error(x=IMAGE), 1e-3)
        self.convert(*self.profile({SUMS: True}))
        self.assertEqual((self.ops["ConvInteger"], self.ops["MatMulInteger"]), (2, 1))
        self.assertLess(self.error(x=IMAGE), 1e-3)
        floats = {f"{ENDS} Conv Gemm Relu MaxPool Flatten": True}
        self.convert(*self.profile({**floats, "QLinearConv": {"cost": 10}}))
        self.assertEqual(self.ops["QLinearConv"], 0)
        self.convert(*self.profile({**floats, "QLinearConv": True}), "--skip-rule", "MapQuantizedGroup")
        self.assertEqual(self.ops["QLinearConv"], 0)

    def test_groups_that_integer_ops_would_change(self):
        text = """(int8[1,2,4,4] q) => (int8[1,2,n,m] y) {{
            x = DequantizeLinear(q, s, z)  w = DequantizeLinear<axis={axis}>(wq, ws)  c = Conv(x, w{bias})  {middle}
            cq = QuantizeLinear(r, ys, z)  d = DequantizeLinear(cq, ps, z)
            p = MaxPool<kernel_shape=[2,2]>(d)  y = QuantizeLinear(p, {last}, z) }}"""
        usual = {"axis": 0, "bias": "", "middle": "r = Identity(c)", "last": "ps"}
        weights = {"s": 0.1, "ys": 0.5, "ps": 0.5, "ws": [0.01, 0.02], "b": [0.4, 3e9]}
        target = self.profile({f"{QLINEAR} Conv Relu": True})
        q = (normal(1, 2, 4, 4) * 40).astype(np.int8)
        for change, numbers, convs, quantizations in [
            ({}, {}, 0, 0),
            ({"middle": "r = Relu(c)"}, {}, 0, 1),  # the zero point lies mid-range
            ({}, {"ps": -0.5}, 0, 1),  # that reverses the order
            ({"last": "s"}, {}, 0, 1),
            ({"axis": 1}, {}, 1, 2),  # the scales lie along the sum
            ({"bias": ", b"}, {}, 1, 2),
        ]:
            with self.subTest(change=change, numbers=numbers):
                reals = {name: np.array(value, np.float32) for name, value in (weights | numbers).items()}
                wq = np.array([90, -70, 30, 110], np.int8).reshape(2, 2, 1, 1)
                self.source(text.format(**usual | change), z=np.int8(3), wq=wq, **reals)
                self.convert(*target)
                self.assertEqual((self.ops["Conv"], self.ops["QuantizeLinear"]), (convs, quantizations))
                self.assertEqual(self.error(q=q), 0)


if __name__ == "__main__":
    unittest.main()
