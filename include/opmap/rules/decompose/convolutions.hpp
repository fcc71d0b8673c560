#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/sliding_windows.hpp"

namespace opmap::rules {

using TensorConvOps = JoinOps<TensorOps, ops::Conv>;

inline TensorTerm with_channel_bias(const TensorTerm& y, const TensorTerm& bias) {
  return bias ? y + with_trailing_axes(bias, y.rank() - 2) : y;
}

/// Applies filters to `columns`, whose elements are in the order [batch, channels, taps, windows].
inline TensorTerm filter_columns(const TensorTerm& columns, const TensorTerm& batch, const TensorTerm& w,
                                 std::int64_t groups, const Slides& slides) {
  TensorBuilder b = w.builder();
  const auto by_group = [&](const Operands& outer, const Operands& inner) {
    return groups == 1 ? joined(outer, inner) : joined(joined(outer, {groups}), inner);
  };
  const auto depth = w.extent(1);
  const Operands image = of_each(slides, &Slide::windows);
  const auto windows = b.product(image);
  const auto filters = w.reshape(by_group({}, {w.size(0) / groups, depth}));
  const Operands result = joined({batch, w.size(0)}, image);
  if (!b.has_quirk(Quirk::matmul_needs_batch) || never_zero(batch, batch.as_dim()) ||
      b.may_assume(Assumption::nonempty))
    return matmul(filters, columns.reshape(by_group({batch}, {depth, windows}))).reshape(result);
  // The filters would not broadcast over an empty batch, so the images go side by side.
  const auto side_by_side = columns.reshape({batch, depth * groups, windows}).transpose({1, 0, 2});
  const auto y = matmul(filters, side_by_side.reshape(by_group({}, {depth, batch * windows})));
  return y.reshape({w.size(0), batch, windows}).transpose({1, 0, 2}).reshape(result);
}

/// conv(x, w) = the same convolution of an image that is one row high
struct Conv1dAs2d {
  using emits = OpSet<ops::Conv, ops::Unsqueeze, ops::Squeeze>;
  static Replacement apply(Builder<emits>& b, Node<ops::Conv> conv) {
    if (conv.input(0).rank() != 3) return refuse("it has more than one spatial axis");
    const auto x = b.term(conv.input(0)).unsqueeze({2});
    const auto w = b.term(conv.input(1)).unsqueeze({2});
    return x.through(as_single_row(*conv), w, conv.input(2)).squeeze({2});
  }
};

/// conv(x, w, bias) = conv(x, w) + bias
struct ConvBiasAsAdd {
  using emits = OpSet<ops::Conv, ops::Unsqueeze, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Conv> conv) {
    if (!conv.input(2)) return refuse("it has no bias");
    const auto y = b.term(*conv, conv.input(0), conv.input(1));
    return y + with_trailing_axes(b.term(conv.input(2)), y.rank() - 2);
  }
};

/// conv(x, w) = conv(pad(x), w), without padding
struct ConvWithExplicitPad {
  using emits = TensorConvOps;
  static Replacement apply(Builder<emits>& b, Node<ops::Conv> conv) {
    const auto x = b.term(conv.input(0));
    const auto w = b.term(conv.input(1));
    const auto padded = padded_for(conv_slides(*conv, x, w), x, 0);
    if (padded == conv.input(0)) return refuse("it has no padding");
    const ops::Conv unpadded{.dilations = conv->dilations, .group = conv->group, .strides = conv->strides};
    return b.term(unpadded, padded, w, conv.input(2));
  }
};

/// conv(x, w) = concat(conv(x_g, w_g) for each group g), for up to 32 groups
struct ConvByGroups {
  using emits = TensorConvOps;
  static Replacement apply(Builder<emits>& b, Node<ops::Conv> conv) {
    constexpr std::int64_t most_groups = 32;
    if (conv->group == 1) return refuse("it has one group");
    if (conv->group > most_groups) return refuse("it has more than ", most_groups, " groups");
    ops::Conv single = *conv;
    single.group = 1;
    Terms<emits> parts;
    for (std::int64_t group = 0; group < conv->group; ++group) {
      const auto share = [&](std::size_t index, std::int64_t axis) {
        const auto whole = b.term(conv.input(index));
        if (!whole) return whole;
        const auto size = whole.size(axis) / conv->group;
        return whole.slice(axis, size * group, size * (group + 1));
      };
      parts.push_back(b.term(single, Values{share(0, 1), share(1, 0), share(2, 0)}));
    }
    return concat(1, parts);
  }
};

/// conv(x, w) = w times the matrix whose columns are the windows of x
struct ConvAsMatMul {
  using emits = TensorOps;
  static Replacement apply(Builder<emits>& b, Node<ops::Conv> conv) {
    const auto x = b.term(conv.input(0));
    const auto w = b.term(conv.input(1));
    const Slides slides = conv_slides(*conv, x, w);
    const bool has_one_tap = w.extent(2).known() == 1;
    const auto columns = has_one_tap ? combine_slices(ops::Add{}, x, slides, 0) : unfolded(x, tap_table(slides), 0);
    return with_channel_bias(filter_columns(columns, x.size(0), w, conv->group, slides), b.term(conv.input(2)));
  }
};

/// x w = conv(the rows of x as images of one pixel, w'), for a matrix w
struct MatMulAsConv {
  using emits = TensorConvOps;
  static Replacement apply(Builder<emits>& b, Node<ops::MatMul> node) {
    const auto x = b.term(node.input(0));
    const auto w = b.term(node.input(1));
    if (w.rank() != 2) return refuse("its second operand is no matrix");
    if (static_extent(w, {0, 1}).value_or(0) == 0) return refuse("its second operand may be empty");
    if (!is_float(x.dtype())) return refuse("Conv takes only floats");
    const std::int64_t last = x.rank() - 1;
    const auto pixels = x.reshape({x.extent(0, last), w.size(0), 1, 1});
    const auto y = pixels.through(ops::Conv{}, w.transpose({1, 0}).unsqueeze({2, 3}));
    return y.reshape(joined(x.sizes(0, last), w.sizes(1)));
  }
};

/// causal_conv(x, w, past) = conv(concat(past, x), w) per channel; the new state is the end of that line
struct CausalConvAsConv {
  using emits = JoinOps<TensorConvOps, ops::Swish>;
  static Replacement apply(Builder<emits>& b, Node<ops::CausalConvWithState> node) {
    const auto x = b.term(node.input(0));
    const auto w = b.term(node.input(1));
    const std::int64_t channels = w.dim(0).constant().value_or(0);
    if (channels == 0) return refuse("the number of channels is not a positive constant");
    const auto history = (w.size(2) - 1) * node->dilation;
    const auto line = node.input(3) ? concat(2, {b.term(node.input(3)), x}) : x.pad(2, {history}, {0});
    const std::int64_t spare = never_zero(x, x.dim(2)) ? 0 : 1;  // A Conv must have a window.
    const ops::Conv conv{.dilations = Ints{node->dilation}, .group = channels, .pads = Ints{0, spare}};
    auto y = line.through(conv, w, node.input(2));
    if (spare != 0) y = y.slice(2, 0, -1);
    if (node->activation != "none") y = y.through(ops::Swish{});
    return results_of(node, {y, line.slice(2, x.size(2))});
  }
};

/// col2im(x) = for each pixel, the sum of the taps that fall on it
struct Col2ImAsGather {
  using emits = TensorOps;
  static Replacement apply(Builder<emits>& b, Node<ops::Col2Im> node) {
    const auto axes = node.input(1).dim(0).constant();
    if (!axes) return refuse("the number of spatial axes is unknown");
    Operands image;
    Operands block;
    for (std::int64_t axis = 0; axis < *axes; ++axis) {
      image.emplace_back(b.term(node.input(1)).gather(0, axis));
      block.emplace_back(b.term(node.input(2)).gather(0, axis));
    }
    TapTable table;  // It tells the window whose tap falls on a pixel.
    for (const Slide& s : slides_over(b, image, window_spec(*node, block))) {
      const auto taps = (s.before - (b.count_to(s.kernel) * s.dilation)).unsqueeze({1});
      const auto start = taps + b.count_to(s.image);
      const auto window = start / s.stride;
      const auto exists = equal(window * s.stride, start) & within(window, 0, s.windows);
      table.extend(window, exists, s.windows, 1);
    }
    const auto x = b.term(node.input(0)).widened();
    const auto taps = b.product(block);
    const auto channels = x.size(1) / taps;
    const auto index = table.index + (b.count_to(taps) * x.size(2)).unsqueeze({1});
    const auto y = gather_or(x.reshape({x.size(0), channels, taps * x.size(2)}), 2, index, table.inside, 0).sum({2});
    return y.reshape(joined({x.size(0), channels}, image)).to(node.input(0).dtype());
  }
};

}  // namespace opmap::rules
