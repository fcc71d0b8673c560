""".tflite files in LiteRT's interpreter, with XNNPACK and without. ONNX Runtime runs the source models."""

import json
import os
import subprocess
import unittest

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import flexbuffers
from harness import CLASSIFIER
from litert_case import MODES, LiteRtCase, open_session, run

RANDOM = np.random.default_rng(0)

CONSTANTS = {
    "w": RANDOM.normal(size=[6, 4, 3, 3]),
    "halves": RANDOM.normal(size=[6, 2, 3, 2]),
    "depthwise": RANDOM.normal(size=[8, 1, 3, 3]),
    "matrix": RANDOM.normal(size=[6, 3]),
    "row": RANDOM.normal(size=[3]),
    "slopes": RANDOM.normal(size=[4, 1, 1]),
    "mask": np.array([0, -np.inf, 0, 0, -np.inf, 0]),
    "zero": np.array(0.0),
    "two": np.array(2.0),
    "six": np.array(6.0),
    "pads": np.array([0, 0, 1, 2, 0, 0, 2, 0]),
    "picks": np.array([3, -1, 0]),
    "pairs": np.array([[0, -1], [-1, 2]]),
    "repeats": np.array([1, 2, 1, 2]),
    "flat": np.array([0, -1]),
    "one": np.array([1]),
    "last": np.array([-1]),
    "k": np.array([3]),
    "axis": np.array(2),
    "yes": np.array(True),
    "cube": RANDOM.normal(size=[2, 1, 2, 3, 2]),
    "up": RANDOM.normal(size=[4, 3, 4, 3]),
    "lstm_w": RANDOM.normal(size=[2, 8, 6]),
    "lstm_r": RANDOM.normal(size=[2, 8, 2]),
    "wide": RANDOM.normal(size=[6, 64]),
    "twice": np.array([1, 1, 2, 3.0]),
    "uneven": np.array([1, 1, 1.5, 0.7]),
    "step": np.array(0.037),
    "other_step": np.array(0.091),
    "huge": np.array([2**62 + 12345]),
    "far": np.array([-100]),
    "zeros": np.array([0, 0, 0]),
    "middle": np.array(3, np.int8),
}

# Nodes from x of [N, 4, 5, 6] to y, and builtins that the file must have.
LAYERS = [
    ("c = Conv<pads=[1,1,1,1]>(x, w) y = Clip(c, zero, six)", "CONV_2D"),
    ("y = Conv<pads=[2,0,1,1], strides=[2,1], dilations=[1,2], group=2>(x, halves)", "CONV_2D PAD"),
    ("y = Conv<group=4, strides=[1,2], dilations=[2,1]>(x, depthwise)", "DEPTHWISE_CONV_2D"),
    ("y = MaxPool<kernel_shape=[2,3], strides=[1,2]>(x)", "MAX_POOL_2D"),
    ("y = AveragePool<kernel_shape=[3,1], pads=[1,0,1,0]>(x)", "AVERAGE_POOL_2D"),
    ("p = MatMul(x, matrix) s = Add(p, row) y = Relu(s)", "FULLY_CONNECTED"),
    ("t = Transpose<perm=[0,1,3,2]>(x) y = MatMul(x, t)", "BATCH_MATMUL"),
    ("s = Softmax<axis=1>(x) y = LogSoftmax(s)", "SOFTMAX"),
    ("a = Abs(x) s = Sqrt(a) l = Log(s) n = Neg(l) y = Pow(a, n)", "ABS SQRT LOG NEG POW"),
    ("c = Cos(x) s = Sin(c) e = Exp(s) t = Tanh(e) g = Sigmoid(t) y = Pow(g, two)", "COS SIN EXP TANH LOGISTIC SQUARE"),
    ("c = Ceil(x) f = Floor(x) r = Round(x) d = Sub(c, r) y = Mul(d, f)", "CEIL FLOOR ROUND SUB MUL"),
    ("e = Elu(x) h = HardSwish(e) l = LeakyRelu<alpha=0.3>(h) y = PRelu(l, slopes)", "ELU HARD_SWISH LEAKY_RELU PRELU"),
    ("r = Relu(x) a = Max(x, slopes) b = Min(a, r) y = Div(b, slopes)", "RELU MAXIMUM MINIMUM DIV"),
    ("c = Conv(x, w) r = Relu(c) y = MaxPool<kernel_shape=[3,3], pads=[2,1,0,2]>(r)", "PAD"),
    ("c = Conv(x, w) y = MaxPool<kernel_shape=[3,3], pads=[2,1,0,2]>(c)", "PADV2"),
    ("a = Abs(x) v = Add(a, two) s = Sqrt(v) y = Div(x, s)", "RSQRT"),
    ("f = Size(x) n = Reshape(f, one) y = Range(one, n, k)", "RANGE"),
    ("y = Add(x, mask)", "SUM"),
    ("y = Mul(x, mask)", "REDUCE_PROD"),
    ("y = Div(x, zero)", "REDUCE_PROD"),
    ("r = Relu(x) q = Div(six, r) y = IsInf(q)", "REDUCE_PROD"),
    ("u = Unsqueeze(x, one) y = Conv<strides=[1,2,1], pads=[0,1,0,1,1,1]>(u, cube)", "CONV_3D"),
    ('y = Resize<mode="linear">(x, , twice)', "RESIZE_BILINEAR"),
    ('y = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, , uneven)', "RESIZE_BILINEAR"),
    ('y = Resize<mode="linear">(x, , uneven)', "GATHER"),
    (
        'y = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, , twice)',
        "RESIZE_NEAREST_NEIGHBOR",
    ),
    ("q = QuantizeLinear(x, step, middle) y = DequantizeLinear(q, step, middle)", "QUANTIZE DEQUANTIZE"),
    ("r = Round(x) q = QuantizeLinear(r, two, middle) y = DequantizeLinear(q, two, middle)", "ROUND"),
    ("i = Cast<to=7>(x) a = Add(i, huge) n = Neg(a) p = Div(a, k) q = Div(n, far) y = Concat<axis=0>(p, q)", "CAST"),
    ("s = Shape<end=1>(x) n = Sub(s, one) y = ConstantOfShape(n)", "BROADCAST_TO"),
    ("y = Mod<fmod=1>(x, slopes)", "FLOOR_MOD"),
    ("y = Slice(x, far, far, one, last)", "STRIDED_SLICE"),
    ("s = Shape<end=1>(x) n = Sub(s, k) p = Concat<axis=0>(zeros, n, zeros, s) y = Pad(x, p)", "PAD STRIDED_SLICE"),
    ("s = Shape<end=1>(x) y = Range(k, s, one)", "RANGE"),
    ("r = Relu(x) n = NonZero(r) i = Transpose(n) g = GatherND(x, i) e = Exp(g) y = ScatterND(x, i, e)", "SELECT_V2"),
    (
        "r = Relu(x) n = NonZero(r) t = Transpose(n) i = Abs(t) g = GatherND(x, i) e = Exp(g) y = ScatterND(x, i, e)",
        "TOPK_V2",
    ),
    (
        'm = ReduceMean<axes=[1], keepdims=0>(x) y = LSTM<hidden_size=2, direction="bidirectional">(m, lstm_w, lstm_r)',
        "WHILE DYNAMIC_UPDATE_SLICE",
    ),
    ("a = Less(x, two) b = Greater(x, zero) c = And(a, b) y = Where(c, x, six)", "LESS GREATER LOGICAL_AND SELECT_V2"),
    ("a = LessOrEqual(x, zero) b = GreaterOrEqual(x, two) y = Or(a, b)", "LESS_EQUAL GREATER_EQUAL LOGICAL_OR"),
    ("i = Cast<to=7>(x) m = Mod(i, k) e = Equal(m, one) y = Not(e)", "CAST FLOOR_MOD EQUAL LOGICAL_NOT"),
    ("m = ReduceMean<axes=[1]>(x) s = ReduceSum<keepdims=0>(m, last) y = ReduceMax(s)", "MEAN SUM REDUCE_MAX"),
    ("m = ReduceMin<axes=[1]>(x) y = ReduceProd<axes=[2]>(m)", "REDUCE_MIN REDUCE_PROD"),
    ("a = ArgMax<axis=1>(x) b = ArgMin<axis=2>(x) y = Sub(a, b)", "ARG_MAX ARG_MIN"),
    ("y = CumSum<exclusive=1, reverse=1>(x, axis)", "CUMSUM"),
    ("v, y = TopK<axis=1, largest=0>(x, k)", "TOPK_V2"),
    ("r = Relu(x) y = NonZero(r)", "WHERE"),
    ('m = Pad<mode="reflect">(x, pads) y = Pad(m, pads, six)', "MIRROR_PAD PADV2"),
    ("g = Gather<axis=2>(x, picks) y = GatherND(g, pairs)", "GATHER GATHER_ND"),
    (
        "t = Tile(x, repeats) s = Slice(t, last, one, k, last) y = Concat<axis=3>(s, t)",
        "TILE STRIDED_SLICE CONCATENATION",
    ),
    ("s = Shape(x) e = Expand(slopes, s) y = Reshape(e, flat)", "SHAPE BROADCAST_TO RESHAPE"),
    (
        """m = ReduceMean<keepdims=0>(x) c = Less(m, zero)
        y = If<then_branch = a () => (float[] p) { p = Mul(x, slopes) },
               else_branch = b () => (float[] q) { q = Sub(x, m) }>(c)""",
        "IF",
    ),
    (
        """n = Size(x) s, y = Loop<body = f (int64 i, bool c, float a) => (bool d, float b, float r) {
          d = Less(i, axis) m = ReduceMax<keepdims=0>(x) b = Add(a, m) r = Mul(b, b)
        }>(n, yes, zero)""",
        "WHILE",
    ),
    (
        """n = Neg(x) s = Shape<end=1>(x) t = Squeeze(s)
        u, y = Loop<body = f (int64 i, bool c, float[] a, float[] b) =>
          (bool d, float[] p, float[] q) { d = Identity(c) p = Add(a, b) q = Identity(a) }>(t, yes, x, n)""",
        "WHILE",
    ),
    (
        """s = Shape<end=1>(x) m = Sub(s, one) t = Squeeze(m) u, y = Loop<body = f (int64 i, bool c, float a) =>
          (bool d, float p, float r) { d = Identity(c) p = Add(a, two) r = Neg(a) }>(t, yes, zero)""",
        "WHILE",
    ),
    (
        """m = ReduceMean<keepdims=0>(x) c = Less(m, zero)
        u, v = If<then_branch = a () => (float[] p, float[] q) { p = Neg(x) q = Neg(x) },
                  else_branch = b () => (float[] r, float[] s) { r = Exp(x) s = Identity(r) }>(c) y = Add(u, v)""",
        "IF",
    ),
    ("q = QuantizeLinear(x, step, middle) t = Transpose(q) y = Cast<to=6>(t)", "QUANTIZE TRANSPOSE"),
    ("q = QuantizeLinear(x, step, middle) t = Transpose(q) y = DequantizeLinear(t, other_step, middle)", "QUANTIZE"),
]


def add_constants(model):
    model.graph.output[0].ClearField("type")
    for name, array in CONSTANTS.items():
        stored = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(stored, name))


def tensors_in(case, side):
    tensors = map(onnx.load_tensor, case.glob(f"test_data_set_0/{side}_*.pb"))
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


class Engine(LiteRtCase):
    def layer(self, nodes):
        return self.model(f"(float[N,4,5,6] x) => (float y) {{ {nodes} }}", add_constants)

    def check(self, source, feeds):
        session = open_session(source)
        for mode in MODES:
            results = run(self.out, feeds, mode)
            for output, expected in zip(session.get_outputs(), session.run(None, feeds), strict=True):
                np.testing.assert_allclose(results[output.name], expected, rtol=1e-4, atol=1e-5, strict=True)
                if expected.dtype.kind == "i":
                    np.testing.assert_array_equal(results[output.name], expected)

    def test_layers_are_right_at_several_batch_sizes(self):
        for nodes, builtins in LAYERS:
            with self.subTest(nodes):
                source = self.layer(nodes)
                self.opmap("convert", source, "-o", self.out)
                self.assertLessEqual(set(builtins.split()), self.builtins())
                for batch in 1, 2, 3:
                    self.check(source, {"x": 2 * RANDOM.standard_normal([batch, 4, 5, 6], np.float32)})

    def test_a_bias_and_an_activation_are_fused(self):
        self.opmap("convert", self.layer("p = MatMul(x, matrix) s = Add(p, row) y = Relu(s)"), "-o", self.out)
        self.assertEqual(self.builtins(), {"FULLY_CONNECTED"})

    def test_a_whole_model_is_verified_and_keeps_its_names(self):
        self.opmap("convert", CLASSIFIER, "-o", self.out, "--verify")
        (image,) = onnx.load(CLASSIFIER).graph.input
        shape = [dim.dim_value or 2 for dim in image.type.tensor_type.shape.dim]
        self.check(CLASSIFIER, {image.name: RANDOM.standard_normal(shape, np.float32)})

    def test_a_refusal_leaves_the_old_file(self):
        self.out.write_text("old")
        wide = self.model("(double[2] x) => (double[2] y) { y = Exp(x) }")
        self.assertIn("f64", self.opmap("convert", wide, "-o", self.out, status=1).stderr)
        self.assertIn("Exp", self.opmap("convert", wide, "-o", self.out, "--target", "onnx", status=1).stderr)
        self.assertEqual(self.out.read_text(), "old")

    def test_what_would_be_wrong_is_refused(self):
        for nodes, words in [
            ("d = Cast<to=11>(x) y = Sqrt(d)", "f64"),
            ("n = Sub(k, k) s = Slice(x, n, n, one) y = Relu(s)", "empty"),
        ]:
            self.assertIn(words, self.opmap("convert", self.layer(nodes), "-o", self.out, status=1).stderr)
        optional = self.model("(float[1] x, float[1] k = {2}) => (float[1] y) { y = Add(x, k) }")
        self.assertIn("'k' has a default", self.opmap("convert", optional, "-o", self.out, status=1).stderr)
        self.opmap("convert", optional, "-o", self.out, "--freeze-initializers")
        self.check(optional, {"x": np.float32([5])})

    def test_generated_cases_of_every_builtin(self):
        subprocess.run([os.environ["LITERT_CASES"], self.folder], check=True)
        files = sorted(self.folder.glob("*/*/model.tflite"))
        self.assertGreater(len(files), 1000)
        for file in files:
            feeds, expected = (tensors_in(file.parent, side) for side in ("input", "output"))
            for mode in MODES:
                with self.subTest(f"{file.parent.relative_to(self.folder)}, {mode.name}"):
                    results = run(file, feeds, mode)
                    for name, array in expected.items():
                        np.testing.assert_allclose(results[name], array, rtol=1e-4, atol=1e-5, strict=True)

    def test_transposed_convolutions_at_static_sizes(self):
        for attributes in (
            "strides=[2,1], pads=[1,1,1,1]",
            "strides=[3,2], pads=[1,1,2,1], output_padding=[1,1]",
            "strides=[5,1]",
        ):
            source = self.layer(f"c = ConvTranspose<{attributes}>(x, up, row) y = Relu(c)")
            self.opmap("convert", source, "-o", self.out, "--dim", "N=2")
            self.assertIn("TRANSPOSE_CONV", self.builtins())
            self.check(source, {"x": RANDOM.standard_normal([2, 4, 5, 6], np.float32)})

    def test_one_dynamic_size_needs_no_computed_shape(self):
        self.opmap("convert", self.layer("r = Reshape(x, flat) u = Unsqueeze(r, one) y = Exp(u)"), "-o", self.out)
        self.assertEqual(self.builtins(), {"RESHAPE", "EXP"})

    def test_tensors_can_be_allocated_before_a_resize(self):
        source = self.model(
            "(float[N,4,H,W] x) => (float y) { c = Conv(x, w) y = MaxPool<kernel_shape=[4,4]>(c) }", add_constants
        )
        self.opmap("convert", source, "-o", self.out)
        interpreter = Interpreter(str(self.out))
        interpreter.allocate_tensors()
        (x,) = interpreter.get_input_details()
        self.assertEqual([x["shape"].tolist(), x["shape_signature"].tolist()], [[1, 4, 8, 8], [-1, 4, -1, -1]])

    def test_random_numbers_have_their_distribution(self):
        for op, mean, deviation in (
            ("RandomNormalLike<mean=3.0, scale=2.0>", 3, 2),
            ("RandomUniformLike<low=1.0, high=4.0>", 2.5, 0.866),
        ):
            self.opmap("convert", self.layer(f"y = {op}(x)"), "-o", self.out)
            y = run(self.out, {"x": np.zeros([1000, 4, 5, 6], np.float32)}, MODES[0])["y"]
            np.testing.assert_allclose([y.mean(), y.std()], [mean, deviation], atol=0.05)

    def test_weights_that_differ_only_in_their_middles_stay_apart(self):
        weights = {f"w{k}": np.float32(np.arange(64) == 20 + k) for k in range(3)}
        body = "a = Add(x, w0) b = Mul(a, w1) c = Sub(b, w2) y = Max(c, again)"
        self.source(f"(float[64] x) => (float[1,64] y) {{ {body} }}", again=weights["w1"][None], **weights)
        self.opmap("convert", self.original, "-o", self.out)
        self.check(self.original, {"x": RANDOM.standard_normal(64, np.float32)})
        buffers = schema.Model.GetRootAs(self.out.read_bytes())
        self.assertEqual(sum(buffers.Buffers(k).DataLength() == 256 for k in range(buffers.BuffersLength())), 3)

    def test_verification_names_like_samples_and_unchecked_mappings_once(self):
        self.source("(float[2] x) => (float[2] y) { s = Sin(x) y = Cos(s) }")
        _, folder = self.samples(*({"x": RANDOM.standard_normal(2, np.float32)} for _ in range(3)))
        lines = self.opmap("convert", self.original, "-o", self.out, "--verify", "--inputs", folder).stdout
        self.assertIn("on the given x[2] (3 sets)", lines)
        self.assertRegex(lines, "unchecked: the rules that alone define .*: SinToSIN, CosToCOS")

    def test_a_target_without_floats_is_not_told_to_keep_layers_in_f32(self):
        weight = RANDOM.standard_normal([8, 8], np.float32)
        self.source("(float[1,8] x) => (float[1,8] y) { y = MatMul(x, w) }", w=weight)
        samples = self.samples({"x": RANDOM.standard_normal([1, 8], np.float32)})
        options = "--target", "ethos-u55", "--precision", "int8", *samples, "--max-error", "1e-6"
        message = self.opmap("convert", self.original, "-o", self.out, *options, status=1).stderr
        self.assertIn("only a host can keep a layer in f32", message)

    def test_fp16_stores_the_weights(self):
        source = self.layer("y = MatMul(x, wide)")
        self.opmap("convert", source, "-o", self.out, "--precision", "fp16", "--verify")
        self.assertEqual(self.builtins(), {"DEQUANTIZE", "FULLY_CONNECTED"})
        x = RANDOM.standard_normal([2, 4, 5, 6], np.float32)
        for mode in MODES:
            expected = x @ CONSTANTS["wide"].astype(np.float32).astype(np.float16).astype(np.float32)
            np.testing.assert_allclose(run(self.out, {"x": x}, mode)["y"], expected, atol=1e-5)

    def test_fp16_takes_a_model_with_a_loop(self):
        lstm = 'LSTM<hidden_size=2, direction="bidirectional">'
        source = self.layer(f"m = ReduceMean<axes=[1], keepdims=0>(x) y = {lstm}(m, lstm_w, lstm_r)")
        self.opmap("convert", source, "-o", self.out, "--precision", "fp16")
        self.check(source, {"x": RANDOM.standard_normal([2, 4, 5, 6], np.float32)})

    def profile(self, ops):
        (self.folder / "device.json").write_text(json.dumps({"format": 1, "extends": "litert", "ops": ops}))
        return self.folder / "device.json"

    def test_only_a_plugin_becomes_a_custom_op(self):
        source = self.model('(float[2] a) => (float[2] y) { y = x.Warp<gain=1.5, taps=[1,2], mode="fast">(a) }')
        self.assertIn("unknown", self.opmap("convert", source, "-o", self.out, status=1).stderr)
        self.opmap("convert", source, "-o", self.out, "--target", self.profile({"x::Warp": {"plugin": True}}))
        model = schema.Model.GetRootAs(self.out.read_bytes())
        self.assertEqual(model.OperatorCodes(0).CustomCode(), b"x::Warp")
        options = flexbuffers.Loads(model.Subgraphs(0).Operators(0).CustomOptionsAsNumpy().tobytes())
        self.assertEqual(options, {"gain": 1.5, "taps": [1, 2], "mode": "fast"})

    def test_a_profile_may_take_builtins_away(self):
        source = self.layer("y = HardSwish(x)")
        self.opmap("convert", source, "-o", self.out, "--target", self.profile({"litert::HARD_SWISH": False}))
        self.assertNotIn("HARD_SWISH", self.builtins())
        self.check(source, {"x": 4 * RANDOM.standard_normal([2, 4, 5, 6], np.float32)})

    def test_the_device_parts_of_a_fallback_are_tflite_files(self):
        source = self.layer("p = MatMul(x, matrix) d = Cast<to=11>(p) y = Exp(d)")
        self.assertIn("--parts", self.opmap("convert", source, "-o", self.out, "--fallback", status=1).stderr)
        parts = self.folder / "parts"
        self.opmap(
            "convert", source, "-o", self.folder / "whole.onnx", "--target", "litert", "--fallback", "--parts", parts
        )
        device, host = json.loads((parts / "parts.json").read_text())["parts"]
        feeds = {"x": RANDOM.standard_normal([2, 4, 5, 6], np.float32)}
        between = run(parts / device["file"], feeds, MODES[0])
        got = open_session(parts / host["file"]).run(None, between)
        np.testing.assert_allclose(got, open_session(source).run(None, feeds), rtol=1e-4)

    def test_the_other_commands_know_the_target(self):
        self.assertIn("litert::CONV_2D", self.opmap("targets", "litert").stdout)
        self.assertIn("Conv", self.opmap("inspect", CLASSIFIER, "--target", "litert").stdout)
        self.opmap("convert", CLASSIFIER, "-o", self.out, "--report", self.folder / "report.html")
        self.assertIn("CONV_2D", (self.folder / "report.html").read_text())


if __name__ == "__main__":
    unittest.main()
