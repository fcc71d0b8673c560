"""--precision fp16 and bf16"""

import unittest

import numpy as np
from precision_case import SPEECH, PrecisionCase, normal

FP16 = ("--precision", "fp16")
LAYER = "(float[4,32] x) => (float[4,32] y)"
W = normal(32, 32, seed=1) / 6
X = normal(4, 32)
ONLY_F16 = {"tensors": {"dtypes": ["f16", "i64", "bool"]}}
MASKED = """(float[4,32] x, float[4,32] keep) => (float[4,32] y) <float one = {1}, float lowest = {-3.4028234e38}> {
    s = MatMul(x, w)  gone = Sub(one, keep)  mask = Mul(gone, lowest)  t = Add(s, mask)  p = Softmax(t)
    y = MatMul(p, w) }"""
KEEP = np.tril(np.ones((4, 32), np.float32), -1)  # the first row is wholly masked


class Half(PrecisionCase):
    def test_casts_only_at_the_ends(self):
        self.source(LAYER + "{ a = MatMul(x, w)  b = Tanh(a)  c = Add(b, x)  d = Relu(c)  y = MatMul(d, w) }", w=W)
        self.convert(*FP16)
        self.assertEqual(self.ops["Cast"], 2)
        self.assertEqual({name: w.dtype for name, w in self.weights.items()}, {"w": np.float16})
        self.assertLess(self.error(x=X), 2e-3)
        self.convert(*FP16, "--io-type", "x=float16", "--io-type", "y=float16")
        self.assertEqual(self.ops["Cast"], 0)

    def test_moves_take_the_side_with_fewer_casts(self):
        for text, casts in {
            "(float[4,32] x) => (float[32,4] y) { t = Transpose(x)  y = Relu(t) }": 0,
            "(float[4,32] x) => (float[2,32] y, float[2,32] z) { a = MatMul(x, w)  y, z = Split(a) }": 2,
            "(float[4,32] x, float[4,32] u) => (float[8,32] y) { c = Concat<axis=0>(x, u)  y = MatMul(c, w) }": 2,
            "(float[n,32] x) => (float[n,32] y, int64[2] s) { y = MatMul(x, w)  s = Shape(y) }": 2,
        }.items():
            with self.subTest(text):
                self.source(text, w=W)
                self.convert(*FP16)
                self.assertEqual(self.ops["Cast"], casts)

    def test_what_f16_cannot_hold_stays_wide(self):
        rows = X * np.array([[0], [1], [1], [1]], np.float32)
        for body, x, op, reason in [
            ("s = Mul(x, x)  v = ReduceMean<axes=[1]>(s)  d = Sqrt(v)  n = Div(x, d)", X * 400, "Div", "squares"),
            ("l = ReduceL2<axes=[1]>(x)  d = Max(l, tiny)  n = Div(x, d)", rows, "Div", "tiny constant"),
            ("e = Exp(x)  s = ReduceSum(e)  n = Div(e, s)", X * 10, "Exp", "exponentials"),
            ("a = Mul(x, large)  t = Abs(a)  n = Log(t)", X, "Mul", "large constant"),
            ("a = Mul(x, hundred)  n = Sin(a)", X * 10, "Mul", "digits"),
            ("p = Softmax(x)  n = Log(p)", X * 10, "Softmax", "digits"),
        ]:
            with self.subTest(body):
                constants = "<float tiny = {1e-12}, float large = {1e6}, float hundred = {100}>"
                self.source(f"{LAYER} {constants} {{ {body}  y = MatMul(n, w) }}", w=W)
                self.convert(*FP16, "--no-simplify")
                self.assertIn(reason, self.kept()[op])
                self.assertEqual(self.weights["w"].dtype, np.float16)
                self.assertLess(self.error(x=x), 2e-3)

    def test_what_only_looks_risky_is_narrow(self):
        for body in [
            "y = Clip(a, zero, highest)",
            "c = Pow(a, three)  y = Tanh(c)",
            "s = Mul(a, a)  c = Mul(s, a)  d = Mul(c, three)  e = Add(a, d)  y = Tanh(e)",
            "m = ReduceMax<axes=[1]>(a)  d = Sub(a, m)  e = Exp(d)  s = ReduceSum(e)  y = Div(e, s)",
        ]:
            with self.subTest(body):
                constants = "<float zero = {0}, float three = {3}, float highest = {3.4e38}>"
                self.source(f"{LAYER} {constants} {{ a = MatMul(x, w)  {body} }}", w=W)
                self.convert(*FP16, "--no-simplify")
                self.assertEqual((self.kept(), self.ops["Cast"]), ({}, 2))
                self.assertLess(self.error(x=X), 3e-3)

    def test_an_epsilon_lasts_up_to_its_division(self):
        rows = X * np.array([[0], [1], [1], [1]], np.float32)
        for body in [
            "d = Add(l, tiny)  n = Div(x, d)",
            "d = Add(l, tiny)  r = Sqrt(d)  t = Transpose(r)  u = Transpose(t)  n = Div(x, u)",
            "d = Add(l, tiny)  r = Reciprocal(d)  n = Mul(x, r)",
            "d = Add(l, tiny)  r = Pow(d, minus)  n = Mul(x, r)",
            "d = Add(l, tiny)  r = Log(d)  n = Mul(x, r)",
            "d = Max(l, tiny)  e = Add(d, l)  n = Div(x, e)",
            "d = Clip(l, tiny)  e = Add(d, l)  n = Div(x, e)",
            "s = Mul(x, x)  v = ReduceMean<axes=[1]>(s)  d = Add(v, tiny)  r = Sqrt(d)  n = Div(x, r)",
        ]:
            constants = "<float tiny = {1e-8}, float minus = {-1}>"
            self.source(f"{LAYER} {constants} {{ l = ReduceL2<axes=[1]>(x)  {body}  y = MatMul(n, w) }}", w=W)
            for words in [(), self.samples({"x": X})]:
                with self.subTest(body, words=words):
                    self.convert(*FP16, "--no-simplify", *words)
                    self.assertEqual(self.weights["w"].dtype, np.float16)
                    self.assertLess(self.error(x=rows), 2e-3)

    def test_an_outer_product_keeps_the_digits_of_an_angle(self):
        for product, shape, is_outer in [
            ('Einsum<equation="ik,jl->ij">', (4, 1), True),
            ('Einsum<equation="...k,jk">', (4, 1), True),
            ("Gemm<transB=1>", (4, 1), True),
            ('Einsum<equation="ik,jk->ij">', (4, 2), False),
            ("Gemm<transB=1>", (4, 2), False),
        ]:
            with self.subTest(product, shape=shape):
                text = f"(float[4,{shape[1]}] x) => (float[4,4] y) {{ a = {product}(x, w)  y = Sin(a) }}"
                self.source(text, w=normal(*shape, seed=1))
                self.convert(*FP16, "--no-simplify")
                self.assertEqual(self.weights["w"].dtype, np.float32 if is_outer else np.float16)
                self.assertLess(self.error(x=normal(*shape) * (1000 if is_outer else 1)), 3e-3)

    def test_a_layer_that_counts_stays_exact(self):
        text = """(bool[5001,1] x) => (int64[1,1] y) {
            f = Cast<to=1>(x)  t = Transpose(f)  s = MatMul(t, w)  y = Cast<to=7>(s) }"""
        self.source(text, w=np.ones((5001, 1), np.float32))
        self.convert(*FP16)
        self.assertEqual(self.error(x=np.ones((5001, 1), bool)), 0)
        self.source(text, w=normal(5001, 1))
        self.convert(*FP16)
        self.assertEqual(self.weights["w"].dtype, np.float16)

    def test_a_large_variance_keeps_only_its_node_wide(self):
        text = "{ n = BatchNormalization(x, b, b, b, v)  r = Relu(n)  y = MatMul(r, w) }"
        self.source(LAYER + text, w=W, b=normal(32), v=np.array([9e4] + [1] * 31, np.float32))
        self.convert(*FP16, "--no-simplify")
        self.assertEqual(set(self.kept()), {"BatchNormalization"})
        self.assertLess(self.error(x=X), 2e-3)

    def test_calibration_clears_a_square_that_stays_in_range(self):
        self.source(LAYER + "{ r = Relu(x)  s = Mul(r, r)  y = MatMul(s, w) }", w=W)
        for x, kept in [(X, set()), (X * 400, {"Mul", "MatMul"})]:
            self.convert(*FP16, *self.samples({"x": x}))
            self.assertEqual(set(self.kept()), kept)
            self.assertLess(self.error(x=x), 2e-3)

    def test_a_square_may_overflow_only_where_a_sigmoid_hides_it(self):
        x = np.array([300, 1, 2, 3], np.float32)
        for body in ["b = Mul(s, m)", "b = Mul(s, gaps)", "b = Mul(s, slight)", "n = Mul(s, minus)  b = Add(s, n)"]:
            with self.subTest(body):
                constants = "<float[4] gaps = {0, 1, 1, 1}, float slight = {7e-5}, float minus = {-0.5}>"
                text = f"(float[4] x, float[4] m) => (float[4] y) {constants} {{ s = Mul(x, x)  {body}  y = Tanh(b) }}"
                self.source(text)
                self.convert(*FP16, "--no-simplify")
                self.assertIn("squares", self.kept()["Tanh"])
                self.assertLess(self.error(x=x, m=np.array([0, 1, 0, 1], np.float32)), 1e-3)

    def test_a_long_sum_is_wide_until_it_is_scaled(self):
        self.source("(float[n] x) => (float[1] y) <float n = {4096}> { s = ReduceSum(x)  y = Div(s, n) }")
        self.convert(*FP16)
        self.assertLess(self.error(x=np.full(4096, 100, np.float32)), 1e-3)

    def test_a_wholly_masked_row_stays_uniform(self):
        self.source(MASKED, w=W)
        self.convert(*FP16, "--no-simplify")
        self.assertEqual(set(self.kept()), {"Sub", "Mul", "Add", "Softmax"})
        self.assertLess(self.error(x=X * 20, keep=KEEP), 1e-2)

    def test_an_input_may_be_a_mask(self):
        head = "(float[4,32] x, float[4,32] mask) => (float[4,32] y) <float two = {2}>"
        for body in [
            "s = MatMul(x, w)  t = Add(s, mask)",
            "t = Gemm(x, w, mask)",
            "s = MatMul(x, w)  u = Sum(s, s, mask)  t = Div(u, two)",
        ]:
            self.source(f"{head} {{ {body}  p = Softmax(t)  y = MatMul(p, w) }}", w=W)
            for words in [(), ("--no-simplify",)]:
                with self.subTest(body, words=words):
                    self.convert(*FP16, *words)
                    self.assertLess(self.error(x=X, mask=(1 - KEEP) * np.float32(-1e30)), 2e-3)

        self.source(head + "{ t = Gemm(x, w, mask)  y = LogSoftmax(t) }", w=W)
        self.convert(*FP16)
        self.assertLess(self.error(x=X, mask=(1 - KEEP) * np.float32(-1e9)), 2e-3)

    def test_integers_stay_exact(self):
        self.source("""(int64[2] x) => (int64[2] y) <float two = {2}> {
            f = Cast<to=1>(x)  s = Add(f, two)  y = Cast<to=7>(s) }""")
        self.convert(*FP16)
        self.assertEqual(self.error(x=np.array([2049, 70001])), 0)
        self.assertIn("it computes integers", self.refusal(*FP16, *self.profile(["Cast", "Add"], **ONLY_F16)))

    def test_scales_stay_f32_though_they_are_data_too(self):
        self.source("""(float[1,1,2,2] x) => (float[1,1,4,4] y) <float[4] s = {1, 1, 2, 2}> {
            r = Resize(x, "", s)  y = Mul(r, s) }""")
        self.convert(*FP16)
        self.assertEqual(sorted(w.dtype.name for w in self.weights.values()), ["float16", "float32"])
        self.assertLess(self.error(x=normal(1, 1, 2, 2)), 1e-3)

    def test_subgraphs(self):
        self.source(
            """(float[4,32] x, int64 trips) => (float[4,32] y) <float one = {1}> {
            a = MatMul(x, w)
            y = Loop(trips, "", x) <body = body (int64 i, bool go, float[4,32] total) => (bool on, float[4,32] more) {
                on = Identity(go)  t = Tanh(a)  step = MatMul(t, w)  more = Add(total, step) }> }""",
            w=W,
        )
        self.convert(*FP16)
        self.assertIn("trips", self.kept()["Gemm"])
        self.convert(*FP16, "--no-simplify")
        self.assertEqual(self.ops["Cast"], 2)
        self.assertIn("trips", self.kept()["Add"])
        self.assertLess(self.error(x=X, trips=np.array(3000)), 2e-3)

    def test_a_risk_crosses_into_a_subgraph(self):
        self.source("""(float[4,32] x, bool c) => (float[4,32] y) { s = Mul(x, x)
            y = If(c) <then_branch = a () => (float[4,32] r) { r = Sqrt(s) },
                       else_branch = b () => (float[4,32] t) { t = Tanh(x) }> }""")
        self.convert(*FP16)
        self.assertLess(self.error(x=X * 400, c=np.array(True)), 1e-3)

    def test_calibration_finds_an_overflow(self):
        self.source(LAYER + "{ a = MatMul(x, w)  b = Mul(a, x)  n = Softsign(b)  y = MatMul(n, w) }", w=W)
        self.convert(*FP16, *self.samples({"x": X}, {"x": X * 400}))
        self.assertEqual(set(self.kept()), {"Mul", "Softsign"})
        self.assertIn("overflows", self.kept()["Mul"])
        self.assertLess(self.error(x=X * 400), 2e-2)

    def test_generated_inputs_find_an_overflow(self):
        block = "a = MatMul(x, loud)  r = Relu(a)  b = MatMul(r, loud)  n = LayerNormalization(b, gain)"
        for body in [
            block,
            f"""n = If(c) <then_branch = p () => (float[4,32] t) {{ t = Tanh(x) }},
                else_branch = q () => (float[4,32] e) {{ {block.replace("n = Layer", "e = Layer")} }}>""",
            f"""n = Loop(two, "", x) <body = p (int64 i, bool go, float[4,32] s) => (bool on, float[4,32] e) {{
                on = Identity(go)  {block.replace("n = Layer", "e = Layer").replace("(x,", "(s,")} }}>""",
        ]:
            with self.subTest(body):
                text = f"(float[4,32] x, bool c) => (float[4,32] y) {{ {body}  y = MatMul(n, w) }}"
                self.source(text, w=W, loud=W * 500, gain=np.ones(32, np.float32), two=np.int64(2))
                self.convert(*FP16)
                self.assertIn("overflows on generated inputs", self.kept()["LayerNormalization"])
                self.assertEqual(self.weights["w"].dtype, np.float16)
                self.assertLess(self.error(x=X, c=np.array(False)), 5e-3)

    def test_scores_inside_an_attention_may_overflow(self):
        ends = "(float[1,2,8,32] x) => (float[1,2,8,32] y)"
        self.source(ends + "{ q = MatMul(x, w)  y = Attention(q, q, x) }", 23, w=W * 110)
        self.convert(*FP16)
        self.assertIn("inside it", self.kept()["Attention"])
        self.assertLess(self.error(x=normal(1, 2, 8, 32)), 1e-2)

    def test_a_product_over_a_dynamic_axis_may_overflow(self):
        body = "{ a = MatMul(x, w)  t = Transpose(a)  g = MatMul(t, a)  y = LpNormalization(g) }"
        self.source("(float[n,32] x) => (float[32,32] y)" + body, w=W * 8)
        self.convert(*FP16)
        self.assertLess(self.error(x=normal(1500, 32)), 1e-2)

    def test_generated_tokens_include_the_largest_embedding(self):
        table = normal(1000, 32)
        table[7] *= 1000
        body = "{ e = Gather(table, ids)  a = MatMul(e, w)  y = LpNormalization(a) }"
        self.source("(int64[8] ids) => (float[8,32] y)" + body, table=table, w=W * 100)
        self.convert(*FP16)
        self.assertLess(self.error(ids=np.arange(8)), 1e-2)

    def test_a_filter_bank_before_a_logarithm_keeps_small_elements(self):
        bank = (np.eye(32) + np.eye(32, k=1)).astype(np.float32)
        self.source(
            LAYER + "<float tiny = {1e-10}> { p = Abs(x)  a = MatMul(p, w)  e = Add(a, tiny)  y = Log(e) }", w=bank
        )
        self.convert(*FP16)
        self.assertLess(self.error(x=X * np.logspace(0, -10, 32, dtype=np.float32)), 1e-4)

    def test_a_sequence_cannot_be_measured(self):
        self.source("(float[4,32] x) => (seq(float[4,32]) y) { a = MatMul(x, w)  y = SequenceConstruct(a) }", w=W)
        self.assertIn("is not a tensor", self.refusal(*FP16))
        self.convert(*FP16, "--max-error", "inf", *self.samples({"x": X}))
        self.assertEqual(self.weights["w"].dtype, np.float16)

    def test_a_branch_that_no_sample_takes_stays_wide(self):
        text = """(float[4,32] x, bool c) => (float[4,32] y) {
            y = If(c) <then_branch = p () => (float[4,32] t) { t = Tanh(x) },
                       else_branch = q () => (float[4,32] e) { e = MatMul(x, w) }> }"""
        self.source(text, w=W)
        self.convert(*FP16, *self.samples({"x": X, "c": np.array(True)}))
        self.assertEqual(self.kept(), {"MatMul": "no sample runs its subgraph"})
        self.convert(*FP16)
        self.assertEqual(self.kept(), {})

    def test_a_value_stays_off_a_pole(self):
        constants = "<float one = {1}, float below = {0.9999}, float above = {1.0001}, float low = {-0.9999}>"
        for body in [
            "c = Clip(x, low, below)  n = Atanh(c)",
            "t = Tanh(x)  c = Mul(t, below)  n = Atanh(c)",
            "c = Clip(x, low, below)  a = Acos(c)  n = Reciprocal(a)",
            "c = Max(x, above)  a = Acosh(c)  n = Reciprocal(a)",
            "c = Min(x, below)  d = Sub(one, c)  n = Log(d)",
            "c = Min(x, below)  d = Sub(one, c)  n = Div(x, d)",
            "c = Max(x, low)  d = Add(c, one)  n = Reciprocal(d)",
            "c = Clip(x, low, below)  s = Mul(c, c)  d = Sub(one, s)  r = Sqrt(d)  n = Div(x, r)",
            "t = Tanh(x)  d = Sub(above, t)  n = Reciprocal(d)",
            "t = Tanh(x)  c = Mul(t, below)  d = Sub(one, c)  r = Sqrt(d)  n = Reciprocal(r)",
        ]:
            with self.subTest(body):
                self.source(f"{LAYER} {constants} {{ {body}  y = MatMul(n, w) }}", w=W / 100)
                self.convert(*FP16)
                self.assertLess(self.error(x=X * 3), 3e-3)

    def test_a_bound_below_one_survives(self):
        self.source(LAYER + "<float below = {0.9999}> { a = MatMul(x, w)  y = Min(a, below) }", w=W)
        only_f16 = self.profile(["Cast", "MatMul", "Min"], **ONLY_F16)
        for words, largest in [((), np.float32(0.9999)), (only_f16, 1 - 2**-11)]:
            self.convert(*FP16, *words)
            self.assertEqual(self.in_runtime(self.out, {"x": X}).max(), largest)
        self.convert("--precision", "bf16", "--target", "tensorrt")
        self.assertEqual((self.weights["below"], self.weights["w"].dtype.name), (np.float32(0.9999), "bfloat16"))

        body = "a = Tanh(x)  over = Greater(a, below)  y = Where(over, below, a)"
        self.source(f"{LAYER} <float below = {{0.9999}}> {{ {body} }}")
        self.convert(*FP16, "--no-simplify")
        self.assertEqual(self.evaluated(x=X * 9).max(), np.float32(0.9999))

    def test_all_that_a_length_comes_from_stays_wide(self):
        self.source(SPEECH, u=W, v=W.T, w=W * 2)
        self.convert(*FP16)
        self.assertEqual([self.weights[name].dtype for name in "uvw"], [np.float32, np.float32, np.float16])
        self.assertLess(self.report["output_errors"][0]["error"], 2e-3)

    def test_the_error_is_measured_and_reported(self):
        self.source(LAYER + "{ y = MatMul(x, w) }", w=W)
        for precision, least, most in [("fp16", 1e-4, 1e-3), ("bf16", 1e-3, 1e-2)]:
            self.convert("--precision", precision)
            self.assertEqual(self.measured(), [(1, True, True), (1, False, True)])
            self.assertTrue(least < self.report["output_errors"][0]["error"] < most)
        words = "convert", self.original, "-o", self.out, *FP16, "--report", self.folder / "report.html"
        self.assertRegex(self.opmap(*words).stdout, r"output error: \S+ at 'y', on 1 generated sample held out")
        self.assertIn("Output error: ", (self.folder / "report.html").read_text())

    def test_a_sample_that_alone_overflows_is_not_held_out(self):
        self.source(LAYER + "{ a = MatMul(x, w)  y = Mul(a, x) }", w=W)
        for scale, measured in [(2, [(1, True, False), (4, False, False)]), (400, [(5, False, False)])]:
            self.convert(*FP16, *self.samples(*({"x": X * each} for each in (1, 1, scale, 1, 1))))
            self.assertEqual(self.measured(), measured)

    def test_a_result_that_is_far_off_is_refused(self):
        samples = self.samples({"x": X / 100 + 1000})
        self.source(LAYER + "{ d = Sub(x, offset)  y = MatMul(d, w) }", w=W, offset=np.float32(1000))
        self.assertIn("over the bound of 0.5", self.refusal(*FP16, *samples))
        self.convert(*FP16, *samples, "--max-error", 2)
        self.assertGreater(self.report["output_errors"][0]["error"], 0.5)

    def test_no_bound_allows_an_infinity_or_another_shape(self):
        target = self.profile(["Cast", "Sub", "Reciprocal", "Greater", "NonZero"], **ONLY_F16)
        samples = self.samples({"x": np.full(4, 1.0001, np.float32)})
        for output, body, message in [
            ("float[4] y", "d = Sub(x, one)  y = Reciprocal(d)", "has inf in place of"),
            ("int64[1,n] y", "g = Greater(x, one)  y = NonZero(g)", "has the shape [1,0], not [1,4]"),
        ]:
            self.source(f"(float[4] x) => ({output}) <float one = {{1}}> {{ {body} }}")
            for bound in [(), ("--max-error", 1e9), ("--max-error", "inf")]:
                self.assertIn(message, self.refusal(*FP16, *samples, *target, *bound))

    def test_what_cannot_be_measured_needs_consent(self):
        for text, reason in [
            (LAYER + "{ a = MatMul(x, w)  y = x.Odd(a) }", "x::Odd"),
            (
                """(float[n] x) => (float[997,32] y) <int64[2] s = {997, 32}>
                { r = Reshape(x, s)  y = MatMul(r, w) }""",
                "runs on no generated inputs",
            ),
            (LAYER + "{ a = MatMul(x, w)  s = Sigmoid(a)  n = Neg(s)  y = Log(n) }", "empty or NaN on all samples"),
        ]:
            with self.subTest(reason):
                self.source(text, w=W)
                self.assertIn(reason, self.refusal(*FP16))
                self.assertIn("cannot be measured", self.refusal(*FP16, "--max-error", 100))
                said = self.opmap("convert", self.original, "-o", self.out, *FP16, "--max-error", "inf").stderr
                self.assertIn("warning: the error in f16 cannot be measured", said)

    def test_a_target_with_only_f16(self):
        self.source(MASKED, w=W)
        target = self.profile(["Cast", "MatMul", "Add", "Sub", "Mul", "Softmax"], **ONLY_F16)
        self.assertIn("Convert it with:\n  --precision fp16\n", self.refusal(*target))
        self.convert(*FP16, *target)
        self.assertEqual(self.ops["Cast"], 3)
        self.assertIn("the target has no f32 for it, though it works with a mask", " ".join(self.report["warnings"]))
        self.assertLess(self.error(x=X, keep=1 - KEEP), 2e-3)

        self.source(MASKED.replace("[4,", "[n,"), w=W)
        spelled_out = ["Cast", "MatMul", "Add", "Sub", "Mul", "Div", "Exp", "ReduceMax", "ReduceSum"]
        self.convert(*FP16, *self.profile(spelled_out, **ONLY_F16))
        self.assertLess(self.error(x=X, keep=1 - KEEP), 2e-3)

        self.source(LAYER + "<float large = {1e6}> { y = Mul(x, large) }")
        self.assertIn("it stays in f32, as it works with a mask or a large constant", self.refusal(*FP16, *target))

    def test_an_op_that_the_target_has_only_in_f32(self):
        self.source(LAYER + "{ a = MatMul(x, w)  b = Tanh(a)  c = Erf(b)  y = MatMul(c, w) }", w=W)
        self.convert(*FP16, *self.profile({"Cast MatMul": True, "Tanh Erf": {"dtypes": ["f32"]}}))
        self.assertEqual((set(self.kept()), self.ops["Cast"]), ({"Tanh", "Erf"}, 4))

    def test_what_onnx_runtime_gets_wrong_in_f16_stays_wide(self):
        for body in [
            "a = Softplus(x)",
            "l = ReduceLogSumExp(x)  a = Add(x, l)",
            "a = MeanVarianceNormalization<axes=[1]>(x)",
            'a = ScatterElements<reduction="add">(x, at, x)',
            'a = ScatterElements<reduction="max">(x, at, x)',
            'a = ScatterND<reduction="add">(x, rows, x)',
        ]:
            with self.subTest(body):
                indices = {"at": np.zeros((4, 32), np.int64), "rows": np.array([[3], [0], [2], [1]])}
                self.source(f"{LAYER} {{ {body}  y = MatMul(a, w) }}", 18, w=W, **indices)
                self.convert(*FP16)
                self.assertLess(self.error(x=X * 400), 2e-3)

    def test_bf16(self):
        self.source(LAYER + "{ a = MatMul(x, w)  y = Tanh(a) }", w=W)
        self.convert("--precision", "bf16")
        self.assertEqual((self.weights["w"].dtype.name, self.ops["Cast"]), ("bfloat16", 1))
        self.assertIn("only the weights", self.report["warnings"][0])
        self.assertLess(self.error(x=X), 1e-2)
        self.convert("--precision", "bf16", "--target", "tensorrt")
        self.assertEqual((self.weights["w"].dtype.name, self.ops["Cast"]), ("bfloat16", 2))

    def test_the_budget_keeps_the_sensitive_node(self):
        self.source(LAYER + "{ d = Sub(x, offset)  a = MatMul(d, w)  y = Tanh(a) }", w=W, offset=np.float32(1000))
        self.convert(*FP16, "--no-simplify")
        self.assertGreater(self.error(x=X + 1000), 0.05)
        self.convert(*FP16, "--no-simplify", *self.samples({"x": X + 1000}), "--max-error", 0.01)
        self.assertEqual(set(self.kept()), {"Sub"})
        self.assertGreater(self.report["kept_wide"][0]["sensitivity"], 0.05)
        self.assertLess(self.error(x=X + 1000), 0.01)

    def test_a_budget_that_the_target_cannot_meet(self):
        self.source(LAYER + "{ y = MatMul(x, w) }", w=W)
        words = [*FP16, *self.samples({"x": X}), "--max-error", 1e-6, *self.profile(["Cast", "MatMul"], **ONLY_F16)]
        self.assertIn("over the bound", self.refusal(*words))

    def test_bad_usage(self):
        self.source(LAYER + "{ y = MatMul(x, w) }", w=W)
        samples = self.samples({"x": X})
        for words, message in [
            (["--precision", "fp8"], "no precision 'fp8'"),
            (["--precision", "int8"], "needs calibration data"),
            ([*FP16, *samples, "--max-error", -1], "0 or more"),
            ([*FP16, "--percentile", 99], "needs --precision int8"),
            (["--precision", "int8", *samples, "--percentile", 101], "at most 100"),
            (samples, "needs --precision"),
            ([*FP16, *self.samples({"x": X[:2]}, name="short")], "short/0"),
        ]:
            with self.subTest(message):
                self.assertIn(message, self.refusal(*words, status=2))


if __name__ == "__main__":
    unittest.main()
