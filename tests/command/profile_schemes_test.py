"""The keys `quantization` and `quantized` of a profile, as people write them."""

import json
import unittest

from harness import CommandCase


class Schemes(CommandCase):
    def read(self, kernel, status=0, name="engine.json", **keys):
        profile = self.folder / name
        profile.write_text(json.dumps({"format": 1, "ops": {"Sigmoid": {"quantized": kernel}}, **keys}))
        return self.opmap("targets", profile, status=status).stderr

    def test_a_zero_point_must_fit_the_activations_in_any_spelling(self):
        for dtype, fitting, beyond in ("INT8", -128, 128), ("uint8", 255, -1):
            scheme = {"activations": dtype}
            self.read({"scale": 0.5, "zero_point": fitting}, quantization=scheme)
            message = self.read({"scale": 0.5, "zero_point": beyond}, quantization=scheme, status=2)
            self.assertIn(f"the zero_point {beyond} of Sigmoid does not fit", message)

    def test_a_kernel_needs_a_scheme_which_an_heir_may_give(self):
        self.assertIn('it needs "quantization"', self.read("free", name="base.json", status=2))
        self.read("free", extends="base.json", quantization={})

    def test_the_wrong_value_is_named(self):
        self.assertIn('scale: expected a positive scale, not "n/a"', self.read({"scale": "n/a"}, status=2))
        self.assertIn('expected i8 or u8, not "int16"', self.read("free", quantization={"weights": "int16"}, status=2))


if __name__ == "__main__":
    unittest.main()
