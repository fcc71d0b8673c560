#pragma once

// Adapters for pooling, normalization, dropout, recurrent, attention and image ops.

#include <algorithm>

#include "opmap/core/lists.hpp"
#include "opmap/ops/detail/versions/adapt_movement.hpp"

namespace opmap::detail::adapt {

inline void lower_dilations(Draft& node) {
  if (node.has("dilations") && all_equal(node.get<Ints>("dilations"), 1)) node.drop("dilations");
}

inline void lower_count_include_pad(Draft& node) {
  const auto& auto_pad = node.get<std::string>("auto_pad");
  const bool padded = auto_pad.starts_with("SAME") || (node.has("pads") && !all_equal(node.get<Ints>("pads"), 0));
  if (!padded) node.drop("count_include_pad");
}

// With ceil_mode, runtimes have always left out a last window that starts beyond the input, but only from 22 on does
// the formula that the checker uses. Where that happens, a form is chosen on which they agree.
inline void lower_last_window(Draft& node) {
  if (node.get("ceil_mode") == 0 || node.get<std::string>("auto_pad").starts_with("SAME") || !node.has_rank(0)) return;
  const Shape shape = node.shape(0);
  const Ints kernel = node.get<Ints>("kernel_shape");
  const std::size_t count = kernel.size();
  const auto list = [&](const char* name, std::size_t length, std::int64_t usual) {
    return node.has(name) ? node.get<Ints>(name) : Ints(length, usual);
  };
  const Ints strides = list("strides", count, 1);
  const Ints dilations = list("dilations", count, 1);
  const Ints pads = list("pads", 2 * count, 0);
  if (shape.size() != count + 2 || strides.size() != count || dilations.size() != count || pads.size() != 2 * count)
    return;
  Ints trimmed = pads;
  bool drops = false;
  bool adds = false;
  for (std::size_t k = 0; k < count; ++k) {
    const std::optional<std::int64_t> size = shape[k + 2].constant();
    const auto is_sane = [](std::int64_t number) { return number >= 0 && number < std::int64_t{1} << 30; };
    const Ints numbers{size.value_or(-1), kernel[k], strides[k] - 1, dilations[k], pads[k], pads[count + k]};
    if (!all_of(numbers, is_sane)) return;
    const std::int64_t room = *size + pads[k] + pads[count + k] - ((kernel[k] - 1) * dilations[k]) - 1;
    if (room < 0) return;
    const std::int64_t left_over = room % strides[k];
    if (left_over == 0) continue;
    const bool starts_beyond = room - left_over + strides[k] >= *size + pads[k];
    if (starts_beyond) trimmed[count + k] -= left_over;
    (starts_beyond ? drops : adds) = true;
  }
  if (drops && !adds) node.drop("ceil_mode");
  if (drops && adds && *std::min_element(trimmed.begin(), trimmed.end()) >= 0) node.set("pads", trimmed);
}

inline void drop_unread_output(Draft& node, std::size_t index, std::string_view otherwise) {
  if (node.outputs.size() <= index) return;
  if (node.outputs[index].read) throw_unsupported(otherwise);
  node.outputs.resize(index);
}

inline void lower_max_pool_indices(Draft& node) {
  drop_unread_output(node, 1, "this opset has no indices");
  node.drop("storage_order");
}

// From 7 on it was the runtime that chose between training and inference.
inline void lift_is_test(Draft& node) {
  if (node.take("is_test") == 0) throw_unsupported("it is in training mode, which opset 7 cannot say");
}
inline void lower_is_test(Draft& node) { node.set("is_test", std::int64_t{1}); }

// Statistics for each channel can only mean the usual normalization, whatever `spatial` says.
inline void lift_spatial(Draft& node) {
  if (node.take("spatial") != 0) return;
  const bool is_per_channel =
      node.rank(1) == 1 && node.rank(0) > 1 && !provably_differ(node.shape(1)[0], node.shape(0)[1]);
  if (!is_per_channel) throw_unsupported("it has statistics for each activation, which opset 9 dropped");
}

// Before 14 the further outputs meant training, and were not the same ones.
inline void lift_batch_statistics(Draft& node) {
  if (node.outputs.size() > 1) throw_unsupported("it is in training mode, whose outputs changed at opset 14");
}

inline void lift_group_normalization(Draft& node) {
  if (node.get("num_groups") < 1) throw_invalid("num_groups must be positive");
  node.legacy = &legacy::group_normalization;
}

inline void lower_group_normalization(Draft& /*node*/) {
  throw_unsupported("GroupNormalization is deprecated before opset 21");
}

inline void drop_dropout_mask(Draft& node) {
  drop_unread_output(node, 1, "its mask is used, and what that holds is undefined before opset 12");
}

inline void lift_dropout(Draft& node) {
  drop_dropout_mask(node);
  node.set_input(1, Tensor::scalar(f32, *node.take<float>("ratio")));
}

inline void lower_dropout(Draft& node) {
  drop_dropout_mask(node);
  const Tensor training = node.take_constant(2, "training_mode");
  if (training && only_integer(training, "training_mode") != 0) throw_unsupported("this opset has no training mode");
  if (const Tensor ratio = node.constant(1); ratio.size() == 1) node.set("ratio", ratio.at<float>(0));
  node.drop_input(1);
  node.drop("seed");
}

inline void lift_output_sequence(Draft& node) { node.drop("output_sequence"); }

inline void lower_output_sequence(Draft& node) {
  node.set("output_sequence", std::int64_t{!node.outputs.empty() && node.outputs[0].present ? 1 : 0});
}

// From 24 on a mask may be shorter than the keys.
inline void lower_attention(Draft& node) {
  if (!node.has_rank(3) || node.rank(3) == 0 || !node.has_rank(1) || node.rank(1) < 3) return;
  const auto length = [&](std::size_t index) { return node.inputs[index].value.dim(-2).constant(); };
  const std::optional<std::int64_t> past = !node.has_input(4) ? 0 : node.has_rank(4) ? length(4) : std::nullopt;
  const std::optional<std::int64_t> covered = node.shape(3).back().constant();
  if (past && covered && length(1) && *covered != 1 && *covered - *past < *length(1)) {
    throw_unsupported("at this opset the mask must cover all keys");
  }
}

inline void lower_linear_attention(Draft& node) {
  if (node.get("v_num_heads") == node.get("kv_num_heads")) node.drop("v_num_heads");
  if (node.outputs.size() < 3) return;
  if (node.outputs[2].read) throw_unsupported("its output 'states' needs opset 29");
  node.outputs.pop_back();
}

inline void lift_roi_align(Draft& node) {
  node.set("coordinate_transformation_mode", std::string("output_half_pixel"));
}

inline void lower_roi_align(Draft& node) {
  refuse_value(node, "coordinate_transformation_mode", "half_pixel");
  node.drop("coordinate_transformation_mode");
}

inline void lift_grid_sample(Draft& node) {
  rename_value(node, "mode", "bilinear", "linear");
  rename_value(node, "mode", "bicubic", "cubic");
}

inline void lower_grid_sample(Draft& node) {
  for (const std::size_t input : {0U, 1U}) {
    if (node.has_rank(input) && node.rank(input) != 4) throw_unsupported("this opset samples only images of rank 4");
  }
  rename_value(node, "mode", "linear", "bilinear");
  rename_value(node, "mode", "cubic", "bicubic");
}

inline void lift_upsample_sides(Draft& node) {
  node.set("scales", Floats{1, 1, *node.take<float>("height_scale"), *node.take<float>("width_scale")});
}

inline void lower_upsample_sides(Draft& node) {
  const Floats scales = *node.take<Floats>("scales");
  if (scales.size() != 4 || scales[0] != 1 || scales[1] != 1)
    throw_unsupported("this opset scales only height and width");
  node.set("height_scale", scales[2]);
  node.set("width_scale", scales[3]);
  rename_value(node, "mode", "linear", "bilinear");
}

inline void lift_upsample_scales(Draft& node) {
  const Floats scales = *node.take<Floats>("scales");
  node.set_input(1, Tensor::of(f32, {static_cast<std::int64_t>(scales.size())}, scales));
}

inline void lower_upsample_scales(Draft& node) {
  node.set("scales", node.take_constant(1, "scales").to_vector<float>());
}

/// Whether the scales are constants, and none lies on the wrong side of 1.
inline bool scales_only(bool grow, const Tensor& scales) {
  if (!scales) return false;
  const Floats factors = scales.to_vector<float>();
  return all_of(factors, [&](float factor) { return grow ? factor >= 1 : factor <= 1; });
}

inline void lift_upsample(Draft& node) {
  rename_value(node, "mode", "bilinear", "linear");
  if (scales_only(true, node.constant(1)))
    become(node, "Resize", 10);
  else
    become_legacy(node, legacy::rescaled);
}

inline void lower_resize_to_upsample(Draft& node) {
  if (!scales_only(true, node.constant(1))) throw_unsupported("this opset needs scales that are known not to shrink");
  become(node, "Upsample", 9);
}

// The schema at 10 does not say which pixel is nearest. This follows ONNX's tests of that time and ONNX Runtime.
inline void lift_resize_coordinates(Draft& node) {
  if (node.get<std::string>("mode") == "nearest") {
    const bool grows = scales_only(true, node.constant(1));
    if (!grows && !scales_only(false, node.constant(1))) return become_legacy(node, legacy::rescaled);
    node.set("nearest_mode", std::string(grows ? "floor" : "ceil"));
  }
  node.set("coordinate_transformation_mode", std::string("asymmetric"));
  node.set_input(2, std::exchange(node.inputs[1], {}));
}

inline void lower_resize_coordinates(Draft& node) {
  if (node.take<std::string>("coordinate_transformation_mode") != "asymmetric")
    throw_unsupported("this opset has only asymmetric coordinates");
  if (node.has_input(3)) throw_unsupported("this opset takes scales, not sizes");
  refuse_value(node, "mode", "cubic");
  const std::string rounding = *node.take<std::string>("nearest_mode");
  const bool rounds_as_then =
      (rounding == "floor" || rounding == "ceil") && scales_only(rounding == "floor", node.constant(2));
  if (node.get<std::string>("mode") == "nearest" && !rounds_as_then)
    throw_unsupported("at this opset the nearest pixel depends on the scale");
  node.drop("cubic_coeff_a");
  node.drop("extrapolation_value");
  node.inputs = {node.inputs[0], node.inputs[2]};
}

// At 11 an empty tensor stood for a gap.
inline void lift_resize_gaps(Draft& node) {
  const auto length = [&](std::size_t index) -> std::optional<std::int64_t> {
    if (!node.has_rank(index) || node.rank(index) != 1) return std::nullopt;
    return node.shape(index)[0].constant();
  };
  if (length(1) == 0) node.drop_input(1);
  if (length(2) == 0 || length(3).value_or(0) > 0) node.drop_input(2);  // beside sizes, the scales must be empty
}

inline void lower_resize_gaps(Draft& node) {
  for (const std::size_t index : {1U, 2U}) {
    if (!node.has_input(index)) node.set_input(index, Tensor::of(f32, {0}, Floats()));
  }
}

inline void lower_resize_axes(Draft& node) {
  if (!node.has_input(3)) node.drop("keep_aspect_ratio_policy");
  const std::optional<Ints> axes = node.take<Ints>("axes");
  if (!axes || is_every_axis(*axes, node.rank(0))) return;
  const Shape shape = node.shape(0);
  if (node.get<std::string>("coordinate_transformation_mode") == "tf_crop_and_resize" && node.has_input(1)) {
    std::vector<double> whole(shape.size(), 0);
    whole.resize(2 * shape.size(), 1);
    spread_over_axes(node, 1, "roi", *axes, std::move(whole));
  } else {
    node.drop_input(1);
  }
  if (!node.has_input(3)) return spread_over_axes(node, 2, "scales", *axes, std::vector<double>(shape.size(), 1));
  Shape kept = shape;
  for (const std::int64_t axis : *axes) kept[axis_index(axis, node.rank(0))] = 0;
  const std::optional<Ints> sizes = static_sizes(kept);
  if (!sizes) throw_unsupported("this opset needs a size for every axis, and some are unknown");
  spread_over_axes(node, 3, "sizes", *axes, *sizes);
}

inline void lower_resize_symmetric(Draft& node) {
  refuse_value(node, "coordinate_transformation_mode", "half_pixel_symmetric");
}

}  // namespace opmap::detail::adapt
