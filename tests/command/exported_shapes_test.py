"""Transposes, high ranks and dtypes as exporters write them. ONNX Runtime judges the numbers."""

import json
import unittest
from collections import Counter
from typing import ClassVar

import numpy as np
import onnx
import onnxruntime
from harness import CommandCase

RANDOM = np.random.default_rng(0)


def floats(*shape, dtype=np.float32):
    return RANDOM.uniform(-1, 1, shape).astype(dtype)


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def run(path, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options).run(None, feeds)


class ExportCase(CommandCase):
    def convert(self, text, constants, *words, feeds, opset=17, tolerance=1e-5):
        """Holds the result against the model on each of the feeds, and counts its ops."""

        def edit(model):
            model.opset_import[0].version = opset
            for name, value in constants.items():
                model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))

        source = self.model(text, edit)
        self.opmap("convert", source, "-o", self.out, *words)
        for feed in feeds:
            for got, want in zip(run(self.out, feed), run(source, feed), strict=True):
                np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)
        return Counter(node.op_type for node in nodes_of(self.result().graph))

    def profile(self, **entries):
        path = self.folder / "profile.json"
        path.write_text(json.dumps({"format": 1, "extends": "onnx", **entries}))
        return "--target", path

    def assert_between_pairs(self, *ops):
        nodes = self.result().graph.node
        makers = {node.output[0]: node.op_type for node in nodes}
        for node in (node for node in nodes if node.op_type in ops):
            readers = {other.op_type for other in nodes if node.output[0] in other.input}
            self.assertEqual((makers[node.input[0]], readers), ("DequantizeLinear", {"QuantizeLinear"}), node)


def conv(y, x, w="w"):
    """A Conv as tf2onnx writes it."""
    return f"""{y}_in = Transpose<perm=[0,3,1,2]>({x}) {y}_out = Conv({y}_in, {w})
               {y} = Transpose<perm=[0,2,3,1]>({y}_out) """


def pair(y, x):
    return f"{y}_q = QuantizeLinear({x}, scale, zero) {y} = DequantizeLinear({y}_q, scale, zero) "


PAIR = {"scale": np.float32(0.05), "zero": np.uint8(120)}


class Transposes(ExportCase):
    def test_they_cancel_between_convolutions(self):
        constants = {"w": floats(4, 4, 1, 1), "c": floats(4), "pads": [0, 1, 0, 0, 0, 2, 1, 0], **PAIR}
        constants |= {"bytes": np.arange(4, dtype=np.uint8), "squeezed": [-1, 1, 1, 4]}
        for between in [
            "b = Elu(a)",
            "b = PRelu(a, c)",
            "e = Elu(a)" + conv("f", "e") + "b = Add(f, e)",
            "e = Elu(a) b = Concat<axis=1>(a, e)",
            'b = Pad<mode="reflect">(a, pads)',
            "m = ReduceMean<axes=[1,2]>(a)" + conv("e", "m") + "s = Sigmoid(e) b = Mul(a, s)",
            "m = ReduceMean<axes=[1,2], keepdims=0>(a) r = Reshape(m, squeezed) s = Sigmoid(r) b = Mul(a, s)",
            "b = Softmax(a)",
            pair("e", "a") + "d = DequantizeLinear(bytes, scale, zero) f = Add(e, d)" + pair("b", "f"),
        ]:
            with self.subTest(between):
                body = conv("a", "x") + between + conv("y", "b")
                text = f"(float[N,5,6,4] x) => (float[N,H,W,4] y) {{ {body} }}"
                ops = self.convert(text, constants, feeds=[{"x": floats(2, 5, 6, 4)}])
                self.assertEqual(ops["Transpose"], 2)

    def test_a_normalization_stays_on_the_last_axis(self):
        text = """(float[1,4,6] x) => (float[1,4,6] y) { t = Transpose<perm=[0,2,1]>(x)
            m = ReduceMean<axes=[-1]>(t) d = Sub(t, m) s = Mul(d, d) v = ReduceMean<axes=[-1]>(s)
            r = Sqrt(v) n = Div(d, r) y = Transpose<perm=[0,2,1]>(n) }"""
        self.convert(text, {}, feeds=[{"x": floats(1, 4, 6)}], opset=13)
        means = [node for node in self.result().graph.node if node.op_type == "ReduceMean"]
        self.assertEqual([list(node.attribute[0].ints) for node in means], [[2], [2]])

    def test_they_cancel_around_images_of_one_row(self):
        def layer(y, x):
            return f"{y}_4 = Unsqueeze({x}, one)" + conv(f"{y}_c", f"{y}_4") + f"{y} = Squeeze({y}_c, one) "

        text = f"(float[N,L,4] x) => (float[N,L,4] y) {{ {layer('a', 'x')} b = Elu(a) {layer('y', 'b')} }}"
        ops = self.convert(text, {"w": floats(4, 4, 1, 1), "one": [1]}, feeds=[{"x": floats(2, 5, 4)}])
        self.assertEqual(ops["Transpose"], 2)

    def test_a_scale_that_keeps_the_size_stays_on_the_image(self):
        text = """(float[1,6,5,4] x) => (float[1,6,5,8] y) { a = Transpose<perm=[0,2,1,3]>(x)
            b = Resize<mode="linear">(a, , scales) y = Transpose<perm=[0,2,1,3]>(b) }"""
        self.convert(text, {"scales": np.float32([1, 1, 1.1, 2])}, feeds=[{"x": floats(1, 6, 5, 4)}])

    def test_nothing_moves_for_more_nodes_or_elements(self):
        for text in [
            """(float[9,9,2] x) => (float[2,1,9] y, float[2,9,1] z) {
                t = Transpose<perm=[2,0,1]>(x) y = ReduceMax<axes=[1]>(t) z = ReduceMax<axes=[2]>(t) }""",
            """(float[9,1,2] x, float[1,9,2] v) => (float[2,9,9] y) {
                t = Transpose<perm=[2,0,1]>(x) u = Transpose<perm=[2,0,1]>(v) y = Add(t, u) }""",
        ]:
            with self.subTest(text):
                self.convert(text, {}, feeds=[])
                self.assertEqual(self.result().graph.node[0].op_type, "Transpose")


class DenseWeights(ExportCase):
    CONSTANTS: ClassVar = {
        "w": floats(4, 4, 1, 1),
        "rows": floats(24, 5),
        "columns": floats(5, 24),
        "flat": [-1, 24],
        "bytes": RANDOM.integers(-99, 99, (24, 5), np.int8),
        "five": np.linspace(0.01, 0.02, 5, dtype=np.float32),
        "many": np.linspace(0.01, 0.02, 24, dtype=np.float32),
        **PAIR,
    }
    HEADS = (
        "f = Flatten(a) y = Gemm<transB=1>(f, columns, five)",
        "e = Elu(a) f = Reshape(e, flat) y = MatMul(f, rows)",
        "f = Flatten(a) p = MatMul(f, rows) q = Gemm<transB=1>(f, columns) y = Mul(p, q)",
        pair("e", "a") + "f = Flatten(e)" + pair("g", "f") + "d = DequantizeLinear(bytes, five) y = MatMul(g, d)",
    )

    def transposes(self, shape, body, *words):
        text = f"(float[N,{','.join(map(str, shape))}] x) => (float[N,5] y) {{ {body} }}"
        return self.convert(text, self.CONSTANTS, *words, feeds=[{"x": floats(3, *shape)}])["Transpose"]

    def test_the_last_transpose_goes_into_them(self):
        for head in self.HEADS:
            with self.subTest(head):
                self.assertEqual(self.transposes((2, 3, 4), conv("a", "x") + head), 1)
                self.assertEqual(self.transposes((4, 2, 3), "a = Conv(x, w)" + head, "--layout", "nhwc"), 1)
                self.assertEqual(self.transposes((4, 2, 3), "a = Transpose<perm=[0,1,3,2]>(x)" + head), 0)

    def test_it_stays_where_they_cannot_take_the_order(self):
        for body in [
            """a = Transpose<perm=[0,2,3,1]>(x) f = Flatten(a)
               d = DequantizeLinear<axis=0>(bytes, many) y = MatMul(f, d)""",
            "a = Transpose<perm=[1,0,2,3]>(x) f = Reshape(a, flat) y = MatMul(f, rows)",
        ]:
            with self.subTest(body):
                self.assertEqual(self.transposes((4, 2, 3), body), 1)


class HighRanks(ExportCase):
    SIZES = """s = Shape(x) n = Gather(s, zero) h = Gather(s, one) w = Gather(s, two)
               rows = Div(h, two) columns = Div(w, two)
               six = Concat<axis=0>(n, rows, two, columns, two, three)
               r = Reshape(x, six) t = Transpose<perm=[0,1,3,2,4,5]>(r) """
    NUMBERS: ClassVar = {"zero": [0], "one": [1], "two": [2], "three": [3], "windows": [-1, 4, 3]}

    def test_windows_at_dynamic_sizes(self):
        reverse = """p = Reshape(t, windows) e = Tanh(p) back = Concat<axis=0>(n, rows, columns, two, two, three)
                     b = Reshape(e, back) u = Transpose<perm=[0,1,3,2,4,5]>(b) y = Reshape(u, s)"""
        shapes = [(1, 2, 2, 3), (2, 4, 6, 3), (0, 4, 2, 3)]
        for opset in (11, 13, 17):
            for result, tail, more in [
                ("A,4,3", "y = Reshape(t, windows)", [(1, 0, 4, 3), (0, 1, 1, 3)]),
                ("A,B,C,3", reverse, []),
            ]:
                with self.subTest(opset=opset, tail=tail):
                    text = f"(float[N,H,W,3] x) => (float[{result}] y) {{ {self.SIZES} {tail} }}"
                    feeds = [{"x": floats(*shape)} for shape in shapes + more]
                    self.convert(text, self.NUMBERS, "--target", "npu", feeds=feeds, opset=opset)

    def test_a_target_that_only_the_run_tells(self):
        text = """(float[A,B] x, int64[5] s) => (float[C] y) {
            r = Reshape(x, s) t = Transpose<perm=[0,2,1,4,3]>(r) y = Reshape(t, all) }"""
        targets = [[2, 3, 2, 2, 2], [0, 2, -1, 3, 2], [-1, 0, 1, 2, 1]]
        feeds = [{"x": floats(4, 12), "s": np.array(target)} for target in targets]
        self.convert(text, {"all": [-1]}, "--target", "npu", feeds=feeds)

    def test_pixel_unshuffle_as_pytorch_writes_it(self):
        text = """(float[N,2,H,W] x) => (float[N,8,A,B] y) { u = Unsqueeze(x, three) a = Reshape(u, rows)
            b = Reshape(a, columns) t = Transpose<perm=[0,1,3,5,2,4]>(b) c = Reshape(t, merged)
            y = Squeeze(c, ones) }"""
        constants = {"three": [3], "rows": [0, 0, -1, 2, 0], "columns": [0, 0, 0, 0, -1, 2], "ones": [2, 3]}
        constants["merged"] = [0, -1, 1, 1, 0, 0]
        self.convert(text, constants, "--target", "npu", feeds=[{"x": floats(3, 2, 4, 6)}])

    def test_pairs_stay_around_the_lowered_nodes(self):
        constants = {"six": [2, 2, 2, 3, 2, 3], "windows": [12, 4, 3], **PAIR}
        for middle in ["Transpose<perm=[0,1,3,2,4,5]>(b)", "Transpose<perm=[5,3,1,4,2,0]>(b)", "Add(b, b)"]:
            with self.subTest(middle):
                body = f"""{pair("a", "x")} r = Reshape(a, six) {pair("b", "r")} t = {middle} {pair("c", "t")}
                           o = Reshape(c, windows) {pair("y", "o")}"""
                text = f"(float[2,4,6,3] x) => (float[12,4,3] y) {{ {body} }}"
                self.convert(text, constants, "--target", "npu", feeds=[{"x": floats(2, 4, 6, 3)}], tolerance=0)
                self.assert_between_pairs("Reshape", "Transpose", "Add")

    def test_pairs_along_an_axis(self):
        text = """(float[4,18] x) => (float[4,18] y) { r = Reshape(x, five) q = QuantizeLinear<axis=3>(r, scales, zeros)
            d = DequantizeLinear<axis=3>(q, scales, zeros) y = Reshape(d, two) }"""
        constants = {"five": [2, 2, 3, 3, 2], "two": [4, 18], "scales": np.float32([0.1, 0.2, 0.4])}
        constants["zeros"] = np.int8([0, 1, 2])
        ops = self.convert(text, constants, "--target", "npu", feeds=[{"x": floats(4, 18)}], tolerance=0)
        self.assertEqual(ops["QuantizeLinear"], 1)


class HalfFloats(ExportCase):
    CONSTANTS: ClassVar = {"w": floats(4, 4, dtype=np.float16), "three": 3}
    BODIES = (
        "p = MatMul(h, w) r = Relu(p) t = Transpose(r) g = Softmax(t)",
        "p = MatMul(h, w) u = Cast<to=1>(p) e = Exp(u) d = Cast<to=10>(e) g = Add(d, p)",
        "s = Shape(h) c = ConstantOfShape<value=float16[1] {15360}>(s) g = Add(h, c)",
        """g = If(flag) <then_branch = yes () => (float16[N,4] a) { a = MatMul(h, w) },
                         else_branch = no () => (float16[N,4] b) { b = Tanh(h) }>""",
        """g = Loop(three, flag, h) <body = step (int64 i, bool go, float16[N,4] a) => (bool on, float16[N,4] b) {
               on = Identity(go) p = MatMul(a, w) b = Tanh(p) }>""",
    )

    def casts(self, text, *words, dtype=np.float32):
        target = self.profile(tensors={"dtypes": ["f32", "i64", "i32", "bool"]})
        feeds = [{"x": floats(3, 4, dtype=dtype), "flag": np.array(flag)} for flag in (True, False)]
        return self.convert(text, self.CONSTANTS, *target, *words, feeds=feeds, tolerance=1e-2)["Cast"]

    def test_none_remains_inside(self):
        for body in self.BODIES:
            with self.subTest(body):
                text = f"(float[N,4] x, bool flag) => (float[A,B] y) {{ h = Cast<to=10>(x) {body} y = Cast<to=1>(g) }}"
                self.assertEqual(self.casts(text, "--verify"), 0)

    def test_the_interface_changes_only_if_asked(self):
        text = "(float16[N,4] x, bool flag) => (float16[N,4] y) { p = MatMul(x, w) y = Add(p, x) }"
        self.assertEqual(self.casts(text, dtype=np.float16), 2)
        words = "--target", self.folder / "profile.json", "--io-type", "x=f32", "--io-type", "y=f32"
        self.opmap("convert", self.folder / "in.onnx", "-o", self.out, *words)
        self.assertEqual([node.op_type for node in self.result().graph.node].count("Cast"), 0)

    def test_bfloat16(self):
        text = "(float[4] x) => (float[4] y) { h = Cast<to=16>(x) e = Mul(h, h) g = Add(e, h) y = Cast<to=1>(g) }"
        ops = self.convert(text, {}, *self.profile(tensors={"dtypes": ["f32", "f16"]}), feeds=[])
        self.assertEqual(ops, {"Mul": 1, "Add": 1})

    def test_casts_alone_still_round(self):
        text = "(float[N,4] x, bool flag) => (float[N,4] y) { h = Cast<to=10>(x) y = Cast<to=1>(h) }"
        self.assertEqual(self.casts(text), 2)


class Sizes(ExportCase):
    CONSTANTS: ClassVar = {"zero": 0, "one": 1, "two": 2, "four": 4, "last": [1]}
    GRID = "s = Shape(x) h = Gather(s, one) w = Gather(s, two) r = Range(zero, w, one) "

    def target(self):
        return self.profile(ops={"Range Mod Add Sub Mul Div CumSum Neg": {"dtypes": ["f32", "i32"]}})

    def test_they_are_computed_in_int32(self):
        for body in [
            "c = Mod(r, four)",
            "d = Div(r, two) c = Mul(d, two)",
            "d = Range(zero, h, one) e = Unsqueeze(d, last) c = Sub(e, r)",
            "d = Add(w, four) c = Range(four, d, one)",
            "d = Range(w, zero, minus) c = Sub(d, one)",
        ]:
            with self.subTest(body):
                text = f"(float[3,H,W] x) => (float[3,H,W] y) {{ {self.GRID} {body} f = Cast<to=1>(c) y = Add(x, f) }}"
                feeds = [{"x": floats(3, 2, width)} for width in (0, 1, 7)]
                self.convert(text, {**self.CONSTANTS, "minus": -1}, *self.target(), feeds=feeds)

    def test_what_may_not_fit_is_refused(self):
        text = """(float[3,H,W] x) => (int64[W] y) <int64 zero = {0}, int64 one = {1}, int64 two = {2}> {"""
        source = self.model(f"{text} {self.GRID} y = Mul(r, r) }}")
        self.assertIn("Mul", self.opmap("convert", source, "-o", self.out, *self.target(), status=1).stderr)


if __name__ == "__main__":
    unittest.main()
