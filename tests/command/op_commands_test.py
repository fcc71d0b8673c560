"""`opmap op new|check|test`, and the files that they read."""

import json
import unittest

import numpy as np
import onnx
from described import EXAMPLES, ROOT, DescriptionCase, description, noise, ports

RELU = description(outputs=ports("y", shape="x.shape"), decomposition="y = Relu(x)")
CASE = {"inputs": {"x": [[-1, 2, 3], [4, -5, 6]]}, "outputs": {"y": [[0, 2, 3], [4, 0, 6]]}}


class Checking(DescriptionCase):
    def findings(self, op, *words, status=0):
        return json.loads(self.opmap("op", "test", self.write(op), "--json", *words, status=status).stdout)["ops"][0]

    def test_the_examples_are_valid_and_verified(self):
        for command, verdict in ("check", "valid"), ("test", "verified"):
            ops = json.loads(self.opmap("op", command, EXAMPLES, "--json").stdout)["ops"]
            self.assertEqual([op["verdict"] for op in ops], [verdict] * len(list(EXAMPLES.glob("*.json"))))

    def test_a_message_names_the_file_the_place_and_the_fix(self):
        gain = {"gain": {"type": "float", "required": True}}
        for changes, message in [
            ({"ouputs": []}, "there is no key 'ouputs'; did you mean 'outputs'?"),
            ({"format": 2}, "format: it needs a newer opmap"),
            ({"domain": "", "name": "Relu"}, "domain: 'Relu' without a domain is a standard op"),
            ({"inputs": ports("x", dtypes="flaot16")}, "inputs[0].dtypes: there is no dtype 'flaot16'; did you mean"),
            ({"inputs": ports("x*", "w")}, "inputs[1]: only the last port may be variadic"),
            ({"attributes": {"k": {"type": "int", "default": 1.5}}}, "attributes.k.default: expected an integer"),
            ({"attributes": {"x": {"type": "int"}}}, "attributes.x: 'x' already names an input"),
            ({"outputs": ports("y", shape="x.shape +")}, "outputs[0].shape: column 10: expected a value"),
            ({"let": {"a": "b", "b": "a + 1"}}, "let.a: it depends on itself"),
            (
                {"decomposition": ["t = Relu(x)", "y = Tanhh(t)"]},
                "decomposition: line 2, column 1: there is no standard",
            ),
            (
                {"decomposition": ["t = Relu(x)", "y = Add(t, u)"]},
                "decomposition: line 2, column 12: there is no earlier",
            ),
            ({"decomposition": "y = Relu(Neg(x))"}, "line 1, column 13: ops do not nest"),
            ({"decomposition": "z = Relu(x)"}, "no line defines the output 'y'"),
            ({"decomposition": "y = Gelu(x)"}, 'Gelu came with opset 20, but "opset" is 17'),
            ({"decomposition": "y = x.Op(x)"}, "depends on itself"),
            ({"decomposition": "y = Elu<alpah = 1.0>(x)"}, "'alpah'"),
            ({"decomposition": "y = Mul(x, gain)", "attributes": gain}, "'gain' is no tensor; write @gain"),
            ({"decomposition": "y = Mul(x, @(2 * gain))", "attributes": gain, "fuse": True}, "fuse: no constant"),
            ({"tests": [{"inputs": {"x": [[1], [2, 3]]}}]}, "tests[0].inputs.x[1]: expected a list of 1"),
        ]:
            with self.subTest(message):
                done = self.opmap("op", "check", self.write({**RELU, **changes}), status=2)
                self.assertIn(message, done.stderr + done.stdout)
                self.assertIn("op.json'", done.stderr + done.stdout)
        twice = self.opmap("op", "check", self.write(RELU), self.write(RELU, "again.json"), status=2)
        self.assertIn("is also described in", twice.stderr)

    def test_only_a_test_case_verifies(self):
        self.assertEqual(self.findings(RELU)["verdict"], "unchecked")
        self.assertEqual(self.findings({**RELU, "tests": [{"inputs": {"x": {"shape": [2]}}}]})["verdict"], "unchecked")
        self.assertEqual(self.findings({**RELU, "tests": [CASE]})["verdict"], "verified")
        wrong = self.findings({**RELU, "decomposition": "y = Abs(x)", "tests": [CASE]}, status=1)
        self.assertIn("element [1,1] is 5, not 0", wrong["failures"][0])
        idle = self.findings({**RELU, "attributes": {"k": {"type": "int"}}})
        self.assertIn("nothing reads 'k'", idle["notes"][0])

    def test_a_rule_that_fits_only_the_test_case_is_caught(self):
        both = {"inputs": {"x": {"shape": [2, 3]}, "w": {"shape": [2, 3]}}}
        add = {"inputs": ports("x", "w"), "decomposition": "y = Add(x, w)", "tests": [both]}
        for shape, changes, kind in [
            ("x.shape", add, "broadcast"),
            ("[2, x.shape[1]]", {}, "size 1"),
            ("[max(x.shape[0], 1), x.shape[1]]", {}, "size 0"),
            (
                "[between(1, x.shape[0]), x.shape[1]]",
                {"decomposition": "y = Concat<axis = 0>(x, x)", "tests": []},
                "rule",
            ),
        ]:
            with self.subTest(kind):
                op = {**RELU, "tests": [CASE], **changes, "outputs": ports("y", shape=shape)}
                self.assertIn(kind, "\n".join(self.findings(op, status=1)["failures"]))
        right = {**RELU, **add, "outputs": ports("y", shape="broadcast(x.shape, w.shape)")}
        self.assertRegex(self.findings(right)["passed"][-1], "broadcast.*dynamic.*size 0.*size 1")

    def test_a_folder_of_onnx_tests(self):
        data = self.folder / "case/test_data_set_0"
        data.mkdir(parents=True)
        self.model("(float[5] x) => (float[5] y) { y = x.Op(x) }").rename(data.parent / "model.onnx")
        onnx.save_tensor(onnx.numpy_helper.from_array(noise(5)), data / "input_0.pb")
        onnx.save_tensor(onnx.numpy_helper.from_array(np.maximum(noise(5), 0)), data / "output_0.pb")
        op = {**RELU, "tests": [{"folder": "case"}]}
        self.assertEqual(self.findings(op)["verdict"], "verified")
        self.assertIn("differs", self.findings({**op, "decomposition": "y = Neg(x)"}, status=1)["failures"][0])

    def test_among_its_neighbours(self):
        model = self.model("(float[N, M] x) => (float[?, ?] y) { b = Exp(x) c = x.Op(b) y = Neg(c) }")
        self.assertIn("x::Op 'c' among Exp, Neg", self.findings(RELU, "--model", model)["passed"])
        square = {**RELU, "decomposition": "y = Transpose(x)", "tests": [{"inputs": {"x": {"shape": [2, 2]}}}]}
        self.assertEqual(self.findings(square)["failures"], [])
        self.assertIn("but really f32[3,2]", self.findings(square, "--model", model, status=1)["failures"][0])

    def test_an_output_that_the_model_declares_otherwise_is_noted(self):
        model = self.model("(float[2] x) => (float[4] y) { y = x.Op(x) }")
        self.assertIn("as f32[4], but it comes out as f32[2]", self.findings(RELU, "--model", model)["notes"][0])

    def test_a_first_description_fits_its_model_and_is_never_overwritten(self):
        text = '(float[2] x) => (float[2] y) { a = x.Odd<k = 1, s = "a">(x, x) y = x.Odd<k = 2>(a) }'

        def rename(model):
            for node in model.graph.node:
                node.op_type = '../O"dd\n'

        model, folder = self.model(text, rename), self.folder / "ops"
        self.opmap("op", "new", model, "-o", folder)
        self.assertEqual(len(list(folder.iterdir())), 1)
        self.assertIn("fits the model's 2 nodes", self.opmap("op", "check", folder, "--model", model).stdout)
        self.assertIn("exists already", self.opmap("op", "new", model, "-o", folder, status=1).stdout)
        self.assertIn("no unknown op", self.opmap("op", "new", model, "-o", folder, "--ops", folder).stdout)


class Files(DescriptionCase):
    def test_as_people_save_them(self):
        op = """{"format": 1, "domain": "x", "name": "Op", // é, ]\n "description": "\\", ] é",
                 "inputs": [{"name": "x", "dtypes": ["fp16",]}, /* , */ ], "outputs": [{"name": "y"}],\n}"""
        profile = '{"format": 1, "name": "é", "ops": {"x::Op": {"dtypes": ["fp16",],},},}'

        def table(encode):
            (self.folder / "op.json").write_bytes(encode(op))
            (self.folder / "npu.json").write_bytes(encode(profile))
            return self.opmap("targets", self.folder / "npu.json", "--ops", self.folder / "op.json", "--json").stdout

        plain = table(str.encode)
        self.assertIn("f16", next(row for row in json.loads(plain)["ops"] if row["op"] == "x::Op")["limits"][0])
        for encoding in "utf-8", "utf-16-le", "utf-16-be":
            self.assertEqual(
                table(lambda text, way=encoding: ("\ufeff" + text.replace("\n", "\r\n")).encode(way)), plain
            )
        for spelling in "FLOAT16", "half", "tensor(float16)":
            self.assertEqual(table(lambda text, word=spelling: text.replace("fp16", word).encode()), plain)
        for content, cause in (
            (op.encode("utf-16-le"), "byte order mark"),
            (op.encode("cp1252"), "UTF-8"),
            (b"[,]", "line 1"),
        ):
            (self.folder / "op.json").write_bytes(content)
            self.assertIn(cause, self.opmap("op", "check", self.folder / "op.json", status=2).stderr)

    def test_the_schema_has_the_keys_that_are_read(self):
        schema = json.loads((ROOT / "schemas/op.schema.json").read_text())["definitions"]
        for part, holding in [
            ("input", lambda keys: {"inputs": [keys]}),
            ("output", lambda keys: {"outputs": [keys]}),
            ("attribute", lambda keys: {"attributes": {"k": keys}}),
            ("mapping", lambda keys: {"maps_to": keys}),
            ("choice", lambda keys: {"decomposition": [keys]}),
            ("test", lambda keys: {"tests": [keys]}),
        ]:
            error = self.opmap("op", "check", self.write(description(**holding({"?": 1}))), status=2).stderr
            self.assertEqual(
                set(error.split("The choices are ")[1].strip().split(", ")), set(schema[part]["properties"])
            )
        for key in schema["op"]["properties"]:
            broken = self.write({**description(), key: None, "~": 1})
            self.assertNotIn(f"no key '{key}'", self.opmap("op", "check", broken, status=2).stderr)


if __name__ == "__main__":
    unittest.main()
