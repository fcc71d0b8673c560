#pragma once

// Nodes on which ONNX Runtime departs from ONNX.

#include <cstddef>
#include <cstdint>

#include "opmap/graph/node.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail {

/// Whether ONNX Runtime writes into that input: in training, it updates a mean and a variance in place.
inline bool is_overwritten(const AnyNode& node, std::size_t input) {
  if (input < 3) return false;
  if (const auto norm = node.as<ops::BatchNormalization>()) return (*norm)->training_mode != 0;
  return node.output_count() > 1 && node.op_name() == "BatchNormalization";  // as old opsets spell training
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

}  // namespace opmap::detail
