#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "opmap/core/tensor.hpp"
#include "opmap/graph/node.hpp"

namespace opmap {

/// The error of a model's outputs on one sample, given those in f32. It is 0 or more, and `max_error` bounds it.
using ErrorMetric = std::function<double(const std::vector<Tensor>& got, const std::vector<Tensor>& expected)>;

struct HalfOptions {
  /// Sets of inputs; by default they are generated. What overflows on them stays in f32.
  std::vector<std::vector<Tensor>> calibration{};
  /// Of the outputs on those inputs, relative to their length. Layers stay in f32 until it holds. Without it, an error
  /// above 0.5 is refused. Infinity also accepts a result that cannot be measured.
  std::optional<double> max_error{};
  ErrorMetric metric{};          ///< In place of the relative error of the worst output.
  NodeFilter keeps_precision{};  ///< The nodes that stay in f32.
  Strings sample_names{};        ///< What messages call the sets of `calibration`.
};

struct Int8Options {
  std::vector<std::vector<Tensor>> calibration{};  ///< Sets of inputs. Only a quantized model may have none.
  double percentile = 100;                         ///< The share of a value's elements that its range holds.
  std::optional<double> max_error{};               ///< This and the rest are as in HalfOptions.
  ErrorMetric metric{};
  NodeFilter keeps_precision{};
  Strings sample_names{};
};

}  // namespace opmap
