"""A decoder with a cache of fixed length."""

import unittest

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from litert_case import MODES, LiteRtCase, open_session
from precision_case import normal

DECODER = """(int64[b,n] ids, int64[b,total] seen, int64[b,n] places, float[b,m,64] memory) =>
    (float[b,n,64] y, float[b,total,64] longer)
    <int64[1] one = {1}, int64[1] two = {2}, int64 step = {1}, int64 none = {0}> {
    words = Gather(table, ids)  width = Shape<start=1>(seen)  all = Squeeze(width)  keys = Range(none, all, step)
    before = Shape<start=1, end=2>(memory)  first = Squeeze(before)  queries = Range(first, all, step)
    turn = Gather(table, PLACES)  x = Add(words, turn)  rows = MatMul(x, w)
    same = Concat<axis=1>(memory)  longer = Concat<axis=1>(same, rows)
    column = Unsqueeze(queries, one)  earlier = LessOrEqual(keys, column)
    shown = Cast<to=9>(seen)  row = Unsqueeze(shown, one)  visible = And(earlier, row)
    t = Transpose<perm=[0,2,1]>(longer)  scores = MatMul(x, t)  masked = Where(visible, scores, lowest)
    p = Softmax(masked)  y = MatMul(p, longer) }"""
WEIGHTS = {"table": normal(16, 64) / 4, "w": normal(64, 64, seed=1) / 8, "lowest": np.float32(-1e30)}
IDS = np.array([[3, 1, 4, 1, 5, 9, 2]])


class Cache(LiteRtCase):
    def test_a_padded_prompt_and_steps_give_what_one_run_does(self):
        self.source(DECODER.replace("PLACES", "places"), **WEIGHTS)
        self.opmap("convert", self.original, "-o", self.out, "--cache-length", 8, "--prompt-length", 4, "--verify")
        self.assertIn("DYNAMIC_UPDATE_SLICE", self.builtins())
        self.assertLess(self.out.stat().st_size, 2 * WEIGHTS["w"].nbytes)
        feeds = {"ids": IDS, "seen": np.ones_like(IDS), "places": np.arange(7)[None]}
        expected = open_session(self.original).run(["y"], feeds | {"memory": np.zeros([1, 0, 64], np.float32)})[0]
        for mode in MODES:
            interpreter = Interpreter(str(self.out), experimental_op_resolver_type=mode)
            memory = normal(1, 8, 64)
            for name, start, length, real in [("prefill", 0, 4, 3), *(("decode", k, 1, 1) for k in range(3, 7))]:
                ids = IDS[:, start : start + length] * (np.arange(length) < real)
                places = np.arange(start, start + length)[None]
                run = interpreter.get_signature_runner(name)
                results = run(ids=ids, places=places, memory=memory, cache_position=np.int32([start]))
                memory = results["longer"]
                np.testing.assert_allclose(results["y"][:, :real], expected[:, start : start + real], atol=1e-5)

    def test_what_it_would_change_is_refused(self):
        for text, words in [
            (DECODER.replace("PLACES", "queries"), "must take its positions as an input"),
            (
                "(float[b,n] x, float[b,m] past) => (float[b,k] y) { y = Concat<axis=1>(past, x) }",
                "one input that masks",
            ),
            ("(float[b,n] x) => (float[b,n] y) { y = Relu(x) }", "has no cache"),
        ]:
            self.source(text, **WEIGHTS)
            self.assertIn(words, self.refusal("--cache-length", 8))


if __name__ == "__main__":
    unittest.main()
