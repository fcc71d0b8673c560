#pragma once

#include "opmap/graph/node.hpp"

namespace opmap::detail {

/// False for random and unknown ops, and for nodes that hold such.
inline bool is_pure(const AnyNode& node) {
  bool pure = !node.schema().random;
  for (const BodyData& body : Access::data(node).bodies) {
    for (const NodeId id : body.store->node_ids()) pure = pure && is_pure(AnyNode(*body.store, id));
  }
  return pure;
}

}  // namespace opmap::detail
