#include <algorithm>
#include <functional>
#include <span>

#include "opmap/rewrite/expression.hpp"
#include "readme_target.hpp"

struct Dense {
  static constexpr Schema schema{.domain = "acme", .name = "Dense", .inputs = {"x", "w"}, .outputs = {"y"}};
};

template <>
struct opmap::Infer<Dense> {
  static void apply(const Dense&, Inference& node) {
    node.output().dtype = node.input(0).dtype;  // first: shape() ends the rule where a rank is unknown
    const Shape& x = node.shape(0);
    const Shape& w = node.shape(1);
    if (x.size() != 2 || w.size() != 2) throw Error(Error::Kind::invalid, "it takes two matrices");
    node.require_equal(x[1], w[1], "the inner sizes");
    node.output().shape = Shape{x[0], w[0]};
  }
};

struct Negate {
  static constexpr Schema schema{.domain = "acme", .name = "Negate", .inputs = {"x"}, .outputs = {"y"}};
};

template <>
struct opmap::Infer<Negate> {
  static void apply(const Negate&, Inference& node) { node.output() = node.input(0); }
};

template <>
struct opmap::Kernel<Negate> {
  static void apply(const Negate&, KernelCall& call) {
    const std::span<const float> x = call.input(0).elements<float>();
    const auto fill = [&](std::span<float> y) { std::ranges::transform(x, y.begin(), std::negate()); };
    call.set_output(0, Tensor::make<float>(call.input(0).shape(), fill));
  }
};

namespace {

using opmap::Expression;

/// x (1 + tanh(x)) / 2 = swish(x), with alpha = 2
struct FuseTanhGate {
  static constexpr auto pattern = named<"y">(arithmetic(named<"t">(is<ops::Tanh>(var<"x">)), var<"x">));
  using emits = OpSet<ops::Swish>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value x = get<"x">(match), t = get<"t">(match);
    const Expression found = Expression::of(get<"y">(match), {x, t});
    if (!found.equals(x * (1 + Expression(t)) / 2, 1e-6)) return refuse("it is another formula");
    return b(ops::Swish{.alpha = 2}, x);
  }
};

TEST_CASE("a formula matches in another grouping") {
  const auto gated = opmap::testing::graph<f32>({2, 8}, [](auto& b, auto x) {
    return b(ops::Mul{}, b(ops::Add{}, b(ops::Tanh{}, x), 1), b(ops::Mul{}, 0.5, x));
  });
  CHECK_THAT(gated, opmap::testing::RewritesTo<FuseTanhGate>("y = Swish<alpha=2>(x)"));
}

/// exp(x) exp(y) = exp(x + y)
struct MergeExps {
  static constexpr auto pattern = is<ops::Mul>(is<ops::Exp>(var<"x">), is<ops::Exp>(var<"y">));
  using emits = OpSet<ops::Exp, ops::Add>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const auto x = b.term(get<"x">(match)), y = b.term(get<"y">(match));
    return exp(x + y);
  }
};

struct SaveExps {
  static constexpr auto after = "fuse";
  static void run(opmap::PassContext& context) { context.apply(Rules<MergeExps>()); }
};
struct Dsp {
  using op_set = OpSet<ops::Exp, ops::Add, ops::Mul>;
  using passes = opmap::Passes<SaveExps>;
};

TEST_CASE("a rule of terms runs without a target, and in a target's pass") {
  const auto product = opmap::testing::graph<f32>(
      {3}, {3}, [](auto& b, auto x, auto u) { return b(ops::Mul{}, b(ops::Exp{}, x), b(ops::Exp{}, u)); });
  CHECK(opmap::testing::structure(opmap::apply_rules<MergeExps>(product)) == "y = Exp(Add(x, u))");
  CHECK(opmap::testing::structure(opmap::convert<Dsp>(product).value()) == "y = Exp(Add(x, u))");
}

TEST_CASE("a shape rule types a custom op") {
  opmap::GraphBuilder<> b;
  const Value x = b.input("x", f32, {Dim::symbol("n"), 3});
  CHECK(to_string(b(Dense{}, x, b.input("w", f32, {5, 3})).type()) == "f32[n,5]");
  CHECK_THROWS_WITH(b(Dense{}, x, b.input("wide", f32, {5, 4})), ContainsSubstring("the inner sizes"));
}

TEST_CASE("the evaluator runs a custom kernel") {
  const opmap::Graph<> graph = opmap::testing::graph<f32>({2}, [](auto& b, auto x) { return b(Negate{}, x); });

  const Tensor x = Tensor::of(f32, {2}, {1, -2});
  const std::vector<Tensor> outputs = opmap::evaluate(graph, {x});

  CHECK(outputs == std::vector{Tensor::of(f32, {2}, {-1, 2})});
}

}  // namespace
