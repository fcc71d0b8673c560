#pragma once

// Finds the ops that decompositions name, among the standard ones and the described ones.

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/ops/description.hpp"
#include "opmap/describe/detail/ops/interpreter.hpp"
#include "opmap/graph/detail/signature.hpp"
#include "opmap/ops/detail/standard_descriptors.hpp"
#include "opmap/ops/detail/versions/history.hpp"
#include "opmap/ops/detail/versions/versions.hpp"

namespace opmap::detail::described {

class Linker {
 public:
  explicit Linker(const std::vector<std::shared_ptr<Description>>& all) {
    for (const std::shared_ptr<Description>& op : all) {
      const auto [entry, is_new] = by_name_.emplace(op->op_name(), op);
      if (!is_new) throw_invalid(op->place, ": ", quote(op->op_name()), " is also described in ", entry->second->place);
    }
  }

  void link(Description& op) {
    if (op.expanded_size > 0) return;
    if (!open_.insert(&op).second || open_.size() > max_depth)
      throw_invalid("the reference decomposition of ", quote(op.op_name()),
                    " depends on itself, or on too long a chain of ops");
    std::size_t size = 1;
    for_each_passage(op.decomposition, [&](const Passage& passage) {
      for_each_text_node(passage.nodes, [&](const TextNode& node) {
        const std::string place = cat(op.place, ": ", printable(passage.key), op.is_mapping ? "" : cat(": ", node.at));
        size += at_place(place, [&] { return link_node(op, node); });
      });
    });
    if (size > max_size)
      throw_invalid(op.place, ": its reference decomposition has more than ", max_size, " nodes in all");
    op.expanded_size = size;
    open_.erase(&op);
  }

 private:
  static constexpr std::size_t max_depth = 16;
  static constexpr std::size_t max_size = 20'000;

  /// Returns how many nodes it stands for.
  std::size_t link_node(Description& op, const TextNode& node) {
    const std::string name = qualified_name(node.domain, node.op);
    if (const auto callee = by_name_.find(name); callee != by_name_.end()) {
      link(*callee->second);
      check_call(op, node, *callee->second);
      op.callees.emplace(name, callee->second);
      note(op, callee->second->descriptor);
      return callee->second->expanded_size;
    }
    const OpVersion* version = node.domain.empty() ? find_version(node.op, op.opset) : nullptr;
    if (version == nullptr) reject_op(op, name);
    // A Constant is never written as a node, so every opset has all of its forms.
    check_call(op, node, node.op == "Constant" ? *find_version(node.op, ops::newest_opset) : *version);
    note(op, standard_descriptor(version->op_index));
    // With a third input it may be in training.
    if (node.op == "Dropout" && node.inputs.size() > 2) op.schema.random = true;
    return 1;
  }

  /// What any node can be held to before it is built, and so also on the side of a choice that no test takes.
  struct Signature {
    std::span<const Port> inputs;
    std::span<const Port> outputs;
    Strings attributes{};
    Strings required{};
  };

  static void check_call(const Description& op, const TextNode& node, const Description& callee) {
    Signature signature{callee.schema.inputs, callee.schema.outputs, names_of(callee.attributes)};
    for (const DescribedAttribute& attribute : callee.attributes) {
      if (attribute.is_required) signature.required.push_back(attribute.name);
    }
    check_call(op, node, signature);
    for (const auto* side : {&callee.inputs, &callee.outputs}) {
      for (const DescribedPort& port : *side) {
        if (!op.is_mapping || port.layout.is_plain()) continue;
        throw_invalid("a mapping passes tensors in ONNX's layout, but ", quote(port.name), " of ",
                      quote(callee.op_name()),
                      R"( has another; write a "decomposition", which passes them as they are stored)");
      }
    }
  }

  static void check_call(const Description& op, const TextNode& node, const OpVersion& version) {
    Signature signature{inputs_of(version), outputs_of(version)};
    for (const VersionAttribute& attribute : attributes_of(version)) {
      signature.attributes.emplace_back(attribute.name);
      if (attribute.presence == Presence::required) signature.required.emplace_back(attribute.name);
    }
    for (const char* body : standard_descriptor(version.op_index).schema->bodies) {
      signature.attributes.emplace_back(body);
      signature.required.emplace_back(body);
    }
    check_call(op, node, signature);
  }

  static void check_call(const Description& op, const TextNode& node, const Signature& signature) {
    const Strings& known = signature.attributes;
    for (const TextGraph::Attribute& attribute : node.attributes) {
      if (count_of(known, attribute.name) > 0) continue;
      throw_invalid(printable(node.op), " has no attribute ", quote(attribute.name),
                    known.empty() ? "" : "; it has " + printable(join(known)));
    }
    for (const std::string& name : signature.required) {
      if (!position_by_name(node.attributes, name))
        throw_invalid("the required attribute ", quote(name), " is missing");
    }
    if (op.is_mapping) return;  // it passes only the values that its node has

    const auto is_variadic = [](const std::vector<DescribedPort>& ports, const std::string& name) {
      return !ports.empty() && ports.back().arity == Port::Arity::variadic && ports.back().name == name;
    };
    std::vector<bool> inputs;
    for (const TextGraph::Input& input : node.inputs) {
      if (is_variadic(op.inputs, input.name) || is_variadic(op.outputs, input.name)) return;
      inputs.push_back(input.value || !input.name.empty());
    }
    check_values(signature.inputs, std::move(inputs), "input");
    std::vector<bool> outputs;
    for (const std::string& output : node.outputs) {
      if (is_variadic(op.outputs, output)) return;
      outputs.push_back(!output.empty());
    }
    check_values(signature.outputs, std::move(outputs), "output");
  }

  static void check_values(std::span<const Port> ports, std::vector<bool> present, std::string_view side) {
    while (!present.empty() && !present.back()) present.pop_back();
    check_arity(ports, present.size(), side, [&](std::size_t k) { return k < present.size() && present[k]; });
  }

  static void note(Description& op, const OpDescriptor& descriptor) {
    const bool is_opaque = descriptor.schema->standard_index < 0 && descriptor.reference == nullptr;
    op.schema.random = op.schema.random || descriptor.schema->random || is_opaque;
    const OpId id = descriptor.id == op_id<ops::CastLike> ? op_id<ops::Cast> : descriptor.id;
    if (id != op_id<ops::Constant> && id != op_id<ops::Identity> && count_of(op.emits, id) == 0) op.emits.push_back(id);
  }

  [[noreturn]] void reject_op(const Description& op, const std::string& name) const {
    if (const OpDescriptor* descriptor = find_standard_descriptor(name))
      throw_invalid(name, " came with opset ", int{descriptor->schema->versions[0]}, R"(, but "opset" is )", op.opset);
    Strings names;
    for (OpId id = 0; id < ops::count; ++id) names.emplace_back(standard_descriptor(id).schema->name);
    for (const auto& entry : by_name_) names.push_back(entry.first);
    throw_invalid(no_such_word("standard or described op", name, names));
  }

  std::map<std::string, std::shared_ptr<Description>> by_name_;
  std::set<const Description*> open_;
};

}  // namespace opmap::detail::described
