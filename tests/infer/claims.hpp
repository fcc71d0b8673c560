#pragma once

// Holds what a graph's types claim against the tensors of a real run.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/eval/evaluate.hpp"

namespace opmap::tests {

class Claims {
 public:
  /// A symbol takes its value where it first stands alone. Expressions in symbols that never do are not checked.
  void check(const std::string& where, const Type& type, const Tensor& tensor) {
    const bool wrong_dtype = type.dtype != DType::unknown && type.dtype != tensor.dtype();
    if (wrong_dtype || (type.shape && !fits(*type.shape, tensor.shape()))) {
      broken.push_back(detail::cat(where, " is ", Type(tensor), ", not ", type));
    } else if (type.contents && !fits(*type.contents, tensor.to_vector<std::int64_t>())) {
      broken.push_back(detail::cat(where, " holds ", tensor.to_vector<std::int64_t>(), ", not ", *type.contents));
    }
  }

  Strings broken;

 private:
  bool fits(const std::vector<Dim>& dims, const Ints& values) {
    bool all = dims.size() == values.size();
    for (std::size_t k = 0; all && k < dims.size(); ++k) {
      if (dims[k].is_unknown()) continue;
      const Dim value = substitute(dims[k], bindings_);
      if (symbols_in(value) == std::vector{value}) bindings_.emplace_back(value, values[k]);
      all = !value.is_unknown() && !provably_differ(value, values[k]);
    }
    return all;
  }

  DimBindings bindings_;
};

/// Absent if the graph does not run on these inputs, for then it claims nothing.
inline std::optional<Strings> broken_claims(const Graph<>& graph, const std::vector<Tensor>& inputs) {
  Claims claims;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k]) claims.check(graph.inputs()[k].label(), graph.inputs()[k].type(), inputs[k]);
  }
  EvalOptions options;
  options.observer = [&](const AnyNode& node, const std::vector<Tensor>& results, double /*seconds*/) {
    for (std::size_t k = 0; k < results.size(); ++k) {
      if (results[k] && node.output(k)) claims.check(node.label(), node.output(k).type(), results[k]);
    }
  };
  try {
    evaluate(with_caps(graph, {.max_memory = 1U << 28U}), inputs, options);
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::move(claims.broken);
}

}  // namespace opmap::tests
