"""The profiles of TVM, OpenVINO and TensorRT keep from each engine what it cannot take. ONNX Runtime is the judge."""

import json
import unittest

import numpy as np
import onnx
import onnxruntime
from harness import CommandCase

SQUEEZE_IF_ONE = """(float[2,n] x) => (float[] y) <int64[1] last = {1}> {
    size = Shape<start = 1>(x)
    is_one = Equal(size, last)
    v = If<then_branch = a () => (float[] p) { p = Squeeze(x, last) },
           else_branch = b () => (float[] q) { q = Identity(x) }>(is_one)
    y = Relu(v) }"""


def resize(mode, scales):
    return f"""(float[2,2,4,6] x) => (float[a,b,c,d] y) <float[4] s = {{{scales}}}> {{
        y = Resize<mode = "{mode}">(x, , s) }}"""


def nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes(attribute.g)


class EngineProfiles(CommandCase):
    def convert(self, text, target, *options):
        """The ops of the result, which must give the model's numbers."""
        source = self.model(text, lambda model: model.opset_import.pop())
        self.opmap("convert", source, "-o", self.out, "--target", target, *options)
        generator, feeds = np.random.default_rng(0), {}
        for value in onnx.load(self.out).graph.input:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            shape = [size.dim_value for size in value.type.tensor_type.shape.dim]
            feeds[value.name] = generator.uniform(0, 255 if dtype == np.uint8 else 600, shape).astype(dtype)
        got, want = (onnxruntime.InferenceSession(path).run(None, feeds) for path in (self.out, source))
        for ours, theirs in zip(got, want, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-3, strict=True)
        return [node.op_type for node in nodes(onnx.load(self.out).graph)]

    def test_resize(self):
        for target, mode, scales, stays in [
            ("tvm", "linear", "1, 1, 2, 0.5", True),
            ("tvm", "linear", "1, 1, 1.7, 1", False),
            ("tvm", "nearest", "1, 2, 2, 2", False),
            ("tensorrt", "cubic", "1, 1, 2, 2", True),
            ("tensorrt", "nearest", "2, 1, 2, 2", True),
            ("tensorrt", "linear", "2, 1, 1, 1", False),
        ]:
            with self.subTest(target=target, mode=mode, scales=scales):
                source = self.model(resize(mode, scales))
                self.opmap("convert", source, "-o", self.out, "--target", target, "--verify")
                self.assertEqual("Resize" in [node.op_type for node in self.result().graph.node], stays)

    def test_tvm_gets_layer_norms_only_with_full_weights_and_outside_branches(self):
        head = "(float[2,4,4] x, float[4] w, bool c) => (float[2,4,4] y)"
        self.assertIn("LayerNormalization", self.convert(head + "{ y = LayerNormalization(x, w) }", "tvm"))
        for body in [
            "y = LayerNormalization<axis = 1>(x, w)",
            """y = If<then_branch = a () => (float[2,4,4] p) { p = LayerNormalization(x, w) },
                      else_branch = b () => (float[2,4,4] q) { q = Neg(x) }>(c)""",
        ]:
            self.assertNotIn("LayerNormalization", self.convert(f"{head} {{ {body} }}", "tvm"))

    def test_tvm_gets_no_sum_of_nothing(self):
        text = "(float[2,0] x, float[0,3] w) => (float[2,3] y) { y = MatMul(x, w) }"
        done = self.opmap("convert", self.model(text), "-o", self.out, "--target", "tvm", status=1)
        self.assertIn("a size of 0", done.stderr)

    def test_tvm_gets_no_empty_output(self):
        source = self.model("(float[2,0] x) => (float[2,0] y) { y = Neg(x) }")
        self.assertIn(
            "no empty outputs", self.opmap("convert", source, "-o", self.out, "--target", "tvm", status=1).stderr
        )

    def test_tvm_keeps_quantization(self):
        text = "(float[4] x) => (uint8[4] y) <float s = {3}> { y = QuantizeLinear(x, s) }"
        self.assertEqual(self.convert(text, "tvm"), ["QuantizeLinear"])

    def test_openvino_needs_ranks(self):
        done = self.opmap("convert", self.model(SQUEEZE_IF_ONE), "-o", self.out, "--target", "openvino", status=1)
        self.assertIn("the rank of each tensor must be known", done.stderr)
        self.assertIn("\n  --dim n=9\n", done.stderr)
        self.assertNotIn("If", self.convert(SQUEEZE_IF_ONE, "openvino", "--dim", "n=1"))

    def test_tensorrt_has_uint8_only_at_the_ends(self):
        for text in [
            "(uint8[2,3] x) => (float[3,2] y) { t = Transpose(x) y = Cast<to = 1>(t) }",
            "(int32[8] x) => (float[8] y, uint8[8] u) { u = Cast<to = 2>(x) y = Cast<to = 1>(u) }",
            "(uint8[8] x) => (uint8[8] y) { s = Add(x, x) y = Div(s, x) }",
        ]:
            with self.subTest(text):
                self.convert(text, "tensorrt")
                graph = onnx.shape_inference.infer_shapes(self.result()).graph
                values = [*graph.value_info, *graph.output]
                computed = {
                    value.name for value in values if value.type.tensor_type.elem_type == onnx.TensorProto.UINT8
                }
                self.assertFalse(computed & {name for node in graph.node for name in node.input})

    def test_what_the_parser_of_tensorrt_rejects(self):
        pair = "(float[3,3] x) => (float[3,3] y)"
        for op, text in [
            ("Einsum", pair + '{ y = Einsum<equation = "Ij,jK->IK">(x, x) }'),
            ("LpPool", "(float[1,1,3,3] x) => (float[1,1,2,2] y) { y = LpPool<p = 3, kernel_shape = [2, 2]>(x) }"),
            (
                "BatchNormalization",
                """(float[4,3] x, float[3] w, float[3] m, float[3] v) => (float[4,3] y) {
                    y, a, b = BatchNormalization<training_mode = 1>(x, w, w, m, v) }""",
            ),
        ]:
            with self.subTest(op):
                self.assertNotIn(op, self.convert(text, "tensorrt"))

    def test_a_profile_may_have_no_quirks(self):
        profile = self.folder / "plain.json"
        profile.write_text(json.dumps({"format": 1, "quirks": [], "ops": ["Neg"]}))
        self.assertEqual(self.convert("(float[2] x) => (float[2] y) { y = Neg(x) }", profile), ["Neg"])


if __name__ == "__main__":
    unittest.main()
