#pragma once

// Small questions about nodes and values, which every layer asks.

#include <cstdint>

#include "opmap/graph/node.hpp"

namespace opmap::detail {

template <class... Op>
bool is_any(const AnyNode& node, OpSet<Op...> = {}) {
  return (node.is<Op>() || ...);
}

/// Those of its subgraphs too.
template <class Visit>
void for_each_node_in(const Store& root, const Visit& visit) {
  for_each_store(root, [&](const Store& store) {
    for (const NodeId id : store.node_ids()) visit(AnyNode(store, id));
  });
}

/// Throws, and so refuses, unless it is a constant.
inline Ints constant_ints(Value value) { return value.constant().to_vector<std::int64_t>(); }

/// The type with which an input or output can stand for a value of this one.
inline Type without_contents(Type type) {
  type.contents.reset();
  return type;
}

}  // namespace opmap::detail
