#pragma once

// Ops that resample images, or work on regions of them.

#include <cmath>

#include "opmap/ops/detail/infer/slicing.hpp"
#include "opmap/ops/detail/infer/window.hpp"

namespace opmap::detail::shape_rules {

inline Dim scaled_size(const Dim& size, float scale) {
  if (!(scale > 0) || std::isinf(scale)) throw_invalid("a scale must be positive and finite, but is ", scale);
  if (scale == 1) return size;
  if (const auto known = size.constant()) {
    const float scaled = static_cast<float>(*known) * scale;  // in single precision, as in the runtimes
    return scaled < 1e15F ? static_cast<std::int64_t>(scaled) : Dim::unknown();
  }
  // The product must not be rounded, where sizes are taken to stay below 2^22.
  constexpr std::int64_t unit = 64, exact_limit = 1 << 24;
  const float units = scale * unit;
  if (units != std::floor(units) || units > 1e6F) return Dim::unknown();
  const auto whole = static_cast<std::int64_t>(units);
  const std::int64_t odd = whole / (whole & -whole);
  const bool is_exact = whole % unit == 0 || odd <= 3 || provably_at_most(size * odd, exact_limit);
  return is_exact ? floor_div(size * whole, unit) : Dim::unknown();
}

inline Dims scaled_sizes(const Inference& node, std::size_t index, Dims sizes) {
  listed(node, index, sizes.size());
  const Tensor* scales = node.constant(index);
  if (scales == nullptr) return unknown_dims(sizes.size());
  require_count("'scales'", scales->size(), sizes.size());
  for (std::size_t k = 0; k < sizes.size(); ++k) sizes[k] = scaled_size(sizes[k], scales->at<float>(k));
  return sizes;
}

/// One scale for all axes: the least or the greatest of those that `wanted` implies.
inline Dims sizes_keeping_aspect(const Dims& sizes, const Dims& wanted, bool not_larger) {
  const std::optional<Ints> from = static_sizes(sizes);
  const std::optional<Ints> to = static_sizes(wanted);
  Dims result = unknown_dims(sizes.size());
  if (!from || !to || product(sizes) == 0) return result;
  std::size_t ruling = 0;
  const auto ratio = [&](std::size_t k) { return static_cast<double>((*to)[k]) / static_cast<double>((*from)[k]); };
  for (std::size_t k = 0; k < sizes.size(); ++k) ruling = (ratio(k) < ratio(ruling)) == not_larger ? k : ruling;
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    const Dim exact = floor_div((2 * sizes[k] * wanted[ruling]) + sizes[ruling], 2 * sizes[ruling]);
    const float rough = std::round(static_cast<float>(ratio(ruling)) * static_cast<float>((*from)[k]));
    if (exact == convert_element<std::int64_t>(rough)) result[k] = exact;
  }
  return result;
}

inline void infer(const ops::Resize& op, Inference& node) {
  require_choice("mode", op.mode, {"nearest", "linear", "cubic"});
  require_choice("nearest_mode", op.nearest_mode, {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  require_choice("keep_aspect_ratio_policy", op.keep_aspect_ratio_policy, {"stretch", "not_larger", "not_smaller"});
  require_choice("coordinate_transformation_mode", op.coordinate_transformation_mode,
                 {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                  "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  const auto given = [&](std::size_t index) { return node.has_input(index) && listed(node, index) != Dims(); };
  require_that(given(2) || given(3), "it needs scales or sizes");
  const std::optional<Dims> wanted = listed(node, 3);
  const bool sizes_tell_rank = !node.input(0).shape && !op.axes && given(3) && wanted;
  Shape shape = sizes_tell_rank ? unknown_dims(wanted->size()) : node.shape(0);
  const Axes axes = axes_or_all(op.axes, shape.size());
  Dims sizes;
  for (const std::size_t axis : axes) sizes.push_back(shape[axis]);
  if (given(3) && op.keep_aspect_ratio_policy == "stretch") {
    sizes = as_sizes(node, listed(node, 3, axes.size()));
  } else if (given(3)) {
    sizes = sizes_keeping_aspect(sizes, as_sizes(node, listed(node, 3, axes.size())),
                                 op.keep_aspect_ratio_policy == "not_larger");
  } else if (op.coordinate_transformation_mode == "tf_crop_and_resize") {
    sizes = unknown_dims(axes.size());  // the specification scales the region, the runtimes the whole image
  } else {
    sizes = scaled_sizes(node, 2, sizes);
  }
  for (std::size_t k = 0; k < axes.size(); ++k) shape[axes[k]] = sizes[k];
  node.output().shape = std::move(shape);
}

inline void infer(const ops::Upsample& op, Inference& node) {
  require_choice("mode", op.mode, {"nearest", "linear", "bilinear"});
  node.output().shape = scaled_sizes(node, 1, node.shape(0));
}

inline void infer(const ops::GridSample& op, Inference& node) {
  require_choice("mode", op.mode, {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  require_choice("padding_mode", op.padding_mode, {"zeros", "border", "reflection"});
  const std::size_t rank = shape_of_least_rank(node, node.input(0).shape ? 0 : 1, 3).size();
  const Shape x = shape_of_rank(node, 0, rank);
  const Shape grid = shape_of_rank(node, 1, rank);
  node.require_equal(grid.back(), rank - 2, "the numbers of coordinates and of spatial axes");
  node.output().shape = joined({node.require_equal(x[0], grid[0], "the batch sizes"), x[1]}, part(grid, 1, rank - 1));
}

inline void infer(const ops::AffineGrid&, Inference& node) {
  const Shape theta = shape_of_rank(node, 0, 3);
  const std::optional<Dims> size = listed(node, 1);
  if (!size) return;
  require_that(size->size() == 4 || size->size() == 5, "its input 'size' must have 4 or 5 values");
  const std::size_t axes = size->size() - 2;
  require_equal_shapes(node, part(theta, 1), {axes, axes + 1}, "a size of theta and what 'size' implies");
  const Dim batch = (*size)[0].is_unknown() ? theta[0] : node.require_equal(theta[0], (*size)[0], "the batch sizes");
  node.output().shape = as_sizes(node, joined(joined({batch}, part(*size, 2)), {axes}));
}

inline void infer(const ops::RoiAlign& op, Inference& node) {
  require_choice("mode", op.mode, {"avg", "max"});
  require_choice("coordinate_transformation_mode", op.coordinate_transformation_mode,
                 {"half_pixel", "output_half_pixel"});
  const Shape regions = require_equal_shapes(node, shape_of_rank(node, 1, 2), {shape_of_rank(node, 2, 1)[0], 4},
                                             "a size of 'rois' and that of 4 numbers for each batch index");
  node.output().shape = Shape{regions[0], shape_of_rank(node, 0, 4)[1], bounded("output_height", op.output_height, 1),
                              bounded("output_width", op.output_width, 1)};
}

inline void infer(const ops::MaxRoiPool& op, Inference& node) {
  const Ints pooled = per_axis("pooled_shape", op.pooled_shape, 2, 1);
  node.output().shape = Shape{shape_of_rank(node, 1, 2)[0], shape_of_rank(node, 0, 4)[1], pooled[0], pooled[1]};
}

inline void infer(const ops::NonMaxSuppression&, Inference& node) {
  const Shape scores = shape_of_rank(node, 1, 3);
  require_equal_shapes(node, shape_of_rank(node, 0, 3), {scores[0], scores[2], 4},
                       "a size of the boxes and what the scores imply");
  node.output().shape = Shape{Dim::unknown(), 3};
}

inline void infer(const ops::ImageDecoder& op, Inference& node) {
  require_choice("pixel_format", op.pixel_format, {"RGB", "BGR", "Grayscale"});
  node.output().shape = joined(unknown_dims(2), {op.pixel_format == "Grayscale" ? 1 : 3});
}

}  // namespace opmap::detail::shape_rules
