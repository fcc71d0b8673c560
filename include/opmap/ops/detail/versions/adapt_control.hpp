#pragma once

// Adapters for ops with subgraphs.

#include <algorithm>

#include "opmap/core/lists.hpp"
#include "opmap/ops/detail/versions/adapt_common.hpp"

namespace opmap::detail::adapt {

inline void lower_if(Draft& node) {
  const auto then_outputs = node.holder->body(0).outputs();
  const auto else_outputs = node.holder->body(1).outputs();
  for (std::size_t k = 0; k < std::min(then_outputs.size(), else_outputs.size()); ++k) {
    if (provably_differ(then_outputs[k].value.type(), else_outputs[k].value.type()))
      throw_unsupported("at this opset both branches must give the same shapes");
  }
}

// At 8 every input and output had a batch axis in front. That is a Scan over the batch, around a Scan of today.
inline void lift_scan_batch(Draft& node) {
  if (node.has_input(0)) throw_unsupported("its sequence_lens have no counterpart in opset 9");
  node.inputs.erase(node.inputs.begin());
  if (const auto directions = node.take<Ints>("directions")) node.set("scan_input_directions", *directions);
  node.runs_per_batch = true;
}

/// Whether the node is all that the body of a Scan over a batch does.
inline bool is_scan_within_batch(const AnyNode& node) {
  const Store& store = Access::store(node);
  if (!node.is<ops::Scan>() || store.name != batch_graph_name || store.node_ids().size() != 1) return false;
  Values results;
  for (const auto& output : Graph<>(store).outputs()) results.push_back(output.value);
  const Values captured = node.captured_by(0);
  const auto is_from_outside = [](Value value) { return Access::data(value).role == ValueData::Role::capture; };
  return node.inputs() == Graph<>(store).inputs() && node.outputs() == results && all_of(captured, is_from_outside);
}

inline void lower_scan_batch(Draft& node) {
  const auto drop_zeros = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (!all_equal(node.take<Ints>(name).value_or(Ints()), 0)) throw_unsupported(name, " needs opset 9");
    }
  };
  const auto inner = node.holder->body(0).nodes();
  if (inner.size() != 1 || !is_scan_within_batch(inner[0]) ||
      node.get("num_scan_inputs") != static_cast<std::int64_t>(node.inputs.size())) {
    throw_unsupported("Scan at opset 8 has a batch axis");
  }
  drop_zeros({"scan_input_axes", "scan_output_axes", "scan_input_directions", "scan_output_directions"});
  node.holder = inner[0];
  node.attributes = inner[0].attributes();
  drop_zeros({"scan_input_axes", "scan_output_axes", "scan_output_directions"});
  if (const auto directions = node.take<Ints>("scan_input_directions")) node.set("directions", *directions);
  node.inputs.emplace(node.inputs.begin());
}

inline void lower_scan_axes(Draft& node) {
  if (node.has("scan_input_axes")) {
    Ints& axes = node.get<Ints>("scan_input_axes");
    if (axes.size() > node.inputs.size()) throw_invalid("it has more scan_input_axes than inputs");
    std::size_t input = node.inputs.size() - axes.size();
    for (std::int64_t& axis : axes) count_from_front(node, axis, input++);
  }
  if (node.has("scan_output_axes")) {
    Ints& axes = node.get<Ints>("scan_output_axes");
    if (axes.size() > node.outputs.size()) throw_invalid("it has more scan_output_axes than outputs");
    const std::size_t first = node.outputs.size() - axes.size();
    for (std::size_t k = 0; k < axes.size(); ++k) {
      if (axes[k] < 0) axes[k] += node.outputs[first + k].value.rank();
    }
  }
}

}  // namespace opmap::detail::adapt
