// The mathematical routes whose structure is too long to spell out: that each fires, and keeps the numbers.

#include <functional>
#include <limits>
#include <stdexcept>

#include "opmap/rewrite/attempt.hpp"
#include "opmap/rewrite/driver.hpp"
#include "opmap/rules/shipped.hpp"
#include "opmap/verify/compare.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;

namespace math_routes {
namespace {

using opmap::detail::RouteRow;
using Sizes = opmap::Shape;

constexpr double infinite = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

const RouteRow& route_named(const std::string& name) {
  static const opmap::detail::ShippedRules shipped = [] {
    opmap::detail::ShippedRules all;
    opmap::detail::add_math_routes(all);
    return all;
  }();
  for (const RouteRow& route : shipped.routes) {
    if (route.info.name == name) return route;
  }
  throw std::invalid_argument("there is no route " + name);
}

struct Followed {
  Graph<> graph;
  std::optional<std::string> refusal;
};

/// Follows the route from the graph's last node.
Followed follow(const RouteRow& route, const Graph<>& graph) {
  using namespace opmap::detail;
  const auto module = std::make_shared<Module>(module_of(graph));
  prepare_for_rewriting(*module);
  Attempt attempt(module->main, {module->main.node_ids().back()}, route.info);
  auto refusal = attempt.build([&](BuilderBase& b) { return route.apply(b, attempt.root()); });
  if (!refusal) attempt.commit();
  return {Graph<>(module), std::move(refusal)};
}

Graph<> fired(const std::string& name, const Graph<>& graph) {
  const Followed result = follow(route_named(name), graph);
  if (result.refusal) FAIL(name << " refuses " << structure(graph) << ": " << *result.refusal);
  return result.graph;
}

void keeps(const std::string& name, const Graph<>& graph, std::optional<double> tolerance = {}) {
  INFO(name);
  if (route_named(name).info.accuracy == opmap::Accuracy::exact) tolerance = 0;
  CHECK_THAT(fired(name, graph), ComputesTheSameAs(graph, tolerance));
}

void refuses(const std::string& name, const Graph<>& graph, const std::string& words) {
  const std::string reason = follow(route_named(name), graph).refusal.value_or("it fired");
  INFO(name << ": " << reason);
  CHECK(reason.find(words) != std::string::npos);
}

/// On exactly these inputs.
void keeps_on(const std::string& name, const Graph<>& graph, const std::vector<Tensor>& inputs, double tolerance = 0) {
  const opmap::Difference difference =
      opmap::compare(opmap::evaluate(fired(name, graph), inputs)[0], opmap::evaluate(graph, inputs)[0]);
  INFO(name << " on " << to_string(inputs[0]) << ": " << difference.where);
  CHECK(difference.error <= tolerance);
}

Tensor numbers(DType dtype, const std::vector<double>& elements) {
  return Tensor::of(dtype, {std::ssize(elements)}, elements);
}

std::vector<double> edge_numbers() {
  std::vector<double> all{not_a_number};
  for (const double size : {0.0,      1e-30, 1e-6, 1e-3, 0.1,  0.35, 0.36, 0.49999997, 0.5,  0.50000006, 0.999999, 1.0,
                            1.000001, 1.5,   2.5,  7.0,  20.0, 80.0, 1e4,  8388609.0,  1e10, 1e30,       infinite}) {
    all.insert(all.end(), {size, -size});
  }
  return all;
}

/// Also holds each edge number to a relative error, which no large neighbour excuses.
void keeps_every_digit(const std::string& name, const Graph<>& graph) {
  keeps(name, graph);
  const double tolerance = route_named(name).info.accuracy == opmap::Accuracy::exact ? 0 : 4e-6;
  for (const double x : edge_numbers()) keeps_on(name, graph, {numbers(graph.inputs()[0].dtype(), {x})}, tolerance);
}

template <class Op, class... More>
Graph<> of(DType dtype, const Op& op, const Sizes& shape, const More&... more) {
  GraphBuilder<> b;
  b.output("y", b(op, b.input("x", dtype, shape), more...));
  return b.finish();
}

template <class Op, class... More>
Graph<> each(const Op& op, const More&... more) {
  return of(f32, op, {sym("n")}, more...);
}

template <class Op>
Graph<> pair_of(DType dtype, const Op& op) {
  GraphBuilder<> b;
  const Value x = b.input("x", dtype, {sym("n"), 1, 16});
  b.output("y", b(op, x, b.input("u", dtype, {4, 16})));
  return b.finish();
}

Graph<> choice_of(DType dtype, const std::optional<Tensor>& yes = {}, const std::optional<Tensor>& no = {}) {
  GraphBuilder<> b;
  const Value c = b.input("c", boolean, {sym("n")});
  const Value x = yes ? b.constant(*yes) : b.input("x", dtype, {sym("n")});
  b.output("y", b(Where{}, c, x, no ? b.constant(*no) : b.input("u", dtype, {sym("n")})));
  return b.finish();
}

Graph<> built(const std::function<opmap::Replacement(GraphBuilder<>&)>& build) { return graph(build); }

TEST_CASE("activations keep their digits from the tiny to the infinite") {
  for (const auto& [name, model] : std::vector<std::pair<std::string, Graph<>>>{
           {"LeakyReluViaRelu", each(LeakyRelu{.alpha = 3})},
           {"PReluAsWhere", each(PRelu{}, -2)},
           {"PReluViaRelu", each(PRelu{}, -2)},
           {"ThresholdedReluAsWhere", each(ThresholdedRelu{})},
           {"ShrinkAsWhere", each(Shrink{.bias = 0.25F})},
           {"EluViaTanh", each(Elu{.alpha = 2})},
           {"SeluViaElu", each(Selu{})},
           {"CeluViaElu", each(Celu{.alpha = 2})},
           {"CeluViaElu", each(Celu{})},
           {"SoftsignByDefinition", each(Softsign{})},
           {"SoftplusViaLog", each(Softplus{})},
           {"MishViaSigmoid", each(Mish{})},
           {"TanhViaSigmoid", each(Tanh{})},
           {"TanhViaSigmoid", of(f64, Tanh{}, {sym("n")})},
           {"TanhAsFraction", each(Tanh{})},
           {"ErfViaTanh", each(Erf{})},
       }) {
    keeps_every_digit(name, model);
  }
  keeps("HardSigmoidViaRelu", of(f32, HardSigmoid{}, {64}));
  keeps("SigmoidViaTanh", of(f32, Sigmoid{}, {64}));
  keeps("GeluViaSigmoid", of(f32, Gelu{.approximate = "tanh"}, {64}));
  keeps("GeluInTanhForm", of(f32, Gelu{}, {64}), 5e-3);
  keeps("ShrinkAsWhere", of(i32, Shrink{.bias = 1.5F, .lambd = 1.5F}, {64}));
  keeps("ErfViaTanh", of(f16, Erf{}, {64}));
  keeps_on("TanhAsScaledSigmoid", each(Tanh{}), {numbers(f32, edge_numbers())}, 1e-6);
  keeps_on("TanhAsFraction", each(Tanh{}), {numbers(f32, {-1e4, 12, infinite})});
  keeps_on("ThresholdedReluAsWhere", of(f16, ThresholdedRelu{.alpha = 0.3F}, {1}), {numbers(f16, {0.3})});

  refuses("PReluViaRelu", each(PRelu{}, infinite), "may not be finite");
  refuses("PReluViaRelu", of(i32, PRelu{}, {2}, 2), "for floats");
  refuses("ShrinkAsWhere", of(i64, Shrink{}, {2}), "no float holds");
  refuses("CeluViaElu", each(Celu{.alpha = -1}), "not positive");
  refuses("HardSigmoidViaRelu", each(HardSigmoid{.beta = 0}), "so small a beta");
  refuses("GeluViaSigmoid", each(Gelu{}), "erf form");
  refuses("GeluInTanhForm", each(Gelu{.approximate = "tanh"}), "tanh form");
  refuses("TanhAsFraction", of(f64, Tanh{}, {2}), "precision of f32");
  refuses("ErfViaTanh", of(f64, Erf{}, {2}), "precision of f32");
}

TEST_CASE("functions of one number keep their digits from the tiny to the infinite") {
  for (const auto& [name, model] : std::vector<std::pair<std::string, Graph<>>>{
           {"TanViaSin", each(Tan{})},        {"AsinViaAtan", each(Asin{})},
           {"AcosViaAtan", each(Acos{})},     {"AtanAsSeries", each(Atan{})},
           {"CoshViaExp", each(Cosh{})},      {"SinhViaTanh", each(Sinh{})},
           {"AsinhViaLog", each(Asinh{})},    {"AcoshViaLog", each(Acosh{})},
           {"AtanhViaLog", each(Atanh{})},    {"CeilViaFloor", each(Ceil{})},
           {"FloorViaCeil", each(Floor{})},   {"FloorViaRound", each(Floor{})},
           {"FloorViaCast", each(Floor{})},   {"FloorViaCast", of(f64, Floor{}, {sym("n")})},
           {"RoundViaFloor", each(Round{})},  {"RoundViaFloor", of(f16, Round{}, {sym("n")})},
           {"SignAsWhere", each(Sign{})},     {"AbsAsMax", each(Abs{})},
           {"NegAsSub", each(Neg{})},         {"SqrtAsPow", each(Sqrt{})},
           {"SqrtViaExp", each(Sqrt{})},      {"ReciprocalAsPow", each(Reciprocal{})},
           {"ExpAsPow", each(Exp{})},         {"IsNaNViaLess", each(IsNaN{})},
           {"IsInfViaLess", each(IsInf{})},   {"IsInfViaLess", each(IsInf{.detect_negative = 0})},
           {"MaxAsRelu", each(Max{}, 0)},     {"IsInfViaLess", each(IsInf{.detect_positive = 0})},
           {"PowAsProduct", each(Pow{}, 3)},  {"IsInfViaLess", each(IsInf{.detect_negative = 0, .detect_positive = 0})},
           {"PowAsProduct", each(Pow{}, -2)}, {"ExtremeAsClip<Max>", each(Max{}, 2)},
           {"PowAsSqrt", each(Pow{}, 0.5)},   {"ExtremeAsClip<Min>", each(Min{}, 2)},
           {"PowAsSqrt", each(Pow{}, -0.5)},  {"CastToBoolViaEqual", each(Cast{.to = boolean})},
           {"PowViaExp", each(Pow{}, 0.75)},  {"DivViaReciprocal", each(Div{}, 3)},
       }) {
    keeps_every_digit(name, model);
  }
  keeps_on("CoshViaExp", each(Cosh{}), {numbers(f32, {89})}, 1e-6);
  keeps_on("AtanAsSeries", of(f64, Atan{}, {sym("n")}), {numbers(f64, edge_numbers())}, 1e-14);
  keeps("CosViaSin", of(f32, Cos{}, {64}));
  keeps("SignAsWhere", of(u8, Sign{}, {64}));
  keeps("AbsAsMax", of(u8, Abs{}, {64}));
  keeps("AbsAsMax", of(i32, Abs{}, {64}));
  keeps("SinAsSeries", of(f32, Sin{}, {256}));
  keeps_on("SinViaCos", each(Sin{}), {generate_tensor(f32, {64})}, 1e-6);
}

TEST_CASE("arithmetic on two operands") {
  for (const DType dtype : {f32, i32}) keeps("SubAsAdd", pair_of(dtype, Sub{}));
  for (const DType dtype : {f32, f16}) keeps("DivViaReciprocal", pair_of(dtype, Div{}));
  keeps_on("DivViaReciprocal", of(f16, Div{}, {1}, 1e-6), {numbers(f16, {1e-5})}, 1e-3);
  refuses("SubAsAdd", pair_of(u32, Sub{}), "unsigned");
  refuses("DivViaReciprocal", pair_of(i32, Div{}), "for floats");
  refuses("DivViaReciprocal", each(Div{}, 1e-40), "would overflow");
  keeps("SumAsAdd", each(Sum{}, 1, 2));
  keeps("MeanAsAdd", each(Mean{}, 1, 2));
  keeps("MeanAsAdd", each(Mean{}));
  keeps_on("MeanAsAdd", of(f16, Mean{}, {1}, 6e4), {numbers(f16, {6e4})});

  const Tensor divisors = numbers(i32, {3, -3, 7, -2});
  for (const int fmod : {0, 1}) keeps("ModViaDiv", of(i32, Mod{.fmod = fmod}, {16, 4}, divisors));
  keeps("ModViaDiv", of(i64, Mod{}, {64}, 5));
  keeps("ModViaDiv", of(u8, Mod{}, {64}, 5));
  refuses("ModViaDiv", each(Mod{.fmod = 1}, 2), "is rounded");
  keeps_on("ModViaFloor", each(Mod{.fmod = 1}, -0.7), {generate_tensor(f32, {64})}, 1e-5);
  refuses("ModViaFloor", of(i32, Mod{}, {2}, 2), "for floats");

  keeps("ExtremeByNegation<Max>", pair_of(f32, Max{}));
  keeps("ExtremeByNegation<Min>", pair_of(f32, Min{}));
  keeps("ExtremeKeepingNaN<Max>", pair_of(f32, Max{}));
  keeps("ExtremeKeepingNaN<Min>", pair_of(f32, Min{}));
  keeps("ExtremeAsClip<Max>", of(i64, Max{}, {64}, 2));
  keeps_on("MaxViaRelu", each(Max{}, 2), {numbers(f32, edge_numbers())}, 1e-6);
  refuses("MaxViaRelu", each(Max{}, -1e30), "so large a bound");
  refuses("MaxAsRelu", each(Max{}, 1), "not 0");
  refuses("MaxAsRelu", each(Max{}, Tensor::of(f32, {1, 1}, {0})), "raise the rank");
  refuses("MaxAsRelu", each(Max{}, 0, 0), "two inputs");
  refuses("ExtremeAsClip<Max>", each(Max{}, not_a_number), "single number");
  refuses("ExtremeInPairs<Max>", pair_of(f32, Max{}), "a pair");
  refuses("ExtremeByNegation<Max>", pair_of(i32, Max{}), "for floats");
  refuses("ExtremeKeepingNaN<Max>", pair_of(i32, Max{}), "no NaN");
}

TEST_CASE("powers") {
  const Graph<> any_power = binary(Pow{}, {1}, {1});
  for (const double x : {0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 3.0, -3.0, infinite, -infinite, not_a_number}) {
    for (const double y : {0.0, 1.0, -1.0, 2.0, -3.0, 0.5, -1.5, infinite, -infinite, not_a_number}) {
      INFO("to the power of " << y);
      keeps_on("PowByCases", any_power, {numbers(f32, {x}), numbers(f32, {y})}, 1e-6);
    }
  }
  keeps("PowAsProduct", of(f16, Pow{}, {64}, 7));
  keeps("PowAsProduct", of(i64, Pow{}, {64}, 5));
  keeps("PowViaExp",
        built([](GraphBuilder<>& b) { return b(Pow{}, Tensor::scalar(f32, 10), b.input("x", f32, {64})); }));
  keeps("PowInOneDtype", each(Pow{}, Tensor::scalar(i64, 3)));
  keeps_on("PowInOneDtype", each(Pow{}, Tensor::scalar(i64, 16777217)), {numbers(f32, {-1})});
  keeps("PowInOneDtype", of(i32, Pow{}, {64}, 7));
  refuses("PowInOneDtype", of(i64, Pow{}, {2}, 7), "no float holds");
  refuses("PowInOneDtype", each(Pow{}, 2), "one dtype");
  refuses("PowAsProduct", any_power, "single number");
  refuses("PowAsProduct", each(Pow{}, 2.5), "1 to 64");
  refuses("PowAsProduct", each(Pow{}, Tensor::of(f32, {1, 1}, {2})), "raise the rank");
  refuses("PowAsProduct", of(i32, Pow{}, {2}, -1), "for floats");
  refuses("PowAsSqrt", each(Pow{}, 2), "neither");
  refuses("PowViaExp", each(Pow{}, 2), "may be negative");
  refuses("PowByCases", each(Pow{}, Tensor::scalar(i64, 3)), "may not hold");
}

TEST_CASE("comparisons and logic") {
  for (const DType dtype : {f32, i32}) {
    keeps("LessAsGreater", pair_of(dtype, Less{}));
    keeps("LessViaLessOrEqual", pair_of(dtype, Less{}));
    keeps("LessOrEqualAsGreaterOrEqual", pair_of(dtype, LessOrEqual{}));
    keeps("EqualViaLess", pair_of(dtype, Equal{}));
  }
  keeps("EqualAsDifference", pair_of(i32, Equal{}));
  keeps("EqualViaXor", pair_of(boolean, Equal{}));
  keeps("AndViaOr", pair_of(boolean, And{}));
  keeps("XorViaAnd", pair_of(boolean, Xor{}));
  keeps("LogicAsArithmetic<And, Mul>", pair_of(boolean, And{}));
  keeps("LogicAsArithmetic<Or, Add>", pair_of(boolean, Or{}));
  keeps("LogicAsArithmetic<Xor, Sub>", pair_of(boolean, Xor{}));
  keeps("NotAsArithmetic", of(boolean, Not{}, {16}));
  keeps_on("LessAsArithmetic", each(Less{}, 1), {numbers(f32, {-infinite, 0, 1, 2, infinite})});
  refuses("LessAsArithmetic", pair_of(i32, Less{}), "for floats");
  refuses("EqualViaLess", pair_of(boolean, Equal{}), "for numbers");
  refuses("EqualAsDifference", pair_of(f32, Equal{}), "for integers");
  refuses("EqualViaXor", pair_of(i32, Equal{}), "for bool");

  keeps("WhereAsLogic", choice_of(boolean));
  keeps("WhereAsArithmetic", choice_of(i64));
  keeps("WhereAsArithmetic", choice_of(f32, Tensor::scalar(f32, 0.1), Tensor::scalar(f32, -3e38)));
  refuses("WhereAsLogic", choice_of(i32), "for bool");
  refuses("WhereAsArithmetic", choice_of(f32), "may not be a finite");
  const Graph<> masked = fired("WhereWithFiniteMask", choice_of(f16, {}, Tensor::scalar(f16, -infinite)));
  CHECK(opmap::evaluate(masked, {numbers(boolean, {1, 0}), numbers(f16, {2, 3})})[0] == numbers(f16, {2, -65504}));
  refuses("WhereWithFiniteMask", choice_of(f32, {}, Tensor::scalar(f32, not_a_number)), "holds NaN");
  refuses("WhereWithFiniteMask", built([](GraphBuilder<>& b) {
            const Value x = b.input("x", f32, {4});
            return b(Where{}, b(IsNaN{}, x), 0, x);
          }),
          "chooses by NaN");
}

TEST_CASE("bits and casts") {
  for (const DType dtype : {i8, u8, i16, u16, i32, u32, i64, u64}) {
    INFO(to_string(dtype));
    keeps("BitwiseNotAsSub", of(dtype, BitwiseNot{}, {16}));
    keeps("BitwiseAsArithmetic<BitwiseAnd>", pair_of(dtype, BitwiseAnd{}));
    keeps("BitwiseAsArithmetic<BitwiseOr>", pair_of(dtype, BitwiseOr{}));
    keeps("BitwiseAsArithmetic<BitwiseXor>", pair_of(dtype, BitwiseXor{}));
    if (!is_unsigned_integer(dtype)) continue;
    const Tensor shifts = numbers(dtype, {0, 1, 5, static_cast<double>(bit_width(dtype) - 1)});
    for (const char* direction : {"LEFT", "RIGHT"})
      keeps("BitShiftAsArithmetic", of(dtype, BitShift{.direction = direction}, {8, 4}, shifts));
  }
  keeps("BitCastAsCast", of(i16, BitCast{.to = u16}, {16}));
  keeps("CastFromBoolAsWhere", of(boolean, Cast{.to = f16}, {16}));
  refuses("BitCastAsCast", each(BitCast{.to = i32}), "between integers");
  refuses("CastFromBoolAsWhere", each(Cast{.to = f16}), "not from bool");
  refuses("CastToBoolViaEqual", each(Cast{.to = f16}), "to bool");

  const Tensor training = Tensor::scalar(boolean, 1);
  keeps("DropoutAsNothing",
        built([](GraphBuilder<>& b) { return b.outputs(2, Dropout{}, b.input("x", f32, {sym("n")})); }));
  keeps("DropoutAsNothing", each(Dropout{}, Tensor::scalar(f32, 0), training));
  refuses("DropoutAsNothing", each(Dropout{}, none, training), "training mode");
}

TEST_CASE("reductions by each other") {
  const Sizes any{sym("n"), 3, sym("m")};
  for (const std::int64_t keep : {0, 1}) {
    for (const Ints& axes : {Ints{1}, Ints{0, -1}, Ints{}}) {
      INFO(opmap::detail::cat("keepdims ", keep, ", axes ", axes));
      for (const DType dtype : {f32, f16, i32}) {
        keeps("ReduceL1ViaSum", of(dtype, ReduceL1{.keepdims = keep}, any, axes));
        keeps("ReduceSumSquareViaSum", of(dtype, ReduceSumSquare{.keepdims = keep}, any, axes), 1e-3);
        keeps("ReduceL2ViaSum", of(dtype, ReduceL2{.keepdims = keep}, any, axes), 1e-3);
        keeps("ReduceMeanViaSum", of(dtype, ReduceMean{.keepdims = keep}, any, axes));
        keeps("ReduceByNegation<ReduceMin>", of(dtype, ReduceMin{.keepdims = keep}, any, axes));
        keeps("ReduceByNegation<ReduceMax>", of(dtype, ReduceMax{.keepdims = keep}, any, axes));
        keeps("ReduceInLoop<ReduceMax, Max>", of(dtype, ReduceMax{.keepdims = keep}, {sym("n"), sym("m"), 3}, axes));
        keeps("ReduceByHalving<ReduceMax, Max>", of(dtype, ReduceMax{.keepdims = keep}, {2, 7, 1}, axes));
        keeps("ReduceByHalving<ReduceSum, Add>", of(dtype, ReduceSum{.keepdims = keep}, {2, 7, 3}, axes));
      }
      keeps("ReduceLogSumViaSum", of(f32, ReduceLogSum{.keepdims = keep}, any, axes));
      keeps("ReduceLogSumExpViaSum", of(f32, ReduceLogSumExp{.keepdims = keep}, any, axes));
      keeps("ReduceSumAsMatMul", of(f32, ReduceSum{.keepdims = keep}, any, axes));
      keeps("ReduceSumViaMean", of(f32, ReduceSum{.keepdims = keep}, {2, 3, 4}, axes));
      keeps("ReduceBoolViaSum<ReduceMax>", of(boolean, ReduceMax{.keepdims = keep}, any, axes));
      keeps("ReduceBoolViaSum<ReduceMin>", of(boolean, ReduceMin{.keepdims = keep}, any, axes));
      keeps("ReduceAsTopK<ReduceMax, Max>", of(i64, ReduceMax{.keepdims = keep}, any, axes));
      keeps("ReduceAsTopK<ReduceMin, Min>", of(i64, ReduceMin{.keepdims = keep}, any, axes));
      keeps("ReduceByHalving<ReduceProd, Mul>", of(f32, ReduceProd{.keepdims = keep}, {1, 7, 1}, axes));
      keeps("ReduceInLoop<ReduceProd, Mul>", of(i64, ReduceProd{.keepdims = keep}, {sym("n"), sym("m"), 2}, axes));
    }
  }
  const Graph<> log_sum_exp = each(ReduceLogSumExp{});
  keeps_on("ReduceLogSumExpViaSum", log_sum_exp, {numbers(f32, {-infinite, -infinite})});
  keeps_on("ReduceLogSumExpViaSum", log_sum_exp, {numbers(f32, {infinite, 1})});
  keeps("ReduceL1ViaSum", each(ReduceL1{.noop_with_empty_axes = 1}));
  keeps("ReduceOfNoAxes<ReduceMax>", each(ReduceMax{.noop_with_empty_axes = 1}, Ints{}));
  keeps("ReduceOfNoAxes<ReduceMin>", each(ReduceMin{.noop_with_empty_axes = 1}));
  keeps("ReduceOfNoAxes<ReduceSum>", each(ReduceSum{.noop_with_empty_axes = 1}));
  keeps("ReduceOfNoAxes<ReduceProd>", each(ReduceProd{.noop_with_empty_axes = 1}));
  const Graph<> computed_axes = built([](GraphBuilder<>& b) {
    const Value x = b.input("x", f32, {sym("n"), 2, 3, 4});
    return b(ReduceMean{}, x, b.input("axes", i64, {1}));
  });
  keeps("ReduceMeanBySizes", computed_axes);

  refuses("ReduceMeanViaSum", computed_axes, "not a constant");
  refuses("ReduceMeanBySizes", each(ReduceMean{}), "axes are known");
  refuses("ReduceOfNoAxes<ReduceMax>", each(ReduceMax{}), "has axes");
  refuses("ReduceSumViaMean", each(ReduceSum{}), "no elements");
  refuses("ReduceLogSumExpViaSum", of(i32, ReduceLogSumExp{}, {2}), "for floats");
  refuses("ReduceByNegation<ReduceMin>", of(boolean, ReduceMin{}, {2}), "for numbers");
  refuses("ReduceBoolViaSum<ReduceMax>", each(ReduceMax{}), "for bool");
  refuses("ReduceAsTopK<ReduceMax, Max>", each(ReduceMax{}), "NaN");
  refuses("ReduceByHalving<ReduceProd, Mul>", each(ReduceProd{}), "dynamic");
  refuses("ReduceInLoop<ReduceProd, Mul>", of(f32, ReduceProd{}, {2}), "static");
}

TEST_CASE("running totals, and the positions of extremes") {
  for (const std::int64_t first : {0, 1}) {
    for (const std::int64_t second : {0, 1}) {
      INFO("the attributes are " << first << " and " << second);
      const CumSum sum{.exclusive = first, .reverse = second};
      const CumProd product{.exclusive = first, .reverse = second};
      keeps("RunningByDoubling<CumSum, Add>", of(f16, sum, {sym("n"), 5}, -1));
      keeps("RunningByDoubling<CumProd, Mul>", of(i32, product, {5, sym("n")}, 0));
      keeps("RunningInLoop<CumSum, Add>", of(f32, sum, {2, sym("n")}, 1));
      keeps("RunningInLoop<CumProd, Mul>", of(f64, product, {sym("n"), 2}, 0));
      keeps("RunningByDoubling<CumProd, Mul>", built([&](GraphBuilder<>& b) {
              const Value x = b.input("x", f64, {2, 3, 1, 5});
              return b(product, x, b.input("axis", i32, {}));
            }));
      for (const DType dtype : {f32, i32}) {
        const Graph<> largest =
            of(dtype, ArgMax{.axis = 1, .keepdims = first, .select_last_index = second}, {2, sym("n"), 3});
        const Graph<> least = of(dtype, ArgMin{.keepdims = first, .select_last_index = second}, {9, sym("n")});
        keeps("ArgExtremeAsTopK<ArgMax>", largest);
        keeps("ArgExtremeAsTopK<ArgMin>", least);
        keeps("ArgExtremeViaReduce<ArgMax, ReduceMax>", largest);
        keeps("ArgExtremeViaReduce<ArgMin, ReduceMin>", least);
      }
    }
  }
  refuses("RunningByDoubling<CumSum, Add>", each(CumSum{}, 0), "dynamic");
  refuses("RunningInLoop<CumSum, Add>", of(f32, CumSum{}, {4}, 0), "static");
  refuses("ArgExtremeViaReduce<ArgMax, ReduceMax>", of(f32, ArgMax{}, {1 << 25}), "has over");
}

TEST_CASE("relatives of softmax, losses and determinants") {
  const Sizes any{4, sym("n"), 3};
  keeps("HardmaxViaCumSum", of(f16, Hardmax{.axis = 1}, any));
  keeps("AlongLastAxis<Softmax>", of(f32, Softmax{.axis = 0}, any));
  keeps("AlongLastAxis<LogSoftmax>", of(f32, LogSoftmax{.axis = 1}, any));
  keeps("AlongLastAxis<Hardmax>", of(f32, Hardmax{.axis = 1}, any));
  refuses("AlongLastAxis<Softmax>", of(f32, Softmax{}, any), "is the last");
  keeps_on("SoftmaxViaExp", each(Softmax{}), {numbers(f32, {-infinite, 200, 201})}, 1e-6);

  for (const char* reduction : {"none", "sum", "mean"}) {
    for (const std::optional<std::int64_t> ignored : {std::optional<std::int64_t>(), {1}, {-100}}) {
      for (const bool is_weighted : {false, true}) {
        const auto loss = [&](const auto& op, std::size_t outputs) {
          return built([&](GraphBuilder<>& b) {
            const Value x = b.input("x", f32, {sym("n"), 4, 3}), labels = b.input("labels", i32, {sym("n"), 3});
            return b.outputs(outputs, op, x, labels, is_weighted ? b.constant(numbers(f32, {1, 2, 0.5, 3})) : none);
          });
        };
        keeps("LikelihoodLossViaGather",
              loss(NegativeLogLikelihoodLoss{.ignore_index = ignored, .reduction = reduction}, 1));
        keeps("CrossEntropyViaLikelihood",
              loss(SoftmaxCrossEntropyLoss{.ignore_index = ignored, .reduction = reduction}, 2));
      }
    }
  }

  for (const std::int64_t size : {1, 2, 3, 5}) {
    const Graph<> det = of(f32, Det{}, {sym("n"), size, size});
    for (const opmap::Fill fill : {opmap::Fill::random, opmap::Fill::zeros, opmap::Fill::ones, opmap::Fill::with_nan})
      keeps_on("DetByElimination", det, {generate_tensor(f32, {8, size, size}, 1, fill)}, 1e-5);
  }
  keeps_on("DetByElimination", of(f32, Det{}, {2, 2}), {Tensor::of(f32, {2, 2}, {0, 1, 2, 3})});
  refuses("DetByElimination", of(f32, Det{}, {sym("n"), sym("n")}), "1 to 16");
}

TEST_CASE("normalizations from their statistics") {
  for (const DType dtype : {f32, f16}) {
    INFO(to_string(dtype));
    const Tensor scale = generate_tensor(dtype, {6}, 1), bias = generate_tensor(dtype, {6}, 2);
    for (const Sizes& shape : {Sizes{sym("n"), 6, 8}, Sizes{sym("n"), 6, sym("h"), 8}}) {
      keeps("InstanceNormByDefinition", of(dtype, InstanceNormalization{}, shape, scale, bias));
      keeps("GroupNormVia<ReduceMean>", of(dtype, GroupNormalization{.num_groups = 2}, shape, scale, bias));
      keeps("GroupNormVia<InstanceNormalization>", of(dtype, GroupNormalization{.num_groups = 3}, shape, scale, bias));
      keeps("RmsNormByDefinition", of(dtype, RMSNormalization{}, shape, generate_tensor(dtype, {8})));
      keeps("LpNormByDefinition", of(dtype, LpNormalization{.axis = 1, .p = 1}, shape));
      keeps("LpNormByDefinition", of(dtype, LpNormalization{}, shape));
      for (const int size : {1, 4, 9}) keeps("LrnByDefinition", of(dtype, LRN{.alpha = 0.5F, .size = size}, shape));
    }
    keeps("MeanVarianceNormByDefinition", of(dtype, MeanVarianceNormalization{}, {2, sym("c"), 3, 4}));
    keeps("BatchNormInTraining", built([&](GraphBuilder<>& b) {
            return b.outputs(3, BatchNormalization{.training_mode = 1}, b.input("x", dtype, {3, 6, 4}), scale, bias,
                             bias, scale);
          }));
  }
  const Tensor wide = generate_tensor(f64, {2});
  refuses("GroupNormVia<InstanceNormalization>", of(f64, GroupNormalization{.num_groups = 2}, {1, 2, 2}, wide, wide),
          "only for f32");
  refuses("BatchNormInTraining", of(f64, BatchNormalization{}, {1, 2}, wide, wide, wide, wide), "not in training");
  refuses("LpNormByDefinition", each(LpNormalization{.p = 3}), "neither 1 nor 2");
  refuses("LrnByDefinition", of(f32, LRN{.size = 999}, {1, 2}), "too many");
}

TEST_CASE("quantization") {
  const Sizes any{sym("n"), 5, 2};
  const Tensor one_scale = Tensor::scalar(f32, 0.02), scales = numbers(f32, {0.5, 0.01, -0.25, 1, 2});
  const Tensor blocks = Tensor::of(f32, {2, 3}, {0.5, 0.01, -0.25, 1, 2, 0.1});
  for (const DType dtype : {u8, i8, i16}) {
    INFO(to_string(dtype));
    const Tensor zeros = numbers(dtype, {0, 1, 3, 100, 127}), block_zeros = generate_tensor(dtype, {2, 3});
    keeps("QuantizeByDefinition", of(f32, QuantizeLinear{}, any, scales, zeros));
    keeps("QuantizeByDefinition", of(f32, QuantizeLinear{.output_dtype = dtype}, any, one_scale));
    keeps("QuantizeByDefinition", of(f32, QuantizeLinear{.block_size = 2}, {2, 5}, blocks, block_zeros));
    keeps("DequantizeByDefinition", of(dtype, DequantizeLinear{}, any, scales, zeros));
    keeps("DequantizeByDefinition", of(dtype, DequantizeLinear{}, any, numbers(f16, {0.5})));
    keeps("DequantizeByDefinition", of(dtype, DequantizeLinear{.block_size = 2}, {2, 5}, blocks, block_zeros));
  }
  // A tie goes to the even step before the zero point is added.
  keeps_on("QuantizeByDefinition", each(QuantizeLinear{}, Tensor::scalar(f32, 1), Tensor::scalar(u8, 1)),
           {numbers(f32, {0.5, 1.5, 2.5, -7, 300})});
  for (const DType dtype : {DType::i4, DType::f8e4m3fn})
    keeps_on("QuantizeByDefinition", each(QuantizeLinear{.output_dtype = dtype}, one_scale),
             {numbers(f32, {0.05, -0.11, 99})});
  keeps("DynamicQuantizeByDefinition", built([](GraphBuilder<>& b) {
          return b.outputs(3, DynamicQuantizeLinear{}, b.input("x", f32, {sym("n"), 16}));
        }));

  const Tensor zero = Tensor::scalar(u8, 131), by_three = numbers(i8, {-128, 0, 5});
  const Tensor three_scales = numbers(f32, {0.001, 0.002, 0.003});
  for (const std::int64_t depth : {4, 300, 5000}) {
    INFO("the depth is " << depth);
    const Tensor weights = generate_tensor(i8, {depth, 3}, 1, opmap::Fill::huge);
    const Graph<> product = of(u8, MatMulInteger{}, {2, depth}, weights, numbers(u8, {255, 7}), by_three);
    keeps("MatMulIntegerAsMatMul", product);
    keeps("MatMulIntegerInFloats", product);
    keeps("ConvIntegerInFloats", of(u8, ConvInteger{.pads = Ints{1, 1}}, {sym("n"), depth / 2, 3},
                                    weights.reshaped({3, depth / 2, 2}), Tensor::scalar(u8, 255), by_three));
  }
  const Tensor small = generate_tensor(i8, {4, 3}, 1, opmap::Fill::huge);
  keeps("QLinearMatMulViaInteger",
        of(u8, QLinearMatMul{}, {sym("n"), 4}, one_scale, zero, small, three_scales, by_three, one_scale, zero));
  keeps("QLinearConvViaInteger",
        of(u8, QLinearConv{.strides = Ints{2}}, {sym("n"), 2, 7}, one_scale, zero, small.reshaped({3, 2, 2}),
           three_scales, by_three, one_scale, zero, numbers(i32, {900, -900, 0})));
  refuses("MatMulIntegerInFloats", binary<u8>(MatMulInteger{}, {2, sym("k")}, {sym("k"), 2}), "dynamic");
  refuses("MatMulIntegerInFloats", binary<u8>(MatMulInteger{}, {2, 40000}, {40000, 2}), "not exact");
}

}  // namespace
}  // namespace math_routes
