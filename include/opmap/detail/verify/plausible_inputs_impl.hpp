#pragma once

#include <optional>
#include <string>
#include <vector>

#include "opmap/detail/core/lists.hpp"
#include "opmap/detail/verify/input_roles.hpp"
#include "opmap/detail/verify/input_sizes.hpp"
#include "opmap/detail/verify/judge.hpp"
#include "opmap/verify/plausible_inputs.hpp"

namespace opmap {
namespace detail::checking {

inline Tensors inputs_of_sizes(const Graph<>& graph, const DimBindings& sizes, std::uint64_t seed, Caution caution) {
  Tensors tensors;
  for (const Value input : graph.inputs()) {
    const std::size_t place = tensors.size();
    tensors.push_back(graph.input_default(place));
    if (tensors.back()) continue;
    const bool is_tensor = input.type().kind == Type::Kind::tensor || input.type().kind == Type::Kind::optional_tensor;
    if (!is_tensor || !input.has_rank() || !is_computable(input.dtype()))
      throw_unsupported("the input ", input.label(), " is ", input.type(), ", which cannot be generated");
    Ints shape;
    for (const Dim& dim : input.shape()) shape.push_back(substitute(dim, sizes).constant().value_or(1));
    tensors.back() = InputRole(input).generate(shape, (((seed << 16U) + place) << 1U) + (seed % 2), caution);
  }
  return tensors;
}

inline bool holds_nan(const Tensor& tensor) {
  return is_float(tensor.dtype()) && any_of(tensor.to_vector(), [](double x) { return std::isnan(x); });
}

}  // namespace detail::checking

OPMAP_GATE std::vector<Tensor> plausible_inputs(const Graph<>& graph, std::uint64_t seed, const Engine& engine) {
  using namespace detail::checking;
  if (!engine.run) require_known_ops(graph);
  constexpr int most_poor_runs = 3;
  std::optional<Tensors> poor;  // they run, but give NaN or nothing
  std::optional<std::string> first_failure;
  const std::vector<DimBindings> candidates = InputSizes(graph, seed).candidates();
  for (const Caution caution : {Caution::none, Caution::ones, Caution::zeros}) {
    int poor_runs = 0;
    for (const DimBindings& sizes : candidates) {
      try {
        Tensors inputs = inputs_of_sizes(graph, sizes, seed, caution);
        const Tensors outputs = run_on(engine, graph, inputs);
        const bool has_nan = detail::any_of(outputs, &holds_nan);
        if (!has_nan && !detail::any_of(outputs, [](const Tensor& output) { return output.size() == 0; }))
          return inputs;
        if (!poor) poor = std::move(inputs);
        if (has_nan || ++poor_runs == most_poor_runs) break;
      } catch (const Error& error) {
        if (!first_failure) first_failure = error.what();
      }
    }
  }
  if (!poor) detail::throw_unsupported("the model runs on no generated inputs: ", *first_failure);
  return *poor;
}

}  // namespace opmap
