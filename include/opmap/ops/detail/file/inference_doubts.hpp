#pragma once

// ONNX Runtime and ONNX's checker infer shapes from what a file declares, and reject it where those clash. These are
// the nodes at which even true shapes can end in a clash.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/infer_types.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/einsum_equation.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail::file {

/// ONNX's inference may count a last window that starts in the padding, which the runtimes leave out.
template <class Pool>
bool may_drop_a_window(const AnyNode& node) {
  const auto pool = node.as<Pool>();
  if (!pool || (*pool)->ceil_mode == 0) return false;
  if ((*pool)->auto_pad != "NOTSET") return true;
  const auto element = [](const std::optional<Ints>& list, std::size_t k, std::int64_t otherwise) {
    return list && k < list->size() ? (*list)[k] : otherwise;
  };
  const Ints& kernel = (*pool)->kernel_shape;
  for (std::size_t k = 0; k < kernel.size(); ++k) {
    const Dim extent = (Dim(kernel[k]) - 1) * element((*pool)->dilations, k, 1) + 1;
    const Dim reach = Dim(element((*pool)->pads, kernel.size() + k, 0)) + element((*pool)->strides, k, 1);
    if (!provably_at_most(reach, extent)) return true;
  }
  return false;
}

/// Whether floor(size * scale) depends on the precision of the product.
inline bool rounds_a_scaled_size(const AnyNode& node) {
  const auto resize = node.as<ops::Resize>();
  if (!resize || !node.input(2) || !node.input(2).is_constant() || !node.input(0).has_rank()) return false;
  const std::vector<double> scales = node.input(2).constant().to_vector();
  const Ints axes = (*resize)->axes.value_or(Ints());
  for (std::size_t k = 0; k < scales.size(); ++k) {
    const std::int64_t axis = k < axes.size() ? axes[k] : static_cast<std::int64_t>(k);
    if (axis < -node.input(0).rank() || axis >= node.input(0).rank()) return true;
    const double product = static_cast<double>(node.input(0).dim(axis).constant().value_or(0)) * scales[k];
    if (std::floor(product) != std::floor(static_cast<double>(static_cast<float>(product)))) return true;
  }
  return false;
}

/// ONNX's inference gives a label of an Einsum the size that it has first, even if that is a 1 which broadcasts.
inline bool broadcasts_a_label(const AnyNode& node) {
  const auto einsum = node.as<ops::Einsum>();
  if (!einsum) return false;
  std::map<char, Dim> first_sizes;
  for (const auto& [letter, input, axis] : EinsumEquation((*einsum)->equation, node.input_count()).letter_uses()) {
    const Value operand = node.input(input);
    if (!operand.has_rank() || axis < -operand.rank() || axis >= operand.rank()) continue;
    const Dim& size = operand.dim(axis);
    if (first_sizes.emplace(letter, size).first->second == 1 && size != 1) return true;
  }
  return false;
}

inline bool may_be_inferred_wrongly(const AnyNode& node) {
  if (const auto conv = node.as<ops::ConvTranspose>()) return (*conv)->auto_pad.starts_with("SAME");
  return may_drop_a_window<ops::MaxPool>(node) || may_drop_a_window<ops::AveragePool>(node) ||
         may_drop_a_window<ops::LpPool>(node) || rounds_a_scaled_size(node) || broadcasts_a_label(node);
}

/// A branch may fit only the sizes for which it is taken. Such a model loads only while the runtime cannot tell them.
inline bool has_body_that_may_not_fit(const Store& store) {
  std::vector<NodeId> holders = store.node_ids();
  drop_if(holders, [&](NodeId id) { return store.node(id).bodies.empty(); });
  if (holders.empty()) return false;
  // A node that does not fit loses its shapes when it is typed anew.
  Context context = store.context();
  Store copy(store, context);
  bool lacks_a_shape = false;
  for (const NodeId id : holders) {
    try {
      result_types(copy, id);
    } catch (const Error&) {
      return true;
    }
    for (const BodyData& body : copy.node(id).bodies) {
      for_each_node_in(*body.store, [&](const AnyNode& node) {
        for (const Value result : node.outputs())
          lacks_a_shape = lacks_a_shape || (result && result.type().kind == Type::Kind::tensor && !result.has_rank());
      });
    }
  }
  return lacks_a_shape;
}

}  // namespace opmap::detail::file
