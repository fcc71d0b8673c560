#pragma once

// One layer alone, on patterned and boundary inputs.

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/verify/detail/judge.hpp"

namespace opmap::detail::checking {

inline constexpr std::array single_op_fills{Fill::random,   Fill::zeros,         Fill::ones,   Fill::identity,
                                            Fill::negative, Fill::small,         Fill::tiny,   Fill::huge,
                                            Fill::with_nan, Fill::with_infinity, Fill::shifted};

inline bool is_finite_fill(Fill fill) { return fill != Fill::with_nan && fill != Fill::with_infinity; }

/// Equal for layers that differ only in their weights.
inline std::string signature_of(const Store& store, const Cone& cone) {
  std::string text;
  for_each_nested(store, cone.nodes, [&](const AnyNode& node) {
    text += node.op_name();
    for (const Attribute& attribute : node.attributes()) text += cat(' ', attribute.name, '=', show(attribute.value));
    for (const Value input : node.inputs()) {
      const bool is_small = input.is_constant() && input.constant().size() <= 8 && is_computable(input.dtype());
      text += !input     ? " -"
              : is_small ? cat(' ', input.constant().to_vector())
                         : cat(' ', input.type(), input.is_constant());
    }
    text += ';';
  });
  return text;
}

/// Integers keep their real values, which are valid as indices and sizes. So do floats that may be parameters.
inline Tensors filled(const Graph<>& layer, Tensors real, Fill fill, std::uint64_t seed) {
  const auto is_elementwise = [](const AnyNode& node) { return node.schema().elementwise; };
  const auto is_data = [](const Tensor& tensor) { return is_float(tensor.dtype()) && !may_be_a_parameter(tensor); };
  const bool all_are_data = all_of(layer.nodes(), is_elementwise);
  for (std::size_t k = 0; k < real.size(); ++k) {
    const bool is_only_input = real.size() == 1 && real[k].rank() == 1;
    if (is_data(real[k]) || (is_float(real[k].dtype()) && (all_are_data || is_only_input)))
      real[k] = generate_tensor(real[k].dtype(), real[k].shape(), (seed << 8U) + k, fill);
  }
  return real;
}

struct SingleOpFault {
  Objection objection;
  TestCase test_case;
  Tolerance tolerance;
};

inline bool runs_on(const Engine& engine, const Graph<>& graph, const Tensors& inputs) {
  try {
    run_on(engine, graph, inputs);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Holds `result` against the slice `real.graph` on every fill.
inline std::vector<SingleOpFault> try_alone(const TestCase& real, const Graph<>& result, Tolerance tolerance,
                                            const VerifyOptions& options) {
  // A tiny result need only be right next to the usual ones.
  double usual_scale = 0;
  for (const Tensor& output : real.outputs) {
    if (is_float(output.dtype())) usual_scale = std::max(usual_scale, typical_magnitude(output.to_vector()));
  }
  tolerance.is_generated = true;
  tolerance.least_scale = std::min(usual_scale, 1.0);
  const Engine evaluator;
  const bool takes_slice = !options.result.is_third_party || runs_on(options.result, result, real.inputs);
  std::vector<SingleOpFault> faults;
  for (const Fill fill : single_op_fills) {
    const Tensors inputs = filled(real.graph, real.inputs, fill, options.seed);
    if (inputs == real.inputs && fill != Fill::random) continue;
    tolerance.fill = fill;
    std::optional<Judge> judge;
    try {
      judge.emplace(options.reference, real.graph, inputs, tolerance);
    } catch (const Error&) {
      continue;  // where the reference has no answer, any answer will do
    }
    const bool is_spared = options.result.is_third_party && !(takes_slice && is_finite_fill(fill));
    if (auto objection = judge->why_not(is_spared ? evaluator : options.result, result, options.thresholds))
      faults.push_back({std::move(*objection), judge->test_case(), tolerance});
  }
  return faults;
}

}  // namespace opmap::detail::checking
