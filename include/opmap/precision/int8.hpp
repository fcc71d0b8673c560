#pragma once

// Quantizes a model to 8-bit integers. See docs/precision.md.

#include <optional>
#include <vector>

#include "opmap/lower/convert.hpp"

namespace opmap {

struct Int8Options {
  std::vector<std::vector<Tensor>> calibration{};  ///< Sets of inputs, at least one.
  double percentile = 100;                         ///< The share of a value's elements that its range holds.
  std::optional<double> max_error{};               ///< As in HalfOptions.
};

/// `convert<Npu>(graph, {.precision = in_int8({.calibration = samples, .max_error = 0.05})})`
OPMAP_GATE Precision in_int8(Int8Options options);

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/detail/precision/int8_impl.hpp"
#endif
