#pragma once

// Inputs of a whole model that are valid, but easily forgotten by a rule.

#include <array>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "opmap/eval/detail/samples/input_plan.hpp"
#include "opmap/verify/detail/exemptions.hpp"
#include "opmap/verify/detail/judge.hpp"

namespace opmap::detail::checking {

inline samples::InputPlan usual_plan(const Graph<>& graph, std::uint64_t seed, const Engine& engine) {
  return samples::find_input_plan(graph, seed, [&](const Tensors& inputs) { return run_on(engine, graph, inputs); });
}

struct Corner {
  std::string_view name;
  std::vector<samples::InputPlan> plans{};  ///< The model may run on none of them.
  std::size_t enough = 1;                   ///< Of the plans on which it does.
  Assumptions broken{};
};

/// Each differs from the `usual` inputs in one way.
inline std::array<Corner, 4> corners_of(const Graph<>& graph, const samples::InputPlan& usual) {
  samples::InputPlan padded = usual;
  padded.style.pads_left = true;
  samples::InputPlan padded_by_infinity = padded;
  padded_by_infinity.style.hidden = -std::numeric_limits<double>::infinity();
  samples::InputPlan flat = usual;
  flat.style.has_flat_row = true;
  samples::InputPlan zero = flat;
  zero.style.is_flat_row_zero = true;
  const samples::InputSizes sizes(graph, usual.seed);
  const auto plans_with = [&](const std::vector<DimBindings>& choices) {
    std::vector<samples::InputPlan> plans;
    plans.reserve(choices.size());
    for (const DimBindings& each : choices) plans.push_back({each, usual.seed, usual.style});
    return plans;
  };
  const std::vector<samples::InputPlan> unequal = plans_with(sizes.with_unequal_namesakes(usual.sizes));
  return {Corner{"left padding", {padded_by_infinity, padded}, 1, {Assumption::visible_key}},
          Corner{"an empty batch", plans_with(sizes.with_empty_batch(usual.sizes)), 1, {Assumption::nonempty}},
          Corner{"a flat row", {flat, zero}, 2, {Assumption::small_mean}},
          Corner{"different sizes under one name", unequal, unequal.size()}};
}

}  // namespace opmap::detail::checking
