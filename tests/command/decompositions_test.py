"""Routes in whole conversions, with ONNX Runtime as the judge."""

import itertools
import json
import unittest

import numpy as np
import onnxruntime
from harness import CommandCase

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def run(path, **inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options).run(None, inputs)


def at_opset(version):
    return lambda model: setattr(model.opset_import[0], "version", version)


class Routes(CommandCase):
    def convert(self, source, *words, status=0):
        return self.opmap("convert", source, "-o", self.out, *words, status=status)

    def core_with(self, **ops):
        path = self.folder / "profile.json"
        path.write_text(json.dumps({"format": 1, "extends": "core", "ops": ops}))
        return path

    def assert_same(self, source, **inputs):
        for after, before in zip(run(self.out, **inputs), run(source, **inputs), strict=True):
            np.testing.assert_allclose(after, before, rtol=1e-5, strict=True)

    def test_all_64_bits_survive_a_sum(self):
        source = self.model("(int64[64] x, int64[64] u) => (int64[64] y) { y = BitwiseXor(x, u) }", at_opset(18))
        self.convert(source, "--target", "core")
        x, u = RANDOM.integers(-(2**63), 2**63, (2, 64))
        np.testing.assert_array_equal(run(self.out, x=x, u=u)[0], x ^ u)

    def test_empty_tensors_before_opset_14(self):
        source = self.model("(float[n,m] x, int64[2] r) => (float[a,b] y) { y = Tile(x, r) }")
        for opset in 9, 13:
            self.convert(source, "--target", "core", "--opset", opset)
            for n, m, times in itertools.product((0, 2), (0, 3), (0, 2)):
                self.assert_same(source, x=floats(n, m), r=np.array([2, times]))

        source = self.model(
            "(float[b,n,4] boxes, float[b,2,n] scores, float[1] least) => (int64[k,3] y)"
            " <int64[1] most = {3}, float[1] overlap = {0.5}>"
            " { y = NonMaxSuppression(boxes, scores, most, overlap, least) }"
        )
        self.convert(source, "--target", "core", "--opset", 13)
        for count, least in (5, 0), (5, 99), (0, 0):
            self.assert_same(source, boxes=floats(2, count, 4), scores=floats(2, 2, count), least=np.float32([least]))

    def test_reductions_over_computed_axes(self):
        for op, keep in itertools.product(("Min", "Prod", "Mean"), (0, 1)):
            shape = "a,b,c" if keep else "a"
            source = self.model(
                f"(float[n,3,m] x, int64[2] axes) => (float[{shape}] y) {{ y = Reduce{op}<keepdims={keep}>(x, axes) }}",
                at_opset(18),
            )
            self.convert(source, "--target", "core", "--opset", 12)
            for axes in [0, 1], [-1, 0]:
                self.assert_same(source, x=floats(2, 3, 4), axes=np.array(axes))

    def test_a_count_stays_whole(self):
        source = self.model(
            "(float[1,1,8,8] x) => (int32[1,1,2,2] y)"
            " { mean = AveragePool<kernel_shape=[7,7]>(x) y = Cast<to=6>(mean) }"
        )
        self.convert(source, "--target", "core")
        for level in 1, 7, 100, 255:
            self.assert_same(source, x=np.full((1, 1, 8, 8), level, np.float32))

        source = self.model(
            "(bool[41,41] x) => (bool[41] y) <int64[1] axes = {1}> { y = ReduceMin<keepdims=0>(x, axes) }", at_opset(20)
        )
        self.convert(source, "--target", self.core_with(ReduceSum=False, ReduceMax=False, ReduceMean=True))
        self.assert_same(source, x=~np.eye(41, dtype=bool))

        source = self.model("(int32[4] x, int32[4] n) => (int32[4] y) { y = Pow(x, n) }")
        self.convert(source, "--target", self.core_with(Pow=False), status=1)

    def test_dropout_in_training(self):
        source = self.model(
            "(float[n] x, float ratio, bool trains) => (float[n] y, bool[n] kept)"
            " { y, kept = Dropout<seed=1>(x, ratio, trains) }"
        )
        self.convert(source, "--target", self.core_with(RandomUniformLike=True), "--assume", "other-draws")
        x, ratio = floats(10_000), np.array(0.25, np.float32)
        self.assert_same(source, x=x, ratio=ratio, trains=np.array(False))
        y, kept = run(self.out, x=x, ratio=ratio, trains=np.array(True))
        np.testing.assert_allclose(y, x * kept / 0.75, rtol=1e-6)
        self.assertAlmostEqual(kept.mean(), 0.75, delta=0.02)

    def test_n_grams_of_integers(self):
        def vectorizer(attributes, pool="0,2, 0,1,1,1,2,0, 0,1,2"):
            return self.model(
                "(int32[2,n] x) => (float[2,k] y) { y = TfIdfVectorizer<max_gram_length=3, ngram_counts=[0,2,8],"
                f" pool_int64s=[{pool}], {attributes}>(x) }}"
            )

        plain = 'mode="TF", min_gram_length=1, max_skip_count=0'
        in_order, weights = "ngram_indexes=[0,1,2,3,4,5]", "weights=[0.5,1.0,2.0,3.0,4.0,5.0]"
        for attributes in (
            'mode="TF", min_gram_length=2, max_skip_count=2, ngram_indexes=[6,1,3,2,9,0]',
            f'mode="IDF", min_gram_length=1, max_skip_count=0, {in_order}, {weights}',
            f'mode="TFIDF", min_gram_length=1, max_skip_count=1, {in_order}, {weights}',
        ):
            source = vectorizer(attributes)
            self.convert(source, "--target", "core")
            for length in 1, 2, 30:
                self.assert_same(source, x=RANDOM.integers(0, 3, (2, length), np.int32))

        def refusal(*parts):
            return self.convert(vectorizer(*parts), "--target", "core", status=1).stderr

        self.assertIn("its own of", refusal(f"{plain}, ngram_indexes=[0,0,2,3,4,5]"))
        self.assertIn("listed twice", refusal(f"{plain}, {in_order}", "0,0, 0,1,1,1,2,0, 0,1,2"))
        self.assertIn("up to 16", refusal(f'mode="TF", min_gram_length=1, max_skip_count=17, {in_order}'))
        self.assertIn(
            "runtimes differ",
            refusal(f'mode="IDF", min_gram_length=1, max_skip_count=0, ngram_indexes=[1,0,2,3,4,5], {weights}'),
        )

    def test_what_onnx_runtime_lacks_is_not_introduced(self):
        source = self.model("(float[4] x) => (float[4] y) { y = Softsign(x) }", at_opset(6))
        self.convert(source, "--target", "core")
        self.assert_same(source, x=floats(4))

        source = self.model("(int64[2,1,1,1,1] x) => (int64[2,1,1,1,1] y) <int64 k = {10}> { y = Mod<fmod=1>(x, k) }")
        flat = {"tensors": {"rank": {"max": 4}}}
        self.convert(source, "--target", self.core_with(Mod=flat))
        [y] = run(self.out, x=np.array([2**60 + 1, -(2**60) - 1]).reshape(2, 1, 1, 1, 1))
        self.assertEqual(y.ravel().tolist(), [7, -7])


if __name__ == "__main__":
    unittest.main()
