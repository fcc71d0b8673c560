#pragma once

// Converts a model to 16-bit floats. See docs/precision.md.

#include <optional>
#include <vector>

#include "opmap/lower/convert.hpp"

namespace opmap {

struct HalfOptions {
  std::vector<std::vector<Tensor>> calibration{};  ///< Sets of inputs. What overflows on them stays in f32.
  std::optional<double> max_error{};               ///< Of the outputs on those inputs, relative to their length.
};

/// `convert<Npu>(graph, {.precision = in_fp16()})`
OPMAP_GATE Precision in_fp16(HalfOptions options = {});
OPMAP_GATE Precision in_bf16(HalfOptions options = {});

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/detail/precision/half_impl.hpp"
#endif
