#pragma once

// The reference evaluator, with the kernels of all standard ops.

#include <vector>

#include "opmap/detail/core/config.hpp"
#include "opmap/eval/options.hpp"

namespace opmap {

/// Runs a graph. Inputs go by position; one that is absent or left off takes its default.
/// Throws Error: `invalid` for inputs that do not fit the graph, `unsupported` for any failure while it runs.
OPMAP_GATE std::vector<Tensor> evaluate(const Graph<>& graph, const std::vector<Tensor>& inputs,
                                        const EvalOptions& options = {});

namespace detail {

/// The results of a node all of whose operands are constants, with an absent Tensor for a gap.
/// Throws if a result is no tensor, or would be random.
OPMAP_GATE std::vector<Tensor> evaluate_constant_node(const AnyNode& node, const Caps& caps);

/// Whether the node and all in its subgraphs have a kernel or a meaning, and none is random.
OPMAP_GATE bool can_evaluate(const AnyNode& node);

/// Null if the standard op with this index has none.
OPMAP_GATE KernelFn find_standard_kernel(OpId id);

}  // namespace detail
}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/detail/eval/evaluate_impl.hpp"
#endif
