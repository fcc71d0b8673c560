#pragma once

// Converts a model to 16-bit floats. See docs/precision.md.

#include <optional>
#include <vector>

#include "opmap/lower/convert.hpp"

namespace opmap {

struct HalfOptions {
  /// Sets of inputs; by default they are generated. What overflows on them stays in f32.
  std::vector<std::vector<Tensor>> calibration{};
  /// Of the outputs on those inputs, relative to their length. Layers stay in f32 until it holds. Without it, an error
  /// above 0.5 is refused. Infinity also accepts a result that cannot be measured.
  std::optional<double> max_error{};
};

/// `convert<Npu>(graph, {.precision = in_fp16()})`
OPMAP_GATE Precision in_fp16(HalfOptions options = {});
OPMAP_GATE Precision in_bf16(HalfOptions options = {});

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/detail/precision/half_impl.hpp"
#endif
