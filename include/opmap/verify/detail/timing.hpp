#pragma once

#include <algorithm>
#include <chrono>
#include <limits>

#include "opmap/verify/detail/judge.hpp"

namespace opmap::detail::checking {

inline double seconds_of_run(const Engine& engine, const Graph<>& graph, const Tensors& inputs) {
  if (engine.seconds) return engine.seconds(graph, inputs);
  const auto start = std::chrono::steady_clock::now();
  run_on(engine, graph, inputs);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The best of several runs, taken in turns, so that a busy machine slows both sides alike.
inline Verification::Timing time_both(const Graph<>& reference, const Tensors& inputs, const Graph<>& result,
                                      const Tensors& result_inputs, const VerifyOptions& options) {
  constexpr std::size_t fewest_rounds = 5;
  constexpr std::size_t most_rounds = 200;
  constexpr double enough_seconds = 0.5;
  Verification::Timing best{std::numeric_limits<double>::infinity(), std::numeric_limits<double>::infinity()};
  double spent = 0;
  ProgressScope::begin("time");
  for (std::size_t round = 0; round < most_rounds && (round < fewest_rounds || spent < enough_seconds); ++round) {
    ProgressScope::go_on();
    const double before = seconds_of_run(options.reference, reference, inputs);
    const double after = seconds_of_run(options.result, result, result_inputs);
    best = {std::min(best.reference_seconds, before), std::min(best.result_seconds, after)};
    spent += before + after;
  }
  return best;
}

}  // namespace opmap::detail::checking
