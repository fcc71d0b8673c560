// An embedder's passes and rules, and what becomes of their mistakes.

#include "opmap/rules/decompose/activations.hpp"
#include "opmap/rules/fuse/activations.hpp"
#include "opmap/rules/simplify/fold_constants.hpp"
#include "phone.hpp"

namespace passes {

using opmap::PassContext;
namespace rules = opmap::rules;

/// exp(x) exp(y) = exp(x + y)
struct MergeExps {
  static constexpr auto pattern = is<ops::Mul>(is<ops::Exp>(var<"x">), is<ops::Exp>(var<"y">));
  using emits = OpSet<ops::Exp, ops::Add>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    return exp(b.term(get<"x">(match)) + get<"y">(match));
  }
};

Graph<> two_exps() {
  return graph<f32>({3}, {3}, [](auto& b, Value x, Value u) { return exp(b.term(x)) * exp(b.term(u)); });
}

struct SaveExps {
  static constexpr auto after = "fuse";
  static void run(PassContext& context) { context.apply(Rules<MergeExps>()); }
};

struct WithPass {
  using op_set = OpSet<ops::Exp, ops::Add, ops::Mul>;
  using passes = opmap::Passes<SaveExps>;
};

TEST_CASE("a target and a caller add passes to the named ones") {
  const auto doubling = [](PassContext& context) {
    const AnyNode sum = context.graph().nodes()[0];
    const auto twice = [&](Builder<opmap::AnyOp>& b) { return b.term(sum.input(0)) - -b.term(sum.input(1)); };
    CHECK_FALSE(context.why_unsupported(sum));
    CHECK_FALSE(context.replace(sum, twice));
    const auto impossible = [&](auto& b) { return b(ops::Atanh{}, context.graph().inputs()[0]); };
    CHECK_THAT(context.replace(context.graph().nodes().back(), impossible).value(), ContainsSubstring("op set"));
    context.warn("seen");
  };
  const auto result = opmap::convert<WithPass>(two_exps(), {.passes = {{"Twice", "clean-up", doubling}}});
  CHECK(structure(result.value()) == "y = Exp(Add(x, Mul(Mul(u, -1), -1)))");
  CHECK(result.report().passes == opmap::Strings{"bind", "simplify", "fuse", "SaveExps", "quantize", "legalize",
                                                 "narrow", "lay-out", "clean-up", "Twice", "map", "target-rules",
                                                 "check"});
  CHECK(result.report().warnings == opmap::Strings{"seen"});

  for (const char* skipped : {"SaveExps", "MergeExps"})
    CHECK(opmap::convert<WithPass>(two_exps(), {.rules = {.skipped = {skipped}}}).value().nodes().size() == 3);
  CHECK_THROWS_WITH(opmap::convert<WithPass>(two_exps(), {.rules = {.skipped = {"Merge"}}}),
                    ContainsSubstring("there is no rule 'Merge'"));
  CHECK_THROWS_WITH(opmap::convert<WithPass>(two_exps(), {.passes = {{"Late", "mapping", doubling}}}),
                    ContainsSubstring("cannot follow 'mapping'"));
}

TEST_CASE("rules run without a target") {
  CHECK(structure(opmap::apply_rules<MergeExps, Rules<rules::FoldConstants>>(two_exps())) == "y = Exp(Add(x, u))");
}

struct WithShippedRules {
  using op_set = OpSet<ops::Swish, ops::Sigmoid, ops::Mul, ops::Sub, ops::Div, ops::Tanh, ops::Softplus>;
  using rules = Rules<Rules<opmap::rules::FuseSwish>>;
};

}  // namespace passes

template <>
struct opmap::Decomposition<ops::Mish, passes::WithShippedRules> : Routes<rules::MishViaSigmoid> {};

namespace passes {

TEST_CASE("an embedder lists rules that ship") {
  const auto swish = graph<f32>({4}, [](auto& b, Value x) { return x * sigmoid(b.term(x)); });
  CHECK(structure(opmap::convert<WithShippedRules>(swish, {.simplify = false}).value()) == "y = Swish(x)");
  const auto mish = opmap::convert<WithShippedRules>(unary(ops::Mish{}, {4}), {.explained = {"MishByDefinition"}});
  CHECK(mish.report().fates.at(0).rule == "MishViaSigmoid");
  CHECK(mish.report().misses.at(0).reason == "MishViaSigmoid comes first, or costs less");
}

TEST_CASE("a decomposition or a mapping is explained") {
  const auto miss_of = [](const char* rule, const Graph<>& source) {
    return opmap::convert<Phone>(source, {.explained = {rule}}).report().misses.at(0).reason;
  };
  CHECK(miss_of("GeluViaTanh", unary(ops::Gelu{}, {4})) == "it asks for the erf form");
  CHECK_THAT(miss_of("PadToPad", unary(ops::Pad{.mode = "edge"}, {4}, Ints{1, 2})), ContainsSubstring("but is edge"));
}

template <int Mistake>
struct Clumsy {
  static constexpr auto name = "Clumsy";
  static constexpr auto pattern =
      where(is<ops::Exp>(var<"x">), "it is fine", [](Value) { return Mistake != 0 || Ints().at(0) == 0; });
  using emits = OpSet<ops::Exp, ops::Add>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    if (Mistake == 1) throw std::logic_error("oops");
    return b(ops::Add{}, get<"x">(match), weights({2}));
  }
};

template <int Mistake>
struct WithClumsyRule {
  using op_set = OpSet<ops::Exp, ops::Add>;
  using fusions = Rules<Clumsy<Mistake>>;
};

TEST_CASE("an exception names the rule and the node, and a broken shape is reported") {
  const Graph<> source = unary(ops::Exp{}, {3});
  CHECK_THROWS_WITH(opmap::convert<WithClumsyRule<0>>(source),
                    ContainsSubstring("the rule Clumsy threw at Exp 'Exp_0': "));
  CHECK_THROWS_WITH(opmap::convert<WithClumsyRule<1>>(source), "the rule Clumsy threw at Exp 'Exp_0': oops");
  const opmap::Strings warnings = opmap::convert<WithClumsyRule<2>>(source).report().warnings;
  CHECK_THAT(warnings.at(0), ContainsSubstring("a rewrite by Clumsy was dropped at Exp 'Exp_0': Add") &&
                                 ContainsSubstring("f32[3], f32[2]"));
}

/// Repeats x as often as the square root of a constant says.
using Repeat = mobile::Plain<"Repeat", "x", "square", "place">;

}  // namespace passes

template <>
struct opmap::Decomposition<passes::Repeat> {
  using emits = OpSet<ops::Concat>;
  static Replacement apply(Builder<emits>& b, Node<passes::Repeat> node) {
    const Value root =
        b.compute(ops::Gather{}, b.compute(ops::Sqrt{}, node.input(1)), b.compute(ops::Cast{.to = i64}, node.input(2)));
    return b(ops::Concat{.axis = 0}, Values(root.constant().at<std::size_t>(0), node.input(0)));
  }
};

namespace passes {

struct WithRepeat {
  using op_set = OpSet<Repeat>;
};

TEST_CASE("a reference decomposition computes, and its errors are told") {
  const Tensor squares = Tensor::of(f32, {2}, Ints{4, 9});
  const Graph<> thrice = unary(Repeat{}, {2}, squares, Tensor::scalar(f32, 1));
  CHECK(thrice.outputs()[0].value.shape() == opmap::Shape{6});
  CHECK(opmap::evaluate(thrice, {weights({2})})[0].shape() == Ints{6});
  CHECK_THROWS_WITH(unary(Repeat{}, {2}, squares, Tensor::scalar(f32, 5)),
                    ContainsSubstring("index 5 is out of range"));

  const auto of_input = graph<f32>({2}, [&](auto& b, Value x) { return b(Repeat{}, x, x, Tensor::scalar(f32, 0)); });
  CHECK_THAT(
      opmap::convert<WithRepeat>(of_input).report().warnings.at(0),
      ContainsSubstring("the reference decomposition of mobile::Repeat") && ContainsSubstring("is not a constant"));
}

}  // namespace passes
