#pragma once

// The mappings onto TRANSPOSE_CONV and the two resizes, which take channels-last images.

#include <cmath>
#include <string>
#include <vector>

#include "opmap/litert/references.hpp"
#include "opmap/rules/decompose/resize.hpp"

namespace opmap::litert {

/// conv_transpose(x, w) = transpose_conv(x, w) with SAME padding, or else a slice of that without any.
/// XNNPACK takes it only at static sizes; at others, the decomposition into convolutions is faster.
struct ConvTransposeToBuiltin {
  using emits = OpSet<TransposeConv, ops::Transpose, ops::Slice>;
  static Replacement apply(Builder<emits>& b, Node<ops::ConvTranspose> node) {
    const auto x = b.term(node.input(0)), w = b.term(node.input(1));
    if (x.rank() != 4 || node->group != 1 || !lists::all_equal(node->dilations.value_or(Ints()), 1))
      return refuse("it is grouped, dilated or not 2-D");
    if (node->auto_pad != "NOTSET" || node->output_shape) return refuse("its padding is not explicit");
    const Ints strides = node->strides.value_or(Ints{1, 1}), pads = node->pads.value_or(Ints(4));
    const auto size = [&](std::size_t k) { return query::static_size(node.output(), std::int64_t(k) + 2); };

    Ints whole;
    bool is_same = true;
    for (std::size_t k = 0; k < 2; ++k) {
      const std::int64_t spread = query::static_size(x, std::int64_t(k) + 2) * strides[k];
      const std::int64_t overlap = query::static_size(w, std::int64_t(k) + 2) - strides[k];
      is_same = is_same && overlap >= 0 && size(k) == spread && pads[k] == overlap / 2;
      whole.push_back(spread + overlap);
    }
    if (is_same)
      whole = {size(0), size(1)};
    else if (pads[0] + size(0) > whole[0] || pads[1] + size(1) > whole[1])
      return refuse("it pads its result");

    TransposeConv layer;
    layer.padding = is_same ? Padding::same : Padding::valid;
    layer.stride_h = static_cast<std::int32_t>(strides[0]);
    layer.stride_w = static_cast<std::int32_t>(strides[1]);
    const Ints shape{query::static_size(x, 0), whole[0], whole[1], query::static_size(w, 1)};
    const Value filters = b.constant(b.compute(ops::Transpose{.perm = Ints{1, 2, 3, 0}}, w).constant(), w);
    Value y = b(layer, Tensor::of(i32, {4}, shape), filters, x.transpose(to_nhwc()), node.input(2));
    if (whole != Ints{size(0), size(1)})
      y = b(ops::Slice{}, y, Ints{pads[0], pads[1]}, Ints{pads[0] + size(0), pads[1] + size(1)}, Ints{1, 2});
    return b.term(y).transpose(to_nchw());
  }
};

/// resize(x) = resize_bilinear(x) or resize_nearest(x), where those take the same coordinates
struct ResizeToBuiltin {
  using emits = JoinOps<rules::SamplingOps, ResizeBilinear, ResizeNearest>;
  static Replacement apply(Builder<emits>& b, Node<ops::Resize> node) {
    const Axes axes = rules::scaled_axes(b, node);
    const auto scales = [&](std::int64_t axis) {
      return lists::any_of(axes, [&](const rules::ScaledAxis& each) { return each.axis == axis; });
    };
    if (node.input(0).rank() != 4 || axes.empty() || scales(0) || (scales(1) && scales(3)))
      return refuse("it does not resize an image");
    if (node->keep_aspect_ratio_policy != "stretch" || node->antialias != 0)
      return refuse("it keeps the aspect ratio, or smooths");

    const bool is_channels_last = scales(1);
    const auto x = b.term(node.input(0)).transpose(is_channels_last ? Ints() : to_nhwc());
    Operands size = x.sizes(1, 3);
    for (const rules::ScaledAxis& axis : axes) lists::nth(size, axis.axis - (is_channels_last ? 1 : 2)) = axis.output;
    const Value sizes = as_index(b, b.list(size), Port::Role::sizes);
    const Value y = node->mode == "nearest" ? b(nearest(*node, axes), x, sizes) : b(bilinear(*node, axes), x, sizes);
    return b.term(y).transpose(is_channels_last ? Ints() : to_nchw());
  }

 private:
  using Axes = std::vector<rules::ScaledAxis>;

  static bool grows_by_whole_factor(const rules::ScaledAxis& axis) {
    const double factor = query::single_number(axis.scale(f64)).value_or(0);
    return factor >= 1 && factor == std::floor(factor);
  }

  static bool scale_is_ratio_of_sizes(const rules::ScaledAxis& axis) {
    if (!axis.factor || grows_by_whole_factor(axis)) return true;
    return axis.is_static() && query::single_number(axis.length()) == query::single_number(axis.output);
  }

  /// Between pixel centres, rounding cannot pick another element.
  static ResizeNearest nearest(const ops::Resize& op, const Axes& axes) {
    if (!rules::repeats_evenly(op) || !lists::all_of(axes, grows_by_whole_factor))
      throw_unsupported("it does not repeat each element");
    return {.half_pixel_centers = true};
  }

  static ResizeBilinear bilinear(const ops::Resize& op, const Axes& axes) {
    const std::string& mode = op.coordinate_transformation_mode;
    if (op.mode != "linear") throw_unsupported("its mode is ", op.mode);
    if (mode == "align_corners") return {.align_corners = true};
    if (!lists::all_of(axes, scale_is_ratio_of_sizes)) throw_unsupported("a scale may not be the ratio of the sizes");
    const auto may_use_centres = [](const rules::ScaledAxis& axis) {
      return provably_at_most(2, axis.output.as_dim()) || grows_by_whole_factor(axis);
    };
    const bool has_centres = mode == "half_pixel" || mode == "half_pixel_symmetric" ||
                             (mode == "pytorch_half_pixel" && lists::all_of(axes, may_use_centres));
    if (!has_centres && mode != "asymmetric") throw_unsupported("its coordinates are ", mode);
    return {.half_pixel_centers = has_centres};
  }
};

}  // namespace opmap::litert
