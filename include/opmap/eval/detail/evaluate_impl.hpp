#pragma once

#include <algorithm>
#include <vector>

#include "opmap/core/detail/config.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/deferred_folding.hpp"
#include "opmap/eval/detail/evaluator.hpp"
#include "opmap/eval/detail/folding.hpp"
#include "opmap/eval/detail/kernels/groups.hpp"
#include "opmap/eval/detail/kernels/network.hpp"
#include "opmap/eval/options.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap {

namespace detail {

OPMAP_COMPILED_ONCE KernelFn find_standard_kernel(OpId id) {
  for (const KernelLookup find :
       {&find_math_kernel, &find_arithmetic_kernel, &find_array_kernel, &find_flow_kernel, &find_network_kernel}) {
    if (const KernelFn kernel = find(id)) return kernel;
  }
  return nullptr;
}

OPMAP_COMPILED_ONCE const Folding& standard_folding();

OPMAP_COMPILED_ONCE std::vector<Tensor> evaluate_constant_node(const AnyNode& node, const Caps& caps) {
  return Evaluator(&find_standard_kernel, standard_folding(), caps, {}).run_constant_node(node);
}

inline std::vector<Tensor> fold_node(const AnyNode& node, const Caps& caps) {
  return DeferredFolding(node, caps, &evaluate_constant_node).results();
}

OPMAP_COMPILED_ONCE Replacement fold_to_constants(BuilderBase& b, const AnyNode& node, std::size_t forced_growth) {
  if (const char* reason = forced_growth == 0 ? why_left_unfolded(node) : nullptr) return refuse(reason);
  const std::size_t growth = std::max(forced_growth, as_size(caps_of(node).max_folding_growth));
  const Folded folded = fold_within(node, growth, &fold_node);
  if (!folded.refusal.empty()) return refuse(folded.refusal);
  Values results;
  for (const Tensor& tensor : folded.results) results.push_back(tensor ? b.constant(tensor) : Value());
  return results;
}

inline std::vector<Tensor> compute_now(const AnyNode& node) {
  for (const Value input : node.inputs()) {
    if (input && !input.is_constant()) throw_unsupported(input.label(), " is not a constant");
  }
  return fold_node(node, caps_of(node));
}

inline std::vector<Tensor> fold_if_worthwhile(const AnyNode& node) {
  if (why_left_unfolded(node) != nullptr) return {};
  try {
    return fold_within(node, as_size(caps_of(node).max_folding_growth), &fold_node).results;
  } catch (const Error&) {
    return {};  // The engine that runs the node may still have an answer.
  }
}

OPMAP_COMPILED_ONCE const Folding& standard_folding() {
  static constexpr Folding folding{&compute_now, &fold_if_worthwhile};
  return folding;
}

inline bool may_draw_random_numbers(const AnyNode& node) {
  if (!node.is<ops::Dropout>()) return node.schema().random;
  const Value training = node.input(2);
  return training && !(training.is_constant() && training.constant().size() == 1 && !training.constant().at<bool>(0));
}

OPMAP_COMPILED_ONCE bool can_evaluate(const AnyNode& node) {
  if (may_draw_random_numbers(node)) return false;
  if (Evaluator::kernel_of(node, &find_standard_kernel) == nullptr && !has_reference(node)) return false;
  for (std::size_t k = 0; k < node.body_count(); ++k) {
    if (!all_of(node.body(k).nodes(), &can_evaluate)) return false;
  }
  return true;
}

}  // namespace detail

OPMAP_COMPILED_ONCE std::vector<Tensor> evaluate(const Graph<>& graph, const std::vector<Tensor>& inputs,
                                                 const EvalOptions& options) {
  return detail::Evaluator(&detail::find_standard_kernel, detail::standard_folding(), graph.caps(), options)
      .run_graph(graph, inputs);
}

}  // namespace opmap
