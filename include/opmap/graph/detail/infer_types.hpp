#pragma once

#include <string>
#include <utility>
#include <vector>

#include "opmap/graph/detail/rethrow.hpp"
#include "opmap/graph/detail/signature.hpp"
#include "opmap/graph/inference.hpp"

namespace opmap::detail {

inline void infer_types(Store& store);

/// Tells the node's bodies what is known of the values that they capture.
inline void update_captures(Store& store, NodeId id) {
  const NodeData& node = store.node(id);
  for (const BodyData& body : node.bodies) {
    std::uint32_t slot = body.first_capture;
    for (const ValueId capture : body.store->captures()) {
      const ValueData& outer = store.value(node.operands[slot++].value);
      body.store->value(capture).type = outer.type;
      body.store->value(capture).constant = outer.constant;
    }
  }
}

/// For the rule of an op with subgraphs: types a body from these inputs, and returns the types of its outputs.
inline std::vector<Type> infer_body(Store& body, std::vector<Type> inputs) {
  if (inputs.size() != body.inputs().size())
    throw_invalid("its subgraph has ", body.inputs().size(), " inputs, not ", inputs.size());
  for (std::size_t k = 0; k < inputs.size(); ++k) body.value(body.inputs()[k]).type = std::move(inputs[k]);
  infer_types(body);
  std::vector<Type> outputs;
  for (std::size_t k = 0; k < body.output_count(); ++k) outputs.push_back(body.value(body.output(k)).type);
  return outputs;
}

inline std::string label_with_types(const AnyNode& node) {
  Strings types;
  for (const Value input : node.inputs()) types.push_back(input ? to_string(input.type()) : "_");
  if (types.size() > 8) types.erase(types.begin() + 8, types.end()), types.emplace_back("...");
  return node.label() + (types.empty() ? "" : " on " + join(types));
}

/// Gives every unknown size a symbol of its own. An unknown element may be negative, so it stays unknown, and only
/// ceases to equal its copies.
inline void name_unknown_sizes(std::vector<Type>& types, Symbols& symbols) {
  for (Type& type : types) {
    for (std::size_t k = 0; type.shape && k < type.shape->size(); ++k) {
      if ((*type.shape)[k].is_unknown()) (*type.shape)[k] = symbols.fresh();
    }
    for (std::size_t k = 0; type.contents && k < type.contents->size(); ++k) {
      if ((*type.contents)[k].is_unknown()) (*type.contents)[k] = Dim::unknown();
    }
  }
}

/// The types of a node's results. An opaque node keeps those that it has. In a subgraph, a node that does not fit its
/// inputs is no error, and only sets `misfits`.
inline std::vector<Type> result_types(Store& store, NodeId id, bool* misfits = nullptr) {
  const AnyNode node(store, id);
  const NodeData& data = store.node(id);
  update_captures(store, id);
  std::vector<Type> types;
  if (data.descriptor->infer == nullptr) {
    for (const BodyData& body : data.bodies) infer_types(*body.store);
  }
  if (node.opaque() != nullptr) {
    for (const Value output : node.outputs()) types.push_back(output ? output.type() : Type());
    return types;
  }
  bool signature_holds = false;
  try {
    check_signature(node);
    signature_holds = true;
    types = types_from_schema(node);
    Inference inference(store, id, types);
    if (data.descriptor->infer != nullptr) data.descriptor->infer(data.op.get(), inference);
    name_unknown_sizes(types, store.context().symbols);
  } catch (const UnknownRank&) {
    name_unknown_sizes(types, store.context().symbols);
  } catch (const RuleFault&) {
    throw;
  } catch (const Error& error) {
    // Exporters write branches that fit only the shapes for which they are taken.
    if (!signature_holds || !store.is_body()) throw error.within(label_with_types(node));
    for (Type& type : types) type.shape = type.contents = std::nullopt;
    if (misfits != nullptr) *misfits = error.kind() == Error::Kind::invalid;
  }
  return types;
}

/// Types a node's results anew.
inline void infer_node(Store& store, NodeId id) {
  std::vector<Type> types = result_types(store, id);
  const std::vector<ValueId>& outputs = store.node(id).outputs;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (outputs[k] != no_value) store.value(outputs[k]).type = std::move(types[k]);
  }
}

/// Types every result anew, from the inputs.
inline void infer_types(Store& store) {
  for (const NodeId id : store.node_ids()) infer_node(store, id);
}

/// Returns the canonical form that `op` (null for the defaults) has on this node's inputs.
inline OpPointer canonical_form(Store& store, NodeId id, const void* op, bool may_change_inputs) {
  const OpDescriptor& descriptor = *store.node(id).descriptor;
  std::shared_ptr<void> copy = descriptor.copy != nullptr ? descriptor.copy(op) : nullptr;
  Normalization normalization(store, id, may_change_inputs);
  try {
    if (descriptor.normalize != nullptr) descriptor.normalize(copy.get(), normalization);
  } catch (const UnknownRank&) {
    return copy;
  } catch (const Error&) {
    return copy;  // defaults that do not fit these inputs, or a branch that is never taken
  }
  return copy;
}

/// Spells out a node's defaults and makes its axes positive. Its input types must be final.
inline void normalize_node(Store& store, NodeId id) {
  NodeData& node = store.node(id);
  if (node.descriptor->normalize != nullptr) node.op = canonical_form(store, id, node.op.get(), true);
}

/// The attributes in which a node differs from a node of the same op with defaults. Required ones always count.
inline Attributes changed_attributes(const AnyNode& node) {
  const NodeData& data = Access::data(node);
  if (node.opaque() != nullptr || data.descriptor->fields == nullptr) return node.attributes();
  auto& store = const_cast<Store&>(Access::store(node));  // nothing is respelt, so nothing changes
  const OpPointer own = canonical_form(store, node.id(), data.op.get(), false);
  const OpPointer defaults = canonical_form(store, node.id(), nullptr, false);
  const std::vector<Field> own_fields = fields_of(*data.descriptor, own.get());
  const std::vector<Field> default_fields = fields_of(*data.descriptor, defaults.get());
  Attributes changed;
  for (std::size_t k = 0; k < own_fields.size(); ++k) {
    const Field& field = own_fields[k];
    const auto value = field.codec->get(field.member);
    const auto usual = field.codec->get(default_fields[k].member);
    if (!value && !usual) continue;
    Attribute attribute{std::string(field.name), value.value_or(std::string("none"))};
    if (field.required || !value || !usual || attribute != Attribute{attribute.name, *usual})
      changed.push_back(std::move(attribute));
  }
  return changed;
}

}  // namespace opmap::detail
