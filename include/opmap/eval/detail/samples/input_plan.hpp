#pragma once

// The search for inputs on which a model runs.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "opmap/core/function_ref.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/samples/input_roles.hpp"
#include "opmap/eval/detail/samples/input_sizes.hpp"

namespace opmap::detail::samples {

/// All that decides a set of generated inputs.
struct InputPlan {
  DimBindings sizes;
  std::uint64_t seed = 0;
  Style style{};
};

inline Tensor within_stated_range(Value input, const Tensor& drawn) {
  const auto range = stated_range(input);
  if (!range) return drawn;
  const bool is_whole = !is_float(drawn.dtype());
  const double low = is_whole ? std::ceil(range->first) : range->first;
  const double high = is_whole ? std::floor(range->second) : range->second;
  std::vector<double> elements = drawn.to_vector();
  for (double& x : elements) x = std::clamp(x, low, high);
  return Tensor::of(drawn.dtype(), drawn.shape(), elements);
}

inline std::vector<Tensor> draw_inputs(const Graph<>& graph, const InputPlan& plan) {
  std::vector<Tensor> tensors;
  for (const Value input : graph.inputs()) {
    const std::size_t place = tensors.size();
    tensors.push_back(graph.input_default(place));
    if (tensors.back()) continue;
    const bool is_tensor = input.type().kind == Type::Kind::tensor || input.type().kind == Type::Kind::optional_tensor;
    if (!is_tensor || !input.has_rank() || !is_computable(input.dtype()))
      throw_unsupported("the input ", input.label(), " is ", input.type(), ", which cannot be generated");
    Ints shape;
    for (const Dim& dim : input.shape()) shape.push_back(substitute(dim, plan.sizes).constant().value_or(1));
    const std::uint64_t seed = (((plan.seed << 16U) + place) << 1U) + (plan.seed % 2);
    tensors.back() = within_stated_range(input, InputRole(input).generate(shape, seed, plan.style));
  }
  return tensors;
}

inline bool holds_nan(const Tensor& tensor) {
  return is_float(tensor.dtype()) && any_of(tensor.to_vector(), [](double x) { return std::isnan(x); });
}

/// Gives a model's outputs for these inputs, or throws.
using RunModel = FunctionRef<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// Prefers inputs that give neither NaN nor an empty output. Throws if the model runs on none.
inline InputPlan find_input_plan(const Graph<>& graph, std::uint64_t seed, RunModel run, Style style = {}) {
  constexpr int most_poor_runs = 3;
  std::optional<InputPlan> poor;
  std::optional<std::string> first_failure;
  const std::vector<DimBindings> candidates = InputSizes(graph, seed).candidates();
  for (const Caution caution : {Caution::none, Caution::ones, Caution::zeros}) {
    style.caution = caution;
    int poor_runs = 0;
    for (const DimBindings& sizes : candidates) {
      try {
        InputPlan plan{sizes, seed, style};
        const std::vector<Tensor> outputs = run(draw_inputs(graph, plan));
        const bool has_nan = any_of(outputs, &holds_nan);
        if (!has_nan && !any_of(outputs, [](const Tensor& output) { return output.size() == 0; })) return plan;
        if (!poor) poor = plan;
        if (has_nan || ++poor_runs == most_poor_runs) break;
      } catch (const Error& error) {
        if (!first_failure) first_failure = error.what();
      }
    }
  }
  if (!poor) throw_unsupported("the model runs on no generated inputs: ", *first_failure);
  return *poor;
}

}  // namespace opmap::detail::samples
