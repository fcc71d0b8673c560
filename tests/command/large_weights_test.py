"""Weights that are rewritten do not stay on the heap."""

import resource
import subprocess
import unittest

import numpy as np
import onnx
from harness import OPMAP
from onnx import TensorProto, numpy_helper
from precision_case import PrecisionCase, distance, normal

LAYERS, WIDTH = 40, 1024  # 160 MB in f32
HEAP = 112 << 20
X = normal(1, WIDTH)
STEPS = {
    "transposed": "t{k} = Transpose(w{k})  m{k} = MatMul(s{k}, t{k})",
    "gemm": "m{k} = Gemm<transB = 1>(s{k}, w{k})",
    "scaled": "p{k} = MatMul(s{k}, w{k})  m{k} = Mul(p{k}, row)",
    "computed": """a{k}, b{k} = Split<axis = 1>(w{k})  c{k} = Concat<axis = 1>(b{k}, a{k})  d{k} = Mul(c{k}, row)
                   e{k} = Transpose(d{k})  m{k} = MatMul(s{k}, e{k})""",
    "sliced": "t{k} = Transpose(w{k})  r{k} = Gather(t{k}, first)  p{k} = MatMul(s{k}, t{k})  m{k} = Add(p{k}, r{k})",
    "convolved": """f{k} = Reshape(w{k}, filters)  i{k} = Reshape(s{k}, image)  c{k} = Conv(i{k}, f{k})
                    m{k} = Flatten(c{k})""",
    "plain": "m{k} = MatMul(s{k}, w{k})",
}


def limit_heap():
    resource.setrlimit(resource.RLIMIT_DATA, (HEAP, HEAP))


class LargeWeights(PrecisionCase):
    def layers(self, kind, lead=0):
        """The weights overlap in their file, which thus stays small. They start `lead` bytes into it."""
        body = " ".join(f"{STEPS[kind].format(k=k)}  s{k + 1} = Add(s{k}, m{k})" for k in range(LAYERS))
        (self.folder / "weights").write_bytes(bytes(lead) + (normal(WIDTH + LAYERS, WIDTH) / 256).tobytes())

        def add_weights(model):
            model.graph.initializer.append(numpy_helper.from_array(1 + normal(WIDTH) / 8, "row"))
            for name, sizes in ("first", [0]), ("filters", [WIDTH, WIDTH, 1, 1]), ("image", [1, WIDTH, 1, 1]):
                model.graph.initializer.append(numpy_helper.from_array(np.array(sizes), name))
            for k in range(LAYERS):
                weight = model.graph.initializer.add(name=f"w{k}", data_type=TensorProto.FLOAT, dims=[WIDTH, WIDTH])
                weight.data_location = TensorProto.EXTERNAL
                place = {"location": "weights", "offset": lead + 4 * k * (WIDTH - 1), "length": 4 * WIDTH * WIDTH}
                for key, value in place.items():
                    weight.external_data.add(key=key, value=str(value))

        self.original = self.model(f"(float[1,{WIDTH}] s0) => (float[1,{WIDTH}] s{LAYERS}) {{ {body} }}", add_weights)

    def in_little_heap(self, *words):
        done = subprocess.run([OPMAP, *words], capture_output=True, text=True, check=False, preexec_fn=limit_heap)
        self.assertEqual(done.returncode, 0, done.stderr)

    def check(self, *words, ops, error=1e-5):
        self.in_little_heap("convert", self.original, "-o", self.out, *words)
        self.assertEqual({node.op_type for node in onnx.load(self.out, load_external_data=False).graph.node}, ops)
        got, expected = (self.in_runtime(model, {"s0": X}) for model in (self.out, self.original))
        self.assertLess(distance(got, expected), error)

    def test_folded_weights(self):
        for kind in ("transposed", "gemm", "scaled", "computed", "sliced"):
            with self.subTest(kind):
                self.layers(kind)
                self.check("--target", "core", ops={"MatMul", "Add"})

    def test_weights_in_blocks(self):
        self.layers("convolved")
        self.in_little_heap("convert", self.original, "-o", self.out, "--layout", "nc1hwc0")
        got, expected = (self.in_runtime(model, {"s0": X}) for model in (self.out, self.original))
        self.assertLess(distance(got, expected), 1e-5)

    def test_inspect(self):
        self.layers("computed")
        self.in_little_heap("inspect", self.original, "--target", "core")

    def test_precisions(self):
        self.layers("transposed")
        layer = {"Gemm"}
        self.check("--precision", "fp16", ops=layer | {"Cast"}, error=5e-3)
        self.check("--precision", "w8", ops=layer | {"DequantizeLinear"}, error=0.02)
        self.check("--precision", "w4", ops=layer | {"DequantizeLinear"}, error=0.2)
        self.check(
            "--precision",
            "int8",
            *self.samples({"s0": X}),
            ops=layer | {"QuantizeLinear", "DequantizeLinear"},
            error=0.2,
        )

    def test_misaligned_weights_are_not_copied_for_good(self):
        self.layers("plain", lead=1)
        self.check("--precision", "bf16", ops={"Gemm", "Cast"}, error=0.02)

    def test_tflite(self):
        self.layers("plain")
        for words, bits in (((), 32), (("--precision", "w4"), 4.5)):
            self.in_little_heap("convert", self.original, "-o", self.folder / "out.tflite", *words)
            size = (self.folder / "out.tflite").stat().st_size
            self.assertAlmostEqual(8 * size / (LAYERS * WIDTH * WIDTH), bits, delta=0.01)

    def test_a_model_in_bf16_becomes_fp16(self):
        bf16 = onnx.helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)
        w = (normal(WIDTH, 64) / 32).astype(bf16)
        self.source(
            f"(float[1,{WIDTH}] x) => (float[1,64] y) {{ a = Cast<to=16>(x)  b = MatMul(a, w)  y = Cast<to=1>(b) }}",
            w=w,
        )
        self.convert("--precision", "fp16")
        self.assertEqual(self.weights["w"].dtype, np.float16)
        self.assertLess(distance(self.in_runtime(self.out, {"x": X}), X @ w.astype(np.float32)), 2e-3)


if __name__ == "__main__":
    unittest.main()
