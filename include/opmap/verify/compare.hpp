#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/core/tensor.hpp"

namespace opmap {

/// The error that rounding alone explains, relative to a tensor's scale. 0 for dtypes that do not round.
constexpr double default_tolerance(DType dtype) {
  // Attributes are f32, so an f64 result may be no closer than they are.
  return dtype == f64 ? 1e-6 : dtype == f32 ? 1e-5 : dtype == f16 ? 1e-2 : dtype == bf16 ? 5e-2 : 0;
}

/// How far a tensor is from the one expected.
/// Another type or shape, another integer, or a NaN or infinity on one side only makes `relative` infinite.
struct Difference {
  /// The largest |got - expected| / (|expected| + the root mean square of the expected tensor).
  double relative = 0;
  std::string where{};  ///< That element and both values, or both types.
  double absolute = 0;  ///< The largest |got - expected|.
  double mean = 0;      ///< Of the relative errors.
  double cosine = 1;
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

/// Exporters mask with -1e4, or with anything below.
inline constexpr double mask_level = -9e3;

inline double magnitude_without_masks(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  const auto is_mask = [](double value) { return value <= mask_level; };
  const auto is_ordinary = [](double value) { return std::fabs(value) < 1e3; };
  const auto ordinary = std::count_if(values.begin(), values.end(), is_ordinary);
  if (ordinary > 0 && ordinary + std::count_if(values.begin(), values.end(), is_mask) == std::ssize(values) &&
      std::erase_if(values, is_mask) > 0 && count_of(values, 0.0) == ordinary)
    return 1;  // a mask is added to numbers of about this size
  for (double& value : values) value = std::fabs(value);
  if (any_of(values, [](double value) { return value > 0 && value < 1e4; })) {
    const double largest = *std::max_element(values.begin(), values.end());
    if (largest >= 6e4) std::erase(values, largest);
  }
  const double unit = values.empty() ? 0 : *std::max_element(values.begin(), values.end());
  if (unit == 0) return 0;
  double squares = 0;
  for (const double value : values) squares += (value / unit) * (value / unit);
  return unit * std::sqrt(squares / static_cast<double>(values.size()));
}

/// The root mean square, without mask values among ordinary ones, which would excuse any error.
inline double typical_magnitude(const std::vector<double>& values) {
  double squares = 0;
  double largest = 0;
  for (const double value : values) {
    squares += value * value;
    largest = std::max(largest, std::fabs(value));
  }
  const bool are_ordinary = std::isfinite(squares) && largest > 1e-100 && largest < -mask_level;
  return are_ordinary ? std::sqrt(squares / static_cast<double>(values.size())) : magnitude_without_masks(values);
}

inline Difference mismatch(std::string where) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  return {infinite, std::move(where), infinite, infinite, 0};
}

inline std::string show_element(std::size_t index, const Ints& shape, const auto& got, const auto& expected) {
  return cat("element ", show_position(index, shape), " is ", got, ", not ", expected);
}

/// The tensor's scale counts as at least `least_scale`.
inline Difference compare_numbers(const std::vector<double>& got, const std::vector<double>& expected,
                                  const Ints& shape, double least_scale = 0) {
  const double scale = std::max(typical_magnitude(expected), least_scale);
  Difference difference;
  std::size_t worst = 0;
  long double product = 0;
  long double got_squares = 0;
  long double expected_squares = 0;
  for (std::size_t k = 0; k < got.size(); ++k) {
    const double a = got[k];
    const double b = expected[k];
    if (!std::isfinite(a) || !std::isfinite(b)) {
      if (a == b || (std::isnan(a) && std::isnan(b))) continue;
      return mismatch(show_element(k, shape, a, b));
    }
    product += static_cast<long double>(a) * b;
    got_squares += static_cast<long double>(a) * a;
    expected_squares += static_cast<long double>(b) * b;
    if (a == b) continue;
    const double error = std::min(std::fabs(a - b) / (std::fabs(b) + scale), double{std::numeric_limits<float>::max()});
    if (error > difference.relative) difference.relative = error, worst = k;
    difference.absolute = std::max(difference.absolute, std::fabs(a - b));
    difference.mean += error / static_cast<double>(got.size());
  }
  if (difference.relative == 0) return difference;
  const long double norms = std::sqrt(got_squares) * std::sqrt(expected_squares);
  difference.cosine = norms > 0 ? std::min(1.0, static_cast<double>(product / norms)) : 0;
  difference.where = show_element(worst, shape, got[worst], expected[worst]);
  return difference;
}

}  // namespace detail

inline Difference compare(const Tensor& got, const Tensor& expected) {
  if (got.dtype() != expected.dtype() || got.shape() != expected.shape())
    return detail::mismatch(
        detail::cat("it is ", got.dtype(), got.shape(), ", not ", expected.dtype(), expected.shape()));
  if (got == expected) return {};
  if (!is_computable(got.dtype())) return detail::mismatch("the elements differ");
  Difference difference = detail::compare_numbers(got.to_vector(), expected.to_vector(), got.shape());
  for (std::size_t k = 0; k < got.size() && !is_float(got.dtype()); ++k) {
    if (got.at<std::int64_t>(k) == expected.at<std::int64_t>(k)) continue;
    difference.relative = std::numeric_limits<double>::infinity();
    difference.where = detail::show_element(k, got.shape(), got.at<std::int64_t>(k), expected.at<std::int64_t>(k));
    break;
  }
  return difference;
}

}  // namespace opmap
