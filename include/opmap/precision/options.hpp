#pragma once

#include <optional>
#include <vector>

#include "opmap/core/tensor.hpp"

namespace opmap {

struct HalfOptions {
  /// Sets of inputs; by default they are generated. What overflows on them stays in f32.
  std::vector<std::vector<Tensor>> calibration{};
  /// Of the outputs on those inputs, relative to their length. Layers stay in f32 until it holds. Without it, an error
  /// above 0.5 is refused. Infinity also accepts a result that cannot be measured.
  std::optional<double> max_error{};
};

struct Int8Options {
  std::vector<std::vector<Tensor>> calibration{};  ///< Sets of inputs, at least one.
  double percentile = 100;                         ///< The share of a value's elements that its range holds.
  std::optional<double> max_error{};               ///< As in HalfOptions.
};

}  // namespace opmap
