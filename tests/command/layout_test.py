"""--layout, --io-layout, layouts in profiles, and the npu target. ONNX Runtime judges the numbers."""

import json
import unittest
from collections import Counter

import numpy as np
import onnx
import onnxruntime
from harness import CommandCase
from onnx.reference import ReferenceEvaluator

RANDOM = np.random.default_rng(0)

# Nodes from a [N, 6, 4, 4] to b with so many channels, and the conversions that remain for nhwc and for nc1hwc0.
BETWEEN = [
    ("e = Exp(a) l = Log(e) b = Div(l, e)", 6, 2, 2),
    ("b = PRelu(a, slopes)", 6, 2, 2),
    ("c = Greater(a, slopes) b = Where(c, a, slopes)", 6, 2, 4),
    ("b = Concat<axis=1>(a, a)", 12, 2, 4),
    ("b = Concat<axis=-1>(a, a)", 6, 2, 2),
    ("p, q = Split<axis=1>(a) b = Sub(p, q)", 3, 2, 4),
    ("p, q = Split<axis=2>(a) b = Sub(p, q)", 6, 2, 2),
    ("b = Slice(a, one, three, one)", 2, 2, 4),
    ("b = Slice(a, one, three, three)", 6, 2, 2),
    ('b = Pad<mode="reflect">(a, pads)', 6, 2, 2),
    ("b = Pad(a, pads, half)", 6, 2, 2),
    ("b = Tile(a, repeats)", 6, 2, 2),
    ("b = Gather<axis=3>(a, one)", 6, 2, 2),
    ("b = CumSum(a, two)", 6, 2, 2),
    ("b = Softmax<axis=1>(a)", 6, 2, 4),
    ("b = LogSoftmax<axis=2>(a)", 6, 2, 2),
    ("m = ReduceMean<axes=[1]>(a) b = Sub(a, m)", 6, 2, 3),
    ("m = ReduceLogSumExp<axes=[2,3]>(a) b = Sub(a, m)", 6, 2, 2),
    ('b = Resize<mode="linear">(a, , scales)', 6, 2, 2),
    ('b = Resize<mode="cubic">(a, , scales)', 6, 2, 2),
    ('b = Resize<mode="nearest">(a, , scales)', 6, 2, 2),
    ("b = InstanceNormalization(a, six, six)", 6, 2, 2),
    ("b, m, s = BatchNormalization<training_mode=1>(a, six, six, mean, variance)", 6, 2, 2),
    ("b = LayerNormalization<axis=1>(a, gamma)", 6, 2, 4),
    ("b = SpaceToDepth<blocksize=2>(a)", 24, 2, 2),
    ('s = SpaceToDepth<blocksize=2>(a) b = DepthToSpace<blocksize=2, mode="CRD">(s)', 6, 2, 2),
    ("q = QuantizeLinear(a, six, zeros) b = DequantizeLinear(q, six, zeros)", 6, 2, 2),
    ("b = ConvTranspose<strides=[2,2], group=2>(a, up)", 6, 2, 2),
    ("b = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(a)", 6, 2, 2),
]
CONSTANTS = {
    "one": np.array([1]),
    "two": np.array(2),
    "three": np.array([3]),
    "pads": np.array([0, 0, 1, 2, 0, 0, 0, 1]),
    "repeats": np.array([1, 1, 2, 3]),
    "half": np.array(0.5, np.float32),
    "scales": np.array([1, 1, 2, 1.5], np.float32),
    "six": np.arange(1, 7, dtype=np.float32) / 8,
    "mean": np.arange(6, dtype=np.float32) / 4,
    "variance": np.arange(1, 7, dtype=np.float32) / 2,
    "zeros": np.zeros(6, np.int8),
}
SHAPES = {"w": (6, 3, 1, 1), "slopes": (6, 1, 1), "gamma": (6, 4, 4), "up": (6, 3, 2, 2)}


def run(path, *inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return session.run(None, {each.name: x for each, x in zip(session.get_inputs(), inputs, strict=True)})


def noise(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


class LayoutTest(CommandCase):
    def net(self, nodes, outputs="float[A,B,C,D] y", image="N,3,4,4", **shapes):
        constants = CONSTANTS | {name: noise(*shape) for name, shape in (SHAPES | shapes).items()}

        def add_constants(model):
            used = {name for node in model.graph.node for name in node.input} & set(constants)
            model.graph.initializer.extend(onnx.numpy_helper.from_array(constants[n], n) for n in sorted(used))

        return self.model(f"(float[{image}] x) => ({outputs}) {{ {nodes} }}", add_constants)

    def counts(self):
        return Counter(f"{node.domain}:{node.op_type.split('_')[0]}".lstrip(":") for node in self.result().graph.node)

    def convert(self, model, *words, shape=(2, 3, 4, 4)):
        """The ops of the result, which must give the model's numbers."""
        self.opmap("convert", model, "-o", self.out, *words)
        x = noise(*shape)
        for got, expected in zip(run(self.out, x), run(model, x), strict=True):
            np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-3)
        return self.counts()

    def profile(self, ops):
        path = self.folder / "device.json"
        path.write_text(json.dumps({"format": 1, "ops": ops}))
        return path

    def test_ops_between_convolutions_take_the_layout(self):
        for nodes, channels, transposes, packs in BETWEEN:
            with self.subTest(nodes):
                model = self.net(f"a = Conv(x, w) {nodes} y = Conv(b, v)", v=(5, channels, 1, 1))
                self.assertEqual(self.convert(model, "--layout", "nhwc")["Transpose"], transposes)
                counts = self.convert(model, "--layout", "nc1hwc0")
                self.assertEqual(counts["opmap.layout:Pack"] + counts["opmap.layout:Unpack"], packs)
                self.assertEqual(counts["Conv"], 0)

    def test_what_counts_in_onnx_order_keeps_it(self):
        for nodes, outputs in [
            ("y = Flatten(a)", "float[A,B] y"),
            ("y = Shape(a)", "int64[4] y"),
            ("y = ReduceSum<keepdims=0>(a, three)", "float[A,B,C] y"),
            ("y = ArgMax<axis=2, keepdims=0>(a)", "int64[A,B,C] y"),
            ("p, y = MaxPool<kernel_shape=[2,2]>(a)", "int64[A,B,C,D] y"),
        ]:
            model = self.net(f"a = Conv(x, v) {nodes}", outputs, "N,3,H,4", v=(4, 3, 1, 1))
            for words in (["--layout", "nhwc"], ["--layout", "nc1hwc0"], ["--target", "npu", "--fallback"]):
                with self.subTest(nodes, words=words):
                    self.convert(model, *words)

    def test_one_and_three_spatial_axes(self):
        for sizes in [(5,), (3, 4, 5)]:
            ones, image = (1,) * len(sizes), ",".join(map(str, (2, 3, *sizes)))
            nodes = "a = Conv(x, w) b = Sigmoid(a) y = Conv(b, v)"
            model = self.net(nodes, f"float[{image}] y", image, w=(6, 3, *ones), v=(3, 6, *ones))
            for name, conversion, count in [("nhwc", "Transpose", 2), ("nc1hwc0", "opmap.layout:Pack", 1)]:
                counts = self.convert(model, "--layout", name, shape=(2, 3, *sizes))
                self.assertEqual((counts["opmap.layout:Conv"], counts[conversion]), (2, count))

    def test_a_result_runs_and_converts_again(self):
        model = self.net("a = Conv(x, w) b = Sigmoid(a) y = Conv(b, v)", v=(5, 6, 1, 1))
        for words in (["--layout", "nhwc"], ["--layout", "nc1hwc0"], ["--target", "npu"]):
            first = self.convert(model, *words)
            saved = self.out.replace(self.folder / "saved.onnx")
            self.opmap("run", saved)
            self.assertEqual(self.convert(saved, *words), first)
            self.assertEqual(self.convert(saved)["Conv"], 2)

    def test_verification_follows_the_moves(self):
        sizes = "s = Shape<end=2>(a) t = Concat<axis=0>(s, three, three) b = Resize(a, , , t)"
        model = self.net(f"c = Conv(x, w) a = Exp(c) {sizes} y = Conv(b, v)", v=(5, 6, 1, 1))
        for words in (["--layout", "nhwc"], ["--layout", "nc1hwc0"], ["--target", "npu"]):
            self.assertIn("verified", self.opmap("convert", model, "-o", self.out, "--verify", *words).stdout)

    def test_a_target_with_layouts_of_its_own_keeps_them(self):
        done = self.opmap(
            "convert", self.net("y = Conv(x, w)"), "-o", self.out, "--target", "npu", "--layout", "nc1hwc0"
        )
        self.assertIn("ignored", done.stderr)
        self.assertEqual(self.counts(), {"Transpose": 2, "opmap.npu:Conv2d": 1})

    def test_definitions_suit_old_opsets_and_the_reference_evaluator(self):
        model, x = self.net("y = Conv(x, w)"), noise(2, 3, 4, 4)
        for name in ("nhwc", "nc1hwc0"):
            self.convert(model, "--layout", name, "--opset", 7)
            [y] = ReferenceEvaluator(self.result()).run(None, {"x": x})
            np.testing.assert_allclose(y, run(model, x)[0], atol=1e-5)

    def test_inputs_and_outputs_move_on_request(self):
        model, x = self.net("a = Conv(x, w) y = Relu(a)"), noise(2, 3, 4, 4)
        [y] = run(model, x)
        self.opmap("convert", model, "-o", self.out, "--target", "npu", "--io-layout", "nhwc")
        self.assertEqual(self.counts(), {"opmap.npu:Conv2d": 1})
        np.testing.assert_allclose(run(self.out, x.transpose(0, 2, 3, 1))[0], y.transpose(0, 2, 3, 1), atol=1e-5)

        self.opmap("convert", model, "-o", self.out, "--layout", "aBcd8b", "--io-layout", "x=aBcd8b")
        packed = np.pad(x, [(0, 0), (0, 5), (0, 0), (0, 0)], constant_values=np.nan).transpose(0, 2, 3, 1)[:, None]
        np.testing.assert_allclose(run(self.out, packed)[0], y, atol=1e-5)

        self.opmap("convert", model, "-o", self.out, "--io-layout", "nhwc", "--io-layout", "x=aBcd8b")
        np.testing.assert_allclose(run(self.out, packed)[0], y.transpose(0, 2, 3, 1), atol=1e-5)
        for words, message in [
            (["--io-layout", "x=nhwc", "--io-layout", "x=nhwc"], "two layouts"),
            (["--io-layout", "z=nhwc"], "no input or output 'z'"),
            (["--io-layout", "x=nwc"], "cannot have this layout"),
            (["--layout", "nhcw"], "did you mean 'nhwc'"),
        ]:
            self.assertIn(message, self.opmap("convert", model, "-o", self.out, *words, status=2).stderr)

    def test_quantized_weights_stay_quantized(self):
        def add_weights(model):
            weights = RANDOM.integers(-100, 100, (16, 16, 3, 3)).astype(np.int8)
            model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "q"))

        text = "<float s = {0.1}> { w = DequantizeLinear(q, s) y = Conv(x, w) }"
        model = self.model("(float[1, 16, 4, 4] x) => (float[1, 16, 2, 2] y) " + text, add_weights)
        for layout in "nhwc", "nc1hwc0":
            self.opmap("convert", model, "-o", self.out, "--layout", layout)
            largest = max(self.result().graph.initializer, key=lambda tensor: np.prod(tensor.dims))
            self.assertEqual(largest.data_type, onnx.TensorProto.INT8)

    def test_a_profile_gives_its_ops_layouts(self):
        model = self.net("a = Conv(x, w) b = Relu(a) y = MaxPool<kernel_shape=[2,2]>(b)")
        ops = {"Conv": {"layout": "nhwc", "ports": {"W": {"layout": "hwio"}}}, "MaxPool": {"layout": "nhwc"}}
        counts = self.convert(model, "--target", self.profile(ops | {"Relu Transpose": True}))
        self.assertEqual(counts, {"Transpose": 2, "opmap.layout:Conv": 1, "Relu": 1, "opmap.layout:MaxPool": 1})
        self.assertEqual([list(w.dims) for w in self.result().graph.initializer], [[1, 1, 3, 6]])
        done = self.opmap("convert", model, "-o", self.out, "--target", self.profile(ops | {"Relu": True}), status=1)
        self.assertIn("it needs Transpose", done.stderr)
        self.assertIn("elementwise", self.opmap("targets", self.profile({"Add": {"layout": "nhwc"}}), status=2).stderr)

        model = self.net("y = MatMul(x, v)", v=(4, 20))
        self.convert(model, "--target", self.profile({"MatMul": {"ports": {"B": {"layout": "fractal_nz"}}}}))
        self.assertEqual([list(w.dims) for w in self.result().graph.initializer], [[2, 1, 16, 16]])

    def test_the_npu_fuses_activations_and_keeps_its_limits(self):
        for nodes in [
            "y = Relu(a)",
            "l = Constant<value_float=0.0>() h = Constant<value_float=6.0>() y = Clip(a, l, h)",
            "y = Sigmoid(a)",
            "s = Sigmoid(a) y = Mul(a, s)",
            "y = HardSwish(a)",
        ]:
            counts = self.convert(self.net(f"a = Conv(x, w) {nodes}"), "--target", "npu")
            self.assertEqual(counts, {"Transpose": 2, "opmap.npu:Conv2d": 1})
        for nodes, left in [("y = Clip(a, half)", "Clip"), ("s = HardSigmoid(a) y = Mul(a, s)", "HardSigmoid")]:
            self.assertEqual(self.convert(self.net(f"a = Conv(x, w) {nodes}"), "--target", "npu")[left], 1)
        self.convert(self.net("y = Conv<strides=[5,5]>(x, w)"), "--target", "npu", "--fallback")
        strides = [a.ints for node in self.result().graph.node if node.domain for a in node.attribute]
        self.assertNotIn([5, 5], strides)


if __name__ == "__main__":
    unittest.main()
