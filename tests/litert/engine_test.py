""".tflite files in LiteRT's interpreter, with XNNPACK and without. ONNX Runtime runs the source models."""

import os
import subprocess
import unittest

import numpy as np
import onnx
import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from harness import CLASSIFIER, CommandCase

RANDOM = np.random.default_rng(0)
MODES = [OpResolverType.BUILTIN, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES]
NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}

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
]


def add_constants(model):
    model.graph.output[0].ClearField("type")
    for name, array in CONSTANTS.items():
        stored = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(stored, name))


def run(path, feeds, mode):
    return Interpreter(str(path), experimental_op_resolver_type=mode).get_signature_runner()(**feeds)


class Engine(CommandCase):
    def setUp(self):
        super().setUp()
        self.out = self.folder / "out.tflite"

    def layer(self, nodes):
        return self.model(f"(float[N,4,5,6] x) => (float y) {{ {nodes} }}", add_constants)

    def builtins(self):
        model = schema.Model.GetRootAs(self.out.read_bytes())
        return {NAMES[model.OperatorCodes(k).BuiltinCode()] for k in range(model.OperatorCodesLength())}

    def check(self, source, feeds):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(source, options)
        for mode in MODES:
            results = run(self.out, feeds, mode)
            for output, expected in zip(session.get_outputs(), session.run(None, feeds), strict=True):
                np.testing.assert_allclose(results[output.name], expected, rtol=1e-4, atol=1e-5, strict=True)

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
            ("y = Div(x, zero)", "by zero"),
            ("y = Mul(x, mask)", "infinity"),
            ("n = Sub(k, k) s = Slice(x, n, n, one) y = Relu(s)", "empty"),
        ]:
            self.assertIn(words, self.opmap("convert", self.layer(nodes), "-o", self.out, status=1).stderr)
        optional = self.model("(float[1] x, float[1] k = {2}) => (float[1] y) { y = Add(x, k) }")
        self.assertIn("'k' has a default", self.opmap("convert", optional, "-o", self.out, status=1).stderr)

    def test_weights_may_lie_behind_the_flatbuffer(self):
        for limit in 0, 2**20:
            subprocess.run([os.environ["SAVE_LAYER"], self.out, str(limit)], check=True)
            self.assertEqual(schema.Model.GetRootAs(self.out.read_bytes()).Buffers(1).DataIsNone(), limit == 0)
            for mode in MODES:
                self.assertEqual(run(self.out, {"x": np.float32([[1, 10]])}, mode)["y"].tolist(), [[26, 49]])


if __name__ == "__main__":
    unittest.main()
