#pragma once

// The meaning of a custom op: a graph of other ops that stands in for its shape rule, its kernel and its definition.

#include <memory>
#include <vector>

#include "opmap/detail/graph/builder_base.hpp"

namespace opmap::detail {

inline std::vector<RouteFn> meanings_of(const AnyNode& node) {
  const OpRow& row = *Access::data(node).row;
  if (row.meaning != nullptr) return {row.meaning};
  std::vector<RouteFn> routes;
  for (const LentMeaning& lent : Access::store(node).context().meanings) {
    if (lent.op == row.id) routes.push_back(lent.route);
  }
  return routes;
}

inline bool has_meaning(const AnyNode& node) { return !meanings_of(node).empty(); }

/// Fills the empty `store` with the meaning of `node`. It gets one input for each input of the node, gaps included,
/// and one output for each output; that of a gap is no_value. Inputs that are constants are known to be.
inline void expand_meaning(const AnyNode& node, Store& store) {
  const NodeData& data = Access::data(node);
  NewNode stand_in{.row = data.row, .op = data.op, .outputs = {}};
  for (const Value input : node.inputs()) {
    const ValueId id = store.add_input({.name = input ? input.name() : "", .declared = input ? input.type() : Type()});
    if (input.is_constant()) store.value(id).constant = input.constant();
    stand_in.inputs.push_back(input ? id : no_value);
  }
  for (const Value output : node.outputs()) stand_in.outputs.push_back(static_cast<bool>(output));
  const NodeId root = store.add_node(std::move(stand_in));

  std::string reason = "it has no Decomposition, and no Mapping to or from an op that has a meaning";
  for (const RouteFn route : meanings_of(node)) {
    const Store::Mark mark = store.mark();
    BuilderBase builder(store, root, no_record, nullptr);
    const Replacement result = route(builder, AnyNode(store, root));
    if (const auto& refusal = result.refusal()) {
      reason = refusal->reason;
      store.roll_back(mark);
      continue;
    }
    for (std::size_t k = 0; k < node.output_count(); ++k) {
      const Value value = k < result.values().size() ? result.values()[k] : Value();
      if (node.output(k) && !value) throw_unsupported("its meaning gives no output ", k);
      store.add_output({}, node.output(k) ? value.id() : no_value);
    }
    store.erase(root);
    return;
  }
  throw_unsupported(reason);
}

/// The meaning of a node, as a model of its own. The node's graph is only read.
inline std::shared_ptr<Module> meaning_as_module(const AnyNode& node) {
  auto module = std::make_shared<Module>();
  module->context = Access::store(node).context().for_excerpt();
  expand_meaning(node, module->main);
  return module;
}

/// The shape rule of every custom op that has none of its own.
inline void infer_by_meaning(const void* /*op*/, Inference& inference) {
  const AnyNode node = inference.node();
  if (!has_meaning(node)) return;
  Context& context = Access::store(node).context();
  Store store(context, Access::store(node).is_body());
  if (++context.meaning_depth > 32) {
    context.meaning_depth = 0;
    throw_invalid("the meaning of ", node.op_name(), " depends on itself");
  }
  const auto leave = [&] { context.meaning_depth -= context.meaning_depth > 0 ? 1 : 0; };
  try {
    expand_meaning(node, store);
  } catch (const Error& error) {
    leave();
    if (error.kind() == Error::Kind::invalid) throw;
    return;  // too little is known of the inputs
  }
  leave();
  for (std::size_t k = 0; k < store.output_count(); ++k) {
    if (store.output(k) != no_value) inference.output(k) = store.value(store.output(k)).type;
  }
}

}  // namespace opmap::detail
