"""Each cap stops what it should with a message that names its option, and the option raises it."""

import resource
import subprocess
import unittest

import numpy as np
import onnx
from harness import OPMAP, CommandCase
from onnx import helper, numpy_helper

HEAD = '<ir_version: 10, opset_import: ["": 18, "my": 1]>'
FUNCTION = '<domain: "my", opset_import: ["": 18, "my": 1]>'


class Caps(CommandCase):
    def write(self, body, functions="", edit=lambda model: None):
        model = onnx.parser.parse_model(f"{HEAD} main (float[2] x) => (float[?] y) {{ {body} }} {functions}")
        edit(model)
        onnx.save(model, self.folder / "model.onnx")
        return self.folder / "model.onnx"

    def check(self, words, option, too_little, enough):
        self.assertIn(f"raise that with {option}.", self.opmap(*words, *too_little, status=1).stderr)
        self.opmap(*words, option, enough)

    def calls(self, depth):
        chain = "".join(f"{FUNCTION} F{k + 1} (a) => (b) {{ b = my.F{k}(a) }}" for k in range(depth))
        return self.write(f"y = my.F{depth}(x)", f"{FUNCTION} F0 (a) => (b) {{ b = Neg(a) }} {chain}")

    def test_nesting(self):
        words = ["convert", self.calls(999), "-o", self.out]
        self.check(words, "--max-nesting", [], "1000")
        self.opmap(*words, "--max-nesting", "1001", status=2)

    def test_inlined_nodes(self):
        words = ["convert", self.calls(20), "-o", self.out]
        self.check(words, "--max-inlined-nodes", ["--max-inlined-nodes", "10"], "100")

    def test_sparse_bytes(self):
        def add_sparse(model):
            values, where = numpy_helper.from_array(np.ones(1, "f4"), "w"), numpy_helper.from_array(np.array([7]))
            model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, where, [1000]))

        words = ["convert", self.write("y = Concat<axis = 0>(x, w)", edit=add_sparse), "-o", self.out]
        self.check(words, "--max-sparse-bytes", ["--max-sparse-bytes", "3KB"], "4KB")

    def test_folding_growth(self):
        model = self.write("n = Constant<value_ints = [100000]>() c = ConstantOfShape(n) y = Concat<axis = 0>(x, c)")
        for growth, ops in ([], ["ConstantOfShape", "Concat"]), (["--max-folding-growth", "1MB"], ["Concat"]):
            self.opmap("convert", model, "-o", self.out, *growth)
            self.assertEqual([node.op_type for node in onnx.load(self.out).graph.node], ops)

    def test_memory_and_trips(self):
        model = self.write("""n = Constant<value_int = 50>() y = Loop(n, "", x) <body =
            step (int64 k, bool go, float[2] a) => (bool on, float[2] b) { on = Identity(go) b = Sin(a) }>""")
        for words in ["run", model], ["verify", model, model], ["convert", model, "-o", self.out, "--verify"]:
            with self.subTest(words[0]):
                self.check(words, "--max-loop-trips", ["--max-loop-trips", "49"], "50")
                self.check(words, "--max-memory", ["--max-memory", "4"], "1MB")

    def test_a_full_disk_leaves_the_old_result(self):
        self.out.write_text("old")
        done = subprocess.run(
            [OPMAP, "convert", self.calls(1), "-o", self.out],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)),
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual((done.returncode, self.out.read_text()), (2, "old"))
        self.assertIn("File too large", done.stderr)


if __name__ == "__main__":
    unittest.main()
