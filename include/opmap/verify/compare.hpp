#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "opmap/core/tensor.hpp"

namespace opmap {

/// The error that rounding alone explains, relative to a tensor's scale. 0 for dtypes that do not round.
constexpr double default_tolerance(DType dtype) {
  // Attributes are f32, so an f64 result may be no closer than they are.
  return dtype == f64 ? 1e-6 : dtype == f32 ? 1e-5 : dtype == f16 ? 1e-2 : dtype == bf16 ? 5e-2 : 0;
}

/// How far a tensor is from the one expected, at its worst element.
struct Difference {
  /// |got - expected| / (|expected| + the root mean square of the expected tensor).
  /// Infinite for another type or shape, another integer, or a NaN or infinity on one side only.
  double error = 0;
  std::string where;  ///< The element and both values, or both types.
};

namespace detail {

inline std::string show_position(std::size_t index, const Ints& shape) {
  Ints position(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    position[axis] = static_cast<std::int64_t>(index) % shape[axis];
    index /= static_cast<std::size_t>(shape[axis]);
  }
  return cat(position);
}

/// The root mean square, without a mask value among ordinary ones, which would excuse any error.
inline double typical_magnitude(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  for (double& value : values) value = std::fabs(value);
  if (std::any_of(values.begin(), values.end(), [](double value) { return value > 0 && value < 1e4; })) {
    const double largest = *std::max_element(values.begin(), values.end());
    if (largest >= 6e4) std::erase(values, largest);
  }
  double norm = 0;
  for (const double value : values) norm = std::hypot(norm, value / std::sqrt(static_cast<double>(values.size())));
  return norm;
}

}  // namespace detail

inline Difference compare(const Tensor& got, const Tensor& expected) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  if (got.dtype() != expected.dtype() || got.shape() != expected.shape()) {
    return {infinite, detail::cat("it is ", got.dtype(), got.shape(), ", not ", expected.dtype(), expected.shape())};
  }
  if (got == expected) return {};
  if (!is_computable(got.dtype())) return {infinite, "the elements differ"};
  const auto element = [&](std::size_t index, const auto& a, const auto& b) {
    return detail::cat("element ", detail::show_position(index, got.shape()), " is ", a, ", not ", b);
  };
  if (!is_float(got.dtype())) {
    for (std::size_t k = 0; k < got.size(); ++k) {
      if (got.at<std::int64_t>(k) != expected.at<std::int64_t>(k))
        return {infinite, element(k, got.at<std::int64_t>(k), expected.at<std::int64_t>(k))};
    }
    return {};
  }
  const std::vector<double> a = got.to_vector();
  const std::vector<double> b = expected.to_vector();
  const double scale = detail::typical_magnitude(b);
  double worst = 0;
  std::size_t worst_index = 0;
  for (std::size_t k = 0; k < a.size(); ++k) {
    if (a[k] == b[k] || (std::isnan(a[k]) && std::isnan(b[k]))) continue;
    const double error =
        std::isfinite(a[k]) && std::isfinite(b[k]) ? std::fabs(a[k] - b[k]) / (std::fabs(b[k]) + scale) : infinite;
    if (error > worst) worst = error, worst_index = k;
  }
  return {worst, worst > 0 ? element(worst_index, a[worst_index], b[worst_index]) : ""};
}

}  // namespace opmap
