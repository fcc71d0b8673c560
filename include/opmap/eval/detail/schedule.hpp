#pragma once

// The order in which the evaluator runs the nodes of a graph.

#include <algorithm>

#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/store.hpp"

namespace opmap::detail {

/// By node: whether its results follow from the model's weights alone.
inline std::vector<bool> nodes_on_weights(const Store& store) {
  std::vector<bool> is_default(store.value_limit());
  for (std::size_t k = 0; k < store.inputs().size(); ++k)
    is_default[store.inputs()[k]] = static_cast<bool>(store.input_terminals[k].default_value);
  std::vector<bool> on_weights(store.node_limit());
  const auto is_weight = [&](Operand operand) {
    const ValueId id = operand.value;
    return id == no_value || store.value(id).constant || is_default[id] || on_weights[store.value(id).producer];
  };
  for (const NodeId id : store.node_ids())
    on_weights[id] = !store.node(id).descriptor->schema->random && all_of(store.node(id).operands, is_weight);
  return on_weights;
}

/// The graph's own order, but a node on weights waits until its result is needed. Quantizers put those nodes first,
/// where all weights would be alive at once, dequantized.
inline std::vector<NodeId> schedule_of(const Store& store) {
  std::vector<NodeId> ids = store.node_ids();
  const std::vector<bool> waits = nodes_on_weights(store);
  std::vector<std::size_t> turn(store.node_limit());
  for (std::size_t k = ids.size(); k-- > 0;) {
    std::optional<std::size_t> needed;
    for (const ValueId output : store.node(ids[k]).outputs) {
      if (!waits[ids[k]] || output == no_value) continue;
      for (const Use use : store.value(output).uses) {
        const bool only_watches = use.node != boundary && waits[use.node] && store.node(use.node).outputs.empty();
        if (!only_watches)
          needed = std::min(needed.value_or(ids.size()), use.node == boundary ? ids.size() : turn[use.node]);
      }
    }
    turn[ids[k]] = needed.value_or(k);
  }
  // A node without results, such as a probe, follows what it reads.
  for (const NodeId id : ids) {
    for (const Operand operand : store.node(id).operands) {
      if (operand.value != no_value) turn[id] = std::max(turn[id], turn[store.value(operand.value).producer]);
    }
  }
  std::stable_sort(ids.begin(), ids.end(), [&](NodeId a, NodeId b) { return turn[a] < turn[b]; });
  return ids;
}

}  // namespace opmap::detail
