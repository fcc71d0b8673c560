"""LiteRT's integer kernels, and Arm's compiler for them."""

import json
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from harness import OPMAP
from litert_case import MODES, LiteRtCase, builtins_in, open_session, run
from precision_case import distance, normal

X = normal(1, 4, 8, 8)
CONSTANTS = {
    "w": normal(4, 4, 3, 3, seed=1) / 4,
    "halves": normal(4, 2, 1, 1, seed=2),
    "depthwise": normal(8, 1, 3, 3, seed=3),
    "up": normal(4, 4, 2, 2, seed=4),
    "bias": normal(4, seed=5),
    "matrix": normal(8, 8, seed=6),
    "slopes": normal(4, 1, 1, seed=7),
    "row": normal(8, seed=8),
    "twice": np.float32([1, 1, 2, 2]),
    "pads": np.array([0, 0, 1, 2, 0, 0, 2, 0]),
    "repeats": np.array([1, 1, 2, 1]),
    "one": np.array([1]),
    "three": np.array([3]),
    "four": np.float32(4),
}

# Nodes from x to y.
LAYERS = [
    "c = Conv<pads=[1,1,1,1]>(x, w, bias) r = Relu(c) s = Add(r, x) y = GlobalAveragePool(s)",
    "c = Conv<group=2>(x, halves) h = HardSwish(c) y = Conv<group=4, strides=[2,2]>(h, depthwise)",
    "c = ConvTranspose<strides=[2,2]>(x, up, bias) y = Sigmoid(c)",
    "c = Conv(x, w) y = MaxPool<kernel_shape=[3,3], pads=[2,1,0,2]>(c)",
    "a = AveragePool<kernel_shape=[2,2]>(x) t = Tanh(a) l = LeakyRelu(a) y = Concat<axis=1>(t, l, a)",
    "p = MatMul(x, matrix) s = Softmax(x) y = MatMul(s, p)",
    "h = HardSigmoid(x) m = Mul(h, x) d = Sub(m, slopes) y = PRelu(d, slopes)",
    "r = Relu(x) a = Abs(x) m = Max(r, slopes) y = Min(m, a)",
    "e = Elu(x) t = Tanh(e) y = Exp(t)",
    "p = Pad(x, pads) s = Slice(p, one, three, one) y = Tile(s, repeats)",
    "s = ReduceSum(x, three) m = ReduceMax<axes=[2]>(x) y = Add(s, m)",
    'y = Resize<mode="linear">(x, , twice)',
    'y = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, , twice)',
    'y = Pad<mode="reflect">(x, pads)',
    "n = LayerNormalization(x, row, row) y = MatMul(n, matrix)",
    "c = Conv(x, w) y = InstanceNormalization(c, bias, bias)",
]


class Integers(LiteRtCase):
    def layer(self, nodes):
        self.source(f"(float[1,4,8,8] x) => (float[a,b,c,d] y) {{ {nodes} }}", **CONSTANTS)

    def quantize(self, *words):
        done = self.opmap("convert", self.original, "-o", self.out, "--json", "--precision", *words)
        self.report = json.loads(done.stdout)

    def int8(self, *words):
        self.quantize("int8", *self.samples({"x": X}), *words)

    def assert_as_measured(self, bound, **feeds):
        expected = self.in_runtime(self.original, feeds)
        for mode in MODES:
            error = distance(run(self.out, feeds, mode)["y"], expected)
            self.assertLess(error, min(bound, 1.5 * self.report["output_errors"][-1]["error"] + 0.003), mode)

    def assert_all_integers(self):
        ops = builtins_in(self.out)
        self.assertEqual((ops.index("QUANTIZE"), ops.index("DEQUANTIZE")), (0, len(ops) - 1), ops)

    def after_vela(self, accelerator):
        vela = Path(sys.executable).with_name("vela")
        command = [vela, self.out, "--accelerator-config", accelerator, "--output-dir", self.folder]
        subprocess.run(command, check=True, capture_output=True)
        return builtins_in(self.folder / "out_vela.tflite")

    def test_every_kernel_has_the_error_that_was_measured(self):
        for nodes in LAYERS:
            with self.subTest(nodes):
                self.layer(nodes)
                self.int8("--verify")
                self.assert_all_integers()
                self.assert_as_measured(0.06, x=X)

    def test_an_ethos_takes_all_that_its_profile_does(self):
        for nodes in [*LAYERS, "a = Abs(x) s = Add(a, four) y = Log(s)"]:
            for target, accelerator in ("ethos-u55", "ethos-u55-128"), ("ethos-u85", "ethos-u85-256"):
                with self.subTest(nodes, target=target):
                    self.layer(nodes)
                    self.int8("--target", target, "--io-type", "x=int8", "--io-type", "y=int8")
                    self.assertEqual(self.after_vela(accelerator), ["CUSTOM"])

    def test_a_logarithm_is_quantized_only_where_it_must_be(self):
        self.layer("a = Abs(x) s = Add(a, four) y = Log(s)")
        self.int8()
        self.assertNotIn("QUANTIZE", builtins_in(self.out))
        self.int8("--target", "ethos-u85")
        self.assert_as_measured(0.02, x=X)

    def test_what_an_ethos_would_leave_on_the_cpu_is_named(self):
        self.layer("c = Conv(x, w) y = Sin(c)")
        words = "--target", "ethos-u55", "--precision", "int8", *self.samples({"x": X})
        self.assertIn("Sin 'y'", self.refusal(*words))
        self.layer("y = Conv(x, w)")
        self.assertIn("Convert it with:\n  --precision int8", self.refusal(*words[:2]))

    def test_forms_that_vela_lacks_are_decomposed_or_refused(self):
        for nodes in [
            "y = Conv<group=4, strides=[4,4]>(x, depthwise)",
            "y = ConvTranspose<strides=[2,2]>(x, halves)",
            "b = Concat<axis=0>(x, x) y = Resize(b, , twice)",
            "b = Concat<axis=1>(x, x) t = Transpose<perm=[1,0,2,3]>(b) y = GlobalAveragePool(t)",
            "s = ReduceMax<keepdims=0>(x) e = Tanh(s) y = Mul(e, x)",
        ]:
            with self.subTest(nodes):
                self.layer(nodes)
                self.out.unlink(missing_ok=True)
                words = "--target", "ethos-u55", "--precision", "int8", *self.samples({"x": X})
                done = subprocess.run(
                    [OPMAP, "convert", self.original, "-o", self.out, *words], capture_output=True, check=False
                )
                if done.returncode == 0:
                    self.assertEqual(self.after_vela("ethos-u55-128"), ["QUANTIZE", "CUSTOM", "DEQUANTIZE"])
                else:
                    self.assertIn(b"cannot be converted", done.stderr)

    def test_an_ethos_negates_and_finds_the_largest(self):
        self.source("(float[1,8,8,4] x) => (int64[1,8,8] y) { n = Neg(x) y = ArgMax<axis=3, keepdims=0>(n) }")
        x = X.reshape(1, 8, 8, 4)
        self.quantize("int8", *self.samples({"x": x}), "--target", "ethos-u55", "--io-type", "y=int32")
        self.assertEqual(self.after_vela("ethos-u55-128"), ["QUANTIZE", "CUSTOM"])
        for mode in MODES:
            picked = np.take_along_axis(x, run(self.out, {"x": x}, mode)["y"][..., None], 3)[..., 0]
            self.assertLess((picked - x.min(3)).max(), np.ptp(x) / 100)

    def test_what_is_too_large_for_vela_or_no_quantized_number_is_named(self):
        for signature, nodes, x in [
            ("(float[1,256,256,2] x) => (float[1,256,256,2] y)", "y = Softmax(x)", normal(1, 256, 256, 2)),
            ("(float[1,70000] x) => (float[1,1] y)", "y = MatMul(x, deep)", normal(1, 70000)),
            ("(int32[4] x) => (int32[4] y)", "y = Add(x, x)", np.int32([1, 2, 3, 4])),
        ]:
            with self.subTest(nodes):
                self.source(f"{signature} {{ {nodes} }}", deep=np.ones((70000, 1), np.float32))
                words = "--target", "ethos-u55", "--precision", "int8", *self.samples({"x": x}), "--max-error", "1"
                done = subprocess.run(
                    [OPMAP, "convert", self.original, "-o", self.out, *words], capture_output=True, check=False
                )
                if done.returncode == 0:
                    self.assertEqual(self.after_vela("ethos-u55-128"), ["QUANTIZE", "CUSTOM", "DEQUANTIZE"])
                else:
                    self.assertIn(b"'y'", done.stderr)

    def test_the_bodies_of_loops_and_branches_are_quantized(self):
        branches = """then_branch = p () => (float[1,4,8,8] t) { t = MatMul(x, matrix) },
            else_branch = q () => (float[1,4,8,8] e) { e = Conv<pads=[1,1,1,1]>(x, w) }"""
        trip = """body = b (int64 i, bool go, float[1,4,8,8] v) => (bool on, float[1,4,8,8] next) {
            on = Identity(go)  m = MatMul(v, matrix)  s = Add(m, x)  next = Tanh(s) }"""
        nodes = f"f = If<{branches}>(c)  y = Loop<{trip}>(n, , f)"
        self.source(f"(float[1,4,8,8] x, bool c, int64 n) => (float[1,4,8,8] y) {{ {nodes} }}", **CONSTANTS)
        sets = [{"x": X, "c": np.array(c), "n": np.array(1 + c)} for c in (True, False)]
        self.quantize("int8", *self.samples(*sets), "--verify")
        self.assertEqual(self.report["kept_wide"][2:], [])
        model = schema.ModelT.InitFromPackedBuf(self.out.read_bytes())
        weights = [each for graph in model.subgraphs for each in graph.tensors if each.buffer and len(each.shape) > 1]
        self.assertEqual([each.type for each in weights], [schema.TensorType.INT8] * 3)
        for feeds in sets:
            self.assert_as_measured(0.15, **feeds)

    def test_the_parts_around_a_host_are_integer_graphs(self):
        self.layer("a = Conv<pads=[1,1,1,1]>(x, w) s = Sin(a) b = Add(s, a) c = Conv(b, w) y = Tanh(c)")
        parts = self.folder / "parts"
        words = "--target", "ethos-u55", "--precision", "int8", *self.samples({"x": X}), "--verify", "--parts", parts
        self.opmap("convert", self.original, "-o", self.folder / "whole.onnx", "--fallback", *words)
        values = {"x": X}
        for part in json.loads((parts / "parts.json").read_text())["parts"]:
            feeds, self.out = {name: values[name] for name in part["inputs"]}, parts / part["file"]
            if part["runs_on"] == "host":
                values |= zip(part["outputs"], open_session(str(self.out)).run(part["outputs"], feeds), strict=True)
                continue
            values |= run(self.out, feeds, MODES[0])
            self.out = Path(shutil.copy(self.out, self.folder / "out.tflite"))
            self.assertEqual(set(self.after_vela("ethos-u55-128")) - {"QUANTIZE", "DEQUANTIZE"}, {"CUSTOM"})
        self.assertLess(distance(values["y"], self.in_runtime(self.original, {"x": X})), 0.1)

    def test_a_resize_that_would_drift_stays_in_f32(self):
        self.source(
            '(float[1,4,8,8] x) => (float[1,4,8,d] y) { y = Resize<mode="linear">(x, , , size) }',
            size=np.array([1, 4, 8, 700]),
        )
        self.int8()
        self.assert_as_measured(0.02, x=X)

    def test_an_input_with_two_scales_cannot_be_an_integer(self):
        self.layer("m = Min(x, slopes) t = Tanh(x) y = Add(m, t)")
        self.assertIn(
            "of one scale", self.refusal("--precision", "int8", *self.samples({"x": X}), "--io-type", "x=int8")
        )

    def test_a_narrow_head_gets_8_bits(self):
        self.source("(float[1,512] x) => (float[1,2] y) { y = MatMul(x, w) }", w=normal(512, 2, seed=1))
        self.quantize("w4")
        for mode in MODES:
            self.assertLess(
                distance(run(self.out, {"x": normal(1, 512)}, mode)["y"], normal(1, 512) @ normal(512, 2, seed=1)), 0.05
            )

    def test_other_nodes_stay_in_f32(self):
        self.layer("c = Conv(x, w) f = Neg(c) s = Mul(f, f) y = Conv(s, w)")
        self.int8("--keep-precision", "y")
        self.assertEqual([each["node"].split("'")[1] for each in self.report["kept_wide"]][-1], "y")
        self.assert_as_measured(0.05, x=X)

    def test_the_ends_can_be_integers(self):
        self.layer("c = Conv(x, w) y = Relu(c)")
        for dtype in np.int8, np.uint8:
            self.int8(f"--io-type=x={dtype.__name__}", f"--io-type=y={dtype.__name__}")
            runner = Interpreter(str(self.out)).get_signature_runner()
            scale, zero = runner.get_input_details()["x"]["quantization"]
            stored = np.clip(np.round(X / scale) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
            scale, zero = runner.get_output_details()["y"]["quantization"]
            y = runner(x=stored)["y"]
            self.assertEqual(y.dtype, dtype)
            self.assertLess(distance((y.astype(float) - zero) * scale, self.in_runtime(self.original, {"x": X})), 0.03)

    def test_a_quantized_model_needs_no_samples(self):
        convolutions = (
            "a = Conv<pads=[2,1,0,1]>(x, w, bias) r = Relu(a) p = MaxPool<kernel_shape=[2,2]>(r) y = Conv(p, w)"
        )
        ends = "QuantizeLinear DequantizeLinear MaxPool"
        for ops in {f"{ends} QLinearConv": True}, {f"{ends} Conv Relu": {"quantized": "free"}}:
            self.layer(convolutions)
            scheme = {} if f"{ends} QLinearConv" in ops else {"quantization": {"activations": "u8"}}
            words = "--precision", "int8", *self.samples({"x": X}), *self.profile(ops, **scheme)
            self.opmap("convert", self.original, "-o", self.folder / "quantized.onnx", *words)
            shutil.copy(self.folder / "quantized.onnx", self.original)
            self.quantize("int8")
            self.assert_all_integers()
            for mode in MODES:
                self.assertLess(
                    distance(run(self.out, {"x": X}, mode)["y"], self.in_runtime(self.original, {"x": X})), 0.02
                )

    def test_moves_between_onnx_runtimes_quantized_ops(self):
        text = """(float[1,4,8,8] x) => (float[1,4,9,9] y) {
            q = QuantizeLinear(x, s, z)  m = MaxPool<kernel_shape=[2,2]>(q)  p = Pad(m, pads, z)
            a = com.microsoft.QLinearAdd(p, s, z, p, s, z, t, z)  y = DequantizeLinear(a, t, z) }"""
        self.source(text, s=np.float32(0.03), t=np.float32(0.06), z=np.uint8(100), pads=np.array([0, 0, 1, 1] * 2))
        model = onnx.load(self.original)
        model.opset_import.add(domain="com.microsoft", version=1)
        onnx.save(model, self.original)
        self.quantize("int8", "--target", "ethos-u85")
        self.assert_all_integers()
        self.assertLess(
            distance(run(self.out, {"x": X}, MODES[0])["y"], self.in_runtime(self.original, {"x": X})), 0.02
        )

    def test_a_quantized_classifier_reaches_an_ethos_without_samples(self):
        self.layer("c = Conv(x, w) g = GlobalAveragePool(c) d = Conv<group=2>(g, halves) y = Relu(d)")
        ops = {"Conv GlobalAveragePool Relu": {"quantized": "free"}, "QuantizeLinear DequantizeLinear": True}
        words = "--precision", "int8", *self.samples({"x": X}), *self.profile(ops, quantization={})
        self.opmap("convert", self.original, "-o", self.folder / "quantized.onnx", *words)
        shutil.copy(self.folder / "quantized.onnx", self.original)
        self.quantize("int8", "--target", "ethos-u55")
        self.assertEqual(self.after_vela("ethos-u55-128"), ["QUANTIZE", "CUSTOM", "DEQUANTIZE"])
        self.assert_as_measured(0.05, x=X)

    def test_weights_alone(self):
        text = """(int64[4] at) => (float[1,64,2,2] y) {
            x = Gather(table, at)  p = MatMul(x, w)  r = Reshape(p, image)  y = Conv(r, filters) }"""
        weights = {"table": normal(1024, 64), "w": normal(64, 64, seed=1), "filters": normal(64, 64, 1, 1, seed=2)}
        self.source(text, image=np.array([1, 64, 2, 2]), **weights)
        for precision, bound, most_bytes in ("w8", 0.03, 84_000), ("w4", 0.13, 82_000):
            self.quantize(precision)
            self.assertLess(self.out.stat().st_size, most_bytes)
            self.assert_as_measured(bound, at=np.array([0, 5, 1023, -2]))


if __name__ == "__main__":
    unittest.main()
