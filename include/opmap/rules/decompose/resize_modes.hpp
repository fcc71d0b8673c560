#pragma once

// Where two modes of Resize read the same positions, a target that has only one of them still gets a single node.

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opmap/core/fixed_string.hpp"
#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/resize.hpp"

namespace opmap::rules {

/// What is known of an axis that a Resize may change.
struct StretchedAxis {
  Dim input;
  Dim output;
  std::optional<double> scale{};  ///< If it is given as a constant, or the ratio of the sizes is a whole number.
  bool scale_is_ratio = false;

  [[nodiscard]] bool has_whole_scale() const { return scale && *scale == std::floor(*scale); }
};

inline std::vector<StretchedAxis> stretched_axes(Node<ops::Resize> node) {
  const Value x = node.input(0), scales = node.input(2);
  const bool has_scales = scales && scales.dim(0) != 0;
  const Ints named = node->axes.value_or(axis_range(0, x.rank()));
  std::vector<StretchedAxis> axes;
  for (std::size_t k = 0; k < named.size(); ++k) {
    StretchedAxis axis{.input = resolved(x, x.dim(named[k])),
                       .output = resolved(x, node.output().dim(named[k])),
                       .scale_is_ratio = !has_scales && node->keep_aspect_ratio_policy == "stretch"};
    if (has_scales && scales.is_constant()) axis.scale = scales.constant().at(k);
    if (axis.scale_is_ratio && axis.input != 0) {
      const auto times = floor_div(axis.output, axis.input).constant();
      if (times && axis.output == *times * axis.input) axis.scale = static_cast<double>(*times);
    }
    if (axis.scale != 1) axes.push_back(axis);
  }
  return axes;
}

/// The op in the plainest mode that has its coordinates on this axis.
inline ops::Resize plainest_mode(ops::Resize op, const StretchedAxis& axis, DType dtype) {
  std::string& transform = op.coordinate_transformation_mode;
  const bool blends = op.mode != "nearest";
  if (blends) op.nearest_mode = "floor";
  // PyTorch's mode differs only where several elements become one.
  const bool never_shrinks = axis.scale >= 1 || (axis.scale_is_ratio && provably_at_most(axis.input, axis.output));
  if (transform == "pytorch_half_pixel" && (never_shrinks || provably_differ(axis.output, 1))) transform = "half_pixel";
  if ((transform == "pytorch_half_pixel" || transform == "align_corners") && axis.output == 1) transform = "asymmetric";
  // A ratio that is not whole leaves an offset of one rounding, which may decide a tie.
  const bool has_no_offset = axis.has_whole_scale() || (axis.scale_is_ratio && blends && is_float(dtype));
  if (transform == "half_pixel_symmetric" && has_no_offset) transform = "half_pixel";
  return op;
}

/// The elements that a nearest Resize picks. At a whole scale the pattern repeats, so three stand for any number.
inline Ints picked_positions(Builder<OpSet<ops::Resize>> b, const ops::Resize& op, const StretchedAxis& axis) {
  constexpr std::int64_t longest = 1 << 20;
  const std::string& transform = op.coordinate_transformation_mode;
  if (transform == "half_pixel_symmetric") throw_unsupported("runtimes disagree on the ties of its mode");
  const bool is_static = axis.input.is_constant() && axis.output.is_constant();
  if (!is_static && (!axis.has_whole_scale() || transform == "align_corners"))
    throw_unsupported("the positions depend on sizes that are not static");
  const std::int64_t input = is_static ? *axis.input.constant() : 3;
  const double output = is_static ? static_cast<double>(*axis.output.constant()) : 3 * *axis.scale;
  if (input > longest || output > longest) throw_unsupported("an axis is too long to compare its positions");

  if (!axis.scale && !axis.scale_is_ratio) throw_unsupported("its scales are unknown");

  const Tensor positions = Tensor::of(f64, {input}, axis_range(0, input));
  const auto resized = [&](const char* mode) {
    const ops::Resize along_one{
        .mode = mode, .coordinate_transformation_mode = transform, .nearest_mode = op.nearest_mode};
    if (axis.scale) return b.compute(along_one, positions, none, Tensor::of<double>(f32, {1}, {*axis.scale}));
    return b.compute(along_one, positions, none, none, Ints{*axis.output.constant()});
  };
  // ONNX Runtime 1.32 takes a coordinate that misses a half by a rounding for a tie, and 1.26 does not.
  const double scale = axis.scale.value_or(output / static_cast<double>(input));
  const bool divides_exactly = transform == "align_corners" || std::fmod(scale, 0x1p-10) == 0;
  if (op.nearest_mode.starts_with("round") && !divides_exactly && may_tie(resized("linear"), op.nearest_mode))
    throw_unsupported("runtimes disagree on its ties");
  return constant_ints(resized("nearest"));
}

inline constexpr std::string_view resize_in_equal_mode = "ResizeInEqualMode";

inline Replacement in_equal_mode(Builder<OpSet<ops::Resize>> b, Node<ops::Resize> node, std::string_view transform,
                                 std::string_view rounding) {
  const auto mode_of = [](const ops::Resize& op) { return op.coordinate_transformation_mode + " " + op.nearest_mode; };
  ops::Resize other = *node;
  other.coordinate_transformation_mode = transform;
  other.nearest_mode = rounding;
  if (mode_of(other) == mode_of(*node) || node.made_by() == resize_in_equal_mode) return refuse("that mode was tried");
  if (node->coordinate_transformation_mode == "tf_crop_and_resize") return refuse("it crops");

  const DType dtype = node.input(0).dtype();
  for (const StretchedAxis& axis : stretched_axes(node)) {
    const ops::Resize ours = plainest_mode(*node, axis, dtype), theirs = plainest_mode(other, axis, dtype);
    const bool picks = node->mode == "nearest";
    if (mode_of(ours) == mode_of(theirs) || (axis.input == 1 && (picks || is_float(dtype)))) continue;
    if (!picks || picked_positions(b, ours, axis) != picked_positions(b, theirs, axis))
      return refuse("that mode reads other positions");
  }
  return b(other, node.inputs());
}

/// resize(x) = resize(x) with another coordinate transformation or rounding, where those read the same positions
template <FixedString Transform, FixedString Rounding>
struct ResizeInEqualMode {
  static constexpr std::string_view name = resize_in_equal_mode;
  using emits = OpSet<ops::Resize>;
  static Replacement apply(Builder<emits>& b, Node<ops::Resize> node) {
    return in_equal_mode(b, node, Transform.view(), Rounding.view());
  }
};

template <FixedString... Transform>
using ResizeInEachRounding =
    Routes<ResizeInEqualMode<Transform, "round_prefer_floor">..., ResizeInEqualMode<Transform, "floor">...,
           ResizeInEqualMode<Transform, "round_prefer_ceil">..., ResizeInEqualMode<Transform, "ceil">...>;

using ResizeInEqualModes = ResizeInEachRounding<"half_pixel", "asymmetric", "pytorch_half_pixel", "align_corners">;

}  // namespace opmap::rules
