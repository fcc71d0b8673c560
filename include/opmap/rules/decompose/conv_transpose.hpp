#pragma once

#include <algorithm>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/convolutions.hpp"

namespace opmap {
namespace rules::formula {

/// One axis of a ConvTranspose. Where the stride divides the kernel, each of the `stride` phases of the result is a
/// Conv of the input itself. Elsewhere zeros go between the input's elements: zero weights would spread its NaNs.
struct TransposedAxis {
  std::int64_t phases = 1;
  std::int64_t spacing = 1;
  std::int64_t taps = 1;  ///< Of one phase.
  std::int64_t dilation = 1;
  Term front{};  ///< What to cut from the whole convolution.
  Term back{};   ///< Negative where the result is longer.
};

inline TransposedAxis transposed_axis(const ops::ConvTranspose& op, const Term& x, const Ints& kernel, std::size_t k) {
  Formula& f = x.algebra();
  const std::int64_t stride = on_axis(op.strides, k, 1);
  const std::int64_t growth = on_axis(op.output_padding, k, 0);
  TransposedAxis axis{.dilation = on_axis(op.dilations, k, 1)};
  (axis.dilation == 1 && kernel[k] % stride == 0 ? axis.phases : axis.spacing) = stride;
  axis.taps = kernel[k] / axis.phases;

  const std::int64_t overlap = ((kernel[k] - 1) * axis.dilation) + 1 + growth - stride;
  Term total = f.integer(on_axis(op.pads, k, 0) + on_axis(op.pads, kernel.size() + k, 0));
  axis.front = f.integer(on_axis(op.pads, k, 0));
  const bool is_sized = op.output_shape && !op.output_shape->empty();
  if (is_sized) {
    const std::int64_t wanted = (*op.output_shape)[op.output_shape->size() - kernel.size() + k];
    total = (x.size(static_cast<std::int64_t>(k) + 2) * stride) + (overlap - wanted);
  } else if (op.auto_pad.starts_with("SAME")) {
    if (overlap < 0) throw_unsupported("runtimes disagree on the size where the windows leave gaps");
    total = f.integer(overlap);
  }
  if (is_sized || op.auto_pad.starts_with("SAME"))
    axis.front = (at_least(total, 0) + (op.auto_pad == "SAME_UPPER" ? 0 : 1)) / 2;
  axis.back = total - axis.front + (axis.spacing - 1 - growth);
  return axis;
}

/// [channels, filters of a group, kernel...] as the flipped [filters * phases, channels of a group, taps...]
inline Term filters_by_phase(Term w, std::int64_t groups, const std::vector<TransposedAxis>& axes) {
  Formula& f = w.algebra();
  Amounts split{groups, w.size(0) / groups, w.size(1)};
  Amounts taps;
  Ints order{0, 2};
  Term filters = w.size(1) * groups;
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
    if (w.dim(axis) != 1) w = w.gather(axis, w.size(axis) - 1 - f.count_to(w.size(axis)));
  }
  return w.transpose(order).reshape(joined({filters, split[1]}, taps));
}

/// Moves the innermost `phases` of the channels between the elements of an axis.
inline Term interleave_phases(const Term& y, std::int64_t axis, std::int64_t phases) {
  if (phases == 1) return y;
  Formula& f = y.algebra();
  Amounts sizes = y.sizes();
  sizes[1] = sizes[1] / phases;
  sizes[static_cast<std::size_t>(axis)] = y.size(axis) * phases;
  const Amounts split{sizes[0] * sizes[1], phases, product_of(f, y.sizes(2, axis + 1)),
                      product_of(f, y.sizes(axis + 1))};
  return y.reshape(split).transpose({0, 2, 1, 3}).reshape(sizes);
}

}  // namespace rules::formula

namespace rules {

/// conv_transpose(x, w) = conv(x with zeros between its elements, w flipped); or, where the stride divides the kernel,
/// one smaller convolution for each phase of the result, interleaved
struct ConvTransposeAsConv {
  using emits = formula::Emits<ops::Conv>;
  static Replacement apply(Builder<emits>& b, Node<ops::ConvTranspose> node) {
    using namespace formula;
    const Ints kernel = node->kernel_shape.value_or(Ints());
    if (kernel.empty()) return refuse("the kernel's shape is not static");
    Formula f(b);
    Term x = f.of(node.input(0));
    std::vector<TransposedAxis> axes;
    for (std::size_t k = 0; k < kernel.size(); ++k) axes.push_back(transposed_axis(*node, x, kernel, k));

    ops::Conv conv{.dilations = Ints(), .group = node->group, .pads = Ints(2 * axes.size())};
    for (std::size_t k = 0; k < axes.size(); ++k) {
      TransposedAxis& axis = axes[k];
      x = stretch(x, static_cast<std::int64_t>(k) + 2, axis.spacing,
                  [&](const Term& spaced) { return spaced.pad(1, {0}, {axis.spacing - 1}); });
      // Padding less saves cutting the result.
      const auto padding = [&](Term& cut) {
        const std::int64_t whole = (axis.taps - 1) * axis.dilation;
        const std::int64_t saved = axis.phases == 1 ? std::min(cut.known().value_or(0), whole) : 0;
        cut = cut - saved;
        return whole - saved;
      };
      conv.dilations->push_back(axis.dilation);
      (*conv.pads)[k] = padding(axis.front);
      (*conv.pads)[axes.size() + k] = padding(axis.back);
    }
    Values inputs{x, filters_by_phase(f.of(node.input(1)), node->group, axes)};
    // Where the result is padded afterwards, the Conv cannot add the bias.
    Term bias = f.of(node.input(2));
    std::int64_t phases = 1;
    for (const TransposedAxis& axis : axes) phases *= axis.phases;
    if (bias && all_of(axes, [](const auto& axis) { return axis.back.known() >= 0; }))
      inputs.push_back(repeat_each(std::exchange(bias, {}), 0, phases));
    Term y = f(conv, inputs);
    for (std::int64_t place = y.rank() - 1; place >= 2; --place) {
      const TransposedAxis& axis = axes[static_cast<std::size_t>(place - 2)];
      y = interleave_phases(y, place, axis.phases);
      const Term end = y.size(place) - axis.back;
      y = y.pad(place, {0}, {at_least(0 - axis.back, 0)}).slice(place, axis.front, end);
    }
    return with_channel_bias(y, bias);
  }
};

}  // namespace rules
}  // namespace opmap
