#include "opmap/rules/fuse/attention.hpp"

#include <functional>
#include <limits>

#include "opmap/lower/convert.hpp"
#include "opmap/targets/onnx.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;
using namespace opmap::rules;

namespace {

constexpr double hidden_score = -std::numeric_limits<double>::infinity();
constexpr double lowest_score = std::numeric_limits<float>::lowest();

struct ExactKernels {
  using op_set = opmap::AnyOp;
};

using ScoreSteps = std::function<Value(GraphBuilder<>& b, Value scores)>;

Value unchanged_scores(GraphBuilder<>&, Value scores) { return scores; }

Value transposed_keys(GraphBuilder<>& b, Value k) {
  return b(Transpose{.perm = k.rank() == 3 ? Ints{0, 2, 1} : Ints{0, 1, 3, 2}}, k);
}

struct SpelledAttention {
  ScoreSteps before = unchanged_scores;  ///< The Softmax.
  ScoreSteps after = unchanged_scores;
  opmap::Shape q{2, 2, 3, 4};
  opmap::Shape k{2, 2, 5, 4};
  opmap::Shape v{2, 2, 5, 6};
  DType dtype = f32;
  std::int64_t axis = -1;
  bool has_finite_scores = false;  ///< Then q and k are constants.
};

Graph<> spelled_out(const SpelledAttention& spec) {
  return graph([&](GraphBuilder<>& b) {
    const auto operand = [&](const char* name, const opmap::Shape& shape) {
      return spec.has_finite_scores ? b.constant(generate_tensor(spec.dtype, *opmap::static_sizes(shape)))
                                    : b.input(name, spec.dtype, shape);
    };
    const Value q = operand("q", spec.q), k = operand("k", spec.k), v = b.input("v", spec.dtype, spec.v);
    const Value scores = spec.before(b, b(MatMul{}, q, transposed_keys(b, k)));
    return b(MatMul{}, spec.after(b, b(Softmax{.axis = spec.axis}, scores)), v);
  });
}

ScoreSteps plus_mask(const opmap::Shape& shape) {
  return [=](GraphBuilder<>& b, Value s) { return b(Add{}, s, b.input("m", s.dtype(), shape)); };
}

ScoreSteps restacking_to(const Ints& shape) {
  return [=](GraphBuilder<>& b, Value s) { return b(Reshape{}, s, shape); };
}

ScoreSteps casting_to(DType dtype) {
  return [=](GraphBuilder<>& b, Value s) { return b(Cast{.to = dtype}, s); };
}

ScoreSteps in_turn(const std::vector<ScoreSteps>& steps) {
  return [=](GraphBuilder<>& b, Value s) {
    for (const ScoreSteps& step : steps) s = step(b, s);
    return s;
  };
}

/// The first query sees no key. The Identity keeps the mask from being folded, so that its steps show.
ScoreSteps filled_with(double fill) {
  const Tensor visible = Tensor::of(boolean, {3, 5}, {0, 0, 0, 0, 0, 1, 0, 1, 0, 0, 1, 1, 1, 1, 1});
  return [=](GraphBuilder<>& b, Value s) { return b(Where{}, b(Identity{}, visible), s, fill); };
}

Value nan_as_zero(GraphBuilder<>& b, Value p) { return b(Where{}, b(IsNaN{}, p), 0, p); }

/// `expected` is the form without guards. The numbers must hold with them too, where it fuses unasked.
void check_attention(const SpelledAttention& spec, const std::string& expected,
                     const opmap::Strings& assumed = {"visible-key", "finite-scores"}) {
  const Graph<> source = spelled_out(spec);
  CHECK_THAT(source, RewritesTo<FuseAttention>(expected, {.assumed = assumed}));
  CHECK_THAT(opmap::convert<ExactKernels>(source).value(), ComputesTheSameAs(source));
}

void check_no_attention(const SpelledAttention& spec, const std::string& reason) {
  CHECK_THAT(spelled_out(spec), DoesNotFire<FuseAttention>(reason));
}

}  // namespace

TEST_CASE("FuseAttention gathers the scale from wherever it stands") {
  check_attention({}, "y = Attention<scale=1>(q, k, v)");
  check_attention({.before = [](GraphBuilder<>& b, Value s) { return b(Mul{}, 0.5, b(Div{}, s, 2)); }},
                  "y = Attention<scale=0.25>(q, k, v)");
  CHECK_THAT(graph([](GraphBuilder<>& b) {  // k's transposition is one with the split into heads
               const Value q = b.input("q", f32, {sym("n"), 2, sym("s"), 4});
               const Value k = b(Transpose{.perm = Ints{0, 2, 3, 1}}, b.input("k", f32, {sym("n"), sym("t"), 2, 4}));
               const Value scores = b(MatMul{}, b(Mul{}, q, 0.5), b(Mul{}, k, 0.5));
               return b(MatMul{}, b(Softmax{}, scores), b.input("v", f32, {sym("n"), 2, sym("t"), 4}));
             }),
             RewritesTo<FuseAttention>("y = Attention<scale=0.25>(q, Transpose<perm=[0,2,1,3]>(k), v)"));
  CHECK_THAT(graph<f32>({2, 2, 3, 4}, {2, 2, 5, 4},
                        [](GraphBuilder<>& b, Value q, Value k) {
                          const Value flat = transposed_keys(b, b(Reshape{}, b(Div{}, k, 4), Ints{4, 5, 4}));
                          return b(MatMul{}, b(Softmax{}, b(MatMul{}, q, b(Reshape{}, flat, Ints{2, 2, 4, 5}))), k);
                        }),
             RewritesTo<FuseAttention>("y = Attention<scale=0.25>(x, u, u)"));

  check_no_attention({.before = [](GraphBuilder<>& b, Value s) { return b(Mul{}, s, -1); }}, "no product");
  check_no_attention({.before = [](GraphBuilder<>& b, Value s) { return b(Div{}, 2, s); }}, "no product");
  check_no_attention({.before = [](GraphBuilder<>& b, Value s) { return b(Mul{}, s, generate_tensor(f32, {5})); }},
                     "no product");
  check_no_attention({.before = [](GraphBuilder<>& b, Value s) { return b(Mul{}, s, 1e300); }, .dtype = f64},
                     "does not fit an attribute");
}

TEST_CASE("FuseAttention sums masks, and gives them a row for each query") {
  check_attention({.before = plus_mask({2, 1, 3, 5})}, "y = Attention<scale=1>(q, k, v, m)");
  check_attention({.before = plus_mask({2, 1, 1, 5})}, "y = Attention<scale=1>(q, k, v, Expand(m, [3,5]))");
  check_attention({.before = plus_mask({3, 1})}, "y = Attention<scale=1>(q, k, v, Expand(m, [3,5]))");
  check_attention({.before = plus_mask({3, 5}), .q = {2, 2, 1, 4}},
                  "y = Attention<scale=1>(Expand(q, [3,1]), k, v, m)");
  check_attention(
      {.before = plus_mask({sym("t")}), .q = {2, 2, sym("s"), 4}, .k = {2, 2, sym("t"), 4}, .v = {2, 2, sym("t"), 4}},
      "y = Attention<scale=1>(q, k, v, Expand(m, Concat<axis=0>(Shape<end=3, start=2>(q), "
      "Shape<end=3, start=2>(k))))");
  check_attention({.before =
                       [](GraphBuilder<>& b, Value s) {
                         const Value biased = b(Add{}, b.input("bias", f32, {2, 3, 5}), s);
                         return b(Sub{}, b(Mul{}, biased, 0.5), b.input("m", f32, {2, 1, 1, 5}));
                       }},
                  "y = Attention<scale=0.5>(q, k, v, Sub(Mul(bias, 0.5), m))");

  check_attention({.before = plus_mask({2, 1, 3, 5}), .q = {1, 2, 3, 4}, .k = {1, 2, 5, 4}},
                  "y = Attention<scale=1>(Expand(q, [2,1,1,1]), Expand(k, [2,1,1,1]), v, m)");
  check_attention({.before = plus_mask({3, 5}), .k = {2, 2, 1, 4}},
                  "y = Attention<scale=1>(q, Expand(k, [2,1,5,1]), Expand(v, [2,1,5,1]), m)");
  check_no_attention({.before = plus_mask({2, 2, 3, 5}), .q = {2, 1, 3, 4}, .k = {2, 1, 5, 4}}, "may enlarge");
  check_no_attention({.before = plus_mask({1, 2, 2, 3, 5})}, "may enlarge");
}

TEST_CASE("FuseAttention keeps what a row gives whose keys are all hidden") {
  const auto filling = [](const ScoreSteps& steps) {
    return SpelledAttention{.before = steps, .has_finite_scores = true};
  };
  const std::string start = "y = Attention<scale=1>(f32[2,2,3,4], f32[2,2,5,4], v, ";
  check_attention(
      filling(filled_with(hidden_score)),
      "t0 = Where(Identity(bool[3,5]), 0, -inf); t1 = ReduceMax(t0, [1]); " + start + "Add(t0, Sub(t1, t1)))",
      {"finite-scores"});
  check_no_attention({.before = filled_with(hidden_score)}, "--assume finite-scores");
  check_no_attention({.before = plus_mask({3, 5}), .dtype = f16}, "--assume visible-key");
  check_no_attention(filling(filled_with(-1e4)), "not the same as adding");
  check_no_attention({.before = in_turn({plus_mask({3, 5}), filled_with(hidden_score)}), .dtype = f16},
                     "sum of the masks");
  const auto times = [](double k) -> ScoreSteps { return [=](GraphBuilder<>& b, Value s) { return b(Mul{}, s, k); }; };
  check_no_attention({.before = in_turn({plus_mask({3, 5}), times(2)}), .dtype = f16}, "mask may overflow");
  check_no_attention({.before = times(0.3), .dtype = f64}, "rounded to f32");
  check_attention(filling(filled_with(-1e9)), start + "Where(Identity(bool[3,5]), 0, -1e+30))");
  check_attention(
      filling([](GraphBuilder<>& b, Value s) { return b(Where{}, b.input("c", boolean, {3, 5}), -1e9, s); }),
      start + "Where(c, -1e+30, 0))");
  check_attention(filling(in_turn({plus_mask({3, 5}), filled_with(-1e35)})),
                  start + "Where(Identity(bool[3,5]), m, -1e+35))");
  const auto at_least = [](double bound) {
    return in_turn({filled_with(hidden_score), [=](GraphBuilder<>& b, Value s) { return b(Max{}, s, bound); }});
  };
  check_attention(filling(at_least(-1e35)), start + "Max(Where(Identity(bool[3,5]), 0, -inf), -1e+35))");

  check_no_attention(filling(at_least(-1)), "clipped");
  check_no_attention(filling(filled_with(-5)), "not the same as adding");
  check_no_attention(filling(in_turn({filled_with(-1e9), plus_mask({3, 5})})), "not the same as adding");
  check_no_attention({.before = filled_with(-65504), .dtype = f16}, "not the same as adding");

  for (const double fill : {hidden_score, lowest_score}) {
    std::vector<double> mask(15);
    std::fill_n(mask.begin(), 7, fill);
    check_attention({.before = [&](GraphBuilder<>& b, Value s) { return b(Add{}, s, Tensor::of(f32, {3, 5}, mask)); },
                     .after = nan_as_zero},
                    "t0 = Attention<scale=1>(q, k, v, f32[3,5]); y = Where(IsNaN(t0), ReduceSum(Mul(v, 0), [2]), t0)");
  }
  check_no_attention({.after = [](GraphBuilder<>& b, Value p) { return b(Where{}, b(IsNaN{}, p), 1, p); }},
                     "1 is not 0");
}

TEST_CASE("FuseAttention takes a softcap and a wider Softmax") {
  const ScoreSteps cap = [](GraphBuilder<>& b, Value s) { return b(Mul{}, b(Tanh{}, b(Div{}, s, 8)), 4); };
  check_attention({.before = in_turn({cap, plus_mask({3, 5})})}, "y = Attention<scale=0.5, softcap=4>(q, k, v, m)");
  check_no_attention({.before = in_turn({plus_mask({3, 5}), cap})}, "a Tanh follows a mask");

  check_attention({.before = casting_to(f64), .after = casting_to(f32)},
                  "y = Attention<scale=1, softmax_precision=f64>(q, k, v)");
  check_no_attention({.before = casting_to(f16), .after = casting_to(f32)}, "scores are rounded");
  check_no_attention({.after = in_turn({casting_to(f16), casting_to(f32)})}, "weights are rounded");
  check_no_attention({.before = in_turn({casting_to(f64), plus_mask({3, 5})}), .after = casting_to(f32)},
                     "changed in f64");
}

TEST_CASE("FuseAttention follows other stackings of the heads") {
  const auto batched = [](const ScoreSteps& before, const ScoreSteps& after = unchanged_scores) {
    return SpelledAttention{
        .before = before, .after = after, .q = {4, 3, 4}, .k = {4, 5, 4}, .v = {4, 5, 6}, .dtype = f64};
  };
  check_attention(batched(plus_mask({4, 3, 5})),
                  "y = Attention<kv_num_heads=1, q_num_heads=1, scale=1>(q, k, v, Reshape(m, [4,1,3,5]))");
  check_attention(batched(in_turn({restacking_to({2, 2, 3, 5}), plus_mask({2, 1, 3, 5})}), restacking_to({4, 3, 5})),
                  "y = Reshape(Attention<scale=1>(Reshape(q, [2,2,3,4]), "
                  "Reshape(k, [2,2,5,4]), Reshape(v, [2,2,5,6]), m), [4,3,6])");
  check_attention(  // a mask for each window of an image
      {.before = in_turn({restacking_to({2, 3, 2, 3, 5}), plus_mask({1, 3, 1, 3, 5}), restacking_to({6, 2, 3, 5})}),
       .q = {6, 2, 3, 4},
       .k = {6, 2, 5, 4},
       .v = {6, 2, 5, 6}},
      "y = Attention<scale=1>(q, k, v, Reshape(Expand(m, [2,3,2,1,1]), [6,2,3,5]))");
  check_attention({.k = {1, 2, 5, 4}}, "y = Attention<scale=1>(q, Expand(k, [2,1,1,1]), v)");
  check_attention({.k = {2, 1, 5, 4}, .v = {2, 1, 5, 6}}, "y = Attention<scale=1>(q, k, v)");

  check_no_attention({.k = {2, 1, 5, 4}}, "differ in their heads");
  check_no_attention({.v = {5, 6}}, "may not be stacked");
  check_no_attention({.axis = 2}, "last axis");
  check_no_attention({.before = restacking_to({2, 2, 5, 3}), .v = {2, 2, 3, 6}}, "no product");
  check_no_attention({.after = restacking_to({2, 2, 5, 3}), .v = {2, 2, 3, 6}}, "across queries");
}

TEST_CASE("FuseAttention leaves scores and weights that are needed elsewhere") {
  const ScoreSteps exported_too = [](GraphBuilder<>& b, Value s) {
    b.output("also", s);
    return s;
  };
  check_no_attention({.before = exported_too}, "only this Softmax");
  check_no_attention({.after = exported_too}, "also used elsewhere");
}

TEST_CASE("Attention is not made where ONNX Runtime would reject it or compute something else") {
  const auto fuses = [](const SpelledAttention& spec, int opset = 23) {
    const Graph<> result = opmap::convert<opmap::targets::Onnx>(spelled_out(spec), {.opset = opset}).value();
    return structure(result).find("Attention") != std::string::npos;
  };
  const ScoreSteps cap = [](GraphBuilder<>& b, Value s) { return b(Tanh{}, s); };
  CHECK(fuses({.before = cap}));
  CHECK(fuses({.before = plus_mask({2, 1, 1, 5})}));
  CHECK_FALSE(fuses({.before = in_turn({cap, plus_mask({3, 5})})}));
  CHECK_FALSE(fuses({.k = {2, 2, sym("t"), 4}, .v = {2, 2, sym("t"), 6}}));
  CHECK_FALSE(fuses({.dtype = bf16}));
  CHECK_FALSE(fuses({}, 22));
}
