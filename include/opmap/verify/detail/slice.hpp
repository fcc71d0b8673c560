#pragma once

// Stretches of a graph, as models of their own.

#include <algorithm>
#include <functional>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/kernels/support/compute_types.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/graph/detail/node_copier.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/detail/file/bind.hpp"
#include "opmap/ops/detail/file/unique_names.hpp"
#include "opmap/ops/detail/op_structs.hpp"
#include "opmap/rewrite/detail/dead_code.hpp"

namespace opmap::detail::checking {

using ValueIds = std::vector<ValueId>;
using Tensors = std::vector<Tensor>;

/// The nodes between some values and those that they are computed from.
struct Cone {
  std::vector<NodeId> nodes{};  ///< In execution order.
  ValueIds inputs{};
  ValueIds outputs{};
};

/// Goes back from `outputs` to constants, inputs, and the values at which it `stops`.
inline Cone cone_of(const Store& store, ValueIds outputs, const std::function<bool(ValueId)>& stops) {
  Cone cone{.outputs = std::move(outputs)};
  std::unordered_set<NodeId> entered;
  std::unordered_set<ValueId> seen{no_value};
  ValueIds pending;
  const auto visit = [&](ValueId id, bool may_stop) {
    if (!seen.insert(id).second || store.value(id).constant) return;
    const NodeId producer = store.value(id).producer;
    if (producer == boundary || (may_stop && stops(id))) return cone.inputs.push_back(id);
    if (!entered.insert(producer).second) return;
    cone.nodes.push_back(producer);
    for (const Operand operand : store.node(producer).operands) pending.push_back(operand.value);
  };
  for (const ValueId output : cone.outputs) visit(output, false);
  while (!pending.empty()) {
    for (const ValueId id : std::exchange(pending, {})) visit(id, true);
  }
  std::sort(cone.nodes.begin(), cone.nodes.end(),
            [&](NodeId a, NodeId b) { return store.node(a).order < store.node(b).order; });
  return cone;
}

/// Its nodes are its source nodes, under the names of those that they came from.
inline std::shared_ptr<Module> module_of_cone(const Store& store, const Cone& cone) {
  auto module = std::make_shared<Module>();
  const Context& context = store.context();
  module->context = context.for_excerpt();
  NodeCopier copier(store, module->main);
  file::UniqueNames names;
  const auto terminal_for = [&](ValueId id, const char* otherwise) {
    const ValueData& value = store.value(id);
    return Terminal{.name = names.take(value.name.empty() ? otherwise : value.name),
                    .declared = without_contents(value.type)};
  };
  for (const ValueId input : cone.inputs) copier.add_input(input, terminal_for(input, "x"));
  for (const NodeId id : cone.nodes) copier.copy_node(id);
  for (const ValueId output : cone.outputs) module->main.add_output(terminal_for(output, "y"), copier.copy_of(output));
  for_each_store(module->main, [&](Store& each) {
    for (const NodeId id : each.node_ids()) {
      NodeData& node = each.node(id);
      const RecordId source = context.history.first_source(node.origin);
      node.origin = module->context.history.add(
          {.name = source == no_record ? node.name : context.history[source].name, .op = AnyNode(each, id).op_name()});
    }
  });
  return module;
}

/// As `module_of_cone`, with what it takes to save and convert it as `whole` would be.
inline Graph<> graph_of_cone(const Module& whole, const Store& store, const Cone& cone) {
  const std::shared_ptr<Module> module = module_of_cone(store, cone);
  module->file = whole.file;
  module->opset = whole.opset;
  return Graph<>(module);
}

/// The graph with the same inputs, and these outputs.
inline Graph<> exposing(const Graph<>& graph, const ValueIds& outputs) {
  const auto module = std::make_shared<Module>(module_of(graph));
  Store& store = module->main;
  file::UniqueNames names;
  for (const Terminal& input : store.input_terminals) names.take(input.name);
  store.truncate_outputs(0);
  for (const ValueId id : outputs) {
    const ValueData& value = store.value(id);
    store.add_output(
        {.name = names.take(value.name.empty() ? "y" : value.name), .declared = without_contents(value.type)}, id);
  }
  remove_dead_code(store);
  return Graph<>(module);
}

/// The graph itself, unless it calls local functions.
inline Graph<> with_functions_inlined(const Graph<>& graph) {
  const Module& module = module_of(graph);
  if (!module.file || module.file->functions.empty()) return graph;
  const auto copy = std::make_shared<Module>(module);
  detail::bind(*copy, {});
  return Graph<>(copy);
}

/// Tells the values that follow from constants and sizes alone. Rules look through them, so a slice keeps them.
class FixedValues {
 public:
  explicit FixedValues(const Store& store) : store_(store) {}

  bool contains(ValueId id, int depth = 0) {
    if (id == no_value || store_.value(id).constant || store_.value(id).type.contents) return true;
    const AnyNode node(store_, store_.value(id).producer);
    if (node.id() == boundary || depth > max_depth) return false;
    if (const auto known = known_.find(id); known != known_.end()) return known->second;
    const std::vector<Operand>& operands = Access::data(node).operands;
    const auto is_fixed = [&](Operand operand) { return contains(operand.value, depth + 1); };
    const bool fixed =
        node.is<ops::Shape>() || node.is<ops::Size>() || (all_of(operands, is_fixed) && can_evaluate(node));
    return known_[id] = fixed;
  }

  /// Whether a slice may take it as an input.
  bool may_cut_at(ValueId id) { return store_.value(id).type.kind == Type::Kind::tensor && !contains(id); }

 private:
  static constexpr int max_depth = 32;

  const Store& store_;
  std::unordered_map<ValueId, bool> known_;
};

/// Calls `visit(node)` on these nodes and on all in their subgraphs.
inline void for_each_nested(const Store& store, const std::vector<NodeId>& ids,
                            const std::function<void(const AnyNode&)>& visit) {
  for (const NodeId id : ids) {
    visit(AnyNode(store, id));
    for (const BodyData& body : store.node(id).bodies) for_each_nested(*body.store, body.store->node_ids(), visit);
  }
}

/// Throws if the evaluator lacks an op, since no inputs would then help.
inline void require_known_ops(const Graph<>& graph) {
  for_each_nested(Access::store(graph), Access::store(graph).node_ids(), [](const AnyNode& node) {
    if (node.opaque() == nullptr || !node.opaque()->why.empty()) return;
    throw_unsupported(node.label(),
                      " cannot be run, as the op is unknown; `opmap op new` starts a description of it, for --ops");
  });
}

/// Floats take another float dtype. Anything else stays as it is.
inline Tensor as_float_dtype(const Tensor& tensor, DType dtype) {
  const bool changes = tensor.dtype() != dtype && is_float(tensor.dtype()) && is_float(dtype);
  return changes ? kernels::converted(tensor.transient(), dtype) : tensor;
}

}  // namespace opmap::detail::checking
