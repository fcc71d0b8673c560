#pragma once

#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/store.hpp"

namespace opmap::detail {

/// Erases those of `suspects` that are dead, and all that only they kept alive.
inline void erase_dead(Store& store, std::vector<NodeId> suspects) {
  while (!suspects.empty()) {
    const NodeId id = suspects.back();
    suspects.pop_back();
    if (!store.is_dead(id)) continue;
    for (const Operand operand : store.node(id).operands) {
      if (operand.value != no_value) suspects.push_back(store.value(operand.value).producer);
    }
    store.erase(id);
  }
}

/// Call this when a node's bodies have changed.
inline void release_unused_captures(Store& store, NodeId id) {
  const NodeData& node = store.node(id);
  std::vector<NodeId> producers;
  for (std::size_t slot = node.input_count; slot < node.operands.size(); ++slot) {
    producers.push_back(store.value(node.operands[slot].value).producer);
  }
  store.drop_unused_captures(id);
  erase_dead(store, std::move(producers));
}

/// Also lets go of the constants that nothing uses, in subgraphs too.
inline void remove_dead_code(Store& store) {
  for (const NodeId id : store.may_have_bodies() ? store.node_ids() : std::vector<NodeId>()) {
    for (const BodyData& body : store.node(id).bodies) remove_dead_code(*body.store);
    if (!store.node(id).bodies.empty()) store.drop_unused_captures(id);
  }
  store.erase_unused_nodes();
  for (ValueId id = 0; id < store.value_limit(); ++id) {
    ValueData& value = store.value(id);
    if (value.role == ValueData::Role::constant && value.uses.empty() && value.constant) value.constant = {};
  }
}

}  // namespace opmap::detail
