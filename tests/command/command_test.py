"""convert, inspect, targets and run, from outside."""

import json
import unittest

import numpy as np
import onnx
from harness import CLASSIFIER, CommandCase
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator


class CommandTest(CommandCase):
    def test_core_gives_the_same_numbers(self):
        report = json.loads(self.opmap("convert", CLASSIFIER, "-o", self.out, "--target", "core", "--json").stdout)
        self.assertEqual(report["ops_before"]["BatchNormalization"], 4)
        self.assertFalse({"BatchNormalization", "Relu", "Gemm"} & {node.op_type for node in self.result().graph.node})
        inputs = {"image": np.random.default_rng(0).normal(size=(1, 3, 32, 32)).astype(np.float32)}
        before, after = (ReferenceEvaluator(str(path)).run(None, inputs) for path in (CLASSIFIER, self.out))
        np.testing.assert_allclose(after[0], before[0], rtol=1e-4)
        np.testing.assert_array_equal(after[1], before[1])

    def test_every_unsupported_node_is_listed_and_nothing_is_written(self):
        source = self.model(
            "(float[2,2] a) => (float y) { [one] b = x.Odd(a) [two] c = x.Odd(a) d = Add(b, c) [three] y = Det(d) }"
        )
        said = self.opmap("convert", source, "-o", self.out, "--target", "core", status=1).stderr
        for words in "3 nodes", "x::Odd 'one'", "x::Odd 'two'", "the op is unknown", "Det 'three'", "types behind":
            self.assertIn(words, said)
        self.assertEqual(list(self.folder.iterdir()), [source])
        fates = json.loads(self.opmap("inspect", source, "--target", "core", "--json", status=1).stdout)["targets"][0][
            "fates"
        ]
        self.assertEqual(
            {f["op"]: f["fate"] for f in fates}, {"Add": "direct", "Det": "unsupported", "x::Odd": "unsupported"}
        )

    def test_unknown_ops_stay_with_a_warning_and_their_names_stay_text(self):
        source = self.model(
            "(float[2] a) => (float[2] y) { y = x.Odd(a) }", lambda m: setattr(m.graph.node[0], "op_type", "O\x1b[2J")
        )
        done = self.opmap("convert", source, "-o", self.out)
        self.assertIn("warning: 'x::O\\x1b[2J' is unknown", done.stderr)
        self.assertNotIn("\x1b", done.stdout + done.stderr + self.opmap("inspect", source).stdout)
        self.assertEqual(self.result().graph.node[0].op_type, "O\x1b[2J")

    def test_ops_of_onnx_runtime_are_read_and_written_without_functions(self):
        def with_domain(model):
            model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))

        def convert(text, target, edit=with_domain, status=0):
            source = self.model(f"(float[2,2] a) => (float[2,2] y) {{ {text} }}", edit)
            self.opmap("convert", source, "-o", self.out, "--target", target, status=status)
            return onnx.load(source)

        convert("s = Sigmoid(a) y = Mul(a, s)", "onnxruntime", lambda model: None)
        result = self.result()
        self.assertEqual([(n.domain, n.op_type) for n in result.graph.node], [("com.microsoft", "QuickGelu")])
        self.assertIn(("com.microsoft", 1), [(entry.domain, entry.version) for entry in result.opset_import])
        self.assertFalse(result.functions)

        convert('y = com.microsoft.FusedGemm<activation = "Relu">(a, a)', "core")
        self.assertEqual([n.op_type for n in self.result().graph.node], ["MatMul", "Max"])

        for unknown in 'FusedGemm<activation = "Selu">(a, a)', "QuickGelu<beta = 1.0>(a)", "Gelu(a, a)":
            source = convert(f"y = com.microsoft.{unknown}", "onnxruntime")
            before, after = source.graph.node[0], self.result().graph.node[0]
            self.assertEqual((after.input, after.attribute), (before.input, before.attribute))
            convert(f"y = com.microsoft.{unknown}", "core", status=1)

    def test_dimensions_and_cuts(self):
        source = self.model("(float[p,n] a, float[t,n] b) => (float[?,n] y) { c = Concat<axis = 0>(a, b) y = Neg(c) }")
        self.opmap("convert", source, "-o", self.out, "--dim", "t=p+1", "--input-shape", "a=2,5", "--output", "c")
        graph = self.result().graph
        shapes = {v.name: [d.dim_value for d in v.type.tensor_type.shape.dim] for v in [*graph.input, *graph.output]}
        self.assertEqual(shapes, {"a": [2, 5], "b": [3, 5], "c": [5, 5]})

    def test_inspect_counts_the_dimensions_that_depend_on_data(self):
        source = self.model("(float[n] a) => (int64[1,?] y) { b = Concat<axis = 0>(a, a) y = NonZero(b) }")
        counts = json.loads(self.opmap("inspect", source, "--json").stdout)["dimensions"]
        self.assertEqual(counts, {"dynamic": 2, "unresolved": 1, "unranked_values": 0})

    def test_run_binds_files_by_name_and_position(self):
        source = self.model("(float[2,3] a, float[2,3] b) => (float[2,3] y) { [minus] y = Sub(a, b) }")
        a, b = np.random.default_rng(0).normal(size=(2, 2, 3)).astype(np.float32)
        onnx.save_tensor(numpy_helper.from_array(a), self.folder / "input_0.pb")
        self.assertIn("for the input 'b'", self.opmap("run", source, "--inputs", self.folder, status=2).stderr)
        for stored in b, np.asfortranarray(b):
            np.save(self.folder / "b.npy", stored)
            done = self.opmap(
                "run", source, "--inputs", self.folder, "-o", self.folder / "results", "--profile", "--json"
            )
            np.testing.assert_array_equal(
                numpy_helper.to_array(onnx.load_tensor(self.folder / "results/output_0.pb")), a - b
            )
        self.assertEqual(json.loads(done.stdout)["profile"]["nodes"][0]["node"], "Sub 'minus'")
        np.save(self.folder / "b.npy", b.astype(">f4"))
        self.assertIn("little-endian", self.opmap("run", source, "--inputs", self.folder, status=2).stderr)

    def profile(self, **members):
        (self.folder / "npu.json").write_text(json.dumps({"format": 1, **members}))
        return self.folder / "npu.json"

    def test_inspect_names_the_module_the_limit_and_the_ways_out(self):
        def edit(model):
            model.graph.node[0].name = "/blocks.0/head/Det"
            model.graph.node[1].metadata_props.add(key="namespace", value=": a.Net/body.1: a.b.Block/det: aten.det")

        source = self.model("(float[n,2,2] a) => (float[n] y, float[n] z) { y = Det(a) [d] z = Det(a) }", edit)
        npu = self.profile(tensors={"static": True}, ops=["Det"])
        words = ["inspect", source, "--no-simplify", "--target", "onnx", "--target", npu]
        [obstacle] = json.loads(self.opmap(*words, "--json", status=1).stdout)["targets"][1]["obstacles"]
        self.assertEqual([node["module"] for node in obstacle["nodes"]], ["blocks.0/head", "body.1 (Block)"])
        self.assertEqual((obstacle["limit"], obstacle["found"]), ("'X' must have a static shape", "f32[n,2,2]"))
        self.assertEqual(list(obstacle["ways_out"]), ["decompose", "plugin", "fall back", "re-export"])
        self.assertRegex(self.opmap(*words, status=1).stdout, r"op +nodes +onnx +npu\n +Det +2 +direct +unsupported")
        self.opmap(*words, "--dim", "n=3")

    def test_a_plugin_stays_even_if_it_is_a_function(self):
        function = '<domain: "x", opset_import: ["": 17]> Odd (a) => (b) { b = Sin(a) }'
        source = self.model("(float[2] a) => (float[2] y) { y = x.Odd(a) } " + function)
        npu = self.profile(extends="core", ops={"x::Odd": {"plugin": True}})
        report = json.loads(self.opmap("convert", source, "-o", self.out, "--target", npu, "--json").stdout)
        self.assertEqual((report["fates"][0]["fate"], report["warnings"]), ("plugin", []))
        self.assertEqual((self.result().graph.node[0].op_type, len(self.result().functions)), ("Odd", 1))

    def test_every_target_has_a_table_and_takes_the_classifier(self):
        names = [target["name"] for target in json.loads(self.opmap("targets", "--json").stdout)["targets"]]
        self.assertLessEqual({"onnx", "core", "openvino", "tensorrt"}, set(names))
        for name in names:
            has_no_floats = name.startswith("ethos")
            self.opmap("convert", CLASSIFIER, "-o", self.out, "--target", name, status=int(has_no_floats))
        rows = {row["op"]: row for row in json.loads(self.opmap("targets", "tensorrt", "--json").stdout)["ops"]}
        self.assertIn("sorted must be 1", rows["TopK"]["limits"])
        self.assertEqual((rows["Swish"]["support"], rows["ImageDecoder"]["support"]), ("decomposed", "unsupported"))
        self.assertIn("not run on the device", self.opmap("targets", "tensorrt").stdout)

    def test_saved_parts_run_in_order(self):
        source = self.model(
            "(float[8,8] x) => (float[8,8] y) { a = MatMul(x, x) b = Erf(a) c = MatMul(b, x) y = Add(c, a) }"
        )
        profile, parts = self.folder / "npu.json", self.folder / "parts"
        profile.write_text('{"format": 1, "ops": ["MatMul", "Add"]}')
        self.opmap("convert", source, "-o", self.out, "--target", profile, "--fallback", "--parts", parts)
        listed = json.loads((parts / "parts.json").read_text())["parts"]
        self.assertEqual([part["runs_on"] for part in listed], ["device", "host", "device"])
        values = {"x": np.linspace(-0.4, 0.3, 64, dtype=np.float32).reshape(8, 8)}
        expected = ReferenceEvaluator(str(source)).run(None, values)[0]
        for part in listed:
            onnx.checker.check_model(parts / part["file"], full_check=True)
            taken = {name: values[name] for name in part["inputs"]}
            given = ReferenceEvaluator(str(parts / part["file"])).run(None, taken)
            values.update(zip(part["outputs"], given, strict=True))
        np.testing.assert_array_equal(values["y"], expected)

    def test_io_type_narrows_an_input(self):
        source = self.model("(int64[N] ids, float[9,2] table) => (float[N,2] y) { y = Gather(table, ids) }")
        self.opmap("convert", source, "-o", self.out, "--io-type", "ids=int32")
        self.assertEqual(self.result().graph.input[0].type.tensor_type.elem_type, onnx.TensorProto.INT32)
        self.assertEqual([node.op_type for node in self.result().graph.node], ["Gather"])

    def test_stop_after_and_explain(self):
        source = self.model(
            "(float[2] x) => (float[2] y) { a = Identity(x) b = Identity(a) c = Sigmoid(b) y = Mul(c, b) }"
        )
        said = self.opmap("convert", source, "-o", self.out, "--stop-after", 1).stderr
        self.assertIn("stopped after 1 rewrite; the last was RemoveIdentity", said)
        self.assertEqual([node.op_type for node in self.result().graph.node], ["Identity", "Sigmoid", "Mul"])
        said = self.opmap("convert", source, "-o", self.out, "--explain", "FuseSwish").stderr
        self.assertRegex(said, "nearest miss of FuseSwish at Mul .*the target does not take its Swish")

    def test_inspect_takes_the_names_of_a_targets_rules(self):
        done = self.opmap("inspect", CLASSIFIER, "--target", "npu", "--skip-rule", "FuseRelu", "--json")
        self.assertEqual(json.loads(done.stdout)["format"], 1)
        self.assertNotIn('"FuseRelu"', done.stdout)

    def test_bad_usage(self):
        for words, cause in (
            (["--target", "npux"], "no target 'npux'"),
            (["--opset", "99"], "no opset 99"),
            (["--dim", "batch"], "NAME=EXPRESSION"),
            (["--skip-rule", "Nothing"], "no rule 'Nothing'"),
            (["--io-type", "image=int33"], "no dtype 'int33'"),
            (["--parts", self.folder], "--fallback"),
            (["--frobnicate"], "frobnicate"),
        ):
            self.assertIn(cause, self.opmap("convert", CLASSIFIER, "-o", self.out, *words, status=2).stderr)
        self.assertFalse(self.out.exists())


if __name__ == "__main__":
    unittest.main()
