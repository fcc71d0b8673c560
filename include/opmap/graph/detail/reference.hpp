#pragma once

// A custom op's reference decomposition is a graph that stands in for its shape rule, its kernel and its definition.

#include <memory>
#include <vector>

#include "opmap/graph/detail/builder_base.hpp"
#include "opmap/graph/detail/rethrow.hpp"

namespace opmap::detail {

inline std::vector<LoweringFn> references_of(const AnyNode& node) {
  const OpDescriptor& descriptor = *Access::data(node).descriptor;
  if (descriptor.reference != nullptr) return {descriptor.reference};
  std::vector<LoweringFn> references;
  for (const TargetReference& supplied : Access::store(node).context().references) {
    if (supplied.op == descriptor.id) references.push_back(supplied.apply);
  }
  return references;
}

inline bool has_reference(const AnyNode& node) { return !references_of(node).empty(); }

/// Adds a copy of `node` to the empty `store`, which gets an input for each of its operands, gaps included. Those that
/// are constants are known to be. `types` replace theirs.
inline NodeId add_stand_in(const AnyNode& node, Store& store, const std::vector<Type>& types = {}) {
  const NodeData& data = Access::data(node);
  std::vector<ValueId> operands;
  for (const Value operand : node.operands()) {
    const Type own = operand ? operand.type() : Type();
    const ValueId id = store.add_input(
        {.name = operand ? operand.name() : "", .declared = types.empty() ? own : types[operands.size()]});
    if (operand.is_constant()) store.value(id).constant = operand.constant();
    operands.push_back(operand ? id : no_value);
  }
  NewNode copy{.descriptor = data.descriptor, .op = data.op, .outputs = {}};
  copy.inputs.assign(operands.begin(), operands.begin() + data.input_count);
  for (const BodyData& body : data.bodies) {
    const auto first = operands.begin() + body.first_capture;
    copy.bodies.push_back({body.name,
                           std::make_shared<Store>(*body.store, store.context()),
                           {first, first + std::ssize(body.store->captures())}});
  }
  for (const Value output : node.outputs()) copy.outputs.push_back(static_cast<bool>(output));
  return store.add_node(std::move(copy));
}

inline Replacement run_reference(LoweringFn reference, BuilderBase& builder, const AnyNode& stand_in,
                                 const AnyNode& node) {
  try {
    return reference(builder, stand_in);
  } catch (...) {
    rethrow_naming("the reference decomposition of " + printable(node.op_name()), node);
  }
}

/// Drops the steps that only told the reference about constants.
inline void finish_reference(Store& store) {
  store.erase_unused_nodes();
  for (ValueId id = 0; id < store.value_limit(); ++id) {
    if (store.value(id).role == ValueData::Role::result) store.value(id).constant = {};
  }
}

/// Fills the empty `store` with the reference decomposition of `node`. It gets the inputs of a stand-in, and one output
/// for each output of the node; that of a gap is no_value.
inline void expand_reference(const AnyNode& node, Store& store) {
  const NodeId root = add_stand_in(node, store);
  std::string reason = "it has no Decomposition, and no Mapping to or from an op that has a reference decomposition";
  for (const LoweringFn reference : references_of(node)) {
    const Store::Mark mark = store.mark();
    BuilderBase builder(store, root, no_record, Purpose::reference);
    const Replacement result = run_reference(reference, builder, AnyNode(store, root), node);
    if (const auto& refusal = result.refusal()) {
      reason = refusal->reason;
      store.roll_back(mark);
      continue;
    }
    for (std::size_t k = 0; k < node.output_count(); ++k) {
      const Value value = k < result.values().size() ? result.values()[k] : Value();
      if (node.output(k) && !value) throw_unsupported("its reference decomposition gives no output ", k);
      store.add_output({}, node.output(k) ? value.id() : no_value);
    }
    store.erase(root);
    return finish_reference(store);
  }
  throw_unsupported(reason);
}

/// Returns a node's reference decomposition as a model of its own. The node's graph is only read.
inline std::shared_ptr<Module> reference_as_module(const AnyNode& node) {
  auto module = std::make_shared<Module>();
  module->context = Access::store(node).context().for_excerpt();
  expand_reference(node, module->main);
  return module;
}

/// The shape rule of every custom op that has none of its own.
inline void infer_by_reference(const void* /*op*/, Inference& inference) {
  const AnyNode node = inference.node();
  if (!has_reference(node)) return;
  Context& context = Access::store(node).context();
  Store store(context, Access::store(node).is_body());
  if (++context.reference_depth > 32) {
    context.reference_depth = 0;
    throw_invalid("the reference decomposition of ", node.op_name(), " depends on itself");
  }
  const auto leave = [&] { context.reference_depth -= context.reference_depth > 0 ? 1 : 0; };
  try {
    expand_reference(node, store);
  } catch (const Error& error) {
    leave();
    if (error.kind() == Error::Kind::invalid) throw;
    // Too little may be known of the inputs yet. The report tells if that stays so.
    const auto is_same = [&](const RuleFailure& earlier) {
      return earlier.rule.empty() && earlier.node == node.op_name();
    };
    if (!any_of(context.rule_failures, is_same)) context.rule_failures.push_back({"", node.op_name(), error.what()});
    return;
  }
  leave();
  for (std::size_t k = 0; k < store.output_count(); ++k) {
    if (store.output(k) != no_value) inference.output(k) = store.value(store.output(k)).type;
  }
}

}  // namespace opmap::detail
