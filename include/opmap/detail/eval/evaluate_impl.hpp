#pragma once

#include "opmap/detail/core/lists.hpp"
#include "opmap/detail/eval/evaluator.hpp"
#include "opmap/detail/eval/kernels/groups.hpp"
#include "opmap/detail/eval/kernels/network.hpp"
#include "opmap/detail/ops/op_structs.hpp"
#include "opmap/eval/evaluate.hpp"

namespace opmap {

OPMAP_GATE std::vector<Tensor> evaluate(const Graph<>& graph, const std::vector<Tensor>& inputs,
                                        const EvalOptions& options) {
  return detail::Evaluator(&detail::find_standard_kernel, graph.caps(), options).run_graph(graph, inputs);
}

namespace detail {

OPMAP_GATE KernelFn find_standard_kernel(OpId id) {
  for (const KernelLookup find :
       {&find_math_kernel, &find_arithmetic_kernel, &find_array_kernel, &find_flow_kernel, &find_network_kernel}) {
    if (const KernelFn kernel = find(id)) return kernel;
  }
  return nullptr;
}

OPMAP_GATE std::vector<Tensor> evaluate_constant_node(const AnyNode& node, const Caps& caps) {
  return Evaluator(&find_standard_kernel, caps, {}).run_constant_node(node);
}

inline bool may_draw_random_numbers(const AnyNode& node) {
  if (!node.is<ops::Dropout>()) return node.schema().random;
  const Value training = node.input(2);
  return training && !(training.is_constant() && training.constant().size() == 1 && !training.constant().at<bool>(0));
}

OPMAP_GATE bool can_evaluate(const AnyNode& node) {
  if (may_draw_random_numbers(node)) return false;
  if (Evaluator::kernel_of(node, &find_standard_kernel) == nullptr && !has_meaning(node)) return false;
  for (std::size_t k = 0; k < node.body_count(); ++k) {
    if (!all_of(node.body(k).nodes(), &can_evaluate)) return false;
  }
  return true;
}

}  // namespace detail
}  // namespace opmap
