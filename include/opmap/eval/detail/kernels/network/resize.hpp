#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/kernels/network/taps.hpp"
#include "opmap/eval/detail/kernels/support/cells.hpp"

namespace opmap::detail::network {

struct ResizedAxis {
  std::size_t axis = 0;
  Index input = 0;
  Index output = 0;
  double scale = 1;
  double start = 0;  ///< Of the region of interest.
  double end = 1;
};

inline void resize_by(std::vector<ResizedAxis>& axes, const Tensor& scales) {
  if (scales.size() != axes.size()) throw_invalid("it has ", scales.size(), " scales for ", axes.size(), " axes");
  for (std::size_t k = 0; k < axes.size(); ++k) {
    ResizedAxis& axis = axes[k];
    axis.scale = scales.at(k);
    if (!(axis.scale > 0) || std::isinf(axis.scale))
      throw_invalid("a scale must be positive and finite, not ", axis.scale);
    // In float, as the runtimes have it: 10 times 0.7F is then 7.
    const float length = static_cast<float>(static_cast<double>(axis.input) * axis.scale);
    axis.output = axis.scale == 1 ? axis.input : bounded("a resized axis", convert_element<Index>(length), 0);
  }
}

inline void resize_to(std::vector<ResizedAxis>& axes, const Tensor& sizes, std::string_view policy_name) {
  enum class Policy : std::uint8_t { stretch, not_larger, not_smaller };
  const auto policy = choose<Policy>("keep_aspect_ratio_policy", policy_name, {"stretch", "not_larger", "not_smaller"});
  if (sizes.size() != axes.size()) throw_invalid("it has ", sizes.size(), " sizes for ", axes.size(), " axes");
  double least = infinity, most = 0;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    ResizedAxis& axis = axes[k];
    axis.output = bounded("a resized axis", sizes.at<Index>(k), 0);
    if (axis.input == 0 && axis.output != 0) throw_invalid("an empty axis cannot be resized to ", axis.output);
    if (axis.input != 0) axis.scale = static_cast<double>(axis.output) / static_cast<double>(axis.input);
    least = std::min(least, axis.scale);
    most = std::max(most, axis.scale);
  }
  if (policy == Policy::stretch) return;
  for (ResizedAxis& axis : axes) {
    axis.scale = policy == Policy::not_larger ? least : most;
    axis.output = convert_element<Index>(std::round(static_cast<float>(axis.scale) * static_cast<float>(axis.input)));
  }
}

/// Resizes one axis at a time.
class Resizer {
 public:
  Resizer(const ops::Resize& op, const KernelCall& call)
      : op_(&op),
        call_(&call),
        mode_(interpolation(op.mode)),
        transform_(choose<Transform>("coordinate_transformation_mode", op.coordinate_transformation_mode,
                                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(choose<Rounding>("nearest_mode", op.nearest_mode,
                                   {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})) {}

  [[nodiscard]] bool crops() const { return transform_ == Transform::crop; }

  [[nodiscard]] Tensor resize(Tensor x, std::vector<ResizedAxis> axes) const {
    const DType dtype = x.dtype();
    Ints shape = x.shape();
    for (const ResizedAxis& axis : axes) shape[axis.axis] = axis.output;
    call_->reserve(dtype == DType::string ? f64 : dtype, shape);
    if (volume(shape) == 0) return kernels::filled(dtype, shape);
    drop_if(axes, [](const ResizedAxis& axis) { return axis.scale == 1 && axis.start == 0 && axis.end == 1; });
    for (const ResizedAxis& axis : axes) {
      if (is_disputed(axis, dtype)) never_fold(*call_, cat("how to resize axis ", axis.axis));
    }
    // Shrinking first keeps every step within the size of the input or the result.
    std::partition(axes.begin(), axes.end(), [](const ResizedAxis& axis) { return axis.output < axis.input; });
    if (mode_ == Interpolation::nearest || axes.empty()) {
      for (const ResizedAxis& axis : axes) x = pick(x, axis);
      return x;
    }
    Reals y = read(x);
    for (const ResizedAxis& axis : axes) y = blend(y, axis);
    return interpolated(std::move(y), dtype);
  }

 private:
  enum class Transform : std::uint8_t { half_pixel, symmetric, pytorch, corners, asymmetric, tensorflow, crop };
  enum class Rounding : std::uint8_t { prefer_floor, prefer_ceil, floor, ceil };

  /// ONNX Runtime copies an axis that keeps its size, truncates
  /// interpolated integers, and breaks the symmetric mode's ties by other arithmetic.
  [[nodiscard]] bool is_disputed(const ResizedAxis& axis, DType dtype) const {
    return axis.output == axis.input ||
           (mode_ == Interpolation::nearest ? transform_ == Transform::symmetric : !is_float(dtype));
  }

  /// The input coordinate of an output position.
  template <class Real>
  [[nodiscard]] Real source(const ResizedAxis& axis, Index position) const {
    const auto x = static_cast<Real>(position), scale = static_cast<Real>(axis.scale);
    const auto input = static_cast<Real>(axis.input), output = static_cast<Real>(axis.output);
    const auto start = static_cast<Real>(axis.start), end = static_cast<Real>(axis.end);
    const Real half = 0.5F, centered = ((x + half) / scale) - half;
    switch (transform_) {
      case Transform::half_pixel: return centered;
      case Transform::symmetric: return (input / 2 * (1 - (output / (scale * input)))) + ((x + half) / scale) - half;
      case Transform::pytorch: return axis.output > 1 ? centered : 0;
      case Transform::corners: return axis.output > 1 ? x * (input - 1) / (output - 1) : 0;
      case Transform::asymmetric: return x / scale;
      case Transform::tensorflow: return (x + half) / scale;
      default:
        return axis.output > 1 ? (start * (input - 1)) + (x * (end - start) * (input - 1) / (output - 1))
                               : half * (start + end) * (input - 1);
    }
  }

  /// Judged in float, the precision of the region.
  [[nodiscard]] bool is_outside(const ResizedAxis& axis, Index position) const {
    const auto x = source<float>(axis, position);
    return crops() && !(x >= 0 && x <= static_cast<float>(axis.input - 1));
  }

  [[nodiscard]] Index nearest(float x) const {
    const float below = std::floor(x), part = x - below;
    const bool up = rounding_ == Rounding::prefer_floor  ? part > 0.5F
                    : rounding_ == Rounding::prefer_ceil ? part >= 0.5F
                                                         : rounding_ == Rounding::ceil && part > 0;
    return convert_element<Index>(up ? below + 1 : below);
  }

  /// Coordinates are floats here, so that ties fall as they do in the runtimes.
  [[nodiscard]] Tensor pick(Tensor x, const ResizedAxis& axis) const {
    Indices positions = filled<Index>(*call_, {axis.output});
    for (Index k = 0; k < axis.output; ++k) {
      positions[k] =
          is_outside(axis, k) ? axis.input : std::clamp<Index>(nearest(source<float>(axis, k)), 0, axis.input - 1);
    }
    if (crops()) {
      Ints slab = x.shape();
      slab[axis.axis] = 1;
      const std::array parts{x, kernels::filled(x.dtype(), slab, Tensor::scalar(x.dtype(), op_->extrapolation_value))};
      x = kernels::concatenated(parts, static_cast<Index>(axis.axis));
    }
    return kernels::taken(x, axis.axis, positions.values);
  }

  [[nodiscard]] Taps taps_around(double x, const ResizedAxis& axis) const {
    const double squeeze = op_->antialias != 0 ? std::min(axis.scale, 1.0) : 1;
    const double reach = (mode_ == Interpolation::linear ? 1 : 2) / squeeze;
    Taps taps;
    double total = 0;
    for (auto k = static_cast<Index>(std::ceil(x - reach)); static_cast<double>(k) <= x + reach; ++k) {
      const double distance = (static_cast<double>(k) - x) * squeeze;
      const double weight =
          mode_ == Interpolation::linear ? linear_weight(distance) : cubic_weight(distance, op_->cubic_coeff_a);
      const Index index = std::clamp<Index>(k, 0, axis.input - 1);
      if (weight == 0 || (op_->exclude_outside != 0 && index != k)) continue;
      taps.push_back({index, weight});
      total += weight;
    }
    if (taps.empty()) return {{std::clamp<Index>(static_cast<Index>(x), 0, axis.input - 1), 1}};
    for (Tap& tap : taps) tap.weight /= total;
    return taps;
  }

  [[nodiscard]] Reals blend(const Reals& x, const ResizedAxis& axis) const {
    const kernels::AroundAxis around(x.shape, axis.axis);
    Ints shape = x.shape;
    shape[axis.axis] = axis.output;
    Reals y = filled(*call_, shape);
    for (Index position = 0; position < axis.output; ++position) {
      const Taps taps = is_outside(axis, position) ? Taps() : taps_around(source<double>(axis, position), axis);
      call_->spend(taps.size(), (around.outer * around.inner) + static_cast<Index>(steps_per_function));
      for (Index outer = 0; outer < around.outer; ++outer) {
        double* to = y.from(((outer * axis.output) + position) * around.inner);
        if (taps.empty()) std::fill_n(to, around.inner, op_->extrapolation_value);
        for (const Tap& tap : taps) {
          const double* from = x.from(((outer * axis.input) + tap.index) * around.inner);
          for (Index k = 0; k < around.inner; ++k) to[k] += tap.weight * from[k];
        }
      }
    }
    return y;
  }

  const ops::Resize* op_;
  const KernelCall* call_;
  Interpolation mode_;
  Transform transform_;
  Rounding rounding_;
};

inline std::vector<ResizedAxis> resized_axes(const Tensor& x, const std::optional<Ints>& named) {
  std::vector<ResizedAxis> axes;
  for (const std::size_t axis : kernels::checked_axes(named.value_or(kernels::count_up(x.rank())), x.rank())) {
    axes.push_back({.axis = axis, .input = x.shape()[axis]});
  }
  return axes;
}

inline void resize(const ops::Resize& op, KernelCall& call) {
  const auto is_given = [&](std::size_t input) { return call.has_input(input) && call.input(input).size() != 0; };
  const Resizer resizer(op, call);
  std::vector<ResizedAxis> axes = resized_axes(call.input(0), op.axes);
  if (is_given(2) == is_given(3)) throw_invalid("it needs either scales or sizes");
  if (is_given(2))
    resize_by(axes, call.input(2));
  else
    resize_to(axes, call.input(3), op.keep_aspect_ratio_policy);
  if (resizer.crops() && is_given(1)) {
    const std::vector<double> region = read_shaped(call, 1, {2 * std::ssize(axes)}).values;
    for (std::size_t k = 0; k < axes.size(); ++k) {
      axes[k].start = region[k];
      axes[k].end = region[axes.size() + k];
    }
  }
  call.set_output(0, resizer.resize(call.input(0), std::move(axes)));
}

inline void upsample(const ops::Upsample& op, KernelCall& call) {
  const ops::Resize same{.mode = op.mode, .coordinate_transformation_mode = "asymmetric", .nearest_mode = "floor"};
  std::vector<ResizedAxis> axes = resized_axes(call.input(0), {});
  resize_by(axes, call.input(1));
  for (const ResizedAxis& axis : axes) {
    if (axis.scale < 1) throw_invalid("a scale must be at least 1, not ", axis.scale);
  }
  call.set_output(0, Resizer(same, call).resize(call.input(0), std::move(axes)));
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::Resize> : detail::network::Calls<detail::network::resize> {};
template <>
struct Kernel<ops::Upsample> : detail::network::Calls<detail::network::upsample> {};

}  // namespace opmap
