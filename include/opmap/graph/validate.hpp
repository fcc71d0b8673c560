#pragma once

#include "opmap/graph/detail/signature.hpp"

namespace opmap {
namespace detail {

inline void validate_operands(const Store& store, NodeId id) {
  const NodeData& node = store.node(id);
  for (std::uint32_t slot = 0; slot < node.operands.size(); ++slot) {
    const Operand operand = node.operands[slot];
    if (operand.value == no_value) continue;
    if (operand.value >= store.value_limit()) throw_invalid("operand ", slot, " does not exist");
    const ValueData& value = store.value(operand.value);
    const bool listed = operand.use_index < value.uses.size() && value.uses[operand.use_index].node == id &&
                        value.uses[operand.use_index].slot == slot;
    if (!listed) throw_invalid("operand ", slot, " does not know of this use");
    if (value.producer == boundary) continue;
    const NodeData& producer = store.node(value.producer);
    if (producer.erased) throw_invalid("operand ", slot, " comes from a removed node");
    if (id != boundary && producer.order >= node.order) throw_invalid("operand ", slot, " is computed after it");
  }
}

inline void validate_captures(const AnyNode& node) {
  std::size_t operand_count = node.input_count();
  for (const BodyData& body : Access::data(node).bodies) operand_count += body.store->captures().size();
  if (operand_count != Access::data(node).operands.size())
    throw_invalid("its subgraphs capture other values than it passes");
  for (std::size_t body = 0; body < node.body_count(); ++body) {
    const Values inner = node.body(body).captures();
    const Values outer = node.captured_by(body);
    for (std::size_t k = 0; k < inner.size(); ++k) {
      if (provably_differ(inner[k].type(), outer[k].type()))
        throw_invalid("it captures ", outer[k].type(), " as ", inner[k].type());
    }
  }
}

}  // namespace detail

/// Throws unless every value is computed before its uses and every node fits its schema, in subgraphs too.
inline void validate(const Graph<>& graph) {
  detail::for_each_store(detail::Access::store(graph), [](const detail::Store& store) {
    for (const detail::NodeId id : store.node_ids()) {
      const AnyNode node(store, id);
      try {
        detail::validate_operands(store, id);
        detail::validate_captures(node);
        if (node.opaque() == nullptr) detail::check_signature(node);
      } catch (const Error& error) {
        throw error.within(node.label());
      }
    }
    detail::validate_operands(store, detail::boundary);
  });
}

}  // namespace opmap
