#pragma once

#include <algorithm>
#include <cmath>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/interpolation.hpp"

namespace opmap::rules {

/// Its numbers are scalars.
struct ScaledAxis {
  std::int64_t axis = 0;
  SamplingTerm input{};
  SamplingTerm output{};
  SamplingTerm factor{};  ///< The given scale; or else the scale is `above` / `below`.
  SamplingTerm above{};
  SamplingTerm below{};
  SamplingTerm start{};  ///< Of the region of interest, if it crops.
  SamplingTerm end{};

  [[nodiscard]] SamplingTerm scale(DType dtype) const {
    return factor ? factor.to(dtype) : max(above.to(dtype), 1) / max(below.to(dtype), 1);
  }

  /// The output's size before it is rounded down. In f32, as the runtimes have it: 10 times 0.7F is then 7.
  [[nodiscard]] SamplingTerm length() const { return factor ? input.to(f32) * factor : output.to(f32); }

  [[nodiscard]] bool is_static() const {
    return input.is_constant() && output.is_constant() && scale(f32).is_constant() && (!start || start.is_constant());
  }

  [[nodiscard]] bool stays() const {
    const bool is_whole = !start || (Operand(start).is(0) && Operand(end).is(1));
    return is_whole && (factor ? Operand(factor).is(1) : same_size(input, above.as_dim(), below.as_dim()));
  }
};

/// Gives all axes the least or the greatest of their scales.
inline void keep_aspect(std::vector<ScaledAxis>& axes, bool not_larger) {
  auto above = axes.at(0).above;
  auto below = axes[0].below;
  for (const ScaledAxis& other : axes) {
    const auto theirs = other.above * below;
    const auto ours = above * other.below;
    const auto wins = not_larger ? theirs < ours : theirs > ours;
    above = where(wins, other.above, above);
    below = where(wins, other.below, below);
  }
  for (ScaledAxis& axis : axes) {
    axis.above = above;
    axis.below = below;
    axis.output = floor((axis.scale(f32) * axis.input.to(f32)) + 0.5).to(i64);
  }
}

/// The axes that may change. Those that shrink come first, and then the inner ones, which are the slowest to gather.
inline std::vector<ScaledAxis> scaled_axes(Builder<SamplingOps> b, Node<ops::Resize> node) {
  const auto is_given = [&](std::size_t index) {
    if (!node.input(index)) return false;
    if (!node.input(index).dim(0).is_constant() && (index == 1 || (node.input(2) && node.input(3))))
      throw_unsupported("it is unknown whether ", node.input(index).label(), " is empty");
    return node.input(index).dim(0) != 0;
  };
  if (is_given(2) == is_given(3)) throw_unsupported("it needs either scales or sizes");
  const auto x = b.term(node.input(0));
  const Ints named = node->axes.value_or(axis_range(0, x.rank()));
  std::vector<ScaledAxis> axes;
  for (std::size_t k = 0; k < named.size(); ++k) {
    ScaledAxis axis{.axis = positive_axis(named[k], x.rank()), .input = x.size(named[k])};
    if (is_given(2)) {
      axis.factor = b.term(node.input(2)).gather(0, k);
      axis.output = axis.length().to(i64);
    } else {
      axis.output = axis.above = b.term(node.input(3)).gather(0, k);
      axis.below = axis.input;
    }
    if (node->coordinate_transformation_mode == "tf_crop_and_resize") {
      axis.start = is_given(1) ? b.term(node.input(1)).gather(0, k) : b.term(0, f32);
      axis.end = is_given(1) ? b.term(node.input(1)).gather(0, named.size() + k) : b.term(1, f32);
    }
    axes.push_back(axis);
  }
  if (is_given(3) && node->keep_aspect_ratio_policy != "stretch")
    keep_aspect(axes, node->keep_aspect_ratio_policy == "not_larger");
  drop_if(axes, [](const ScaledAxis& axis) { return axis.stays(); });
  std::reverse(axes.begin(), axes.end());
  put_first(axes, [](const ScaledAxis& axis) { return provably_at_most(axis.output.as_dim(), axis.input.as_dim()); });
  return axes;
}

/// The input coordinate of each output position. The order of the steps decides ties, and is that of the runtimes.
inline SamplingTerm source_coordinates(const std::string& mode, const ScaledAxis& axis, DType dtype) {
  const auto x = axis.output.builder().count_to(axis.output).to(dtype);
  const auto scale = axis.scale(dtype);
  const auto input = axis.input.to(dtype);
  const auto output = axis.output.to(dtype);
  if (mode == "asymmetric") return x / scale;
  if (mode == "half_pixel") return ((x + 0.5) / scale) - 0.5;
  if (mode == "pytorch_half_pixel") return where(output > 1, ((x + 0.5) / scale) - 0.5, 0);
  if (mode == "half_pixel_symmetric") return (input / 2 * (1 - (output / (scale * input)))) + ((x + 0.5) / scale) - 0.5;
  if (mode == "align_corners") return x * (input - 1) / where(output > 1, output - 1, 1);
  if (mode == "tf_half_pixel_for_nn") return where(equal(scale, 1), x, (x + 0.5) / scale);
  const auto start = axis.start.to(dtype);
  const auto end = axis.end.to(dtype);
  const auto last = input - 1;
  const auto spread = (start * last) + (x * (end - start) * last / (output - 1));
  return where(output > 1, spread, 0.5 * (start + end) * last);
}

/// Whether a coordinate may lie just between two choices of the nearest element.
inline bool may_tie(Value at, const std::string& rounding) {
  const double edge = rounding.starts_with("round") ? 0.5 : 0;
  const auto is_tied = [&](double x) { return std::fabs(std::remainder(x - edge, 1)) < 1e-6 * (1 + std::fabs(x)); };
  return !at.is_constant() || any_of(at.constant().to_vector(), is_tied);
}

/// Whether an axis may keep its size although ONNX moves its coordinates.
inline bool may_keep_its_size(const ScaledAxis& axis) {
  if (provably_differ(axis.input.as_dim(), axis.output.as_dim())) return false;
  if (!axis.factor) return true;
  // Below 1 every size shrinks, and from 1.5 on every one grows that has more than one element.
  const double factor = single_number(axis.factor).value_or(1);
  return factor >= 1 && factor < 1.5 &&
         !provably_at_most(static_cast<std::int64_t>(1 / (factor - 1 + 1e-9)) + 2, axis.input.as_dim());
}

/// ONNX Runtime copies a tensor that keeps its shape, whatever the scales, and an axis that keeps its size neither
/// cropped nor antialiased.
inline bool may_be_copied(const ops::Resize& op, const std::vector<ScaledAxis>& axes) {
  if (op.coordinate_transformation_mode == "tf_crop_and_resize") return any_of(axes, may_keep_its_size);
  const bool scale_is_ratio = !axes[0].factor && op.keep_aspect_ratio_policy == "stretch";
  if (scale_is_ratio || op.coordinate_transformation_mode == "align_corners") return false;
  return op.antialias != 0 ? any_of(axes, may_keep_its_size) : all_of(axes, may_keep_its_size);
}

inline SamplingTerm nearest_whole(const SamplingTerm& at, const std::string& rounding) {
  const auto below = floor(at);
  if (rounding == "floor") return below;
  const auto part = at - below;
  const double edge = rounding == "ceil" ? 0 : 0.5;
  const auto rounds_up = rounding == "round_prefer_ceil" ? ~(part < edge) : part > edge;
  return below + rounds_up.to(f32);
}

inline TensorTerm pick_nearest(const ops::Resize& op, const TensorTerm& x, const ScaledAxis& axis) {
  const auto at = source_coordinates(op.coordinate_transformation_mode, axis, f32);
  if (op.coordinate_transformation_mode == "half_pixel_symmetric" && may_tie(at, op.nearest_mode))
    x.builder().assume(Assumption::onnx_semantics);  // ONNX Runtime breaks this mode's ties by other arithmetic.
  return x.gather(axis.axis, clamped(nearest_whole(at, op.nearest_mode).to(i64), 0, axis.input - 1));
}

inline WeightedTaps resize_taps(const ops::Resize& op, const ScaledAxis& axis, DType dtype) {
  const bool is_linear = op.mode == "linear";
  const auto squeeze = op.antialias != 0 ? min(axis.scale(dtype), 1) : axis.input.beside(1, dtype);
  const auto reach = 0 - floor((is_linear ? -1 : -2) / squeeze).to(i64);
  const auto at = source_coordinates(op.coordinate_transformation_mode, axis, dtype);
  WeightedTaps taps = taps_around(at, reach, [&](const TensorTerm& distance) {
    return is_linear ? linear_falloff(distance * squeeze) : cubic_falloff(distance * squeeze, op.cubic_coeff_a);
  });
  if (op.exclude_outside != 0)
    taps = zero_outside(taps, axis.input);
  else
    taps.index = clamped(taps.index, 0, axis.input - 1);
  if (op.exclude_outside != 0 || op.antialias != 0) {
    const auto total = taps.weight.sum({1}, true);
    taps.weight = taps.weight / where(equal(total, 0), 1, total);
  }
  return taps;
}

inline TensorTerm blend_along(TensorTerm x, std::int64_t axis, const WeightedTaps& taps) {
  constexpr std::int64_t most_gathers = 4;
  const auto weight = taps.weight.to(x.dtype());
  const std::int64_t inner = x.rank() - axis - 1;
  const std::int64_t count = weight.dim(1).constant().value_or(most_gathers + 1);
  if (count > most_gathers)
    return (gather_or(x, axis, taps.index, ~equal(weight, 0), 0) * with_trailing_axes(weight, inner)).sum({axis + 1});
  auto index = taps.index;
  if (!has_no_zero(weight)) {
    index = where(equal(weight, 0), x.size(axis), index);
    x = x.pad(axis, {0}, {1});
  }
  TensorTerm y;
  for (std::int64_t tap = 0; tap < count; ++tap) {
    const auto elements = x.gather(axis, index.gather(1, tap));
    y = sum_of_any(y, elements * with_trailing_axes(weight.gather(1, tap), inner));
  }
  return y;
}

/// resize(x) = axis by axis, the gathered nearest elements, or a weighted sum of the gathered neighbours
struct ResizeAsGather {
  using emits = SamplingOps;
  static Replacement apply(Builder<emits>& b, Node<ops::Resize> node) {
    const DType dtype = node.input(0).dtype();
    const bool blends = node->mode != "nearest";
    if (blends && !is_float(dtype)) return refuse("runtimes disagree on how interpolated integers are rounded");
    const std::vector<ScaledAxis> axes = scaled_axes(b, node);
    if (axes.empty()) return node.input(0);
    if (may_be_copied(*node, axes)) b.assume(Assumption::onnx_semantics);
    TensorTerm y = b.term(node.input(0));
    if (blends) y = at_least_f16(y);
    for (const ScaledAxis& axis : axes) {
      // Tables that become constants may as well be precise.
      const bool is_table = axis.is_static() && axis.output.known() <= 4096 && node->antialias == 0;
      const DType precision = is_table || dtype == f64 ? f64 : f32;
      y = blends ? blend_along(y, axis.axis, resize_taps(*node, axis, precision)) : pick_nearest(*node, y, axis);
    }
    for (const ScaledAxis& axis : axes) {
      if (!axis.start) continue;
      const auto at = source_coordinates(node->coordinate_transformation_mode, axis, f32);
      const auto inside = equal(at, clamped(at, 0, (axis.input - 1).to(f32)));
      if (has_no_zero(inside)) continue;
      const auto outside = b.term(Tensor::scalar(y.dtype(), node->extrapolation_value));
      y = where(with_trailing_axes(inside, y.rank() - axis.axis - 1), y, outside);
    }
    return y.to(dtype);
  }
};

/// Whether at a whole factor it gives each element that many times.
inline bool repeats_evenly(const ops::Resize& op) {
  const std::string& transform = op.coordinate_transformation_mode;
  if (op.mode != "nearest") return false;
  if (transform == "asymmetric" || transform == "tf_half_pixel_for_nn") return op.nearest_mode == "floor";
  return transform.ends_with("half_pixel") && op.nearest_mode.starts_with("round");
}

/// resize(x) = each element repeated, for the nearest mode and whole factors
struct ResizeAsRepeat {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = SamplingOps;
  static Replacement apply(Builder<emits>& b, Node<ops::Resize> node) {
    if (!repeats_evenly(*node)) return refuse("its mode does not repeat elements evenly");
    TensorTerm y = b.term(node.input(0));
    for (const ScaledAxis& axis : scaled_axes(b, node)) {
      const double times = single_number(axis.scale(f64)).value_or(0);
      if (times < 1 || times > 0x1p62 || times != std::floor(times)) return refuse("a factor is no whole constant");
      y = repeat_each(y, axis.axis, static_cast<std::int64_t>(times));
    }
    return y;
  }
};

}  // namespace opmap::rules
