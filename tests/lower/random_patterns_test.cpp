#include <cmath>
#include <limits>
#include <numeric>

#include "opmap/eval/evaluate.hpp"
#include "opmap/lower/convert.hpp"
#include "opmap/targets/onnx.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;

namespace {

/// The mean and the variance of a graph's first output, at an opset where ONNX Runtime has no random ops.
std::pair<double, double> moments_without_random_ops(const Graph<>& source) {
  const Graph<> converted =
      opmap::convert<opmap::targets::Onnx>(source, {.opset = 23, .rules = {.assumed = {"other-draws"}}}).value();
  for (const AnyNode& node : converted.nodes()) CHECK((!node.schema().random || node.is<Dropout>()));
  const auto draws = opmap::evaluate(converted, {})[0].to_vector<double>();
  const auto size = static_cast<double>(draws.size());
  const double mean = std::accumulate(draws.begin(), draws.end(), 0.0) / size;
  return {mean, (std::inner_product(draws.begin(), draws.end(), draws.begin(), 0.0) / size) - (mean * mean)};
}

}  // namespace

TEST_CASE("random ops keep their distributions through their routes") {
  const auto near = [](const Graph<>& source, double mean, double variance) {
    const auto [found_mean, found_variance] = moments_without_random_ops(source);
    CHECK(std::fabs(found_mean - mean) < 0.06 * std::sqrt(variance));  // four standard errors
    CHECK(std::fabs(found_variance - variance) < 0.1 * variance);
  };
  near(graph([](auto& b) { return b(RandomUniform{.high = 4, .low = -2, .shape = {50, 100}}); }), 1, 3);
  near(graph([](auto& b) { return b(RandomNormal{.mean = 5, .scale = 2, .seed = 1, .shape = {5000}}); }), 5, 4);
  near(graph([](auto& b) { return b(Bernoulli{}, Tensor::of(f32, {5000}, std::vector(5000, 0.25))); }), 0.25, 0.1875);
  const double never = -std::numeric_limits<double>::infinity();
  const Tensor logits = Tensor::of(f32, {1, 4}, {0, never, 0, never});
  near(graph([&](auto& b) { return b(Multinomial{.sample_size = 5000}, logits); }), 1, 1);
}

TEST_CASE("a random op with a seed keeps its numbers by default") {
  const auto seeded = graph([](auto& b) { return b(RandomUniform{.seed = 1, .shape = {4}}); });
  CHECK_FALSE(opmap::convert<opmap::targets::Onnx>(seeded, {.opset = 23}));
}
