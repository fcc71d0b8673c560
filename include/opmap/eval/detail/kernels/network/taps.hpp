#pragma once

// Interpolation along one axis, as a weighted sum of elements.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "opmap/eval/detail/kernels/network/operands.hpp"

namespace opmap::detail::network {

enum class Interpolation : std::uint8_t { nearest, linear, cubic };

inline Interpolation interpolation(std::string_view mode) {
  return choose<Interpolation>("mode", mode, {"nearest", "linear", "cubic"});
}

/// Interpolated values as `dtype`. Integers round to nearest, and saturate.
inline Tensor interpolated(Reals y, DType dtype) {
  if (!is_float(dtype)) {
    for (double& value : y.values) value = std::nearbyint(value);
  }
  return tensor_of(y, dtype);
}

struct Tap {
  Index index;
  double weight;
};

using Taps = std::vector<Tap>;

inline double linear_weight(double distance) { return std::max(0.0, 1 - std::fabs(distance)); }

/// Keys's cubic convolution kernel.
inline double cubic_weight(double distance, double a) {
  const double x = std::fabs(distance);
  if (x == 1 || x >= 2) return 0;
  return x < 1 ? ((((a + 2) * x) - (a + 3)) * x * x) + 1 : a * (((((x - 5) * x) + 8) * x) - 4);
}

/// The four weighted elements around (y, x) in a plane with zeros around it.
inline std::array<double, 4> bilinear_terms(const double* plane, Index height, Index width, double y, double x) {
  if (std::isnan(y) || std::isnan(x)) return {y + x, 0, 0, 0};
  std::array<double, 4> terms{};
  for (std::size_t corner = 0; corner < terms.size(); ++corner) {
    const double row = std::floor(y) + (corner < 2 ? 0 : 1), column = std::floor(x) + (corner % 2 == 0 ? 0 : 1);
    if (row < 0 || row >= static_cast<double>(height) || column < 0 || column >= static_cast<double>(width)) continue;
    const double weight = linear_weight(y - row) * linear_weight(x - column);
    if (weight != 0) terms[corner] = weight * plane[(static_cast<Index>(row) * width) + static_cast<Index>(column)];
  }
  return terms;
}

inline double bilinear(const double* plane, Index height, Index width, double y, double x) {
  const auto [a, b, c, d] = bilinear_terms(plane, height, width, y, x);
  return a + b + c + d;
}

}  // namespace opmap::detail::network
