#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/verify/detail/slice.hpp"
#include "opmap/verify/inputs.hpp"
#include "opmap/verify/plausible_inputs.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap {
namespace detail::checking {

inline std::optional<ValueId> find_value(const Store& store, const std::string& name) {
  for (std::size_t k = 0; k < store.output_count(); ++k) {
    if (store.output_terminals[k].name == name) return store.output(k);
  }
  for (ValueId id = 0; id < store.value_limit() && !name.empty(); ++id) {
    const ValueData& value = store.value(id);
    if (value.name == name && !store.node(value.producer).erased && value.role != ValueData::Role::constant) return id;
  }
  return std::nullopt;
}

inline ValueIds values_named(const Store& store, const Strings& names) {
  ValueIds ids;
  for (const std::string& name : names) {
    const auto id = find_value(store, name);
    if (!id) throw_invalid("the main graph computes no value ", quote(name));
    if (count_of(ids, *id) > 0) throw_invalid("the value ", quote(name), " is named twice");
    ids.push_back(*id);
  }
  return ids;
}

inline bool can_evaluate_all(const Graph<>& graph) {
  const auto can_run = [](const AnyNode& node) {
    return can_evaluate(node) || (node.schema().random && node.opaque() == nullptr);
  };
  return all_of(graph.nodes(), can_run);
}

inline TestCase case_of_cone(const Graph<>& graph, const Cone& cone, const Tensors& inputs) {
  const Store& store = Access::store(graph);
  TestCase extracted{graph_of_cone(module_of(graph), store, cone)};
  const Graph<> before = exposing(graph, cone.inputs);
  const bool runs = can_evaluate_all(extracted.graph);
  if (can_evaluate_all(before) || !inputs.empty()) {
    const Graph<> through = runs ? exposing(graph, cone.outputs) : before;
    extracted.inputs = evaluate(before, inputs.empty() ? plausible_inputs(through) : inputs);
  } else {  // behind an unknown op
    extracted.inputs = runs ? plausible_inputs(extracted.graph) : generate_inputs(extracted.graph);
  }
  if (runs) extracted.outputs = evaluate(extracted.graph, extracted.inputs);
  return extracted;
}

}  // namespace detail::checking

OPMAP_COMPILED_ONCE TestCase extract_slice(const Graph<>& graph, const Strings& from, const Strings& to,
                                           const std::vector<Tensor>& inputs) {
  using namespace detail::checking;
  const Graph<> whole = with_functions_inlined(graph);
  const detail::Store& store = detail::Access::store(whole);
  const ValueIds starts = values_named(store, from);
  if (to.empty()) throw_invalid("a slice needs a value to end at");
  Cone cone =
      cone_of(store, values_named(store, to), [&](detail::ValueId id) { return detail::count_of(starts, id) > 0; });
  for (std::size_t k = starts.size(); k-- > 0;) {
    const auto found = std::find(cone.inputs.begin(), cone.inputs.end(), starts[k]);
    if (found == cone.inputs.end()) throw_invalid("the slice's ends are not computed from ", detail::quote(from[k]));
    std::rotate(cone.inputs.begin(), found, found + 1);
  }
  return case_of_cone(whole, cone, inputs);
}

OPMAP_COMPILED_ONCE TestCase extract_node(const Graph<>& graph, const std::string& name,
                                          const std::vector<Tensor>& inputs) {
  using namespace detail::checking;
  const Graph<> whole = with_functions_inlined(graph);
  const detail::Store& store = detail::Access::store(whole);
  std::vector<AnyNode> nodes;
  for (const AnyNode& node : whole.nodes()) {
    const Strings sources = node.sources();
    if (!name.empty() && (node.name() == name || detail::count_of(sources, name) > 0)) nodes.push_back(node);
  }
  if (const auto value = nodes.empty() ? find_value(store, name) : std::nullopt;
      value && Value(store, *value).producer())
    nodes.push_back(*Value(store, *value).producer());
  if (nodes.empty()) throw_invalid("the main graph has no node ", detail::quote(name));

  const auto is_inside = [&](const AnyNode& node) { return detail::count_of(nodes, node) > 0; };
  ValueIds outputs;
  for (const AnyNode& node : nodes) {
    for (const Value output : node.outputs()) {
      const auto inner_uses = output ? static_cast<std::size_t>(std::ranges::count_if(output.users(), is_inside)) : 0;
      if (output && (nodes.size() == 1 || inner_uses < output.use_count())) outputs.push_back(output.id());
    }
  }
  const auto stops = [&](detail::ValueId id) {
    return !is_inside(*Value(store, id).producer()) && store.value(id).type.kind != Type::Kind::sequence;
  };
  return case_of_cone(whole, cone_of(store, outputs, stops), inputs);
}

}  // namespace opmap
