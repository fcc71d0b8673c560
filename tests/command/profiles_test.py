"""Profiles and fallback, from outside."""

import json
import unittest

from harness import CommandCase


class ProfilesTest(CommandCase):
    def profile(self, **members):
        path = self.folder / "npu.json"
        path.write_text(json.dumps({"format": 1, **members}))
        return path

    def test_inspect_names_the_nodes_that_are_slow(self):
        source = self.model("(float[2] a, double[2] b) => (float[2] y, double[2] z) { y = Sin(a) [wide] z = Sin(b) }")
        npu = self.profile(ops={"Sin": {"cost": {"f64": 8}}})
        self.assertIn(
            "slow: Sin on f64 costs 8, for Sin 'wide'\n", self.opmap("inspect", source, "--target", npu).stdout
        )
        [target] = json.loads(self.opmap("inspect", source, "--target", npu, "--json").stdout)["targets"]
        self.assertEqual(target["slow"], [{"op": "Sin", "dtype": "f64", "cost": 8, "nodes": ["Sin 'wide'"]}])

    def test_a_static_target_names_the_sizes_to_fix(self):
        source = self.model("(float[n,2] a, float[?,2] b) => (float[n,2] y, float[?,2] z) { y = Sin(a) z = Sin(b) }")
        words = "convert", source, "-o", self.out, "--target", self.profile(ops=["Sin"], tensors={"static": True})
        self.assertIn("\n  --dim n=1 --input-shape b=1,2\n", self.opmap(*words, status=1).stderr)
        self.assertEqual(self.opmap(*words, "--dim", "n=3", "--input-shape", "b=1,2").stderr, "")

    def test_no_input_of_a_new_loop_is_also_its_output(self):
        source = self.model("(float[n] a) => (float[1] y) { y = ReduceProd(a) }")
        self.opmap("convert", source, "-o", self.out, "--target", "core")
        [body] = [node.attribute[0].g for node in self.result().graph.node if node.op_type == "Loop"]
        self.assertFalse({value.name for value in body.input} & {value.name for value in body.output})


if __name__ == "__main__":
    unittest.main()
