"""What exporters write for masks, slices, ranges, lists and TopK, on targets that lack those ops."""

import itertools
import json
import unittest

import numpy as np
import onnxruntime
from harness import CommandCase

RANDOM = np.random.default_rng(0)
NUMBERS = (
    "int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64[1] l0 = {0}, int64[1] l1 = {1}, int64[1] l2 = {2},"
    " int64[1] l3 = {3}, int64[1] flat = {-1}, int64[2] column = {-1, 1}, float half = {0.5}, bool yes = {1}"
)
CORE_WITHOUT_SCATTERS = {"extends": "core", "ops": {"NonZero": False, "ScatterND": False, "TopK": False}}


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def bools(*shape):
    return RANDOM.random(shape) < 0.5


def session(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options)


class Idioms(CommandCase):
    def check(self, signature, nodes, target, *runs, words=(), rtol=0, status=0):
        """Converts, compares the results on each list of inputs, and returns the ops of the result."""
        source = self.model(f"{signature} <{NUMBERS}> {{ {nodes} }}")
        if isinstance(target, dict):
            profile = self.folder / "profile.json"
            profile.write_text(json.dumps({"format": 1, **target}))
            target = profile
        self.opmap("convert", source, "-o", self.out, "--target", target, *words, status=status)
        if status != 0:
            return []
        before, after = session(source), session(self.out)
        for run in runs:
            inputs = {port.name: np.asarray(value) for port, value in zip(before.get_inputs(), run, strict=True)}
            for found, expected in zip(after.run(None, inputs), before.run(None, inputs), strict=True):
                np.testing.assert_allclose(found, expected, rtol=rtol, strict=True)
                self.assertTrue(rtol > 0 or np.array_equal(found, expected, equal_nan=True))
        return [node.op_type for node in self.result().graph.node]


class Masks(Idioms):
    TUPLES = "n = NonZero(m) i = Transpose<perm=[1,0]>(n)"
    FIRST_UPDATES = "s = Shape(i) c = Gather(s, l0) u = Slice(v, l0, c, l0)"

    def test_elementwise_steps_are_computed_everywhere(self):
        nodes = f"m = Less(half, x) {self.TUPLES} g = GatherND(x, i) r = Sqrt(g) v = Mul(r, g) {self.FIRST_UPDATES}"
        runs = [[floats(3, 4)], [floats(0, 4)], [np.zeros((2, 2), np.float32)]]
        ops = self.check("(float[a,b] x) => (float[a,b] y)", nodes + " y = ScatterND(x, i, u)", "npu", *runs)
        self.assertEqual(ops, ["Less", "Sqrt", "Mul", "Where"])

    def test_sizes_that_only_share_a_name(self):
        nodes = f"{self.TUPLES} g = GatherND(x, i) h = GatherND(z, i) u = Add(g, h) y = ScatterND(x, i, u)"
        wide = np.pad(bools(2, 2), (0, 3))
        runs = [[floats(3, 4), floats(2, 5), mask] for mask in (bools(2, 4), bools(1, 1), wide)]
        self.check("(float[a,b] x, float[a,b] z, bool[a,b] m) => (float[a,b] y)", nodes, "npu", *runs)

    def test_a_mask_that_is_expanded_for_the_scatter_only(self):
        nodes = (
            "k = NonZero(r) j = Transpose<perm=[1,0]>(k) g = GatherND(x, j) again = NonZero(r)"
            " l = Transpose<perm=[1,0]>(again) h = GatherND(z, l) v = Add(g, h) e = Shape(x) m = Expand(r, e)"
            f" {self.TUPLES} {self.FIRST_UPDATES} y = ScatterND(x, i, u)"
        )
        signature = "(float[a,b] x, float[a,b] z, bool[a,b] r) => (float[a,b] y)"
        runs = [[floats(3, 4), floats(3, 4), mask] for mask in (bools(3, 4), np.zeros((1, 4), bool))]
        self.check(signature, nodes, "npu", *runs)

    def test_a_repeated_mask_deals_out_more_updates(self):
        nodes = f"e = Shape(x) m = Expand(r, e) {self.TUPLES} {self.FIRST_UPDATES} y = ScatterND(x, i, u)"
        signature = "(float[a,b] x, bool[c,b] r, float[k] v) => (float[a,b] y)"
        self.check(signature, nodes, "npu", [floats(3, 2), [[True, False]], floats(6)])

    def test_integers_are_not_divided_by_a_hidden_zero(self):
        nodes = "m = Cast<to=9>(d) " + self.TUPLES + " g = GatherND(x, i) h = GatherND(d, i) u = Div(g, h)"
        run = [np.int32([7, 8, 9]), np.int32([2, 0, -3])]
        self.check("(int32[3] x, int32[3] d) => (int32[3] y)", nodes + " y = ScatterND(x, i, u)", "npu", run)

    def test_a_number(self):
        for fill in "u = Expand(half, c)", "u = ConstantOfShape(c)":
            nodes = f"{self.TUPLES} s = Shape(i) c = Gather(s, l0) {fill} y = ScatterND(x, i, u)"
            ops = self.check("(float[3,4] x, bool[3,4] m) => (float[3,4] y)", nodes, "npu", [floats(3, 4), bools(3, 4)])
            self.assertEqual(ops, ["Where"])

    def test_rows(self):
        nodes = (
            "k = NonZero(r) j = Transpose<perm=[1,0]>(k) g = GatherND(x, j) p = Mul(g, w) v = Reshape(p, flat)"
            f" t = Unsqueeze(r, l1) z = Shape(x) m = Expand(t, z) {self.TUPLES} {self.FIRST_UPDATES}"
            " y = ScatterND(x, i, u)"
        )
        for rows in 5, "a":
            signature = f"(float[{rows},3] x, bool[{rows}] r, float[3] w) => (float[{rows},3] y)"
            self.check(signature, nodes, "npu", [floats(5, 3), bools(5), floats(3)])

    def test_columns(self):
        nodes = (
            "n = NonZero(m) t = Transpose(n) j = Squeeze(t, l1) g = Gather<axis=1>(x, j) u = Neg(g)"
            " s = Shape(x) h = Gather(s, zero)"
            " r = Range(zero, h, one) c = Reshape(r, column) both = Add(c, j) z = Shape(both) e = Expand(c, z)"
            " f = Expand(j, z) p = Unsqueeze(e, l2) q = Unsqueeze(f, l2) i = Concat<axis=2>(p, q)"
            " y = ScatterND(x, i, u)"
        )
        self.check("(float[a,6] x, bool[6] m) => (float[a,6] y)", nodes, "npu", [floats(4, 6), bools(6)])

    def test_masked_scatter(self):
        nodes = f"{self.TUPLES} {self.FIRST_UPDATES} y = ScatterND(x, i, u)"
        runs = [[floats(3, 4), bools(3, 4), floats(12)], [floats(3, 4), np.zeros((3, 4), bool), floats(0)]]
        for target in "npu", {"extends": "onnx", "ops": {"NonZero": False}}:
            self.check("(float[3,4] x, bool[3,4] m, float[k] v) => (float[3,4] y)", nodes, target, *runs)

    def test_a_mean_of_the_selected_still_needs_the_search(self):
        nodes = f"{self.TUPLES} g = GatherND(x, i) a = ReduceMean(g) u = Sub(g, a) y = ScatterND(x, i, u)"
        signature = "(float[8] x, bool[8] m) => (float[8] y)"
        self.check(signature, nodes, "npu", status=1)
        self.check(signature, nodes, {"extends": "onnx", "ops": {"ScatterND": False}}, [floats(8), bools(8)])


class Ranges(Idioms):
    def test_at_opset_9(self):
        runs = [(0, 5, 1), (3, 3, 2), (7, -4, -3), (-2, 9, 4), (5, 0, 1), (0, 5, -1)]
        signature = "(int64 a, int64 b, int64 d) => (int64[n] y)"
        self.check(signature, "y = Range(a, b, d)", "onnx", *runs, words=("--opset", 9))
        runs = [np.float32(pair) for pair in ((0, 3.2), (1, 1), (2, -1), (-1, 2))]
        self.check("(float a, float b) => (float[n] y)", "y = Range(a, b, half)", "onnx", *runs, words=("--opset", 9))

    def test_a_span_that_f32_would_round(self):
        source = self.model("(float a, float b) => (float[n] y) <float d = {1}> { y = Range(a, b, d) }")
        self.opmap("convert", source, "-o", self.out, "--opset", 9)
        (found,) = session(self.out).run(None, {"a": np.array(0.1, np.float32), "b": np.array(1.1, np.float32)})
        np.testing.assert_array_equal(found, np.float32([0.1, 1.1]))

    def test_nonzero_of_ones(self):
        nodes = "s = Shape(x) o = ConstantOfShape<value=int64[1] {1}>(s) y = NonZero(o)"
        self.check("(float[n] x) => (int64[1,k] y)", nodes, "npu", [floats(4)], [floats(0)])

    def test_scatter_of_a_range(self):
        for step in "one", "two":
            nodes = f"r = Range(a, b, {step}) i = Unsqueeze(r, l1) g = Gather(x, r) u = Neg(g) y = ScatterND(x, i, u)"
            runs = [[floats(5, 3), a, b] for a, b in ((0, 5), (1, 4), (2, 2), (-3, 0), (-2, 3), (9, 0))]
            signature = "(float[n,3] x, int64 a, int64 b) => (float[n,3] y)"
            self.check(signature, nodes, CORE_WITHOUT_SCATTERS, *runs, [floats(0, 3), 0, 0])

    def test_assignment_to_a_block(self):
        for rows, columns in itertools.product(
            ("l0, all, l0", "l1, l3, l0", "flat, all, l0"), ("l0, k, l0", "l1, all, l0, l2")
        ):
            nodes = (
                "all = Constant<value=int64[1] {9223372036854775807}>()"
                " s = Shape(x) h = Gather(s, zero) w = Gather(s, one)"
                f" hs = Range(zero, h, one) ws = Range(zero, w, one) r = Slice(hs, {rows}) c = Slice(ws, {columns})"
                " rc = Reshape(r, column) both = Add(rc, c) z = Shape(both) e = Expand(rc, z) f = Expand(c, z)"
                " p = Unsqueeze(e, l2) q = Unsqueeze(f, l2) i = Concat<axis=2>(p, q)"
                " g = GatherND(x, i) u = Neg(g) y = ScatterND(x, i, u)"
            )
            runs = [[floats(n, m, 2), [k]] for n, m, k in ((4, 5, 2), (1, 1, 3), (2, 6, -1))]
            self.check("(float[n,m,2] x, int64[1] k) => (float[n,m,2] y)", nodes, CORE_WITHOUT_SCATTERS, *runs)

    def test_an_empty_block_may_lie_outside(self):
        for step in "one", "two":
            nodes = (
                f"r = Range(zero, a, {step}) c = Range(zero, b, {step})"
                " rc = Reshape(r, column) both = Add(rc, c) z = Shape(both) e = Expand(rc, z) f = Expand(c, z)"
                " p = Unsqueeze(e, l2) q = Unsqueeze(f, l2) i = Concat<axis=2>(p, q)"
                " g = GatherND(x, i) u = Neg(g) y = ScatterND(x, i, u)"
            )
            runs = [[floats(n, 4), a, b] for n, a, b in ((3, 0, 9), (3, 9, 0), (0, 0, 9), (3, 3, 2), (3, 1, 4))]
            self.check("(float[n,m] x, int64 a, int64 b) => (float[n,m] y)", nodes, CORE_WITHOUT_SCATTERS, *runs)

    def test_any_indices_by_sorting(self):
        signature = "(float[n,2] x, int64[k,1] i, float[k,2] u) => (float[n,2] y)"
        self.check(signature, "y = ScatterND(x, i, u)", "npu", [floats(5, 2), [[3], [-1], [0]], floats(3, 2)])


class Sequences(Idioms):
    def loop(self, before, body, axis="axis=0", start="SequenceEmpty<dtype=1>()"):
        return (
            f"{before} n = SequenceLength(xs) e = {start} q = Loop(n, yes, e)"
            " <body = b (int64 i, bool c, seq(float[]) s)"
            f" => (bool d, seq(float[]) t) {{ {body} t = SequenceInsert(s, v) d = Identity(c) }}>"
            f" y = ConcatFromSequence<{axis}>(q)"
        )

    def test_unbind(self):
        nodes = self.loop("xs = SplitToSequence<keepdims=0>(x, one)", "r = SequenceAt(xs, i) v = Neg(r)")
        self.check("(float[a,b] x) => (float[k] y)", nodes, "core", [floats(3, 4)], words=["--verify"])

    def test_repeat_interleave(self):
        before = "z = Shape(r) o = ConstantOfShape<value=int64[1] {1}>(z)"
        before += " xs = SplitToSequence<axis=1>(x, o) rs = SplitToSequence(r, o)"
        body = "p = SequenceAt(xs, i) k = SequenceAt(rs, i) w = Concat<axis=0>(l1, k) v = Expand(p, w)"
        for rows in 2, "b":
            runs = [[floats(2, 3), repeats] for repeats in ([2, 0, 3], [0, 1, 0], [0, 0, 0])]
            signature = f"(float[{rows},a] x, int64[a] r) => (float[{rows},k] y)"
            self.check(signature, self.loop(before, body, "axis=-1"), "core", *runs)

    def test_pieces_of_other_sizes(self):
        for split in "two", "r":
            nodes = self.loop(
                f"xs = SplitToSequence(x, {split})", "j = Sub(flat, i) p = Squeeze(j) v = SequenceAt(xs, p)"
            )
            self.check("(float[a,2] x, int64[b] r) => (float[k,2] y)", nodes, "core", [floats(5, 2), [1, 0, 4]])

    def test_two_lists_of_other_ranks(self):
        nodes = (
            "xs = SplitToSequence(x, two) n = SequenceLength(xs) e = SequenceEmpty<dtype=1>()"
            " p, q = Loop(n, yes, e, e) <body = b (int64 i, bool c, seq(float[]) r, seq(float[]) s)"
            " => (bool d, seq(float[]) t, seq(float[]) u) { v = SequenceAt(xs, i) w = ReduceSum<keepdims=0>(v, l0)"
            " t = SequenceInsert(r, v) u = SequenceInsert(s, w) d = Identity(c) }>"
            " y = ConcatFromSequence<axis=0>(p) z = ConcatFromSequence<axis=0, new_axis=1>(q)"
        )
        self.check("(float[a,3] x) => (float[k,3] y, float[l,3] z)", nodes, "core", [floats(5, 3)])

    def test_a_branch_reads_it_and_the_list_starts_with_a_tensor(self):
        body = (
            "late = Less(zero, i) v = If(late) <then_branch = f () => (float[] g) { g = SequenceAt(xs, i) },"
            " else_branch = h () => (float[] k) { m = SequenceAt(xs, zero) k = Neg(m) }>"
        )
        nodes = self.loop("xs = SplitToSequence<keepdims=0>(x)", body, "axis=1, new_axis=1", "SequenceConstruct(u)")
        self.check(
            "(float[a,2] x, float[2] u) => (float[2,k] y)",
            nodes,
            "core",
            [floats(3, 2), floats(2)],
            [floats(0, 2), floats(2)],
        )


class TopK(Idioms):
    WITHOUT = {"extends": "onnx", "ops": {"TopK": False}}  # noqa: RUF012

    def ties(self, dtype, *shape):
        ends = (-np.inf, np.inf) if dtype == np.float32 else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return RANDOM.choice(np.array([*ends, *range(9)], dtype), shape)

    def test_a_bounded_k(self):
        for (name, dtype), largest in itertools.product((("float", np.float32), ("int64", np.int64)), (0, 1)):
            signature = f"({name}[2,n] x, int64[1] most) => ({name}[2,k] v, int64[2,k] i)"
            for bound in "s = Shape<start=1>(x) k = Min(s, l3)", "k = Min(most, l3)":
                runs = [[self.ties(dtype, 2, n), [n]] for n in (1, 2, 3, 40)]
                self.check(signature, f"{bound} v, i = TopK<largest={largest}>(x, k)", "tensorrt", *runs)
        self.check(signature, "v, i = TopK(x, most)", "tensorrt", status=1)

    def test_a_nan_does_not_lose_to_the_padding(self):
        nodes = "s = Shape<start=1>(x) k = Min(s, l3) v, i = TopK<largest=0>(x, k)"
        self.check("(float[2,n] x) => (float[2,k] v, int64[2,k] i)", nodes, "tensorrt", [np.float32([[np.nan], [1]])])

    def test_without_top_k(self):
        dtypes = ("float", np.float32), ("int32", np.int32), ("int64", np.int64)
        for (name, dtype), largest, size in itertools.product(dtypes, (0, 1), (7, 1001, "n")):
            signature = f"({name}[b,{size},2] x) => ({name}[b,3,2] v, int64[b,3,2] i)"
            runs = [[self.ties(dtype, 2, n, 2)] for n in ((3, 4, 500) if size == "n" else [size])]
            runs.append([np.full_like(runs[0][0], (runs[-1][0].min() if largest else runs[-1][0].max()))])
            self.check(signature, f"v, i = TopK<axis=1, largest={largest}>(x, l3)", self.WITHOUT, *runs)

    def test_a_detector_takes_few_nodes(self):
        for size, most in (8400, 60), (8400 * 80, 150):
            nodes = "k = Constant<value=int64[1] {300}>() v, i = TopK(x, k)"
            signature = f"(float[1,{size}] x) => (float[1,300] v, int64[1,300] i)"
            self.assertLess(len(self.check(signature, nodes, self.WITHOUT, [floats(1, size).round(2)])), most)


class Pools(Idioms):
    def limited(self, op, most, **ops):
        limits = {"attributes": {"kernel_shape": {"max": most}, "strides": {"max": most}}}
        return {"extends": "onnx", "ops": {op: limits, **ops}}

    def test_max_pools(self):
        windows = (
            "kernel_shape=[13,9], pads=[6,4,6,4]",
            "kernel_shape=[9,2], pads=[8,0,1,1], strides=[2,3]",
            "kernel_shape=[12,8], strides=[12,8]",
            "kernel_shape=[10,11], strides=[6,2], pads=[1,2,3,0], ceil_mode=1",
            'kernel_shape=[8,8], strides=[2,1], auto_pad="SAME_UPPER"',
        )
        for window, most, size in itertools.product(windows, (3, 5), ("25,19", "h,w")):
            runs = [[floats(1, 2, 25, 19)]] + [[floats(1, 2, 9, 10)]] * (size == "h,w")
            signature = f"(float[1,2,{size}] x) => (float[1,2,p,q] y)"
            self.assertNotIn(
                "Max",
                self.check(signature, f"y = MaxPool<{window}>(x)", self.limited("MaxPool", most, Max=False), *runs),
            )

    def test_an_image_without_a_window(self):
        signature = "(float[1,1,h] x) => (float[1,1,p] y)"
        runs = [[floats(1, 1, h)] for h in (3, 7, 30)]
        self.check(
            signature, "y = MaxPool<kernel_shape=[11], strides=[6]>(x)", self.limited("MaxPool", 3, Max=False), *runs
        )

    def test_a_pool_that_keeps_the_size_needs_only_pools(self):
        nodes = "y = MaxPool<kernel_shape=[13,13], pads=[6,6,6,6]>(x)"
        ops = self.check(
            "(float[1,1,h,w] x) => (float[1,1,h,w] y)", nodes, self.limited("MaxPool", 5), [floats(1, 1, 1, 20)]
        )
        self.assertEqual(ops, ["MaxPool"] * 3)

    def test_average_pools(self):
        target = self.limited("AveragePool", 4, Conv=False)
        for window in (
            "kernel_shape=[12,8], strides=[12,4]",
            "kernel_shape=[8,6], strides=[4,2], pads=[2,1,2,1]",
            "kernel_shape=[24,16]",
        ):
            signature = "(float[1,2,24,16] x) => (float[1,2,p,q] y)"
            ops = self.check(signature, f"y = AveragePool<{window}>(x)", target, [abs(floats(1, 2, 24, 16))], rtol=1e-5)
            self.assertLess(len(ops), 6)

    def test_an_average_of_less_than_a_window(self):
        nodes = "y = AveragePool<kernel_shape=[4], strides=[4], count_include_pad=1>(x)"
        target = {"extends": "onnx", "ops": {"AveragePool": False}}
        self.check("(float[1,1,3] x) => (float[1,1,p] y)", nodes, target, status=1)
        self.check("(float[1,1,n] x) => (float[1,1,p] y)", nodes, target, [np.float32([[[1, 2, 5]]])], rtol=1e-6)

    def test_global_pools(self):
        for kind in "Max", "Average":
            target = {"ops": {f"{kind}Pool": {"attributes": {"kernel_shape": {"max": 7}}}}}
            signature = "(float[1,2,14,20] x) => (float[1,2,1,1] y)"
            ops = self.check(signature, f"y = Global{kind}Pool(x)", target, [abs(floats(1, 2, 14, 20))], rtol=1e-5)
            self.assertEqual(ops, [f"{kind}Pool"] * 2)


if __name__ == "__main__":
    unittest.main()
