"""Without --assume, a result equals its model in ONNX Runtime on unusual inputs too."""

import json
import unittest
from collections import Counter

import numpy as np
import onnx
import onnxruntime
from harness import CommandCase
from onnx import numpy_helper

RANDOM = np.random.default_rng(0)
LOWEST = np.finfo("f4").min
SCORES = "t = Transpose<perm = [0, 1, 3, 2]>(k) s = MatMul(q, t)"
WEIGHTED = "p = Softmax(z) y = MatMul(p, v)"
LAYER_NORM = """(float[n, 96] x) => (float[n, 96] y) <float e = {1e-5}> {
    m = ReduceMean<axes = [-1]>(x) d = Sub(x, m) s = Mul(d, d) v = ReduceMean<axes = [-1]>(s)
    a = Add(v, e) r = Sqrt(a) y = Div(d, r) }"""
POSITIONS = """(int64[b, s] ids, int64[b, s] mask) => (int64[n] y) <int64 one = {1}> {
    a = Shape(ids) c = Shape(mask) new = Gather(a, one) all = Gather(c, one) past = Sub(all, new)
    y = Range(past, all, one) }"""


def normal(*shape):
    return RANDOM.normal(size=shape).astype("f4")


def run(path, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options).run(None, feed)


def attend(q, k, v, visible):
    """Zeros for a query that sees no key."""
    weights = np.exp(q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])) * visible
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-30) @ v


class Case(CommandCase):
    def write(self, text, opset=17, **weights):
        imports = f'"": {opset}' + ', "com.microsoft": 1' * ("com.microsoft" in text)
        model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> main {text}")
        model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
        self.source = self.folder / "in.onnx"
        onnx.save(model, self.source)

    def convert(self, *options, status=0):
        """Gives what it printed to standard error."""
        said = self.opmap("convert", self.source, "-o", self.out, *options, status=status).stderr
        if "--assume" not in options:
            self.assertNotIn("assumed", said)
        return said

    def ops(self):
        return Counter(node.op_type for node in self.result().graph.node)

    def check(self, expected=None, tolerance=1e-4, **feed):
        expected = run(self.source, feed)[0] if expected is None else expected
        got = run(self.out, feed)[0]
        self.assertEqual(got.shape, expected.shape)
        np.testing.assert_allclose(got, expected, rtol=tolerance if got.dtype.kind == "f" else 0, atol=tolerance)

    def profile(self, *ops):
        (self.folder / "target.json").write_text(json.dumps({"format": 1, "ops": ops}))
        return "--target", self.folder / "target.json"


class Sizes(Case):
    def test_sizes_of_one_name_may_differ(self):
        self.write(POSITIONS)
        self.convert()
        self.check(ids=np.zeros((1, 2), "i8"), mask=np.ones((1, 9), "i8"))
        names = [[dim.dim_param for dim in x.type.tensor_type.shape.dim] for x in self.result().graph.input]
        self.assertEqual(names, [["b", "s"]] * 2)

    def test_the_user_may_say_that_they_are_equal(self):
        self.write(POSITIONS)
        self.assertIn("assumed: sizes with the same name are equal", self.convert("--assume", "same-names"))
        self.assertEqual(self.ops()["Sub"], 0)
        self.convert("--dim", "s=s")
        self.assertEqual(self.ops()["Sub"], 0)
        self.assertIn("there is no assumption 'names'; there are all, ", self.convert("--assume", "names", status=2))

    def test_two_inputs_may_give_one_name_two_sizes(self):
        self.write(POSITIONS)
        self.convert("--input-shape", "ids=1,2", "--input-shape", "mask=1,9")
        self.check(ids=np.zeros((1, 2), "i8"), mask=np.ones((1, 9), "i8"))

    def test_the_report_says_what_an_assumption_would_gain(self):
        self.write(LAYER_NORM)
        report = json.loads(self.opmap("convert", self.source, "-o", self.out, "--json").stdout)
        gains = (report.get("conversion") or report)["gains"]
        self.assertEqual([(gain["assume"], gain["nodes"]) for gain in gains], [("small-mean", 2)])
        self.assertIn("--assume small-mean would save 2 nodes", self.opmap("inspect", self.source).stdout)

    def test_an_assumption_that_the_model_contradicts_gains_nothing(self):
        self.write("""(float[n] a, float[n] c) => (float[3] y) <float[3] w = {1, 2, 3}> {
            t = Concat<axis = 0>(a, c) y = Add(t, w) }""")
        self.convert("--json")
        self.check(a=normal(1), c=normal(2))
        self.assertNotIn("same-names", self.convert(*self.profile("Concat"), status=1))

    def test_a_range_is_a_fact(self):
        self.write("""(float[n, 4] x) => (float[m, 4] y) <int64[1] from = {0}, int64[1] to = {64}> {
            a = Slice(x, from, to) y = Relu(a) }""")
        self.convert("--dim-range", "n=:65")
        self.assertEqual(self.ops()["Slice"], 1)
        self.convert("--dim-range", "n=1:64")
        self.assertEqual(self.ops()["Slice"], 0)
        for wrong, cause in (("n=5", "LO:HI"), ("n=9:2", "holds no size"), ("n=-1:", "-1"), ("k=1:2", "they have n")):
            self.assertIn(cause, self.convert("--dim-range", wrong, status=2))
        self.assertIn("outside the range", self.convert("--dim-range", "n=1:4", "--dim", "n=5", status=2))

    def test_an_empty_operand_of_concat_may_have_another_batch(self):
        self.write("""(float[b, n, 4] x, float[1, t, 4] past) => (int64[3] y) {
            j = Concat<axis = 1>(past, x) y = Shape(j) }""")
        self.convert()
        self.check(x=normal(2, 3, 4), past=normal(1, 0, 4))

    def test_a_size_of_zero_survives_an_old_opset(self):
        self.write("""(float[k] x, float[n] a, float[m] c) => (float[n, m] y) {
            rows = Shape(a) columns = Shape(c) t = Concat<axis = 0>(rows, columns)
            y = Reshape<allowzero = 1>(x, t) }""")
        self.convert("--opset", "13")
        self.check(x=normal(0), a=normal(3), c=normal(0))
        self.check(x=normal(6), a=normal(3), c=normal(2))

    def test_an_empty_axis_is_split_at_a_new_opset(self):
        self.write("(float[n] x) => (float[m] y, float[m] z) { y, z = Split(x) }", 13)
        self.convert("--opset", "18")
        self.check(x=normal(0))
        self.check(x=normal(6))

    def test_a_convolution_as_a_product_takes_an_empty_batch(self):
        ops = "MatMul Add Mul Div Sub Reshape Transpose Concat Slice Pad Gather Shape Range Unsqueeze Expand"
        for groups in 1, 2:
            text = f"(float[n, 4, 5, 5] x) => (float[n, 2, 3, 3] y) {{ y = Conv<group = {groups}>(x, w) }}"
            self.write(text, w=normal(2, 4 // groups, 3, 3))
            self.convert(*self.profile(*ops.split()))
            self.check(x=normal(0, 4, 5, 5))
            self.check(x=normal(3, 4, 5, 5))

    def test_a_subgraph_that_cannot_fit_goes(self):
        self.write("""(float[1, s, 4] x, bool step) => (float[1, n, 4] y) <int64[1] one = {1}> {
            y = If(step) <
                then_branch = a () => (float[1, n, 4] u) { row = Squeeze(x, one) u = Unsqueeze(row, one) },
                else_branch = c () => (float[1, n, 4] w) { w = Neg(x) }> }""")
        for options in (), ("--no-simplify",):
            self.convert("--dim", "s=5", *options)
            self.check(x=normal(1, 5, 4), step=np.array(False))
        self.write("""(float[1, s, 4] x, int64 trips) => (float[1, 4] y)
            <int64[1] one = {1}, float[1, 4] start = {1, 2, 3, 4}> {
            y = Loop(trips, "", start) <body = a (int64 i, bool c, float[1, 4] sum) => (bool d, float[1, 4] next) {
                d = Identity(c) row = Squeeze(x, one) next = Add(sum, row) }> }""")
        self.convert("--dim", "s=5")
        self.check(x=normal(1, 5, 4), trips=np.array(0))

    def test_a_branch_goes_whose_rank_does_not_fit_what_follows(self):
        squeeze = """(float[2, 3, t] x) => (float[m, n] y) <int64[1] one = {1}, int64[1] two = {2}> {
            s = Shape<start = 2>(x) is_one = Equal(s, one)
            z = If(is_one) <then_branch = a () => (float[2, 3] u) { u = Squeeze(x, two) },
                            else_branch = c () => (float[2, 3, t] w) { w = Identity(x) }> STEPS }"""
        for steps, is_decided in ("y = Transpose<perm = [1, 0]>(z)", True), ("y = Flatten(z)", False):
            self.write(squeeze.replace("STEPS", steps))
            self.convert("--verify")
            self.check(x=normal(2, 3, 1))
            self.assertEqual("If" not in [node.op_type for node in self.result().graph.node], is_decided)

    def test_a_misfit_in_any_common_op_goes(self):
        for steps in (
            "t, i = TopK(x, k)",
            "t = Mean(x, w)",
            "t = Concat<axis = 0>(x, w)",
            't = Einsum<equation = "ab,bc">(x, w)',
            "t = PRelu(x, row)",
        ):
            with self.subTest(steps):
                self.write(f"""(float[b, s] x, float[8, 8] w, float[8] row, bool c) => (float y) <int64[1] k = {{8}}> {{
                    y = If(c) <then_branch = a () => (float u) {{ {steps} u = ReduceSum<keepdims = 0>(t) }},
                        else_branch = e () => (float v) {{ v = ReduceSum<keepdims = 0>(x) }}> }}""")
                self.convert("--dim", "s=5", "--target", "core")
                feed = {"w": normal(8, 8), "row": normal(8)}
                self.check(x=normal(2, 5), c=np.array(False), **feed)
                if "Concat" in steps:
                    self.check(x=normal(0, 5), c=np.array(True), **feed)

    def test_the_attention_of_onnx_runtime_takes_an_empty_batch(self):
        node = "y = com.microsoft.Attention<num_heads = 2, unidirectional = 1>(x, w, bias)"
        self.write(f"(float[b, s, 4] x) => (float[b, s, 4] y) {{ {node} }}", w=normal(4, 12), bias=normal(12))
        self.convert("--opset", 23)
        self.check(x=normal(0, 2, 4))
        self.check(x=normal(2, 3, 4))
        self.convert("--opset", 23, "--assume", "nonempty")
        self.assertIn("Attention", self.ops())


class Numbers(Case):
    def test_a_fused_normalization_takes_flat_rows_and_large_means(self):
        x = normal(3, 96) + 30000
        x[0] = 1013.3
        centred = x - x.mean(-1, keepdims=True, dtype="f8")
        expected = centred / np.sqrt(centred.var(-1, keepdims=True) + 1e-5)
        self.write(LAYER_NORM)
        for target in "onnx", "onnxruntime":
            self.convert("--target", target)
            self.assertEqual(self.ops().total(), 3)
            self.check(expected, tolerance=1e-3, x=x)
        self.assertIn("assumed: what is normalized has no mean", self.convert("--assume", "small-mean"))
        self.assertEqual(self.ops(), {"LayerNormalization": 1})

    def test_argmax_counts_past_the_digits_of_a_float(self):
        self.write("(float[b, n] x) => (int64[b] y) { y = ArgMax<axis = 1, keepdims = 0>(x) }")
        self.convert("--target", "core")
        x = np.zeros((1, 2**24 + 2), "f4")
        x[0, -1] = 1
        self.check(x=x)

    def test_a_product_behind_a_narrowed_input_stays_wide(self):
        self.write("(int64[n] x) => (int64[n] y) <int64 k = {31337}, int64 m = {1009}> { h = Mul(x, k) y = Mod(h, m) }")
        self.convert("--io-type", "x=int32")
        self.check(np.array([2**31 - 1]) * 31337 % 1009, x=np.array([2**31 - 1], "i4"))

    def test_a_product_of_sizes_is_not_narrowed(self):
        self.write("(int64[n] x) => (bool[n] y) { s = Shape(x) t = Mul(s, s) y = Less(x, t) }")
        self.convert("--io-type", "x=int32")
        self.assertTrue(run(self.out, {"x": np.arange(50_000, dtype="i4")})[0].all())

    def test_argmax_is_no_top_k_where_there_may_be_no_rows(self):
        self.write("(float[n, 4] x) => (int64[n, 1] y) { y = ArgMax<axis = 1>(x) }")
        self.assertIn("--assume nonempty", self.convert(*self.profile("TopK"), status=1))
        self.convert(*self.profile("TopK"), "--dim-range", "n=1:")
        self.check(x=normal(3, 4))

    def test_corners_align_with_the_whole_length(self):
        self.write("""(float[1, 1, h, w] x) => (float[1, 1, a, b] y) <float[4] s = {1, 1, 0.5, 1.7}> {
            y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, "", s) }""")
        self.convert("--target", "core")
        self.check(x=normal(1, 1, 15, 21))

    def test_what_onnx_runtime_computes_otherwise_is_not_decomposed(self):
        self.write("""(float[1, 1, h, w] x) => (float[1, 1, a, b] y) <float[4] s = {1, 1, 1.2, 1.2}> {
            y = Resize<mode = "linear">(x, "", s) }""")
        self.assertIn("Convert it with:\n  --assume onnx-semantics\n", self.convert("--target", "core", status=1))
        self.convert("--target", "core", "--assume", "onnx-semantics")
        self.convert("--target", "core", "--dim-range", "h=8:")
        self.check(x=normal(1, 1, 8, 4))

    def test_a_dilated_average_that_overhangs_is_refused(self):
        pool = "AveragePool<kernel_shape = [2], strides = [2], dilations = [2], ceil_mode = 1, count_include_pad = 1>"
        self.write(f"(float[1, 1, 6] x) => (float[1, 1, 3] y) {{ y = {pool}(x) }}", 19)
        self.assertIn("what a dilated window overhangs", self.convert("--target", "core", status=1))

    def test_unpooling_puts_each_maximum_back(self):
        self.write("""(float[1, 2, 5, 5] x) => (float[1, 2, 5, 5] y) {
            p, i = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x) s = Shape(x)
            y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(p, i, s) }""")
        self.convert("--target", "core")
        self.check(x=normal(1, 2, 5, 5))


class FusedAttention(Case):
    def test_fully_masked_rows_give_what_they_gave(self):
        inputs = "float[1, 2, 3, 4] q, float[1, 2, 3, 4] k, float[1, 2, 3, 4] v, float[3, 3] m"
        self.write(f"({inputs}) => (float[1, 2, 3, 4] y) {{ {SCORES} z = Add(s, m) {WEIGHTED} }}", 23)
        self.convert()
        self.assertEqual(self.ops()["Attention"], 1)
        m = np.array([[LOWEST] * 3, [-np.inf] * 3, [0, LOWEST, -np.inf]], "f4")
        self.check(q=normal(1, 2, 3, 4), k=normal(1, 2, 3, 4), v=normal(1, 2, 3, 4), m=m)
        self.convert("--assume", "visible-key")
        self.assertEqual(self.ops(), {"Attention": 1})

    def test_a_hidden_nan_stays_hidden(self):
        q, k, v = (normal(2, 2, 3, 4) for _ in range(3))
        k[0, :, 2] = q[1] = k[1] = np.nan
        for rows, fused in (1, 1), (3, 0):
            inputs = f"float[2, 2, 3, 4] q, float[2, 2, 3, 4] k, float[2, 2, 3, 4] v, bool[2, 1, {rows}, 3] m"
            steps = f"{SCORES} z = Where(m, s, fill) {WEIGHTED}"
            self.write(f"({inputs}) => (float[2, 2, 3, 4] y) {{ {steps} }}", 23, fill=np.array(LOWEST))
            self.convert()
            self.assertEqual(self.ops()["Attention"], fused)
            self.check(q=q, k=k, v=v, m=np.tile(np.array([[1, 1, 0], [0, 0, 0]], "?")[:, None, None], (rows, 1)))

    def test_self_attention_fuses_with_any_condition(self):
        heads = " ".join(
            f"{x}1 = MatMul(x, w{x}) {x}2 = Reshape({x}1, split) {x} = Transpose<perm = [0, 2, 1, 3]>({x}2)"
            for x in "qkv"
        )
        weights = {f"w{x}": normal(8, 8) for x in "qkv"} | {"split": np.array([2, 3, 2, 4]), "fill": np.array(LOWEST)}
        steps = f"{heads} {SCORES} z = Where(m, s, fill) {WEIGHTED}"
        self.write(f"(float[2, 3, 8] x, bool[3, 3] m) => (float[2, 2, 3, 4] y) {{ {steps} }}", 23, **weights)
        self.convert()
        self.assertEqual(self.ops()["Attention"], 1)
        x = normal(2, 3, 8)
        x[0, 2, 0] = np.nan
        self.check(x=x, m=np.tri(3, k=-1, dtype="?"))

    def test_it_needs_keys_and_broadcasts_a_batch(self):
        inputs = "float[b, 2, 3, 4] q, float[b, 2, n, 4] k, float[b, 2, n, 4] v"
        self.write(f"({inputs}) => (float[b, 2, 3, 4] y) {{ {SCORES} z = Identity(s) {WEIGHTED} }}", 23)
        self.convert()
        self.check(q=normal(1, 2, 3, 4), k=normal(1, 2, 0, 4), v=normal(1, 2, 0, 4))
        self.convert("--dim-range", "b=1:", "--dim-range", "n=1:")
        self.assertEqual(self.ops()["Attention"], 1)
        for batches in (1, 3, 3), (3, 1, 1), (1, 1, 3):
            self.check(**{x: normal(b, 2, n, 4) for x, b, n in zip("qkv", batches, (3, 5, 5), strict=True)})

    def test_a_single_head_broadcasts_a_batch_too(self):
        self.write("""(float[b, s, 4] q, float[b, t, 4] k, float[b, t, 4] v) => (float[b, s, 4] y) {
            t = Transpose<perm = [0, 2, 1]>(k) z = MatMul(q, t) p = Softmax(z) y = MatMul(p, v) }""")
        self.convert("--opset", 23, *(word for size in "bst" for word in ("--dim-range", f"{size}=1:")))
        self.assertIn("Attention", self.ops())
        for queries, keys, values in (2, 2, 2), (1, 3, 3), (3, 1, 3), (1, 1, 2):
            self.check(q=normal(queries, 3, 4), k=normal(keys, 5, 4), v=normal(values, 5, 4))


class DecomposedAttention(Case):
    OPERANDS = "float[b, 2, s, 4] q, float[b, 2, n, 4] k, float[b, 2, n, 4] v"

    def setUp(self):
        super().setUp()
        self.operands = {"q": normal(2, 2, 3, 4), "k": normal(2, 2, 6, 4), "v": normal(2, 2, 6, 4)}

    def test_a_query_that_sees_no_key_gives_zeros(self):
        visible = np.tri(3, 6, -1, dtype="?")
        for dtype, m in ("bool", visible), ("float", np.where(visible, 0, -np.inf).astype("f4")):
            self.write(
                f"({self.OPERANDS}, {dtype}[s, n] m) => (float[b, 2, s, 4] y) {{ y = Attention(q, k, v, m) }}", 23
            )
            self.convert("--target", "core", "--verify")
            self.check(attend(*self.operands.values(), visible), m=m, **self.operands)

    def test_a_large_mask_rounds_the_scores_in_half_precision(self):
        inputs = "float16[1, 1, 2, 4] q, float16[1, 1, 5, 4] k, float16[2, 5] m"
        self.write(f"({inputs}) => (float16[1, 1, 2, 4] y) {{ y = Attention(q, k, k, m) }}", 23)
        self.convert("--target", "core", "--verify")
        mask = np.array([[-10_000] * 5, [0] * 5], "f2")
        self.check(tolerance=2e-3, q=normal(1, 1, 2, 4).astype("f2"), k=normal(1, 1, 5, 4).astype("f2"), m=mask)

    def test_a_static_cache_offsets_the_causal_mask(self):
        node = 'y = Attention<is_causal = 1>(q, k, v, "", "", "", valid)'
        self.write(f"({self.OPERANDS}, int64[b] valid) => (float[b, 2, s, 4] y) {{ {node} }}", 24)
        self.convert("--target", "core", "--verify")
        visible = np.array([np.tri(3, 6, 2), np.tri(3, 6, -1)])[:, None]
        expected = attend(*self.operands.values(), visible)
        self.operands["k"][:, :, 5] = np.nan
        self.check(expected, valid=np.array([5, 2]), **self.operands)

    def test_a_layer_that_shares_a_cache_gets_no_new_keys(self):
        self.write("""(float[1, s, 8] q, float[1, n, 8] k, float[1, 1, 6, 8] pk, float[1, 1, 6, 8] pv,
            int32[1] last, int32 total) => (float[1, s, 8] y, float[1, 1, t, 8] ok, float[1, 1, t, 8] ov) {
            y, ok, ov = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>
                (q, k, k, pk, pv, last, total) }""")
        self.convert("--target", "core")
        pk, pv = normal(1, 1, 6, 8), normal(1, 1, 6, 8)
        for queries, total in (1, 6), (3, 4), (4, 4):
            q = normal(1, queries, 8)
            expected = attend(q, pk[0], pv[0], np.tri(queries, 6, total - queries))
            lengths = {"last": np.array([total - 1], "i4"), "total": np.array(total, "i4")}
            self.check(expected, q=q, k=normal(1, 0, 8), pk=pk, pv=pv, **lengths)
        self.check(q=normal(1, 1, 8), k=normal(1, 1, 8), pk=pk, pv=pv, **lengths)


class PackedWeights(Case):
    def setUp(self):
        super().setUp()
        node = "y = com.microsoft.MatMulNBits<K = 256, N = 256, bits = 4, block_size = 32>(x, w, s)"
        packed = RANDOM.integers(0, 256, (256, 8, 16), "u1")
        self.write(f"(float[1, 256] x) => (float[1, 256] y) {{ {node} }}", w=packed, s=normal(2048) / 100)

    def test_the_op_stays_unless_standard_ones_are_asked_for(self):
        self.convert()
        self.assertEqual(self.ops(), {"MatMulNBits": 1})

    def test_the_weight_stays_packed(self):
        for options in ("--target", "onnx"), ("--target", "core"), ("--opset", "21"):
            self.convert(*options)
            self.assertEqual(self.ops()["MatMulNBits"], 0)
            self.assertLess(self.out.stat().st_size, 1.2 * self.source.stat().st_size)
            self.check(x=normal(1, 256))

    def test_weights_that_grow_are_named(self):
        text = (
            "(float[1, 256] x) => (float[1, 256] y) <float s = {0.01}> { d = DequantizeLinear(w, s) y = MatMul(x, d) }"
        )
        self.write(text, w=RANDOM.integers(-127, 127, (256, 256), "i1"))
        self.assertNotIn("weights grow", self.convert())
        self.assertIn("warning: the weights grow from", self.convert("--target", "core"))


if __name__ == "__main__":
    unittest.main()
