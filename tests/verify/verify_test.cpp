#include "opmap/verify/verify.hpp"

#include <cmath>
#include <limits>

#include "opmap/eval/detail/work.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/verify/inputs.hpp"
#include "opmap/verify/plausible_inputs.hpp"
#include "support/catch.hpp"
#include "verify/deep_models.hpp"

using namespace opmap;

namespace {

Tensor floats(const std::vector<double>& elements) { return Tensor::of(f32, {std::ssize(elements)}, elements); }

/// y = exp(x * factor) + 1
Graph<> scaled_exp(double factor) {
  GraphBuilder<> b;
  b.output("y", b(ops::Add{}, b(ops::Exp{}, b(ops::Mul{}, b.input("x", f32, {4, 4}), factor)), 1));
  return b.finish();
}

/// The evaluator, but one op's results pass through `spoil`. It runs node by node, as an engine would.
Engine engine_that_spoils(const std::string& op, double (*spoil)(double)) {
  return {[=](const Graph<>& graph, const std::vector<Tensor>& inputs) {
    std::vector<Tensor> values(graph.value_limit());
    for (const Value constant : graph.constants()) values[constant.id()] = constant.constant();
    for (std::size_t k = 0; k < inputs.size(); ++k) values[graph.inputs()[k].id()] = inputs[k];
    for (const AnyNode& node : graph.nodes()) {
      GraphBuilder<> b;
      Values operands;
      for (const Value input : node.inputs()) operands.push_back(b.constant(values[input.id()]));
      b.output("y", b.like(node, operands)[0]);
      const Tensor result = evaluate(b.finish(), {})[0];
      std::vector<double> elements = result.to_vector();
      for (double& element : elements) element = node.op_name() == op ? spoil(element) : element;
      values[node.output().id()] = Tensor::of(result.dtype(), result.shape(), elements);
    }
    std::vector<Tensor> outputs;
    for (const auto& output : graph.outputs()) outputs.push_back(values[output.value.id()]);
    return outputs;
  }};
}

}  // namespace

TEST_CASE("a difference has four measures") {
  const Difference difference = compare(floats({3, 4.5}), floats({3, 4}));
  const double relative = 0.5 / (4 + std::sqrt(12.5));
  CHECK(difference.absolute == 0.5);
  CHECK(std::fabs(difference.relative - relative) < 1e-12);
  CHECK(std::fabs(difference.mean - (relative / 2)) < 1e-12);
  CHECK(std::fabs(difference.cosine - (27 / (5 * std::sqrt(29.25)))) < 1e-12);
  CHECK(difference.where == "element [1] is 4.5, not 4");
}

TEST_CASE("no threshold lets a NaN or another shape pass") {
  const Thresholds anything{.max_absolute = std::numeric_limits<double>::infinity(), .min_cosine = -1};
  const auto not_a_number = [](double) { return std::numeric_limits<double>::quiet_NaN(); };
  const Graph<> graph = scaled_exp(1);
  CHECK(verify(graph, scaled_exp(2), {.thresholds = anything}));
  CHECK_FALSE(verify(graph, graph, {.thresholds = anything, .result = engine_that_spoils("Exp", not_a_number)}));
  const Engine flattens{[](const Graph<>& each, const std::vector<Tensor>& inputs) {
    std::vector<Tensor> outputs = evaluate(each, inputs);
    outputs.back() = outputs.back().reshaped({16});
    return outputs;
  }};
  CHECK_FALSE(verify(graph, graph, {.thresholds = anything, .result = flattens}));
}

TEST_CASE("each threshold decides by itself") {
  const Graph<> reference = scaled_exp(1);
  const Graph<> result = scaled_exp(1.001);
  CHECK_FALSE(verify(reference, result));
  const std::vector<std::pair<Thresholds, Thresholds>> loose_and_tight{{{.max_absolute = 0.1}, {.max_absolute = 0.01}},
                                                                       {{.max_relative = 1e-2}, {.max_relative = 1e-3}},
                                                                       {{.max_mean = 1e-3}, {.max_mean = 1e-5}},
                                                                       {{.min_cosine = 0.9999}, {.min_cosine = 1}}};
  for (const auto& [loose, tight] : loose_and_tight) {
    CHECK(verify(reference, result, {.thresholds = loose}));
    CHECK_FALSE(verify(reference, result, {.thresholds = tight}));
  }
}

TEST_CASE("an engine's wrong kernel is found by its own error, on either side") {
  const Graph<> model = deep::vision();
  const Engine engine = engine_that_spoils("Elu", [](double y) { return y * 1.001; });
  for (const VerifyOptions& options : {VerifyOptions{.result = engine}, VerifyOptions{.reference = engine}}) {
    const Verification verification = verify(model, model, options);
    REQUIRE(verification.fault);
    CHECK(verification.fault->node == "Elu_6");
    for (const Verification::Layer& layer : verification.layers) CHECK(layer.passed == (layer.op != "Elu"));
    CHECK(verification.layers.back().own.relative == 0);
    CHECK(verification.layers.back().accumulated.relative > 0);
  }
}

TEST_CASE("an engine's kernels are tried at the boundaries") {
  const Graph<> model = deep::vision();
  CHECK(verify(model, model, {.result = engine_that_spoils("", nullptr)}));
  const auto saturates = [](double y) { return std::min(y, 1000.0); };
  const Verification verification = verify(model, model, {.result = engine_that_spoils("Softplus", saturates)});
  REQUIRE(verification.fault);
  CHECK(verification.fault->op == "Softplus");
  CHECK(verification.fault->inputs.starts_with("huge"));
}

TEST_CASE("rounding that a model amplifies is no fault") {
  GraphBuilder<> b;
  Value x = b(ops::Sigmoid{}, b.input("x", f32, {32}));
  for (int step = 0; step < 60; ++step) x = b(ops::Mul{}, b(ops::Mul{}, x, b(ops::Sub{}, 1.0, x)), 3.9);  // chaotic
  b.output("y", x);
  const Graph<> model = b.finish();
  const Verification verification =
      verify(model, model, {.result = engine_that_spoils("Sub", [](double y) { return y * (1 - 1e-7); })});
  INFO(to_string(verification));
  CHECK(verification);
  CHECK(verification.layers.back().accumulated.relative > 0.1);
}

TEST_CASE("a quantized layer may be off by one step") {
  GraphBuilder<> b;
  b.output("q", b(ops::QuantizeLinear{}, b.input("x", f32, {64}), Tensor::scalar(f32, 0.1), Tensor::scalar(i8, 0)));
  const Graph<> model = b.finish();
  const auto off_by = [&](double (*spoil)(double)) {
    return verify(model, model, {.result = engine_that_spoils("QuantizeLinear", spoil), .single_ops = false});
  };
  CHECK(off_by([](double q) { return q == 7 ? 8 : q; }));
  CHECK_FALSE(off_by([](double q) { return q > 7 ? q + 2 : q; }));
}

TEST_CASE("a slowdown is held to its bound") {
  const Graph<> model = scaled_exp(1);
  const auto taking = [](double seconds) {
    return Engine{.seconds = [=](const Graph<>&, const std::vector<Tensor>&) { return seconds; }};
  };
  CHECK(verify(model, model, {.reference = taking(1), .result = taking(1.1), .max_slowdown = 15}));
  const Verification slow = verify(model, model, {.reference = taking(1), .result = taking(1.2), .max_slowdown = 15});
  CHECK(slow.fault.value().detail == "the result is 20% slower, and the bound is 15% (--max-slowdown)");
}

TEST_CASE("generated inputs are valid, and come in two sizes") {
  GraphBuilder<> b;
  const Dim batch = Dim::symbol("batch");
  const Value ids = b.input("ids", i64, {batch, Dim::symbol("sequence")});
  const Value mask = b.input("attention_mask", i64, {batch, Dim::symbol("total")});
  const Value past = b.input("past", f32, {batch, Dim::symbol("past")});
  const Value embedded = b(ops::Gather{}, generate_tensor(f32, {40}), b(ops::Add{}, ids, 10));
  b.output("y", b(ops::Mul{}, b(ops::Concat{.axis = 1}, past, embedded), b(ops::Cast{.to = f32}, mask)));
  const Graph<> model = b.finish();
  CHECK(plausible_inputs(model, 0)[0].shape() != plausible_inputs(model, 1)[0].shape());
  double largest_id = 0;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    const std::vector<Tensor> inputs = plausible_inputs(model, seed);
    for (const double id : inputs[0].to_vector()) largest_id = std::max(largest_id, id);
    CHECK(inputs[1].shape()[1] == inputs[0].shape()[1] + inputs[2].shape()[1]);
    const std::vector<double> kept = inputs[1].to_vector();
    CHECK(kept.front() == 1);
    CHECK(kept.back() == 0);
    CHECK(std::is_sorted(kept.rbegin(), kept.rbegin() + inputs[1].shape()[1]));
  }
  CHECK(largest_id > 20);
  CHECK(largest_id < 30);
}

TEST_CASE("work counts multiply-adds and bytes") {
  GraphBuilder<> b;
  const Value x = b(ops::Transpose{}, b.input("x", f32, {3, Dim::symbol("n")}));
  b.output("y", b(ops::Cast{.to = f16}, b(ops::MatMul{}, x, generate_tensor(f32, {3, 5}))));
  const auto work = detail::checking::effort_of(b.finish(), {{Dim::symbol("n"), 10}});
  CHECK(work.flops == 2 * 10 * 3 * 5);
  CHECK(work.transpose_bytes == 2 * 30 * 4);
  CHECK(work.cast_bytes == 50 * 6);
  CHECK(work.bytes == work.transpose_bytes + work.cast_bytes + ((30 + 15 + 50) * 4));
}

TEST_CASE("generated inputs follow the expressions in their sizes") {
  GraphBuilder<> b;
  const Dim n = Dim::symbol("n");
  b.input("x", f32, {n});
  b.output("y", b.input("u", f32, {(2 * n) + 1}));
  const std::vector<Tensor> inputs = generate_inputs(b.finish());
  CHECK(inputs[1].size() == (2 * inputs[0].size()) + 1);
}
