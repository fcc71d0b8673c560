#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/detail/versions/batched_gemm.hpp"
#include "opmap/ops/detail/versions/changes.hpp"
#include "opmap/ops/detail/versions/domains.hpp"

namespace opmap::detail {
namespace adapt {

inline void trim_gaps(Draft& node) {
  while (!node.inputs.empty() && !node.inputs.back()) node.inputs.pop_back();
  if (outputs_of(*node.version).back().repeats()) return;  // there the count has a meaning
  while (!node.outputs.empty() && !node.outputs.back().present) node.outputs.pop_back();
}

inline void check_ports(Draft& node) {
  trim_gaps(node);
  check_arity(inputs_of(*node.version), node.inputs.size(), "input", [&](std::size_t k) { return node.has_input(k); });
  check_arity(outputs_of(*node.version), node.outputs.size(), "output",
              [&](std::size_t k) { return k < node.outputs.size() && node.outputs[k].present; });
}

inline void check_attributes(const Draft& node) {
  const OpVersion& version = *node.version;
  for (const Attribute& attribute : node.attributes) {
    const VersionAttribute* declared = find_attribute(version, attribute.name);
    if (declared == nullptr)
      throw_invalid("version ", version.since, " of ", version.name, " has no attribute ", quote(attribute.name));
    if (declared->kind != kind_of(attribute.value)) {
      throw_invalid("attribute ", quote(attribute.name), " must be ", declared->kind, ", not ",
                    kind_of(attribute.value));
    }
    if (find_attribute(node.attributes, attribute.name) != &attribute.value)
      throw_invalid("attribute ", quote(attribute.name), " is given twice");
  }
  for (const VersionAttribute& declared : attributes_of(version)) {
    if (declared.presence == Presence::required && !node.has(declared.name))
      throw_invalid("the required attribute ", quote(declared.name), " is missing");
  }
}

inline void fill_defaults(Draft& node) {
  for (const VersionAttribute& declared : attributes_of(*node.version)) {
    if (declared.presence == Presence::defaulted && !node.has(declared.name))
      node.attributes.push_back({declared.name, *default_of(declared)});
  }
}

inline void check_types(const Draft& node) {
  std::vector<std::pair<std::string_view, DType>> bound;
  bound.reserve(4);
  const auto check = [&](const Port& port, const Type& type) {
    if (!admits(port.types, type)) throw_unsupported("this opset does not allow ", type, " for ", quote(port.name));
    const std::string_view variable = port.type_variable;
    if (variable.empty() || port.arity == Port::Arity::mixed_variadic || type.dtype == DType::unknown) return;
    const auto known =
        std::find_if(bound.begin(), bound.end(), [&](const auto& pair) { return pair.first == variable; });
    if (known == bound.end())
      bound.emplace_back(variable, type.dtype);
    else if (known->second != type.dtype)
      throw_unsupported("at this opset ", quote(port.name), " must be ", known->second, ", not ", type.dtype);
  };
  for (std::size_t k = 0; k < node.inputs.size(); ++k) {
    const Draft::Input& input = node.inputs[k];
    if (input.value) check(*port_at(inputs_of(*node.version), k), input.value.type());
    if (input.made) check(*port_at(inputs_of(*node.version), k), Type(input.made));
  }
  for (std::size_t k = 0; k < node.outputs.size(); ++k) {
    if (node.outputs[k].present) check(*port_at(outputs_of(*node.version), k), node.outputs[k].value.type());
  }
}

inline bool is_oldest(const OpVersion& version) { return &version == &versions_of(version.op_index).front(); }
inline bool is_newest(const OpVersion& version) { return &version == &versions_of(version.op_index).back(); }

inline int last_opset_of(const AnyNode& legacy_node) {
  return legacy_node.is<legacy::BatchedGemm>() ? ops::newest_opset : legacy::last_opset(legacy_node);
}

inline void step_down(Draft& node) {
  const OpVersion& newer = *node.version;
  const Change* change = change_that_made(newer);
  if (change == nullptr && is_oldest(newer)) throw_unsupported(newer.name, " came with opset ", newer.since);
  if (change == nullptr) throw_unsupported("opmap writes no version of ", newer.name, " older than ", newer.since);
  if (!is_oldest(newer)) node.version = &newer - 1;
  if (change->lower != nullptr) change->lower(node);
  drop_if(node.attributes, [&](const Attribute& attribute) {
    if (find_attribute(*node.version, attribute.name) != nullptr) return false;
    if (has_default_value(newer, attribute)) return true;
    throw_unsupported(attribute.name, "=", show(attribute.value), " needs opset ", newer.since);
  });
  trim_gaps(node);
  if (!node.inputs.empty() && port_at(inputs_of(*node.version), node.inputs.size() - 1) == nullptr) {
    const Port& added = *port_at(inputs_of(newer), node.inputs.size() - 1);
    throw_unsupported("its input ", quote(added.name), " needs opset ", newer.since);
  }
}

}  // namespace adapt

OPMAP_COMPILED_ONCE const OpVersion* find_version(std::string_view op, std::int64_t opset) {
  return version_in_force(versions_of(op), opset);
}

OPMAP_COMPILED_ONCE const OpDescriptor& lift(Draft& draft) {
  // ONNX reserves these names for the private notes of tools.
  drop_if(draft.attributes, [](const Attribute& attribute) { return attribute.name.starts_with("__"); });
  adapt::check_attributes(draft);
  adapt::check_ports(draft);
  if (legacy::is_batched_gemm(draft)) {
    adapt::become_legacy(draft, legacy::batched_gemm);
    return *draft.legacy;
  }
  if (draft.version->deprecated && !adapt::is_oldest(*draft.version)) --draft.version;
  while (!adapt::is_newest(*draft.version)) {
    adapt::fill_defaults(draft);
    const adapt::Change* change = adapt::change_that_made(*++draft.version);
    if (change == nullptr) throw_unsupported("opmap adapts no version older than that of opset ", oldest_opset);
    if (change->lift != nullptr) change->lift(draft);
    if (draft.legacy != nullptr) return *draft.legacy;
  }
  return standard_descriptor(draft.version->op_index);
}

OPMAP_COMPILED_ONCE Draft legacy_draft(const AnyNode& node) {
  Draft draft = draft_of(node);
  const std::string op = draft.take<std::string>("op").value_or(std::string(node.schema().name));
  draft.version = find_version(op, adapt::last_opset_of(node));
  return draft;
}

OPMAP_COMPILED_ONCE Draft lower(const AnyNode& node, int opset) {
  legacy::check_gemm_rank(node, opset);
  const bool is_old = is_legacy(node);
  if (is_old && opset > adapt::last_opset_of(node))
    throw_unsupported("this form ended with opset ", adapt::last_opset_of(node));
  Draft draft = is_old ? legacy_draft(node) : draft_of(node);
  if (!is_old) draft.version = &versions_of(Access::data(node).descriptor->id).back();
  while (draft.version->since > opset) adapt::step_down(draft);
  const OpVersion& version = *draft.version;
  if (version.deprecated && !is_old) throw_unsupported(version.name, " is deprecated from opset ", version.since);

  adapt::check_ports(draft);
  adapt::check_attributes(draft);
  adapt::check_types(draft);
  if (draft.inputs.size() < version.fewest_inputs) {
    if (inputs_of(version)[version.fewest_inputs - 1U].repeats())
      throw_unsupported("this opset needs at least ", int{version.fewest_inputs}, " inputs");
    draft.inputs.resize(version.fewest_inputs);
  }
  // ONNX's checker fails on a MeanVarianceNormalization whose list of axes is left out. Its inference takes an
  // STFT without `onesided` for two-sided, against the schema.
  drop_if(draft.attributes, [&](const Attribute& attribute) {
    if (std::string_view(version.name) == "STFT") return false;
    return kind_of(attribute.value) != AttributeKind::integers && has_default_value(version, attribute);
  });
  return draft;
}

OPMAP_COMPILED_ONCE bool identity_takes(const Type& type, int opset) {
  return admits(inputs_of(*find_version("Identity", opset))[0].types, type);
}

OPMAP_COMPILED_ONCE std::shared_ptr<Module> function_body_of(const AnyNode& node) {
  if (is_of_onnx_runtime(node.schema()) || node.body_count() > 0 || !has_reference(node)) return nullptr;
  try {
    return reference_as_module(node);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::invalid) throw error.within("the reference decomposition of " + node.label());
    return nullptr;  // too little is known of the inputs
  }
}

namespace adapt {

inline std::optional<std::string> why_opaque_is_inexpressible(const OpaqueOp& op, int opset) {
  if (!op.domain.empty() || op.version == opset) return std::nullopt;
  const OpVersion* own = find_version(op.name, op.version);
  const OpVersion* other = find_version(op.name, opset);
  if (own == nullptr && other != nullptr && op.why.empty())
    return cat("opset ", opset, " has a standard op of its name");
  if (op.why.empty() || (own != nullptr && own == other)) return std::nullopt;
  return cat("it cannot leave opset ", op.version, ": ", op.why);
}

inline std::optional<std::string> why_inexpressible(const AnyNode& node, int opset, int depth) {
  if (const OpaqueOp* op = node.opaque()) return why_opaque_is_inexpressible(*op, opset);
  if (opset == 8 && is_scan_within_batch(node)) return std::nullopt;  // it is judged with the Scan around it
  if (node.schema().standard_index >= 0 || is_legacy(node)) {
    try {
      lower(node, opset);
    } catch (const Error& error) {
      return error.what();
    }
    return std::nullopt;
  }
  const std::shared_ptr<Module> body = function_body_of(node);
  if (!body) return std::nullopt;
  if (depth > 32) throw_invalid("the reference decomposition of ", node.op_name(), " depends on itself");
  std::optional<std::string> reason;
  for_each_node_in(body->main, [&](const AnyNode& inner) {
    if (reason) return;
    reason = why_inexpressible(inner, opset, depth + 1);
    if (reason) reason = cat("its reference decomposition has a ", inner.op_name(), ": ", *reason);
  });
  return reason;
}

}  // namespace adapt

OPMAP_COMPILED_ONCE std::optional<std::string> why_inexpressible(const AnyNode& node, int opset) {
  if (opset < 1 || opset > ops::newest_opset) return cat("opmap knows the opsets from 1 to ", ops::newest_opset);
  return adapt::why_inexpressible(node, opset, 0);
}

OPMAP_COMPILED_ONCE void expand_legacy_nodes(Store& store, int opset) {
  for (const NodeId id : store.node_ids()) {
    const AnyNode node(store, id);
    for (const BodyData& body : store.node(id).bodies) expand_legacy_nodes(*body.store, opset);
    if (!is_legacy(node) || !why_inexpressible(node, opset)) continue;
    BuilderBase builder(store, id, store.node(id).origin);
    const Replacement results = store.node(id).descriptor->reference(builder, node);
    for (std::size_t k = 0; k < node.output_count(); ++k) {
      if (node.output(k)) store.replace_uses(node.output(k).id(), results.values()[k].id());
    }
    store.erase(id);
  }
}

}  // namespace opmap::detail
