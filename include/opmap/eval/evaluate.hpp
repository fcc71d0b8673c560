#pragma once

// The reference evaluator, with the kernels of all standard ops.

#include <vector>

#include "opmap/core/detail/config.hpp"
#include "opmap/eval/options.hpp"
#include "opmap/graph/detail/builder_base.hpp"

namespace opmap {

/// Runs a graph. Inputs go by position; one that is absent or left off takes its default.
/// Throws Error: `invalid` for inputs that do not fit the graph, `unsupported` for any failure while it runs.
OPMAP_COMPILED_ONCE std::vector<Tensor> evaluate(const Graph<>& graph, const std::vector<Tensor>& inputs,
                                                 const EvalOptions& options = {});

namespace detail {

/// The results of a node all of whose operands are constants, with an absent Tensor for a gap.
/// Throws if a result is no tensor, or would be random.
OPMAP_COMPILED_ONCE std::vector<Tensor> evaluate_constant_node(const AnyNode& node, const Caps& caps);

/// With `forced_growth`, it folds even what is better left alone, and the results may be so many bytes larger.
OPMAP_COMPILED_ONCE Replacement fold_to_constants(BuilderBase& b, const AnyNode& node, std::size_t forced_growth);

/// What a Context needs for its builders to compute.
OPMAP_COMPILED_ONCE const Folding& standard_folding();

/// Tells whether the node and all in its subgraphs have a kernel or a reference decomposition, and none is random.
OPMAP_COMPILED_ONCE bool can_evaluate(const AnyNode& node);

/// Null if the standard op with this index has none.
OPMAP_COMPILED_ONCE KernelFn find_standard_kernel(OpId id);

}  // namespace detail

/// For a rule: a node's results as constants. It refuses where they would be much larger than its operands, or would
/// undo the quantization of a weight. With `growth`, it refuses only results that are more than so many bytes larger.
inline Replacement fold(detail::BuilderBase& b, const AnyNode& node, std::size_t growth = 0) {
  return detail::fold_to_constants(b, node, growth);
}
}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/eval/detail/evaluate_impl.hpp"
#endif
