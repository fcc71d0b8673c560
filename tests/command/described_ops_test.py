"""Converting models with described ops. ONNX Runtime and NumPy judge the results."""

import json
import unittest

import numpy as np
import onnx
from described import EXAMPLES, DescriptionCase, description, noise, ports, run_in_onnxruntime

FLOAT = {"type": "float", "default": 0.5}
ONE_NODE = "(float[N, 4] x) => (float[N, 4] y) {{ y = {} }}"
SCALED = description(attributes={"gain": FLOAT}, decomposition="t = Tanh(x)\ny = Mul(t, @gain)", fuse=True)


class Lowering(DescriptionCase):
    def convert(self, op, text, *words, status=0, edit=lambda model: None):
        return self.opmap(
            "convert", self.model(text, edit), "-o", self.out, "--ops", self.write(op), *words, status=status
        )

    def test_each_way_to_write_a_meaning(self):
        x = noise(3, 4)
        branches = "then_branch = t () => (a) { a = Neg(x) }, else_branch = e () => (float[N, 4] b) { b = Mul(x, 2) }"
        loop = "y = Loop(@times, true, x) <body = b (i, go, v) => (on, w) { on = Identity(go) w = Mul(v, @gain) }>"
        cases = [
            (["g = Constant<value_float: float = @gain>()", "h = CastLike(g, x)", "y = Mul(x, h)"], x * 3),
            ("c = Constant<value = float[4] {1, 2, 3, -4}>()  y = Add(x, c)  # a comment", np.add(x, [1, 2, 3, -4])),
            ("y = Clip(x, , @(gain / x.shape[1]))", np.minimum(x, 0.75)),
            ([{"if": "gain > 1", "then": "y = Abs(x)", "else": "y = Neg(x)"}], abs(x)),
            (["s = ReduceSum<keepdims = 0>(x)", "c = Less(s, 1e9)", f"y = If(c) <{branches}>"], -x),
            (loop, x * 9),
        ]
        for lines, expected in cases:
            with self.subTest(lines):
                op = description(
                    attributes={"gain": {**FLOAT, "ignored": True}, "times": {"type": "int", "default": 2}},
                    decomposition=lines,
                )
                self.convert(op, ONE_NODE.format("x.Op<gain = 3.0>(x)"), "--target", "core")
                self.assertEqual({node.domain for node in self.result().graph.node}, {""})
                self.assert_computes({"x": x}, expected)

    def test_the_decomposition_is_read_at_its_own_opset(self):
        x = noise(2, 3, 4)
        self.convert(
            description(opset=11, decomposition="y = Softmax(x)"),
            "(float[2, 3, 4] x) => (float[2, 3, 4] y) { y = x.Op(x) }",
        )
        self.assert_computes({"x": x}, np.exp(x) / np.exp(x).sum((1, 2), keepdims=True))

    def test_a_mapping_renames_attributes_and_may_name_another_description(self):
        x = noise(3, 4)
        leaky = description(
            name="Leaky", attributes={"slope": FLOAT}, maps_to={"op": "LeakyRelu", "attributes": {"alpha": "slope"}}
        )
        outer = description(attributes={"k": FLOAT}, maps_to={"op": "x::Leaky", "attributes": {"slope": "k / 2"}})
        self.convert([outer, leaky], ONE_NODE.format("x.Op(x)"))
        self.assertEqual((self.ops_in_result(), self.attributes_in_result()), (["LeakyRelu"], {"alpha": 0.25}))
        self.assert_computes({"x": x}, np.where(x > 0, x, x / 4))

    def test_a_mapping_minds_layouts(self):
        x = noise(1, 2, 3, 4)
        op = description(
            inputs=ports("x", layout="NHWC"), outputs=ports("y", layout="nhwc"), maps_to={"op": "GlobalMaxPool"}
        )
        self.convert(op, "(float[1, 2, 3, 4] x) => (float[1, 1, 1, 4] y) { y = x.Op(x) }")
        self.assert_computes({"x": x}, x.max((1, 2), keepdims=True))
        self.assertIn("its layout has rank 4", self.convert(op, ONE_NODE.format("x.Op(x)"), status=2).stderr)

    def test_variadic_and_optional_ports(self):
        x = noise(2, 6)
        lines = [{"if": "has(b)", "then": "s = Sum(b, xs)", "else": "s = Sum(xs)"}, "ys = Split<axis = 1>(s)"]
        outputs = ports("ys*", shape="[xs[0].shape[0], xs[0].shape[1] // output_count]")
        op = description(inputs=ports("b?", "xs*"), outputs=outputs, decomposition=lines)
        for inputs, factor in ('"", x, x', 2), ("x, x, x", 3):
            self.convert(op, f"(float[2, 6] x) => (float[2, 3] p, float[2, 3] q) {{ p, q = x.Op({inputs}) }}")
            self.assert_computes({"x": x}, *np.split(x * factor, 2, axis=1))

    def test_a_shape_rule_alone_resolves_what_follows(self):
        text = "(float[N, 4] x) => (int64[2] s, float[?, ?] y) { y = x.Op(x) s = Shape<start = 1>(y) }"
        op = description(outputs=ports("y", dtype="x.dtype", shape="[between(0, x.shape[0]), 2 * x.shape[1]]"))
        self.assertIn("has no decomposition and stays", self.convert(op, text.replace("int64[2]", "int64[1]")).stderr)
        self.assertNotIn("Shape", self.ops_in_result())
        self.assertEqual(onnx.numpy_helper.to_array(self.result().graph.initializer[0]).tolist(), [8])
        self.assertIn("the target has no x::Op", self.convert(op, text, "--target", "core", status=1).stderr)

    def test_without_a_rule_the_file_is_trusted_and_that_is_said(self):
        done = self.convert(description(), ONE_NODE.format("x.Op(x)"))
        self.assertIn("have the dtypes and ranks in the file", done.stderr)
        self.assertEqual(self.ops_in_result(), ["Op"])

    def test_a_node_that_breaks_its_description_is_named(self):
        attributes = {"gain": FLOAT, "mode": {"type": "string", "values": ["a", "b"]}}
        op = description(attributes=attributes, constraints=["gain > 0"], decomposition="y = Relu(x)")
        for changes, call, message in [
            ({}, "x.Op<gian = 1.0>(x)", "has no attribute 'gian'"),
            ({}, "x.Op<gain = 1>(x)", "'gain' must be float, not int"),
            ({}, 'x.Op<mode = "c">(x)', "'mode' must be one of a, b, not c"),
            ({}, "x.Op(x, x)", "has 2 inputs, but takes at most 1"),
            ({}, "x.Op()", "input 'x' is missing"),
            ({}, "x.Op<gain = -1.0>(x)", "breaks the constraint 'gain > 0'"),
            ({"inputs": ports("x", dtypes="half")}, "x.Op(x)", "input 'x' cannot be f32"),
            ({"outputs": ports("y", shape="[x.shape[0], 5]")}, "x.Op(x)", "f32[N,4] by the decomposition"),
            (
                {"inputs": ports("x", "w"), "dtype_rows": [{"x": "f32", "w": "f16"}, {"x": "f16", "w": "f32"}]},
                "x.Op(x, x)",
                "fit none of the dtype_rows",
            ),
        ]:
            with self.subTest(message):
                error = self.convert({**op, **changes}, ONE_NODE.format(call), status=2).stderr
                self.assertIn(message, error)
                self.assertIn("x::Op 'y'", error)

    def test_near_misses_are_reported(self):
        for changes, message in [
            ({"name": "Layernorm"}, "the model has 'x::LayerNorm', with another name"),
            ({"domain": "com.x"}, "the model has 'x::LayerNorm', with another domain"),
            ({"version": 2}, "the model has version 1 of its domain; so it is not used"),
        ]:
            op = {**SCALED, "name": "LayerNorm", **changes}
            error = self.convert(op, ONE_NODE.format("x.LayerNorm(x)"), "--target", "core", status=1).stderr
            self.assertIn(message, error)
            self.assertIn("opmap op new", error)
        self.assertNotIn("describes", self.convert(SCALED, ONE_NODE.format("x.LayerNorm(x)")).stderr)

        def newer(model):
            model.opset_import[1].version = 3

        self.assertIn("taken to be unchanged", self.convert(SCALED, ONE_NODE.format("x.Op(x)"), edit=newer).stderr)

    def test_every_command_takes_descriptions(self):
        model, ops = self.model(ONE_NODE.format("x.Op(x)")), ("--ops", self.write(SCALED))
        self.assertIn("opmap op new", self.opmap("run", model, status=1).stderr)
        self.assertIn("f32[2,4]", self.opmap("run", model, *ops).stdout)
        self.assertIn("decomposed by Decomposition<Op>", self.opmap("inspect", model, "--target", "core", *ops).stdout)
        table = json.loads(self.opmap("targets", "core", "--json", *ops).stdout)
        self.assertEqual([row["support"] for row in table["ops"] if row["op"] == "x::Op"], ["decomposed"])


class Fusing(DescriptionCase):
    def fuse(self, ops, name, text, support=True):
        """The ops of the result, once its functions are seen to compute what the source does."""
        profile = self.write({"format": 1, "extends": "onnx", "ops": {name: support}}, "target.json")
        source = self.model(text)
        self.opmap("convert", source, "-o", self.out, "--ops", ops, "--target", profile, "--assume", "same-names")
        feeds = {}
        for each in onnx.load(source).graph.input:
            tensor = each.type.tensor_type
            values = noise(*(dim.dim_value or 3 for dim in tensor.shape.dim)) + len(feeds)
            feeds[each.name] = np.asarray(values, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        self.assert_computes(feeds, *run_in_onnxruntime(source, feeds))
        return self.ops_in_result()

    def test_an_attribute_comes_from_a_constant(self):
        text = "(float[N, 4] x) => (float[N, 4] y) <float c = {2.5}> { t = Tanh(x) y = Mul(c, t) }"
        for support in True, {"plugin": True}:
            self.assertEqual(self.fuse(self.write(SCALED), "x::Op", text, support), ["Op"])
            self.assertEqual(self.attributes_in_result(), {"gain": 2.5})
        for support in False, {"attributes": {"gain": {"max": 2}}}:
            self.assertEqual(self.fuse(self.write(SCALED), "x::Op", text, support), ["Tanh", "Mul"])
        self.assertEqual(self.fuse(self.write({**SCALED, "fuse": False}), "x::Op", text), ["Tanh", "Mul"])

    def test_what_only_looks_alike_stays(self):
        for text in [
            "(float[4] x) => (float[4] y) <float[4] c = {1, 2, 3, 4}> { t = Tanh(x) y = Mul(c, t) }",
            "(float[4] x) => (float[1, 4] y) <float[1, 1] c = {2}> { t = Tanh(x) y = Mul(c, t) }",
            "(float[4] x, float c) => (float[4] y) { t = Tanh(x) y = Mul(c, t) }",
            "(float[4] x) => (float[4] y, float[4] t) <float c = {2}> { t = Tanh(x) y = Mul(c, t) }",
            "(double[4] x) => (double[4] y) <double c = {0.1}> { t = Tanh(x) y = Mul(c, t) }",
        ]:
            with self.subTest(text):
                self.assertNotIn("Op", self.fuse(self.write(SCALED), "x::Op", text))

    def test_choices_attributes_and_groupings(self):
        lines = [
            "s = Softmax<axis = @axis>(x)",
            {"if": "kind == 'sin'", "then": "t = Sin(s)", "else": "t = Cos(s)"},
            "u = Mul(t, x)",
            {"if": "has(b)", "then": "v = Mul(u, b)  y = Neg(v)", "else": "y = Neg(u)"},
        ]
        attributes = {
            "axis": {"type": "int", "required": True},
            "kind": {"type": "string", "default": "sin", "values": ["sin", "cos"]},
        }
        op = self.write(description(inputs=ports("x", "b?"), attributes=attributes, decomposition=lines, fuse=True))
        head = "(float[3, 4] x, float[4] b) => (float[3, 4] y) { s = Softmax<axis = 0>(x)"
        for body, kind, inputs in [
            ("t = Sin(s) v = Mul(x, t)", b"sin", ["x"]),
            ("t = Cos(s) u = Mul(b, x) v = Mul(t, u)", b"cos", ["x", "b"]),
        ]:
            self.assertEqual(self.fuse(op, "x::Op", f"{head} {body} y = Neg(v) }}"), ["Op"])
            self.assertEqual(self.attributes_in_result(), {"axis": 0, "kind": kind})
            self.assertEqual(self.result().graph.node[0].input, inputs)

    def test_rms_norm_in_its_spellings(self):
        text = """(float[N, 4] x, float[{size}] g) => (float[N, 4] y) <float two = {{{power}}}, float one = {{1}}, float e = {{0.25}}> {{
            s = {square} m = ReduceMean<axes = [{axis}]>(s) p = Add(m, e) r = Sqrt(p) i = {inverse} n = Mul(x, i) y = Mul(g, n) }}"""  # noqa: E501
        usual = {"size": 4, "power": 2, "square": "Pow(x, two)", "axis": -1, "inverse": "Div(one, r)"}
        for changes in {}, {"square": "Mul(x, x)", "inverse": "Reciprocal(r)"}:
            self.assertEqual(self.fuse(EXAMPLES, "npu::NPURmsNorm", text.format(**usual | changes)), ["NPURmsNorm"])
            self.assertEqual(self.attributes_in_result(), {"epsilon": 0.25})
        for changes in {"power": 4}, {"axis": 0}, {"size": 1}, {"size": "N"}, {"inverse": "Div(two, r)"}:
            with self.subTest(changes):
                shown = text.format(**usual | changes)
                shown = shown.replace("[N, 4]", "[2, M]") if changes == {"size": "N"} else shown
                self.assertNotIn("NPURmsNorm", self.fuse(EXAMPLES, "npu::NPURmsNorm", shown))

    def test_rotary_halves(self):
        text = """(float[1, 2, N, 4] x, float[1, 1, N, 4] c, float[1, 1, N, 4] s) => (float[1, 2, N, 4] y)
            <int64[1] zero = {0}, int64[1] half = {2}, int64[1] end = {4}, int64[1] axis = {3}, int64[1] one = {1}> {
            f = Slice(x, zero, half, axis, one) b = Slice(x, half, end, axis, one) n = Neg(b)
            r = Concat<axis = -1>(n, f) p = Mul(x, c) q = Mul(r, s) y = Add(p, q) }"""
        self.assertEqual(self.fuse(EXAMPLES, "npu::NPURotaryMul", text), ["NPURotaryMul"])
        self.assertNotIn("NPURotaryMul", self.fuse(EXAMPLES, "npu::NPURotaryMul", text.replace("{2}", "{1}")))

    def test_a_saved_op_is_read_again(self):
        text = "(float[4] x) => (float[4] y) <float c = {2}, float d = {3}> { t = Tanh(x) u = Mul(c, t) v = Tanh(u) y = Mul(d, v) }"  # noqa: E501
        self.assertEqual(self.fuse(self.write(SCALED), "x::Op", text), ["Op", "Op_1"])
        done = self.opmap("convert", self.out, "-o", self.out, "--ops", self.folder / "op.json")
        self.assertIn("Decomposition<Op> 2", done.stdout)
        self.assert_computes({"x": noise(4)}, 3 * np.tanh(2 * np.tanh(noise(4))))


if __name__ == "__main__":
    unittest.main()
