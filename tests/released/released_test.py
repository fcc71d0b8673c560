"""The files of past releases keep their meaning. They never change: see README.md."""

import json
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnx.reference
from harness import CommandCase

FIRST = Path(__file__).resolve().parent / "0.1.0"
OPS = ("--ops", FIRST / "ops.json")
PROFILE = ("--target", FIRST / "profile.json", *OPS)


def conv(attributes, filters="4,4,1,1"):
    return f"(float[1,4,8,8] x, float[{filters}] w) => (float[1,4,?,?] y) {{ y = Conv<{attributes}>(x, w) }}"


def unary(node, x="float[2,3]", y=None, constants=""):
    return f"({x} x) => ({y or x} y) {f'<{constants}>' * bool(constants)} {{ y = {node} }}"


def binary(op, u, x="float[2,3]"):
    return f"({x} x, {u} u) => ({x} y) {{ y = {op}(x, u) }}"


def product(rows, columns, dtype="float"):
    weights = f"{dtype}[{rows},{columns}] w = {{{','.join('1' * rows * columns)}}}"
    return unary("MatMul(x, w)", f"{dtype}[2,{rows}]", f"{dtype}[2,{columns}]", weights)


def summed(axes):
    sizes = ",".join("?" * (3 - axes))
    return f"(float[2,3,4] x, int64[{axes}] a) => (float[{sizes}] y) {{ y = ReduceSum<keepdims = 0>(x, a) }}"


def recurrent(second):
    attributes = f'hidden_size = 1, direction = "bidirectional", activations = ["Tanh", "{second}"]'
    return f"(float[2,1,1] x, float[2,1,1] w) => (float[2,2,1,1] y) {{ y = RNN<{attributes}>(x, w, w) }}"


def choice(result, first):
    branches = f"then_branch = t () => (float[2] {result}1) {{ {first} }}"
    return f"{result} = If<{branches}, else_branch = e () => (float[2] {result}2) {{ {result}2 = Abs(x) }}>(c)"


def chosen(first):
    return f"(float[2] x, bool c) => (float[2] y) {{ {choice('y', first)} }}"


PADS = "int64[4] p = {0, 1, 0, 1}, float v = {1}"

# For each key: a model whose op the profile takes as it is, and one whose op it does not.
LIMITS = {
    "extends": (unary("Softplus(x)"), unary("Softsign(x)")),
    "true, false": (unary("Sigmoid(x)"), unary("Atan(x)")),
    "tensors.dtypes": (unary("Abs(x)", "int32[2]"), unary("Abs(x)", "int8[2]")),
    "tensors.rank": (unary("Relu(x)", "float[2,2,2,2]"), unary("Relu(x)", "float[2,2,2,2,2]")),
    "dims": (unary("Sin(x)", "float[2,4096]"), unary("Sin(x)", "float[2,4097]")),
    "dtypes": (binary("Sub", "float16[2,3]", "float16[2,3]"), binary("Sub", "double[2,3]", "double[2,3]")),
    "broadcast: scalars": (binary("Add", "float[1]"), binary("Add", "float[3]")),
    "broadcast: any, none": (binary("Min", "float[3]"), binary("Max", "float[1]")),
    "dtype_rows": (unary("Pow(x, k)", constants="int32 k = {3}"), unary("Pow(x, k)", constants="float k = {3}")),
    "values": (unary("Pow(x, k)", constants="int32 k = {2}"), unary("Pow(x, k)", constants="int32 k = {4}")),
    "static": (unary("Exp(x)"), unary("Exp(x)", "float[n,3]")),
    "an op's rank": (unary("Exp(x)"), unary("Exp(x)", "float[2]")),
    "a port's dtypes": (product(2, 3), product(2, 3, "double")),
    "constant": (product(2, 3), "(float[2,4] x, float[4,3] w) => (float[2,3] y) { y = MatMul(x, w) }"),
    "multiple_of": (product(4, 1), product(3, 1)),
    "a list of sizes": (product(2, 1), product(2, 2)),
    "a negative axis": (unary("Softmax<axis = 1>(x)"), unary("Softmax<axis = 0>(x)")),
    "an attribute's dtypes": (unary("Cast<to = 10>(x)", y="float16[2,3]"), unary("Cast<to = 6>(x)", y="int32[2,3]")),
    "a word": (
        unary('Pad<mode = "edge">(x, p)', y="float[2,5]", constants=PADS),
        unary('Pad<mode = "reflect">(x, p)', y="float[2,5]", constants=PADS),
    ),
    "unused": (
        unary('Pad<mode = "edge">(x, p)', y="float[2,5]", constants=PADS),
        unary('Pad<mode = "edge">(x, p, v)', y="float[2,5]", constants=PADS),
    ),
    "null": (unary("Shape(x)", y="int64[2]"), unary("Shape<end = 2>(x)", "float[2,3,4]", "int64[2]")),
    "a range": (conv("strides = [2, 2]"), conv("strides = [2, 3]")),
    "symmetric_pads": (conv("pads = [1, 0, 1, 0]"), conv("pads = [1, 0, 0, 0]")),
    "depthwise_or_ungrouped": (conv("group = 4", "4,1,1,1"), conv("group = 2", "4,2,1,1")),
    "one_computed_axis": (summed(1), summed(2)),
    "same_activations": (recurrent("Tanh"), recurrent("Relu")),
    "not_nested": (chosen("y1 = Relu(x)"), chosen(choice("y1", "y11 = Relu(x)"))),
}


def attributes_of(node):
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


class ReleasedCase(CommandCase):
    def data(self, *words, status=0):
        return json.loads(self.opmap(*words, "--json", status=status).stdout)

    def convert(self, model, *options):
        return self.data("convert", model, "-o", self.out, "--no-simplify", *options)

    def model(self, text, opset=17):
        imports = f'["": {opset}, "acme": 2]'
        onnx.save(
            onnx.parser.parse_model(f"<ir_version: 8, opset_import: {imports}> g {text}"), self.folder / "in.onnx"
        )
        return self.folder / "in.onnx"


class Profile(ReleasedCase):
    def test_each_limit_takes_one_node_and_not_another(self):
        for key, (taken, refused) in LIMITS.items():
            with self.subTest(key):
                self.assertTrue(self.is_taken(taken))
                self.assertFalse(self.is_taken(refused))

    def is_taken(self, text):
        """Only a layout may be added to it."""
        report = self.convert(self.model(text), *PROFILE, "--fallback")
        return not report["fallbacks"] and all(each["step"] == "laid out" for each in report["rewrites"])

    def test_the_opset_is_the_nearest_to_the_models_own(self):
        for own, nearest in (13, 15), (16, 16), (21, 18):
            self.assertEqual(self.convert(self.model(unary("Relu(x)"), own), *PROFILE)["opset"], nearest)
        base = self.convert(self.model(unary("Relu(x)")), "--target", FIRST / "base.json")
        self.assertEqual((base["target"], base["opset"]), ("base", 13))

    def test_names_costs_and_plugins(self):
        table = self.data("targets", FIRST / "profile.json", *OPS)
        self.assertEqual((table["name"], table["description"]), ("released", "Every key of format 1"))
        rows = {row["op"]: row for row in table["ops"]}
        self.assertEqual([rows[op]["cost"] for op in ("Exp", "Log")], [{"default": 4}, {"default": 1, "f64": 8}])
        plugins = {op for op, row in rows.items() if row["support"] == "plugin"}
        self.assertEqual(plugins, {"Erf", "acme::Gate", "acme::Undescribed"})

    def test_layouts(self):
        self.convert(self.model(conv("group = 1")), *PROFILE)
        (found,) = [attributes_of(node) for node in self.result().graph.node if node.domain == "opmap.layout"]
        self.assertEqual((found["input_formats"], found["output_formats"]), ([b"acdb", b"cdba"], [b"acdb"]))


class Descriptions(ReleasedCase):
    def test_their_test_cases_pass(self):
        verdicts = {each["op"]: each["verdict"] for each in self.data("op", "test", FIRST / "ops.json")["ops"]}
        self.assertEqual(
            verdicts, {"acme::Gate": "verified", "acme::ChannelsLastPool": "verified", "acme::Hash": "unchecked"}
        )

    def test_a_spelled_out_op_is_fused(self):
        self.opmap("convert", FIRST / "spelled.onnx", "-o", self.out, *PROFILE)
        (gate,) = self.result().graph.node
        self.assertEqual((gate.op_type, attributes_of(gate)["alpha"]), ("Gate", 0.5))

    def test_what_is_ignored_may_be_given(self):
        text = '(float[2] x, uint8[9] w) => (float[2] y) { y = acme.Gate<tuning = ["fast"]>(x, "", w) }'
        self.assertEqual(self.convert(self.model(text), *OPS)["ops_after"], {"Mul": 2, "Tanh": 1})

    def test_nodes_that_break_them_are_errors(self):
        for text, cause in [
            (unary("acme.Gate(x)", "float"), "x.rank >= 1"),
            (unary("acme.Gate(x)", "double[2]"), "f64"),
            (unary('acme.Gate<mode = "erf">(x)'), "erf"),
            (binary("acme.Gate", "float16[3]"), "f16"),
            (unary("acme.ChannelsLastPool(x)", "float[1,2,2,1]"), "window"),
        ]:
            with self.subTest(cause):
                self.assertIn(cause, self.opmap("convert", self.model(text), "-o", self.out, *OPS, status=2).stderr)

    def test_a_pure_op_is_typed_by_its_rules_and_merged(self):
        text = "(float[2,3] x) => (int32[?,?,?] y) { a = acme.Hash(x, x) b = acme.Hash(x, x) y = Add(a, b) }"
        self.assertEqual(self.data("inspect", self.model(text), *OPS)["outputs"][0]["type"], "i32[2,7,2]")
        self.assertEqual(self.data("convert", self.model(text), "-o", self.out, *OPS)["ops_after"]["acme::Hash"], 1)


class SavedModels(ReleasedCase):
    def check_numbers(self, stored, source, shape, *options):
        """As it is and once converted again, against ONNX's own evaluator on its source."""
        x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        (expected,) = onnx.reference.ReferenceEvaluator(str(FIRST / source)).run(None, {"x": x})
        np.save(self.folder / "x.npy", x)
        report = self.convert(FIRST / stored, *options)
        for model in FIRST / stored, self.out:
            self.opmap("run", model, "--inputs", self.folder, "-o", self.folder / "results")
            got = onnx.numpy_helper.to_array(onnx.load_tensor(self.folder / "results/output_0.pb"))
            np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)
        return report

    def test_the_ops_of_npu_bind_again(self):
        report = self.check_numbers("npu.onnx", "source.onnx", (2, 3, 6, 6), "--target", "npu")
        self.assertEqual({each["fate"] for each in report["fates"]}, {"direct"})
        self.assertEqual(report["ops_after"]["opmap.npu::Conv2d"], 2)

    def test_blocked_layouts(self):
        report = self.check_numbers("nc1hwc0.onnx", "source.onnx", (2, 3, 6, 6), "--layout", "nc1hwc0")
        self.assertEqual(report["ops_after"]["opmap.layout::Conv"], 2)

    def test_a_plugin_binds_again(self):
        report = self.check_numbers("plugin.onnx", "spelled.onnx", (2, 3), *PROFILE)
        self.assertEqual([(each["op"], each["fate"]) for each in report["fates"]], [("acme::Gate", "plugin")])


def typed_keys(value, path=""):
    """Each path to a value that is not null, with its kind."""
    if isinstance(value, list):
        return {key for item in value for key in typed_keys(item, path + "[]")}
    if isinstance(value, dict) and path not in (".ops_before", ".ops_after"):
        return {key for name, item in value.items() for key in typed_keys(item, f"{path}.{name}")}
    return set() if value is None else {(path, "number" if type(value) in (int, float) else type(value).__name__)}


class Report(ReleasedCase):
    def test_it_keeps_its_keys(self):
        options = "--target", "npu", "--verify", "--report", self.folder / "report.json"
        self.opmap("convert", FIRST / "source.onnx", "-o", self.out, *options)
        then, now = (json.loads((folder / "report.json").read_text()) for folder in (FIRST, self.folder))
        self.assertEqual(typed_keys(then) - typed_keys(now), set())
        self.assertEqual((now["format"], now["ops_before"]), (1, then["ops_before"]))
        self.assertIs(now["verification"]["passed"], True)


if __name__ == "__main__":
    unittest.main()
