#pragma once

// The nodes that a quirk of the target's runtime bears on.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "opmap/core/lists.hpp"
#include "opmap/graph/node.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::query {

/// Whether the runtime writes into that input: in training, it updates a mean and a variance in place.
inline bool is_overwritten(const AnyNode& node, std::size_t input) {
  if (input < 3 || !has_quirk(node, Quirk::overwrites_statistics)) return false;
  if (const auto norm = node.as<ops::BatchNormalization>()) return (*norm)->training_mode != 0;
  return node.output_count() > 1 && node.op_name() == "BatchNormalization";  // as old opsets spell training
}

/// Whether one of the node's results is overwritten by a reader, so that no other may share it.
inline bool has_overwritten_result(const AnyNode& node) {
  const auto overwrites = [&](detail::Use use) {
    return use.node != detail::boundary && is_overwritten(AnyNode(detail::Access::store(node), use.node), use.slot);
  };
  return lists::any_of(node.outputs(), [&](Value result) {
    return result && lists::any_of(detail::Access::data(result).uses, overwrites);
  });
}

/// With Quirk::shifts_int8_weights, the runtime shifts the constant i8 weights of these ops to u8, each with its zero
/// point. It names the shifted tensors after the old ones, and so fails to load a model that shares one of those.
struct ShiftedWeight {
  std::string_view op;
  std::size_t weight;
  std::size_t zero_point;
};

inline constexpr std::array shifted_weights{
    ShiftedWeight{"DequantizeLinear", 0, 2},
    ShiftedWeight{"MatMulInteger", 1, 3},
    ShiftedWeight{"QLinearMatMul", 3, 5},
    ShiftedWeight{"QLinearConv", 3, 5},
    ShiftedWeight{"QGemm", 3, 5},
    ShiftedWeight{"MatMulIntegerToFloat", 1, 5},
    ShiftedWeight{"DynamicQuantizeMatMul", 1, 3},
    ShiftedWeight{"QAttention", 1, 7},
    ShiftedWeight{"DynamicQuantizeLSTM", 1, 9},
    ShiftedWeight{"DynamicQuantizeLSTM", 2, 11},
};

/// The weight that this input is, or whose zero point it is. Null for any other input.
inline const ShiftedWeight* shifted_weight_at(const AnyNode& node, std::size_t input) {
  const auto is_i8_constant = [&](std::size_t k) {
    const Value value = node.input(k);
    return value && value.is_constant() && value.dtype() == i8;
  };
  if (!is_i8_constant(input) || !has_quirk(node, Quirk::shifts_int8_weights)) return nullptr;
  const std::string_view op = node.opaque() != nullptr ? std::string_view(node.opaque()->name) : node.schema().name;
  for (const ShiftedWeight& each : shifted_weights) {
    if (each.op == op && (input == each.weight || input == each.zero_point) && is_i8_constant(each.weight))
      return &each;
  }
  return nullptr;
}

inline bool is_shifted_weight(Value constant) {
  return lists::any_of(detail::Access::data(constant).uses, [&](detail::Use use) {
    if (use.node == detail::boundary) return false;
    const ShiftedWeight* shifted = shifted_weight_at(AnyNode(detail::Access::store(constant), use.node), use.slot);
    return shifted != nullptr && shifted->weight == use.slot;
  });
}

/// Whether a file must not share that input's constant with another node. Weights are too large to copy.
inline bool needs_own_copy(const AnyNode& node, std::size_t input) {
  const ShiftedWeight* shifted = shifted_weight_at(node, input);
  return is_overwritten(node, input) || (shifted != nullptr && input == shifted->zero_point);
}

/// Before opset 19, ONNX Runtime counts what the last window overhangs as padding.
inline bool may_average_past_its_padding(const AnyNode& node) {
  const auto pool = node.as<ops::AveragePool>();
  if (!pool || (*pool)->ceil_mode == 0 || (*pool)->count_include_pad == 0) return false;
  const Ints strides = (*pool)->strides.value_or(Ints()), pads = (*pool)->pads.value_or(Ints());
  const Value x = node.input(0);
  const std::size_t axes = strides.size();
  if (!x.has_rank() || pads.size() != 2 * axes || (*pool)->kernel_shape.size() != axes) return true;
  for (std::size_t k = 0; k < axes; ++k) {
    const Dim room = x.dim(static_cast<std::int64_t>(k) + 2) + pads[k] + pads[axes + k] - (*pool)->kernel_shape[k];
    if (floor_div(room, strides[k]) * strides[k] != room) return true;
  }
  return false;
}

/// ONNX has this mode of Resize only at opsets 11 and 12. Some runtimes take it at any.
inline bool has_tf_half_pixel_mode(const AnyNode& node) {
  const auto resize = node.as<ops::Resize>();
  return resize && (*resize)->coordinate_transformation_mode == "tf_half_pixel_for_nn";
}

}  // namespace opmap::query
