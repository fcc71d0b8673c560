"""Calibration data and --inputs, as people save them"""

import unittest

import numpy as np
from precision_case import PrecisionCase, normal

INT8 = ("--precision", "int8", "--calibration")
W = normal(8, 8, seed=1)
STACK = normal(6, 2, 8) * np.arange(1, 7, dtype=np.float32).reshape(6, 1, 1)


class Samples(PrecisionCase):
    def setUp(self):
        super().setUp()
        self.source("(float[2,8] x) => (float[2,8] y) { y = MatMul(x, w) }", w=W)

    def saved(self, name, *arrays, **named):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        (np.save if name.endswith(".npy") else np.savez_compressed)(path, *arrays, **named)
        return path

    def converted(self, samples, *words):
        self.convert(*INT8, samples, *words)
        return self.out.read_bytes()

    def test_every_form_gives_the_same_model(self):
        expected = self.converted(self.samples(*({"x": x} for x in STACK))[1])
        for k, x in enumerate(STACK):
            self.saved(f"arrays/{k}.npy", x)
            self.saved(f"archives/{k}.npz", x=x)
        for path in [
            self.folder / "arrays",
            self.folder / "archives",
            self.saved("stack.npy", STACK),
            self.saved("doubles.npy", STACK.astype(np.float64)),
            self.saved("rows.npy", np.asfortranarray(STACK.reshape(12, 8))),
            self.saved("named.npz", x=STACK),
            self.saved("unnamed.npz", STACK),
            self.saved("one/x.npy", STACK).parent,
        ]:
            with self.subTest(path.name):
                self.assertEqual(self.converted(path), expected)

    def test_a_message_names_the_file_and_the_cause(self):
        spoiled = STACK.copy()
        spoiled[4, 0, 0] = np.nan
        cut = self.saved("cut.npz", x=STACK)
        cut.write_bytes(cut.read_bytes()[:-40])
        for path, words in [
            (self.saved("nan.npy", spoiled), "nan.npy[4]' has a NaN for the input 'x'"),
            (
                self.saved("pixels.npy", STACK.astype(np.uint8)),
                "pixels.npy': it has u8 for the input 'x', which is f32",
            ),
            (self.saved("huge.npy", STACK.astype(np.float64) * 1e60), "do not fit f32"),
            (self.saved("odd.npy", STACK.reshape(12, 8)[:5]), "odd.npy': it has the shape [5,8]"),
            (self.saved("none.npy", STACK[:0]), "it has no sample"),
            (self.saved("labelled.npz", x=STACK, labels=np.arange(6)), "the array 'labels' of"),
            (cut, "cut.npz' cannot be opened"),
        ]:
            with self.subTest(path.name):
                self.assertIn(words, self.refusal(*INT8, path, status=2))

    def test_what_is_not_read_is_named(self):
        folder = self.saved("samples/0.npy", STACK[0]).parent
        (folder / "photo.jpg").touch()
        (folder / "._0.npy").touch()
        said = self.opmap("convert", self.original, "-o", self.out, *INT8, folder, "--verify").stderr
        self.assertEqual(said.count("no input is read from '._0.npy', 'photo.jpg'"), 1)

    def test_an_input_that_is_not_stacked_serves_all_sets(self):
        self.source("(float[2,8] x, float gain) => (float[2,8] y) { a = MatMul(x, w)  y = Mul(a, gain) }", w=W)
        self.converted(self.saved("both.npz", x=STACK, gain=2.0))
        self.assertEqual(self.measured(), [(1, True, False), (5, False, False)])
        self.assertIn("3 samples", self.refusal(*INT8, self.saved("both.npz", x=STACK, gain=np.ones(3)), status=2))
        self.assertIn("holds one array", self.refusal(*INT8, self.saved("x.npy", STACK), status=2))

    def test_they_fit_the_source_model(self):
        text = "(float[1,2,3,8] x, int64[1] at, int64 rate) => (float[1,1,3,8] y)"
        self.source(text + "{ g = Gather<axis=1>(x, at)  r = Cast<to=1>(rate)  s = Mul(g, r)  y = MatMul(s, w) }", w=W)
        words = ["--io-layout", "x=nhwc", "--io-type", "at=int32", "--input-value", "rate=2", "--verify"]
        feeds = {"x": normal(1, 2, 3, 8), "at": np.array([1])}
        for rate in {}, {"rate": np.array(2)}:
            self.converted(self.saved("set.npz", **feeds, **rate), *words)
            self.assertEqual([each.name for each in self.result().graph.input], ["x", "at"])
        said = self.refusal(*INT8, self.saved("set.npz", **feeds, rate=3), *words, status=2)
        self.assertIn("another value for 'rate'", said)
        said = self.refusal(*INT8, self.saved("set.npz", **feeds), *words, "--input-range", "at=0:0", status=2)
        self.assertIn("outside its --input-range", said)


if __name__ == "__main__":
    unittest.main()
