#pragma once

// ONNX Runtime takes some inputs at another rank than the specification has. Rules see only the specified one.

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string_view>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/detail/versions/adapt_common.hpp"

namespace opmap::detail::file {

using Positions = std::vector<std::size_t>;

inline bool is_number_in_list(Value value) {
  return is_ranked_tensor(value) && value.rank() > 0 && adapt::has_one_element(value.shape());
}

/// Lists of one are legal here too, so they do not become scalars at the cost of a node. Nor do those of blocks.
inline Positions per_tensor_parameters(const AnyNode& node) {
  const auto quantize = node.as<ops::QuantizeLinear>();
  const auto dequantize = node.as<ops::DequantizeLinear>();
  if ((quantize && (*quantize)->block_size != 0) || (dequantize && (*dequantize)->block_size != 0)) return {};
  Positions parameters;
  for (std::size_t k = 0; k < node.input_count(); ++k) {
    const std::string_view port = port_at(node.schema().inputs, k)->name;
    if (!node.input(k) || !(port.ends_with("scale") || port.ends_with("zero_point"))) continue;
    if (!node.input(k).is_constant()) return {};
    parameters.push_back(k);
  }
  return parameters;
}

/// A Loop's condition is left out, since its body declares the same shape. So is SequenceInsert's position, which is a
/// list in ONNX's own tests.
inline Positions scalar_inputs(const AnyNode& node) {
  using namespace ops;
  if (is_any<Loop, BlackmanWindow, HammingWindow, HannWindow>(node)) return {0};
  if (is_any<CumSum, CumProd, Trilu, SequenceAt, SequenceErase>(node)) return {1};
  if (node.is<Pad>()) return {2};
  if (is_any<Clip, Dropout, DFT>(node)) return {1, 2};
  if (node.is<STFT>()) return {1, 3};
  if (node.is<Range>()) return {0, 1, 2};
  if (node.is<MelWeightMatrix>()) return {0, 1, 2, 3, 4};
  if (is_any<QuantizeLinear, DequantizeLinear, QLinearConv, QLinearMatMul, ConvInteger, MatMulInteger>(node))
    return per_tensor_parameters(node);
  return {};
}

/// Gives each input of the node its specified rank. Returns whether any had another.
inline bool mend_input_ranks(Store& store, NodeId id) {
  const AnyNode node(store, id);
  bool has_changed = false;
  BuilderBase b(store, id, store.node(id).origin);
  const auto has_rank = [&](std::size_t k, std::int64_t rank) {
    return is_ranked_tensor(node.input(k)) && node.input(k).rank() == rank;
  };
  const auto set_input = [&](std::size_t k, Value to) {
    store.set_operand(id, static_cast<std::uint32_t>(k), to.id());
    has_changed = true;
  };

  for (const std::size_t k : scalar_inputs(node)) {
    const Value list = node.input(k);
    if (!is_number_in_list(list)) continue;
    Ints axes(list.shape().size());
    std::iota(axes.begin(), axes.end(), 0);
    set_input(k, list.is_constant() ? b.constant(list.constant().reshaped({}), list) : b(ops::Squeeze{}, list, axes));
  }
  if (is_any<ops::Unsqueeze, ops::Expand>(node) && has_rank(1, 0)) {
    const Value number = node.input(1);
    set_input(1, number.is_constant() ? b.constant(number.constant().reshaped({1}), number)
                                      : b(ops::Unsqueeze{}, number, Ints{0}));
  }
  if (node.is<ops::STFT>() && has_rank(0, 2)) set_input(0, b(ops::Unsqueeze{}, node.input(0), Ints{2}));
  return has_changed;
}

}  // namespace opmap::detail::file
