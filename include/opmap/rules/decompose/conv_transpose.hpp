#pragma once

#include <algorithm>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/convolutions.hpp"

namespace opmap::rules {

/// One axis of a ConvTranspose. Where the stride divides the kernel, each of the `stride` phases of the result is a
/// Conv of the input itself. Elsewhere zeros go between the input's elements: zero weights would spread its NaNs.
struct TransposedAxis {
  std::int64_t phases = 1;
  std::int64_t spacing = 1;
  std::int64_t taps = 1;  ///< Of one phase.
  std::int64_t dilation = 1;
  TensorTerm front{};  ///< What to cut from the whole convolution.
  TensorTerm back{};   ///< Negative where the result is longer.

  /// The Conv's padding at one end. Padding less saves cutting the result, and so lowers `cut`.
  std::int64_t padding_for(TensorTerm& cut) const {
    const std::int64_t whole = (taps - 1) * dilation;
    const std::int64_t saved = phases == 1 ? std::min(cut.known().value_or(0), whole) : 0;
    cut = cut - saved;
    return whole - saved;
  }
};

inline TransposedAxis transposed_axis(const ops::ConvTranspose& op, const TensorTerm& x, const Ints& kernel,
                                      std::size_t k) {
  TensorBuilder b = x.builder();
  const std::int64_t stride = on_axis(op.strides, k, 1);
  const std::int64_t growth = on_axis(op.output_padding, k, 0);
  TransposedAxis axis{.dilation = on_axis(op.dilations, k, 1), .front = b.integer(on_axis(op.pads, k, 0))};
  axis.phases = axis.dilation == 1 && kernel[k] % stride == 0 ? stride : 1;
  axis.spacing = stride / axis.phases;
  axis.taps = kernel[k] / axis.phases;

  const std::int64_t overlap = ((kernel[k] - 1) * axis.dilation) + 1 + growth - stride;
  auto total = axis.front + on_axis(op.pads, kernel.size() + k, 0);
  const bool is_sized = op.output_shape && !op.output_shape->empty();
  if (is_sized) {
    const std::int64_t wanted = (*op.output_shape)[op.output_shape->size() - kernel.size() + k];
    total = (x.size(static_cast<std::int64_t>(k) + 2) * stride) + (overlap - wanted);
  } else if (op.auto_pad.starts_with("SAME")) {
    if (overlap < 0) throw_unsupported("runtimes disagree on the size where the windows leave gaps");
    total = b.integer(overlap);
  }
  if (is_sized || op.auto_pad.starts_with("SAME"))
    axis.front = (max(total, 0) + (op.auto_pad == "SAME_UPPER" ? 0 : 1)) / 2;
  axis.back = total - axis.front + (axis.spacing - 1 - growth);
  return axis;
}

/// [channels, filters of a group, kernel...] as the flipped [filters * phases, channels of a group, taps...]
inline TensorTerm filters_by_phase(TensorTerm w, std::int64_t groups, const std::vector<TransposedAxis>& axes) {
  Operands split{groups, w.size(0) / groups, w.size(1)};
  Operands taps;
  Ints order{0, 2};
  auto filters = w.size(1) * groups;
  for (const TransposedAxis& axis : axes) {
    split.insert(split.end(), {axis.taps, axis.phases});
    order.push_back(std::ssize(split) - 1);
    taps.emplace_back(axis.taps);
    filters = filters * axis.phases;
  }
  order.push_back(1);
  w = w.reshape(split);
  for (std::int64_t axis = 3; axis < w.rank(); axis += 2) {
    order.push_back(axis);
    if (w.dim(axis) != 1) w = w.gather(axis, w.size(axis) - 1 - w.builder().count_to(w.size(axis)));
  }
  return w.transpose(order).reshape(joined({filters, split[1]}, taps));
}

/// Moves the innermost `phases` of the channels between the elements of an axis.
inline TensorTerm interleave_phases(const TensorTerm& y, std::int64_t axis, std::int64_t phases) {
  if (phases == 1) return y;
  TensorTerms sizes = y.sizes();
  sizes[1] = sizes[1] / phases;
  nth(sizes, axis) = y.size(axis) * phases;
  const auto split = y.reshape({sizes[0] * sizes[1], phases, y.extent(2, axis + 1), y.extent(axis + 1)});
  return split.transpose({0, 2, 1, 3}).reshape(sizes);
}

/// conv_transpose(x, w) = conv(x with zeros between its elements, w flipped); or, where the stride divides the kernel,
/// one smaller convolution for each phase of the result, interleaved
struct ConvTransposeAsConv {
  using emits = TensorConvOps;
  static Replacement apply(Builder<emits>& b, Node<ops::ConvTranspose> node) {
    const Ints kernel = node->kernel_shape.value_or(Ints());
    if (kernel.empty()) return refuse("the kernel's shape is not static");
    TensorTerm x = b.term(node.input(0));
    std::vector<TransposedAxis> axes;
    for (std::size_t k = 0; k < kernel.size(); ++k) axes.push_back(transposed_axis(*node, x, kernel, k));

    ops::Conv conv{.dilations = Ints(), .group = node->group, .pads = Ints(2 * axes.size())};
    std::int64_t phases = 1;
    for (std::size_t k = 0; k < axes.size(); ++k) {
      TransposedAxis& axis = axes[k];
      const auto with_zeros = [&](const TensorTerm& one) { return one.pad(1, {0}, {axis.spacing - 1}); };
      x = stretch_axis(x, static_cast<std::int64_t>(k) + 2, axis.spacing, with_zeros);
      phases *= axis.phases;
      conv.dilations->push_back(axis.dilation);
      (*conv.pads)[k] = axis.padding_for(axis.front);
      (*conv.pads)[axes.size() + k] = axis.padding_for(axis.back);
    }
    const auto w = filters_by_phase(b.term(node.input(1)), node->group, axes);
    const auto bias = b.term(node.input(2));
    // Where the result is padded afterwards, the Conv cannot add the bias.
    const bool adds_bias = bias && all_of(axes, [](const auto& axis) { return axis.back.known() >= 0; });
    TensorTerm y = b.term(conv, x, w, adds_bias ? repeat_each(bias, 0, phases) : TensorTerm());
    for (std::int64_t place = y.rank() - 1; place >= 2; --place) {
      const TransposedAxis& axis = nth(axes, place - 2);
      y = interleave_phases(y, place, axis.phases);
      const auto end = y.size(place) - axis.back;
      y = y.pad(place, {0}, {max(0 - axis.back, 0)}).slice(place, axis.front, end);
    }
    return adds_bias ? y : with_channel_bias(y, bias);
  }
};

}  // namespace opmap::rules
