#pragma once

#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail {

/// The matched node by which a user knows the result of a finished rewrite: the Conv, and not the BatchNormalization
/// at the root that was folded into it. `matched` has the root first, and `added` are the new nodes.
inline NodeId principal_node(const Store& store, const std::vector<NodeId>& matched, const std::vector<NodeId>& added) {
  const AnyNode root(store, matched[0]);
  if (added.empty() || any_of(added, [&](NodeId id) { return root.has_op_of({store, id}); })) return root.id();
  for (const NodeId id : matched) {
    const AnyNode node(store, id);
    const bool is_layer = is_any<ops::Conv, ops::ConvTranspose, ops::MatMul, ops::Gemm>(node);
    const bool is_rebuilt = node.has_op_of({store, added.back()}) && work_of(node) == Work::computes;
    if (node.is_erased() && (is_layer || is_rebuilt)) return id;
  }
  return root.id();
}

}  // namespace opmap::detail
