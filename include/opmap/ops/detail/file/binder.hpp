#pragma once

// Settles what needs types: the nodes whose op or inputs were not known, and the ranks that a file bends.

#include <algorithm>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/ops/detail/file/graph_reader.hpp"
#include "opmap/ops/detail/file/lenient_inputs.hpp"
#include "opmap/ops/detail/file/ml_types.hpp"
#include "opmap/ops/detail/file/retired_ops.hpp"

namespace opmap::detail::file {

class Binder {
 public:
  Binder(Module& module, std::span<const OpDescriptor* const> custom_ops, std::span<const std::string> kept = {})
      : module_(module), functions_(module.file.get()), custom_ops_(custom_ops), kept_(kept) {}

  /// Visits every node in execution order, so that each meets inputs that are as well typed as they can be.
  /// Returns whether any changed.
  bool run(bool inline_calls) {
    inline_calls_ = inline_calls;
    changes_ = 0;
    visit(module_.main, 0);
    for_each_store(module_.main, [](const Store& store) { check_body_signatures(store); });
    return changes_ > 0;
  }

 private:
  /// A node in a subgraph may misfit its shapes, and so it also hides the wrong dtypes of its own subgraphs.
  static void check_body_signatures(const Store& store) {
    if (!store.is_body()) return;
    for (const NodeId id : store.node_ids()) {
      const AnyNode node(store, id);
      try {
        if (node.opaque() == nullptr) check_signature(node);
      } catch (const Error& error) {
        throw error.within(label_with_types(node));
      }
    }
  }

  void visit(Store& store, int depth) {
    check_nesting(depth, module_.context.caps);
    for (NodeId done = boundary; store.node(done).next != boundary;) {
      NodeId id = store.node(done).next;
      const AnyNode node(store, id);
      try {
        if (const FileFunction* function = function_to_inline(node)) {
          inline_call(store, node, *function);
          continue;
        }
        if (node.opaque() != nullptr || is_legacy(node)) id = retype(store, node);
        if (node.id() == id && node.opaque() != nullptr) {
          free_plugin_of_its_opset(store, node);
          if (expand_retired(store, node)) continue;
          changes_ += ml::type_results(store, node) ? 1U : 0U;
        }
        changes_ += mend_input_ranks(store, id) ? 1U : 0U;
      } catch (const Error& error) {
        throw error.within(node.label());
      }
      if (changes_ > 0) infer_node(store, id);
      const std::size_t before = changes_;
      for (const BodyData& body : store.node(id).bodies) visit(*body.store, depth + 1);
      if (changes_ > before) {
        store.drop_unused_captures(id);
        infer_node(store, id);
      }
      done = id;
    }
  }

  [[nodiscard]] const OpDescriptor* custom_descriptor(std::string_view domain, std::string_view name,
                                                      const FileFunction* function) const {
    if (function != nullptr && domain.empty()) return nullptr;
    if (function != nullptr) name = real_op_of(*function).value_or(name);
    for (const OpDescriptor* descriptor : custom_ops_) {
      if (descriptor->schema->domain == domain && descriptor->schema->name == name) return descriptor;
    }
    return nullptr;
  }

  /// A struct is the newest form of its op, and there are no adapters for custom ops.
  [[nodiscard]] const OpDescriptor* custom_descriptor(const OpaqueOp& op) const {
    const OpDescriptor* descriptor = custom_descriptor(op.domain, op.name, functions_.find(op));
    if (descriptor == nullptr || descriptor->schema->versions.empty()) return descriptor;
    return op.version >= descriptor->schema->versions.back() ? descriptor : nullptr;
  }

  [[nodiscard]] const FileFunction* function_to_inline(const AnyNode& node) const {
    const OpaqueOp* op = node.opaque();
    if (op != nullptr && !kept_.empty() && count_of(kept_, node.op_name()) > 0) return nullptr;
    return inline_calls_ && op != nullptr && custom_descriptor(*op) == nullptr ? functions_.find(*op) : nullptr;
  }

  /// How many nodes a call brings in all, up to just past the limit.
  std::size_t expanded_size(const FileFunction& function, int depth) {
    check_nesting(depth, module_.context.caps);
    const auto [entry, is_new] = sizes_.emplace(&function, 0);
    if (!is_new && entry->second == 0) throw_invalid(label_of(function), " is recursive");
    if (!is_new) return entry->second;
    std::size_t size = 1;
    for_each_node(function, [&](const FileNode& node) {
      const FileFunction* called = functions_.find(node);
      const bool is_typed = called == nullptr || custom_descriptor(node.domain, node.op_type, called) != nullptr ||
                            (node.domain.empty() && find_version(node.op_type, opset_in(function)) != nullptr);
      size = std::min(size + (is_typed ? 1 : expanded_size(*called, depth + 1)), max_inlined_nodes() + 1);
    });
    return sizes_[&function] = size;
  }

  [[nodiscard]] std::int64_t opset_in(const FileFunction& function) const {
    return imported_version(function.opsets, "").value_or(module_.opset);
  }

  [[nodiscard]] std::size_t max_inlined_nodes() const { return as_size(module_.context.caps.max_inlined_nodes); }

  void require_room(std::size_t nodes) const {
    if (nodes > max_inlined_nodes() - inlined_nodes_)
      throw_unsupported("inlining the model's functions would add more than ", max_inlined_nodes(),
                        " nodes (max_inlined_nodes)");
  }

  void inline_call(Store& store, const AnyNode& call, const FileFunction& function) {
    require_room(expanded_size(function, 0));
    const NodeData& data = Access::data(call);
    History& history = store.context().history;
    const bool is_source = data.origin != no_record && history[data.origin].step == Step::source;
    Reading reading{*module_.file, functions_, &function, call};
    reading.prefix = (is_source ? history[data.origin].name : data.name) + "/";
    reading.origin = history.add({.step = Step::inlined,
                                  .name = qualified_name(function.domain, function.name),
                                  .op = call.op_name(),
                                  .parents = {data.origin}});
    const Store::Mark start = store.mark();
    const std::vector<ValueId> results = GraphReader(reading, store).read_function();
    // Counted afresh, as a subgraph that is passed as an attribute may be copied many times.
    std::size_t added = 1;
    for (NodeId id = start.nodes; id < store.node_limit(); ++id) {
      ++added;
      for (const BodyData& body : store.node(id).bodies)
        for_each_store(*body.store, [&](const Store& inner) { added += inner.node_limit(); });
    }
    require_room(added);
    inlined_nodes_ += added;
    for (const ValueId result : results) {
      if (result != no_value && result >= start.values) store.value(result).name.clear();  // it takes the caller's
    }
    replace(store, call.id(), results);
  }

  /// Returns the node that takes its place, which is itself if it must stay as it is.
  NodeId retype(Store& store, const AnyNode& node) {
    const NodeData& data = Access::data(node);
    const OpaqueOp* op = node.opaque();
    const OpVersion* version = op != nullptr && op->domain.empty() ? find_version(op->name, op->version) : nullptr;
    const OpDescriptor* custom = op != nullptr && version == nullptr ? custom_descriptor(*op) : nullptr;
    if (op != nullptr && custom == nullptr && (version == nullptr || op->name == "Constant")) return node.id();

    NewNode made{.outputs = {}, .name = data.name, .origin = data.origin, .extras = data.extras};
    for (std::size_t k = 0; k < data.bodies.size(); ++k) {
      made.bodies.push_back({data.bodies[k].name, data.bodies[k].store, {}, data.bodies[k].in_list});
      for (const Value captured : node.captured_by(k)) made.bodies.back().captured.push_back(captured.id());
    }
    const bool is_built_in = custom != nullptr && custom->defaults == nullptr;  // a description's misfit is an error
    if (is_built_in && is_of_onnx_runtime(*custom->schema) && !is_modelled(store, node, *custom)) return node.id();
    if (custom != nullptr) {
      made.descriptor = custom;
      made.op = make_op(*custom, op->attributes);
      order_bodies(*custom->schema, made.bodies);
      for (const Value input : node.inputs()) made.inputs.push_back(input.id());
      for (const Value output : node.outputs()) made.outputs.push_back(static_cast<bool>(output));
    } else {
      Draft draft = op != nullptr ? draft_of(node) : legacy_draft(node);
      if (op != nullptr) draft.version = version;
      if (take_lifted(store, std::move(draft), made) || made.descriptor->id == data.descriptor->id) return node.id();
    }
    const NodeId id = store.add_node(std::move(made), node.id());
    // A described op without a shape rule goes by what the file declares.
    for (std::size_t k = 0; custom != nullptr && k < node.output_count(); ++k) {
      if (node.output(k)) store.value(store.node(id).outputs[k]).type = node.output(k).type();
    }
    replace(store, node.id(), store.node(id).outputs);
    return id;
  }

  /// A plugin in ONNX's domain is the engine's own op, and so no opset changes it.
  void free_plugin_of_its_opset(Store& store, const AnyNode& node) const {
    if (!is_in(kept_, node.op_name())) return;
    OpaqueOp op = *node.opaque();
    if (!op.domain.empty() || find_version(op.name, op.version) != nullptr) return;
    op.why.clear();
    store.node(node.id()).op = erase_op(std::move(op));
  }

  /// The model moves to a newer opset if its own cannot express the result.
  bool expand_retired(Store& store, const AnyNode& node) {
    const Value result = retired::expand(store, node);
    if (!result) return false;
    if (why_inexpressible(*result.producer(), module_.opset))
      module_.opset = std::max(module_.opset, retired::opset_without_them);
    replace(store, node.id(), {result.id()});
    return true;
  }

  /// ONNX Runtime extends its ops without a new version. So a node that the op's struct or decomposition does not cover
  /// is not broken, and stays opaque, with the reason.
  static bool is_modelled(Store& store, const AnyNode& node, const OpDescriptor& descriptor) {
    const Store::Mark mark = store.mark();
    std::string why = node.body_count() == 0 ? "" : "it has a subgraph";
    try {
      NewNode trial{.descriptor = &descriptor, .op = make_op(descriptor, node.opaque()->attributes), .outputs = {}};
      for (const Value input : node.inputs()) trial.inputs.push_back(input.id());
      for (const Value output : node.outputs()) trial.outputs.push_back(static_cast<bool>(output));
      const AnyNode typed(store, store.add_node(std::move(trial), node.id()));
      check_signature(typed);
      Store reference(store.context(), store.is_body());
      if (has_reference(typed)) expand_reference(typed, reference);
    } catch (const Error& error) {
      why = error.what();
    }
    store.roll_back(mark);
    if (why.empty()) return true;
    OpaqueOp explained = *node.opaque();
    explained.why = "opmap does not know the op in this form: " + why;
    store.node(node.id()).op = erase_op(std::move(explained));
    return false;
  }

  /// Outputs beyond `results` are unused.
  void replace(Store& store, NodeId id, const std::vector<ValueId>& results) {
    const std::vector<ValueId>& outputs = store.node(id).outputs;
    for (std::size_t k = 0; k < std::min(outputs.size(), results.size()); ++k) {
      if (outputs[k] != no_value) store.replace_uses(outputs[k], results[k]);
    }
    store.erase(id);
    ++changes_;
  }

  Module& module_;
  Functions functions_;
  std::span<const OpDescriptor* const> custom_ops_;
  std::span<const std::string> kept_;
  std::unordered_map<const FileFunction*, std::size_t> sizes_;  ///< 0 while a function is being measured.
  std::size_t inlined_nodes_ = 0;
  std::size_t changes_ = 0;
  bool inline_calls_ = false;
};

}  // namespace opmap::detail::file
