"""verify, extract, --verify and --report, from outside."""

import contextlib
import json
import os
import pty
import subprocess
import unittest
from html.parser import HTMLParser

import numpy as np
import onnx
from harness import CLASSIFIER, OPMAP, CommandCase
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

EMBEDDING = """(int64[batch, 4] ids) => (float[batch, 4, 2] y) <float[2] gain = {1, 2}> {
    [lookup] e = Gather(table, ids)
    [norm] n = LayerNormalization<epsilon = 1e-12>(e, gain)
    [act] y = Tanh(n)
}"""


def with_table(model):
    table = np.random.default_rng(0).normal(size=(5000, 2)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(table, "table"))


def nudge(tensor, index):
    array = numpy_helper.to_array(tensor).copy()
    array.flat[index] += 0.05
    tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


class VerifyTest(CommandCase):
    def changed(self, source, edit):
        model = onnx.load(source)
        edit(model)
        onnx.save(model, self.folder / "changed.onnx")
        return self.folder / "changed.onnx"

    def fault(self, source, edit, *words):
        done = self.opmap("verify", source, self.changed(source, edit), "--json", *words, status=1)
        fault = json.loads(done.stdout)["verification"]["fault"]
        self.assertIn(f"'{fault['node']}'", done.stderr)
        return fault

    def inputs(self, **arrays):
        (self.folder / "inputs").mkdir()
        for name, array in arrays.items():
            np.save(self.folder / "inputs" / f"{name}.npy", array)
        return self.folder / "inputs"

    def case(self, folder):
        """Checks a case against ONNX's own evaluator, and gives its model."""
        onnx.checker.check_model(folder / "model.onnx", full_check=True)
        model = onnx.load(folder / "model.onnx")

        def read(side):
            tensors = map(onnx.load_tensor, sorted(folder.glob(f"test_data_set_0/{side}_*.pb")))
            return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}

        expected = read("output")
        self.assertEqual(list(expected), [output.name for output in model.graph.output])
        for got, wanted in zip(ReferenceEvaluator(model).run(None, read("input")), expected.values(), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)
        return model

    def test_conversions_are_verified_and_then_match_as_files(self):
        for target in "onnx", "core", "onnxruntime":
            self.assertIn(
                "verified: ", self.opmap("convert", CLASSIFIER, "-o", self.out, "--target", target, "--verify").stdout
            )
            self.opmap("verify", CLASSIFIER, self.out)

    def test_one_changed_weight_is_named_by_its_node(self):
        source = onnx.load(CLASSIFIER)
        for place, weight in list(enumerate(source.graph.initializer))[::4]:
            if weight.data_type == onnx.TensorProto.FLOAT:
                reader = next(node for node in source.graph.node if weight.name in node.input)
                fault = self.fault(CLASSIFIER, lambda model, k=place: nudge(model.graph.initializer[k], -1))
                self.assertEqual(fault["node"], reader.name)

    def test_what_ordinary_inputs_do_not_reach(self):
        source = self.model(EMBEDDING, with_table)
        self.assertEqual(self.fault(source, lambda model: nudge(model.graph.initializer[1], 4321))["node"], "lookup")

        def raise_epsilon(model):
            model.graph.node[1].attribute[0].f = 1e-9

        self.assertEqual(self.fault(source, raise_epsilon, "--case", self.folder / "case")["node"], "norm")
        self.assertEqual([node.op_type for node in self.case(self.folder / "case").graph.node], ["LayerNormalization"])

    def test_faults_that_a_wide_bound_would_hide(self):
        quantized = (
            "<float s = {%s}, int8 z = {%d}> { [bad] q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z) }"
        )
        masked = """<float low = {-3e38}, float pass = {%d}, float zero = {0}>
            { hidden = Less(x, zero) [bad] m = Where(hidden, low, pass) y = Add(x, m) }"""
        branch = """<float high = {1e30}> { top = ReduceMax<keepdims = 0>(x) never = Greater(top, high)
            [bad] y = If(never) <
            then_branch = a () => (float[64] t) { t = LeakyRelu<alpha = %s>(x) },
            else_branch = b () => (float[64] e) { e = Neg(x) }> }"""
        pairs = [
            (masked % 0, masked % 5),
            (quantized % ("0.1", 0), quantized % ("0.11", 0)),
            (quantized % ("0.1", 0), quantized % ("0.1", 1)),
            ("{ r = Round(x) f = Floor(r) [bad] y = Relu(f) }", "{ r = Round(x) y = Neg(r) }"),
            ("{ r = RandomUniformLike(x) [bad] y = Add(x, r) }", "{ y = Exp(x) }"),
            ("<float e = {1e-12}> { [bad] y = Add(x, e) }", "<float e = {1e-9}> { y = Add(x, e) }"),
            (branch % "0.1", branch % "0.2"),
        ]
        for first, second in pairs:
            reference = self.model("(float[64] x) => (float[64] y) " + first).rename(self.folder / "a.onnx")
            said = self.opmap("verify", reference, self.model("(float[64] x) => (float[64] y) " + second), status=1)
            self.assertIn("'bad'", said.stderr)

    def test_a_weight_that_is_also_an_input(self):
        source = self.model("(float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> { [scale] y = Mul(x, w) }")
        self.assertEqual(self.fault(source, lambda model: nudge(model.graph.initializer[0], 0))["node"], "scale")

    def test_the_cause_is_named_where_a_later_node_cannot_run(self):
        def keep_axes(model):
            model.graph.node[0].attribute[0].ints[:] = [0, 1]

        source = self.model(
            "(float[a, b] x) => (float[b, b] y) { [flip] t = Transpose<perm = [1, 0]>(x) y = MatMul(t, x) }"
        )
        self.assertEqual(
            self.fault(source, keep_axes, "--inputs", self.inputs(x=np.ones((2, 3), np.float32)))["node"], "flip"
        )

    def test_what_is_not_compared_is_listed(self):
        source = self.model(
            "(float[4] x) => (float[4] y, seq(float[4]) s) { [dice] y = RandomUniformLike(x) s = SequenceConstruct(x) }"
        )
        said = self.opmap("convert", source, "-o", self.out, "--verify").stdout
        for words in "but for what is unchecked: 0 layers", "'dice', which is random", "'s', which is no tensor":
            self.assertIn(words, said)

    def pair(self, head, first, second):
        return self.model(head + first).rename(self.folder / "a.onnx"), self.model(head + second)

    def test_layers_that_pass_alone_may_not_break_an_output(self):
        scaled = "<float k = {%s}, float two = {2}> { a = Mul(x, k) %s }"
        length = """[round] c = Ceil(a) n = Cast<to = 7>(c) z = ConstantOfShape(n) [dice] y = RandomNormalLike(z)"""
        inputs = "--inputs", self.inputs(x=np.float32([2]))
        for body, ours, theirs, words in [
            (length, "1", "1.000001", "it is f32[3], not f32[2]"),
            ("d = Sub(two, a) y = Sqrt(d)", "1", "1.000001", "nan, not 0"),
            ("d = Sub(a, two) y = Reciprocal(d)", "1.000001", "1", "inf, not"),
            ("d = Sub(two, a) s = Sqrt(d) r = RandomUniformLike(s) y = Add(s, r)", "1", "1.000001", "nan, not"),
        ]:
            models = self.pair("(float[1] x) => (float[n] y) ", scaled % (ours, body), scaled % (theirs, body))
            for thresholds in [], ["--max-abs-error", "1e30"]:
                with self.subTest(body, thresholds=thresholds):
                    done = self.opmap("verify", *models, *inputs, *thresholds, status=1)
                    self.assertNotIn("verified", done.stdout)
                    self.assertIn(words, done.stderr)
                    self.assertNotIn("'dice'", done.stderr)

    def test_generated_inputs_reach_the_corners(self):
        masked = "(float[b, 6] x, int64[b, 6] mask) => (float[b, 6] y) "
        counts = "<int64 axis = {1}, float one = {1}> { m = Cast<to = 1>(mask) c = CumSum(m, axis) %s }"
        truths = counts.replace("m = Cast<to = 1>(mask)", "t = Cast<to = 9>(keep) m = Cast<to = 1>(t)")
        spread = "<float tiny = {1e-30}> { t = ReduceMax<axes = [1]>(x) l = ReduceMin<axes = [1]>(x) s = Sub(t, l) %s }"
        for head, first, second, corner in [
            (masked, counts % "d = Max(c, one) y = Div(x, d)", counts % "y = Div(x, c)", "left padding"),
            (
                "(float[b, 2, 3] x) => (float[b, 6] y) ",
                "{ y = Flatten(x) }",
                "<int64[2] s = {0, -1}> { y = Reshape(x, s) }",
                "an empty batch",
            ),
            (
                "(float[2, 6] x) => (float[2, 6] y) ",
                spread % "d = Max(s, tiny) y = Div(x, d)",
                spread % "y = Div(x, s)",
                "a flat row",
            ),
            (
                "(float[2, 6] x) => (float[2, 6] y) ",
                "<float tiny = {1e-12}> { n = ReduceL2<axes = [1]>(x) d = Max(n, tiny) y = Div(x, d) }",
                "{ n = ReduceL2<axes = [1]>(x) y = Div(x, n) }",
                "a flat row",
            ),
            (
                "(float[4, b, 2] x) => (float[4, n] y) ",
                "{ y = Flatten(x) }",
                "<int64[3] k = {4, 0, -1}> { r = Reshape(x, k) y = Flatten(r) }",
                "an empty batch",
            ),
            (
                "(float[b, 6] x, uint8[b, 6] keep) => (float[b, 6] y) ",
                truths % "d = Max(c, one) y = Div(x, d)",
                truths % "y = Div(x, c)",
                "left padding",
            ),
            (
                "(float[n, s] a, float[n, s] b, float[n, s] c) => (int64[1] y) ",
                "{ y = Shape<start = 1>(b) }",
                "{ y = Shape<start = 1>(c) }",
                "different sizes under one name",
            ),
            (
                "(float[n] x, float[n] u) => (int64[1] y) ",
                "{ y = Shape(u) }",
                "{ y = Shape(x) }",
                "different sizes under one name",
            ),
        ]:
            with self.subTest(corner):
                reference, result = self.pair(head, first, second)
                self.assertIn("with " + corner, self.opmap("verify", reference, result, status=1).stderr)
                self.assertIn(corner, self.opmap("verify", reference, reference).stdout)

    def test_a_corner_on_which_the_reference_gives_nan_is_no_fault(self):
        counts = "<int64 axis = {1}, float one = {1}> { m = Cast<to = 1>(mask) c = CumSum(m, axis) %s }"
        head = "(int64[b, 6] mask) => (float[b, 6] y) "
        models = self.pair(head, counts % "y = Div(m, c)", counts % "d = Max(c, one) y = Div(m, d)")
        self.assertIn(
            "the reference itself gives NaN on inputs with left padding", self.opmap("verify", *models).stdout
        )

    def test_a_nan_that_the_reference_guards_against_must_stay(self):
        guard = "<float zero = {0}> { %s bad = IsNaN(root) y = Where(bad, zero, root) }"
        models = self.pair(
            "(float[8] x) => (float[8] y) ", guard % "root = Sqrt(x)", guard % "a = Abs(x) root = Sqrt(a)"
        )
        self.opmap("verify", *models, status=1)

    def test_generated_inputs_keep_to_a_range(self):
        source = self.model("(float[b, n] x, float[b, n] u) => (float[b, n] y) { y = Add(x, u) }")
        ranges = "--dim-range", "b=3:4", "--dim-range", "n=:2"
        said = self.opmap("convert", source, "-o", self.out, "--verify", "--precision", "fp16", *ranges).stdout
        self.assertIn("generated x[4,2]", said)
        self.assertNotIn("empty batch", said)

    def test_a_name_that_stands_for_another_value_is_no_fault(self):
        def swap(model):
            model.graph.node[0].op_type, model.graph.node[1].op_type = "Neg", "Tanh"

        source = self.model("(float[8] x) => (float[8] y) { t = Tanh(x) y = Neg(t) }")
        self.assertIn("stood for other values", self.opmap("verify", source, self.changed(source, swap)).stdout)

    def test_a_failed_conversion_leaves_a_case_and_no_model(self):
        source = self.model("(float[64] x) => (float[64] y) { r = Abs(x) [gate] y = Softplus(r) }")
        words = "-o", self.out, "--target", "core", "--verify", "--max-abs-error", "0"
        said = self.opmap("convert", source, *words, status=1).stderr
        self.assertIn("at Softplus 'gate'", said)
        self.assertFalse(self.out.exists())
        self.assertEqual([node.op_type for node in self.case(self.folder / "out.case").graph.node], ["Softplus"])

    def test_what_cannot_run_is_not_called_verified(self):
        source = self.model("(float[2] x) => (float[2] y) { y = x.Odd(x) }")
        self.assertIn("cannot be verified", self.opmap("convert", source, "-o", self.out, "--verify", status=1).stderr)
        self.assertFalse(self.out.exists())
        self.assertIn("cannot be matched", self.opmap("verify", CLASSIFIER, source, status=1).stderr)

    def test_extract(self):
        source = self.model(EMBEDDING, with_table)
        inputs, folder = self.inputs(ids=np.array([[7, 8, 9, 10]])), self.folder / "case"
        self.opmap("extract", source, "--node", "norm", "--inputs", inputs, "-o", folder)
        self.assertEqual([node.name for node in self.case(folder).graph.node], ["norm"])
        met = numpy_helper.to_array(onnx.load_tensor(folder / "test_data_set_0/input_0.pb"))
        np.testing.assert_array_equal(met[0], numpy_helper.to_array(onnx.load(source).graph.initializer[1])[7:11])
        self.opmap("extract", source, "--from", "e", "--to", "n", "y", "-o", folder)
        self.assertEqual([node.name for node in self.case(folder).graph.node], ["norm", "act"])
        self.opmap("extract", source, "--to", "e", "-o", folder)
        self.assertEqual([value.name for value in self.case(folder).graph.input], ["ids"])
        for words in ["--node", "nope"], ["--from", "y", "--to", "e"], ["--from", "e"], []:
            self.opmap("extract", source, *words, "-o", folder, status=2)

    def test_reports(self):
        hostile = "<script>alert(1)</script>\"'><img src=x onerror=y>&amp;\x1b"

        def rename(model):
            model.graph.node[0].name = model.graph.node[0].output[0] = model.graph.output[0].name = hostile

        source = self.model("(float[100, 100] x) => (float[100, 100] y) { y = Softplus(x) }", rename)
        words = "convert", source, "-o", self.out, "--target", "core", "--verify", "--report"
        self.assertIn("much costlier", self.opmap(*words, self.folder / "report.json").stderr)
        report = json.loads((self.folder / "report.json").read_text())
        self.assertEqual([(node["node"], node["fate"]) for node in report["nodes"]], [(hostile, "decomposed")])
        self.assertEqual((report["cost"]["before"]["flops"], report["cost"]["before"]["bytes"]), (1e4, 8e4))
        self.assertTrue(report["verification"]["passed"])

        self.assertNotIn("\x1b", self.opmap(*words, self.folder / "report.html").stdout)
        page = Tags((self.folder / "report.html").read_text())
        self.assertIn("svg", page.tags)
        self.assertFalse({"script", "img", "link"} & page.tags or {"src", "href", "onerror"} & page.attributes)
        self.assertIn(hostile[:-1], page.text)
        self.assertIn("much costlier", page.text)
        self.opmap(*words, self.folder / "report.txt", status=2)

    def test_a_refused_conversion_has_a_report_too(self):
        source = self.model("(float[2] x) => (float[2] y) { [odd] y = x.Odd(x) }")
        self.opmap("convert", source, "-o", self.out, "--target", "core", "--report", self.folder / "r.html", status=1)
        self.assertIn("x::Odd 'odd'", Tags((self.folder / "r.html").read_text()).text)

    def test_a_slowdown_fails_and_progress_is_only_for_a_terminal(self):
        # No bound can be met that asks for a negative time.
        source = self.model("(float[400, 400] x) => (float[400, 400] y) { y = MatMul(x, x) }")
        main, terminal = pty.openpty()
        words = [OPMAP, "verify", source, source, "--max-slowdown", "-101"]
        done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=terminal, check=False)
        os.close(terminal)
        said = ""
        with contextlib.suppress(OSError):  # A terminal gives its text in pieces, and ends it with an error.
            while piece := os.read(main, 1 << 16):
                said += piece.decode()
        os.close(main)
        self.assertEqual(done.returncode, 1)
        self.assertIn("and the bound is -101%", said)
        self.assertNotIn("\x1b", self.opmap("verify", source, source, "--max-slowdown", "1e9").stderr)


if __name__ == "__main__":
    unittest.main()
