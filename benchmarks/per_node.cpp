// What one node costs to match, to rewrite, to type and to convert. The counter `node` must not grow with the graph.

#include <cstdint>
#include <memory>

#include <benchmark/benchmark.h>

#include "opmap/dsl.hpp"
#include "opmap/lower/convert.hpp"
#include "opmap/rewrite/detail/driver.hpp"
#include "opmap/targets/onnx.hpp"

namespace {

using namespace opmap::dsl;
namespace detail = opmap::detail;

/// x * sigmoid(x) = swish(x)
struct FuseSwish {
  static constexpr auto pattern = is<ops::Mul>(var<"x">, is<ops::Sigmoid>(var<"x">));
  using emits = OpSet<ops::Swish>;
  static Replacement apply(Builder<emits>& b, const auto& match) { return b(ops::Swish{}, get<"x">(match)); }
};

/// Layers of four nodes on a dynamic batch. The pattern matches once in each, and fails at another Mul.
opmap::Graph<> layers(std::int64_t nodes) {
  opmap::GraphBuilder<> b;
  Value x = b.input("x", f32, {Dim::symbol("batch"), 16});
  const Value weights = b.input("weights", f32, {16, 16});
  for (std::int64_t k = 0; k < nodes; k += 4) {
    const Value product = b(ops::MatMul{}, x, weights);
    x = b(ops::Mul{}, x, b(ops::Mul{}, product, b(ops::Sigmoid{}, product)));
  }
  b.output("y", x);
  return b.finish();
}

/// Times `work(module)` on fresh copies of the graph.
template <class Work>
void per_node(benchmark::State& state, const Work& work) {
  const opmap::Graph<> graph = layers(state.range(0));
  std::shared_ptr<detail::Module> module;
  while (state.KeepRunning()) {
    state.PauseTiming();
    module = detail::take_module(graph);
    state.ResumeTiming();
    if (!work(module)) state.SkipWithError("it did not do the work");
  }
  state.counters["node"] = {static_cast<double>(state.range(0)),
                            benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

void matching(benchmark::State& state) {
  per_node(state, [&](const auto& module) {
    std::int64_t matches = 0;
    detail::Matcher matcher(module->main, [&](const detail::MatchData&) { return ++matches > 0; });
    for (const detail::NodeId id : module->main.node_ids())
      matcher.search(FuseSwish::pattern.steps.data(), id, nullptr);
    return 4 * matches == state.range(0);
  });
}

void rewriting(benchmark::State& state) {
  per_node(state, [&](const auto& module) {
    detail::Watch watch;
    detail::Driver driver({detail::rule_descriptor<FuseSwish>(opmap::Step::fused)}, {}, watch);
    return !driver.run(module->main) && 4 * static_cast<std::int64_t>(driver.rewrites()) == state.range(0);
  });
}

void shape_inference(benchmark::State& state) {
  per_node(state, [](const auto& module) {
    detail::infer_types(module->main);
    return module->main.value(module->main.output(0)).type.shape.has_value();
  });
}

void conversion(benchmark::State& state) {
  per_node(state, [](auto& module) {
    return static_cast<bool>(opmap::convert<opmap::targets::Onnx>(opmap::Graph<>(std::move(module))));
  });
}

}  // namespace

BENCHMARK(matching)->RangeMultiplier(10)->Range(1'000, 100'000)->Unit(benchmark::kMillisecond);
BENCHMARK(rewriting)->RangeMultiplier(10)->Range(1'000, 100'000)->Unit(benchmark::kMillisecond);
BENCHMARK(shape_inference)->RangeMultiplier(10)->Range(1'000, 100'000)->Unit(benchmark::kMillisecond);
BENCHMARK(conversion)->RangeMultiplier(10)->Range(1'000, 100'000)->Unit(benchmark::kMillisecond);

BENCHMARK_MAIN();
