#pragma once

#include <cstddef>

#include "opmap/graph/node.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail {

/// Whether ONNX Runtime writes into that input: in training, it updates a mean and a variance in place.
inline bool is_overwritten(const AnyNode& node, std::size_t input) {
  if (input < 3) return false;
  if (const auto norm = node.as<ops::BatchNormalization>()) return (*norm)->training_mode != 0;
  return node.output_count() > 1 && node.op_name() == "BatchNormalization";  // as old opsets spell training
}

}  // namespace opmap::detail
