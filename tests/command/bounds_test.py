"""Memory follows the live values, and the work of folding follows the size of the model."""

import ctypes
import json
import os
import resource
import subprocess
import sys
import unittest

import numpy as np
import onnx
import onnxruntime
from harness import OPMAP, CommandCase
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

MB = 1 << 20
RANDOM = np.random.default_rng(0)


def steps(text, count):
    return " ".join(text.format(k=k, j=k + 1) for k in range(count))


class BoundsCase(CommandCase):
    def saved(self, text, name="in.onnx", **weights):
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> main {text}')
        model.graph.initializer.extend(numpy_helper.from_array(np.asarray(w), key) for key, w in weights.items())
        onnx.save(model, self.folder / name)
        return self.folder / name

    def profile(self, ops):
        (self.folder / "npu.json").write_text(json.dumps({"format": 1, "ops": ops}))
        return self.folder / "npu.json"

    def within(self, heap, *words, status=0):
        def cap():
            resource.setrlimit(resource.RLIMIT_DATA, (heap, heap))

        done = subprocess.run([OPMAP, *map(str, words)], capture_output=True, text=True, check=False, preexec_fn=cap)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def ops(self):
        return [node.op_type for node in self.result().graph.node]

    def samples(self, x):
        np.save(self.folder / "x.npy", x)
        return self.folder / "x.npy"


class Memory(BoundsCase):
    def test_weights_that_are_all_dequantized_first_are_alive_one_at_a_time(self):
        weights = {f"w{k}": RANDOM.integers(-127, 127, (512, 512), np.int8) for k in range(40)}
        first = steps("d{k} = DequantizeLinear(w{k}, scale)", 40)
        layers = steps("m{k} = MatMul(s{k}, d{k}) s{j} = Tanh(m{k})", 40)
        text = f"(float[1,512] s0) => (float[1,512] s40) {{ {first} {layers} }}"
        source = self.saved(text, scale=np.float32(5e-4), **weights)
        x = self.samples(RANDOM.normal(size=(1, 512)).astype(np.float32))
        self.assertIn("verified: 120 layers", self.within(24 * MB, "verify", source, source, "--inputs", x).stdout)

    def test_activations_go_after_their_last_layer_and_a_late_fault_is_found(self):
        def deep(name, last):
            body = (
                steps("s{j} = Transpose<perm = [0, 1]>(s{k})", 2) + " " + steps("t{j} = Concat<axis = 0>(t{k}, e)", 80)
            )
            text = f"(float[256,512] s0) => (float[256,512] y) {{ {body.replace('t0', 's2')} y = {last}(t80) }}"
            return self.saved(text, name, e=np.zeros((0, 512), np.float32))

        x = self.samples(RANDOM.normal(size=(256, 512)).astype(np.float32))
        done = self.within(32 * MB, "verify", deep("a.onnx", "Neg"), deep("b.onnx", "Abs"), "--inputs", x, status=1)
        self.assertIn("failed at Neg 'y'", done.stderr)

    def test_misaligned_weights_are_copied_one_at_a_time(self):
        weights = {f"w{k}": RANDOM.standard_normal((512, 512), np.float32) / 23 for k in range(160)}
        text = f"(float[1,512] s0) => (float[1,512] s160) {{ {steps('s{j} = MatMul(s{k}, w{k})', 160)} }}"
        self.within((24 + 48) * MB, "run", self.saved(text, **weights))  # of 160 MB, 48 may be kept

    @unittest.skipUnless(sys.platform == "linux", "it watches the file with inotify")
    def test_calibration_files_are_read_once(self):
        source = self.saved("(float[4] x) => (float[4] y) { y = Tanh(x) }")
        x = self.samples(np.ones(4, np.float32))
        libc, opened, closed = ctypes.CDLL(None), 0x20, 0x10
        watch = libc.inotify_init1(os.O_NONBLOCK)
        self.addCleanup(os.close, watch)
        libc.inotify_add_watch(watch, bytes(x), opened | closed)

        def events(*more):
            self.opmap("convert", source, "-o", self.out, "--precision", "fp16", "--calibration", x, *more)
            return os.read(watch, 4096)

        self.assertEqual(events("--verify"), events())

    def test_parts_share_their_history(self):
        layers = steps("m{k} = MatMul(s{k}, w) s{j} = Tanh(m{k})", 400)
        source = self.saved(f"(float[2,32] s0) => (float[2,32] s400) {{ {layers} }}", w=np.ones((32, 32), np.float32))
        done = self.within(
            40 * MB, "convert", source, "-o", self.out, "--target", self.profile(["MatMul"]), "--fallback"
        )
        self.assertIn("part 799, host", done.stdout)

    def test_quantization_in_pieces_meets_each_element_with_its_own_scale(self):
        x = RANDOM.normal(size=(3, 70, 41)).astype(np.float32)
        for attributes, shape in (("axis = 1", (70,)), ("axis = 2", (41,)), ("axis = 1, block_size = 16", (3, 5, 41))):
            scale, zero = RANDOM.uniform(0.01, 0.1, shape).astype(np.float32), RANDOM.integers(-9, 9, shape, np.int8)
            body = f"q = QuantizeLinear<{attributes}>(x, s, z) y = DequantizeLinear<{attributes}>(q, s, z)"
            source = self.saved(f"(float[3,70,41] x) => (float[3,70,41] y) {{ {body} }}", s=scale, z=zero)
            case = self.folder / f"case{len(shape)}{shape[0]}"
            self.opmap("extract", source, "--from", "x", "--to", "y", "--inputs", self.samples(x), "-o", case)
            got = numpy_helper.to_array(onnx.load_tensor(case / "test_data_set_0/output_0.pb"))
            np.testing.assert_array_equal(got, ReferenceEvaluator(str(source)).run(None, {"x": x})[0])

    def test_a_long_running_sum_needs_no_long_triangle(self):
        target = self.profile(
            [
                "Shape",
                "Gather",
                "Concat",
                "Reshape",
                "Range",
                "Cast",
                "Add",
                "Sub",
                "Mul",
                "Div",
                "Min",
                "Max",
                "Less",
                "Not",
                "MatMul",
            ]
        )
        for exclusive, reverse in ((0, 0), (1, 1)):
            body = f"y = CumSum<exclusive = {exclusive}, reverse = {reverse}>(x, axis)"
            source = self.saved(f"(int64[2,N] x) => (int64[2,N] y) {{ {body} }}", axis=np.int64(1))
            self.opmap("convert", source, "-o", self.out, "--target", target)
            for length in (0, 1, 63, 64, 200, 70_000):
                x = RANDOM.integers(-(2**40), 2**40, (2, length))
                ordered = x[:, ::-1] if reverse else x
                sums = np.cumsum(ordered, 1) - exclusive * ordered
                (y,) = onnxruntime.InferenceSession(self.out).run(None, {"x": x})
                np.testing.assert_array_equal(y, sums[:, ::-1] if reverse else sums)
            values = ReferenceEvaluator(self.result()).run(None, {"x": x}, intermediate=True)
            self.assertLessEqual(max(np.size(value) for value in values.values()), 9 * 70_000)


class FoldingWork(BoundsCase):
    def generated(self, body, shapes, output="float[?,?]", **weights):
        """The operands a, b, ... are ones of these shapes."""
        ones = " ".join(f"{name} = ConstantOfShape<value = float[1] {{1}}>({name}_shape)" for name in shapes)
        sizes = {f"{name}_shape": np.array(shape) for name, shape in shapes.items()}
        return self.saved(f"() => ({output} y) {{ {ones} {body} }}", **sizes, **weights)

    def convert(self, source, work, *more, status=0):
        return self.opmap("convert", source, "-o", self.out, "--max-folding-work", work, *more, status=status)

    def test_a_node_over_the_bound_stays_until_the_bound_is_raised(self):
        image, many = "float[?,?,?,?]", np.array([1000])
        for op, body, shapes, output, weights in (
            ("Det", "y = Det(a)", {"a": (250, 250)}, "float", {}),
            ("MatMul", "y = MatMul(a, a)", {"a": (250, 250)}, "float[?,?]", {}),
            ("Einsum", 'y = Einsum<equation = "ij,jk">(a, a)', {"a": (250, 250)}, "float[?,?]", {}),
            ("Conv", "y = Conv(a, b)", {"a": (1, 1, 64, 64), "b": (1, 1, 32, 32)}, image, {}),
            ("MaxPool", "y = MaxPool<kernel_shape = [32, 32]>(a)", {"a": (1, 1, 64, 64)}, image, {}),
            ("LRN", "y = LRN<size = 2001>(a)", {"a": (1, 2000, 1, 1)}, image, {}),
            ("LRN", "y = LRN<size = 201>(a)", {"a": (1, 200, 10, 10)}, image, {}),
            ("DFT", "y = DFT(a)", {"a": (1, 1009, 1)}, "float[?,?,?]", {}),
            (
                "NonMaxSuppression",
                "y = NonMaxSuppression(a, b, n)",
                {"a": (1, 1000, 4), "b": (1, 1, 1000)},
                "int64[?,?]",
                {"n": many},
            ),
        ):
            with self.subTest(op):
                source = self.generated(body, shapes, output, **weights)
                self.assertRegex(self.convert(source, 0).stderr, rf"{op} 'y'.*\(max_folding_work\)")
                self.assertIn(op, self.ops())
                self.convert(source, 10**9)
                self.assertNotIn(op, self.ops())

    def test_a_loop_counts_its_trips(self):
        body = "g (int64 i, bool c, float[9,9] s) => (bool d, float[9,9] t) { d = Identity(c) t = Sin(s) }"
        source = self.generated(f'y = Loop<body = {body}>(n, "", a)', {"a": (9, 9)}, n=np.int64(5000))
        self.convert(source, 10**6)
        self.assertIn("Loop", self.ops())
        self.convert(source, 10**8)
        self.assertNotIn("Loop", self.ops())

    def test_many_light_nodes_share_the_bound_and_sizes_still_fold(self):
        body = "s0 = Sin(a) " + steps("s{j} = Sin(s{k})", 40) + " n = Add(one, one) y = Mul(s40, n)"
        self.convert(self.generated(body, {"a": (256, 256)}, one=np.float32(1)), 10**6)
        self.assertTrue(10 < self.ops().count("Sin") < 41)
        self.assertNotIn("Add", self.ops())

    def test_the_weights_of_a_model_pay_for_their_own_folding(self):
        w = RANDOM.normal(size=(250, 250)).astype(np.float32)
        self.convert(self.saved("() => (float[250,250] y) { y = MatMul(w, w) }", w=w), 0)
        self.assertNotIn("MatMul", self.ops())

    def test_sparse_zeros_pay_for_nothing(self):
        model = onnx.load(self.saved("() => (float[250,250] y) { y = MatMul(w, w) }"))
        values, places = numpy_helper.from_array(np.float32([1]), "w"), numpy_helper.from_array(np.array([0]))
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [250, 250]))
        onnx.save(model, self.folder / "in.onnx")
        self.convert(self.folder / "in.onnx", 0)
        self.assertIn("MatMul", self.ops())

    def test_a_refusal_names_the_bound(self):
        source = self.generated("y = Det(a)", {"a": (250, 250)}, "float")
        done = self.convert(source, 0, "--target", self.profile(["Add"]), status=1)
        self.assertIn("max_folding_work", done.stderr)


class Thresholds(BoundsCase):
    def fault(self, dtype, right, wrong, *options):
        a, b = (
            self.saved(f"({dtype}[64] x) => ({dtype}[64] y) {{ y = Mul(x, c) }}", name, c=c)
            for name, c in (("a.onnx", right), ("b.onnx", wrong))
        )
        done = self.opmap(
            "verify", a, b, "--inputs", self.samples(np.ones(64, right.dtype)), "--json", *options, status=1
        )
        return done.stderr, json.loads(done.stdout)["verification"]["fault"]["threshold"]

    def test_the_default_is_named(self):
        text, threshold = self.fault("float", np.float32(1), np.float32(1.5))
        self.assertIn("the relative error is 0.25, over the default threshold of 1e-05; --max-rel-error sets", text)
        expected = {"metric": "relative error", "measured": 0.25, "bound": 1e-5, "option": "--max-rel-error"}
        self.assertEqual(threshold, {**expected, "is_default": True})

    def test_the_one_that_was_passed_is_named(self):
        text, threshold = self.fault(
            "float", np.float32(1), np.float32(1.5), "--max-abs-error", 1, "--max-mean-error", 0.2
        )
        self.assertIn("the mean relative error is 0.25, over the threshold of 0.2; --max-mean-error sets it", text)
        self.assertEqual((threshold["option"], threshold["is_default"]), ("--max-mean-error", False))

    def test_integers_have_no_option_and_a_nan_has_no_threshold(self):
        text, _ = self.fault("int64", np.int64(1), np.int64(2))
        self.assertIn("the number of wrong elements is 64, over the default threshold of 0, which no option", text)
        self.assertIsNone(self.fault("float", np.float32(1), np.float32("nan"))[1])


if __name__ == "__main__":
    unittest.main()
