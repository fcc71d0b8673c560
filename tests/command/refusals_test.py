"""A refusal gives the way out first, and then the root causes."""

import json
import shlex
import unittest

from harness import CommandCase

STATIC_HALF = {"static": True, "dtypes": ["f16", "i32"]}
WEIGHTS = "<float[2,2,1,1] w = {1, 2, 3, 4}, float[2] c = {1, 2}>"


class RefusalsTest(CommandCase):
    def profile(self, ops, **members):
        path = self.folder / "npu.json"
        path.write_text(json.dumps({"format": 1, "ops": ops, **members}))
        return "--target", path

    def refuse(self, source, *options):
        """The lines of the message, and the report."""
        done = self.opmap("convert", source, "-o", self.out, "--json", *options, status=1)
        return done.stderr.splitlines(), json.loads(done.stdout)

    def paste(self, source, *options):
        """Converts with the options that the refusal starts with, and gives those."""
        lines, _ = self.refuse(source, *options)
        self.opmap("convert", source, "-o", self.out, *options, *shlex.split(lines[2]))
        return lines[2].strip()

    def test_all_options_that_are_needed_come_at_once(self):
        layers = " ".join(f"v{k + 1} = Tanh(v{k})" for k in range(200))
        source = self.model(
            "(int64[batch,2] ids) => (float[batch,2] v200) <float[3] t = {1, 2, 3}> "
            f"{{ v0 = Gather(t, ids) {layers} }}"
        )
        target = self.profile({"Gather Tanh": True, "Cast": {"dtypes": ["f32", "f16"]}}, tensors=STATIC_HALF)
        self.assertEqual(self.paste(source, *target), "--dim batch=1 --io-type ids=int32 --precision fp16")
        lines, report = self.refuse(source, *target)
        self.assertLessEqual(len(lines), 24)
        counts = {cause["option"]: len(cause["nodes"]) for cause in report["causes"]}
        self.assertEqual(counts, {"--dim": 201, "--io-type": 1, "--precision": 201})
        self.assertEqual(sum(len(each["nodes"]) for each in report["refusals"]), 201)
        self.assertIn(lines[2], self.opmap("inspect", source, *target, status=1).stdout.splitlines())

    def test_names_are_quoted_for_a_shell(self):
        def rename(model):
            model.graph.input[0].name = model.graph.node[0].input[0] = "it's $(x); *"

        source = self.model("(float[?,2] x) => (float[?,2] y) { y = Sin(x) }", rename)
        pasted = self.paste(source, *self.profile(["Sin"], tensors={"static": True}))
        self.assertEqual(shlex.split(pasted), ["--input-shape", "it's $(x); *=1,2"])

    def test_sizes_are_offered_in_the_models_own_order(self):
        source = self.model("(float[?,3,5,7] x) => (float[?,3,5,7] y) { y = Sin(x) }")
        target = self.profile(["Sin", "Transpose"], tensors={"static": True})
        self.assertEqual(self.paste(source, *target, "--io-layout", "nhwc"), "--input-shape x=1,3,5,7")

    def test_a_tflite_file_is_not_offered_a_host(self):
        source = self.model("(float[2,2] x) => (float y) { s = Sin(x) y = x.Odd(s) }")
        done = self.opmap("convert", source, "-o", self.folder / "out.tflite", "--json", status=1)
        options = json.loads(done.stdout)["remedies"][-1]["options"].replace("DIR", str(self.folder / "parts"))
        self.opmap("convert", source, "-o", self.out, *options.split())
        self.assertEqual(len(list((self.folder / "parts").glob("*.tflite"))), 1)

    def test_a_size_without_a_name_is_no_dimension_to_set(self):
        source = self.model("(float[?,n] x) => (float[?,n] y) { y = Sin(x) }")
        message = self.opmap("convert", source, "-o", self.out, "--dim", "?1=1", status=2).stderr
        self.assertIn("they have n; a size without a name is set with its input's whole shape", message)

    def test_an_option_that_does_not_help_is_not_offered(self):
        source = self.model("(float[n,2,2] x) => (float[n] y) { y = Det(x) }")
        _, report = self.refuse(source, *self.profile(["Sin"]))
        self.assertEqual([remedy["options"] for remedy in report["remedies"]], ["--fallback"])

    def test_what_lies_behind_the_dynamic_sizes_is_told_too(self):
        source = self.model("(float[n,2] x) => (float[n,2] y) { [s] a = Sin(x) [odd] y = Acosh(a) }")
        _, report = self.refuse(source, *self.profile(["Sin"], tensors={"static": True}))
        self.assertEqual([remedy["options"] for remedy in report["remedies"]], ["--dim n=1", "--fallback"])
        self.assertEqual([[node["source"] for node in cause["nodes"]] for cause in report["causes"]], [["s"], ["odd"]])
        self.assertIn("the target has no Acosh", report["causes"][1]["cause"])

    def test_the_oldest_opset_that_will_do(self):
        source = self.model("(float[2] x) => (int64[1,?] y) { y = NonZero(x) }")
        self.assertEqual(self.paste(source, "--opset", 7), "--opset 9")

    def test_an_approximation_is_offered_by_its_name(self):
        source = self.model("(float[2] x) => (float[2] y) { y = Cos(x) }")
        self.assertEqual(self.paste(source, "--target", "npu"), "--allow SinAsSeries")

    def test_a_target_without_floats_asks_for_int8_and_samples(self):
        source = self.model(f"(float[?,2,4,4] x) => (float[?,2,4,4] y) {WEIGHTS} {{ y = Conv(x, w) }}")
        lines, _ = self.refuse(source, "--target", "ethos-u55")
        self.assertEqual(lines[2].strip(), "--input-shape x=1,2,4,4 --precision int8 --calibration DIR")
        said = self.opmap("convert", source, "-o", self.out, "--precision", "int8", status=2).stderr
        self.assertRegex(said, r"(?s)\n  --calibration DIR\n.*'x'")

    def test_int8_is_offered_only_for_a_layer_that_the_target_lacks_in_floats(self):
        source = self.model(f"(float[1,2,4,4] x) => (float[1,2,4,4] y) {WEIGHTS} {{ y = Conv(x, w) }}")
        for limited, options in (
            ({}, "--precision int8 --calibration DIR"),
            ({"Conv": {"dtypes": ["f64"]}}, "--fallback"),
        ):
            lines, _ = self.refuse(source, *self.profile({"QLinearConv": True} | limited))
            self.assertEqual(lines[2].strip(), options)

    def test_a_limit_is_cited_at_the_conv_and_not_at_what_was_folded_into_it(self):
        source = self.model(
            f"(float[1,2,9,9] x) => (float[1,2,3,3] y) {WEIGHTS} {{ [stem] a = Conv<strides = [3, 3]>(x, w) "
            "[norm] y = BatchNormalization(a, c, c, c, c) }"
        )
        lines, report = self.refuse(source, *self.profile({"Conv": {"attributes": {"strides": {"max": 2}}}}))
        self.assertEqual(
            lines[-2:], ["  1 node: the target limits Conv: strides must be at most 2", "    Conv 'stem': it has [3,3]"]
        )
        fates = {node["node"]: node["fate"] for node in report["nodes"]}
        self.assertEqual(fates, {"stem": "unsupported", "norm": "simplified"})

    def test_a_fused_layer_keeps_its_name(self):
        source = self.model(
            "(float[2,2] x) => (float[2,2] y) <float[2,2] w = {1, 2, 3, 4}, float[2] c = {1, 2}> "
            "{ [fc] a = MatMul(x, w) [bias] y = Add(a, c) }"
        )
        self.opmap("convert", source, "-o", self.out)
        self.assertEqual([node.name for node in self.result().graph.node], ["fc_Gemm"])

    def test_one_limit_is_one_cause_for_all_ops_and_decompositions(self):
        source = self.model("(double[2] x) => (double[2] y) { a = Sin(x) b = Mul(a, x) y = Neg(b) }")
        _, report = self.refuse(source, *self.profile(["Sin", "Mul"], tensors={"dtypes": ["f32"]}))
        [cause] = report["causes"]
        self.assertEqual(cause["cause"], "each tensor must be f32")
        self.assertEqual(cause["nodes"][2]["detail"], "it needs Mul, which would have f64")

    def test_an_unknown_op_is_blamed_for_the_types_that_it_hides(self):
        source = self.model("(float[2] x) => (float[2] y) { a = x.Odd(x) b = Sin(a) y = Sin(b) }")
        lines, report = self.refuse(source, *self.profile(["Sin"], tensors={"static": True}))
        self.assertIn("opmap op new", lines[1])
        causes = [cause["cause"] for cause in report["causes"]]
        self.assertEqual(causes, ["the op is unknown", "the types behind an unknown op are unknown too"])

    def test_many_causes_fit_on_a_screen(self):
        ops = 9 * ["Sin", "Cos", "Tan", "Exp", "Log", "Erf", "Asin"]
        layers = " ".join(f"v{k + 1} = {op}(v{k})" for k, op in enumerate(ops))
        source = self.model(f"(float[2] v0) => (float[2] v63) {{ {layers} }}")
        lines, report = self.refuse(source, *self.profile(["Relu"]))
        self.assertLessEqual(len(lines), 24)
        self.assertIn("  2 more causes, for 18 nodes: Asin 9, Erf 9", lines)
        self.assertEqual([len(cause["nodes"]) for cause in report["causes"]], 7 * [9])


if __name__ == "__main__":
    unittest.main()
