#pragma once

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/sliding_windows.hpp"

namespace opmap {
namespace rules::formula {

inline Term with_channel_bias(const Term& y, const Term& bias) {
  return bias ? y + with_trailing_axes(bias, y.rank() - 2) : y;
}

/// Applies filters to `columns`, whose elements are in the order [batch, channels, taps, windows].
inline Term filter_columns(const Term& columns, const Term& batch, const Term& w, std::int64_t groups,
                           const Slides& slides) {
  Formula& f = w.algebra();
  const Term depth = product_of(f, w.sizes(1));
  const Amounts image = each(slides, &Slide::windows);
  const Term windows = product_of(f, image);
  const Term filters = groups == 1 ? w.reshape({w.size(0), depth}) : w.reshape({groups, w.size(0) / groups, depth});
  const Amounts result = joined({batch, w.size(0)}, image);
  const auto by_group = [&](const Amounts& outer, const Amounts& inner) {
    return groups == 1 ? joined(outer, inner) : joined(joined(outer, {groups}), inner);
  };
  if (!f.has_quirk(Quirk::matmul_needs_batch) || never_zero(batch, batch.as_dim()) ||
      f.may_assume(Assumption::nonempty))
    return matmul(filters, columns.reshape(by_group({batch}, {depth, windows}))).reshape(result);
  // ONNX Runtime 1.26 fails to broadcast the filters over no image, so the images go side by side.
  const Term side_by_side = columns.reshape({batch, depth * groups, windows}).transpose({1, 0, 2});
  const Term y = matmul(filters, side_by_side.reshape(by_group({}, {depth, batch * windows})));
  return y.reshape({w.size(0), batch, windows}).transpose({1, 0, 2}).reshape(result);
}

}  // namespace rules::formula

namespace rules {

/// conv(x, w) = the same convolution of an image that is one row high
struct Conv1dAs2d {
  using emits = OpSet<ops::Conv, ops::Unsqueeze, ops::Squeeze>;
  static Replacement apply(Builder<emits>& b, Node<ops::Conv> conv) {
    if (conv.input(0).rank() != 3) return refuse("it has more than one spatial axis");
    Values inputs = conv.inputs();
    for (const std::size_t k : {0U, 1U}) inputs[k] = b(ops::Unsqueeze{}, inputs[k], Ints{2});
    return b(ops::Squeeze{}, b(formula::as_single_row(*conv), inputs), Ints{2});
  }
};

/// conv(x, w, bias) = conv(x, w) + bias
struct ConvBiasAsAdd {
  using emits = OpSet<ops::Conv, ops::Unsqueeze, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::Conv> conv) {
    if (!conv.input(2)) return refuse("it has no bias");
    const Value y = b(*conv, conv.input(0), conv.input(1));
    return b(ops::Add{}, y, b(ops::Unsqueeze{}, conv.input(2), axis_range(1, y.rank() - 1)));
  }
};

/// conv(x, w) = conv(pad(x), w), without padding
struct ConvWithExplicitPad {
  using emits = formula::Emits<ops::Conv>;
  static Replacement apply(Builder<emits>& b, Node<ops::Conv> conv) {
    using namespace formula;
    Formula f(b);
    const Term x = f.of(conv.input(0));
    Values inputs = conv.inputs();
    inputs[0] = padded_for(slides_over(f, x.sizes(2), window_spec(*conv, f.of(inputs[1]).sizes(2))), x, 0);
    if (inputs[0] == x) return refuse("it has no padding");
    return f(ops::Conv{.dilations = conv->dilations, .group = conv->group, .strides = conv->strides}, inputs);
  }
};

/// conv(x, w) = concat(conv(x_g, w_g) for each group g), for up to 32 groups
struct ConvByGroups {
  using emits = formula::Emits<ops::Conv>;
  static Replacement apply(Builder<emits>& b, Node<ops::Conv> conv) {
    using namespace formula;
    constexpr std::int64_t most_groups = 32;
    if (conv->group == 1) return refuse("it has one group");
    if (conv->group > most_groups) return refuse("it has more than ", most_groups, " groups");
    Formula f(b);
    ops::Conv single = *conv;
    single.group = 1;
    Terms parts;
    for (std::int64_t group = 0; group < conv->group; ++group) {
      Values inputs;
      for (const Value input : conv.inputs()) {
        if (!input) continue;
        const std::int64_t axis = inputs.empty() ? 1 : 0;
        const Term share = f.of(input).size(axis) / conv->group;
        inputs.push_back(f.of(input).slice(axis, share * group, share * (group + 1)));
      }
      parts.push_back(f(single, inputs));
    }
    return concat(1, parts);
  }
};

/// conv(x, w) = w times the matrix whose columns are the windows of x
struct ConvAsMatMul {
  using emits = formula::Emits<>;
  static Replacement apply(Builder<emits>& b, Node<ops::Conv> conv) {
    using namespace formula;
    Formula f(b);
    const Term x = f.of(conv.input(0));
    const Term w = f.of(conv.input(1));
    const Slides slides = slides_over(f, x.sizes(2), window_spec(*conv, w.sizes(2)));
    const Term columns = product_of(f, w.sizes(2)).known() == 1 ? combine_slices(x, slides, 0, nullptr)
                                                                : unfolded(x, tap_table(slides), 0);
    return with_channel_bias(filter_columns(columns, x.size(0), w, conv->group, slides), f.of(conv.input(2)));
  }
};

/// x w = conv(the rows of x as images of one pixel, w'), for a matrix w
struct MatMulAsConv {
  using emits = formula::Emits<ops::Conv>;
  static Replacement apply(Builder<emits>& b, Node<ops::MatMul> node) {
    using namespace formula;
    if (node.input(1).rank() != 2) return refuse("its second operand is no matrix");
    const auto sizes = static_sizes(node.input(1).shape());
    if (!sizes || element_count(*sizes) == 0) return refuse("its second operand may be empty");
    if (!is_float(node.input(0).dtype())) return refuse("Conv takes only floats");
    Formula f(b);
    const Term x = f.of(node.input(0));
    const Amounts rows = x.sizes(0, x.rank() - 1);
    const Term pixels = x.reshape({product_of(f, rows), (*sizes)[0], 1, 1});
    const Term y = f(ops::Conv{}, pixels, f.of(node.input(1)).transpose({1, 0}).unsqueeze({2, 3}));
    return y.reshape(joined(rows, {(*sizes)[1]}));
  }
};

/// causal_conv(x, w, past) = conv(concat(past, x), w) by channel; the new state is the end of that line
struct CausalConvAsConv {
  using emits = formula::Emits<ops::Conv, ops::Swish>;
  static Replacement apply(Builder<emits>& b, Node<ops::CausalConvWithState> node) {
    using namespace formula;
    Formula f(b);
    const Term x = f.of(node.input(0));
    const Term w = f.of(node.input(1));
    const std::int64_t channels = w.dim(0).constant().value_or(0);
    if (channels == 0) return refuse("the number of channels is not a positive constant");
    const Term history = (w.size(2) - 1) * node->dilation;
    const Term line = node.input(3) ? concat(2, {f.of(node.input(3)), x}) : x.pad(2, {history}, {0});
    // A Conv must have a window.
    const std::int64_t spare = never_zero(x, x.dim(2)) ? 0 : 1;
    Values inputs{line, w};
    if (node.input(2)) inputs.push_back(node.input(2));
    Term y = f(ops::Conv{.dilations = Ints{node->dilation}, .group = channels, .pads = Ints{0, spare}}, inputs);
    if (spare != 0) y = y.slice(2, 0, -1);
    return results_of(node, {node->activation == "none" ? y : f(ops::Swish{}, y), line.slice(2, x.size(2), axis_end)});
  }
};

/// col2im(x) = for each pixel, the sum of the taps that fall on it
struct Col2ImAsGather {
  using emits = formula::Emits<>;
  static Replacement apply(Builder<emits>& b, Node<ops::Col2Im> node) {
    using namespace formula;
    Formula f(b);
    const auto axes = node.input(1).dim(0).constant();
    if (!axes) return refuse("the number of spatial axes is unknown");
    Amounts image;
    Amounts block;
    for (std::int64_t axis = 0; axis < *axes; ++axis) {
      image.emplace_back(f.of(node.input(1)).gather(0, axis));
      block.emplace_back(f.of(node.input(2)).gather(0, axis));
    }
    TapTable table;  // of the window whose tap falls on a pixel
    for (const Slide& s : slides_over(f, image, window_spec(*node, block))) {
      const Term taps = (s.before - (f.count_to(s.kernel) * s.dilation)).unsqueeze({1});
      const Term start = taps + f.count_to(s.image);
      const Term window = start / s.stride;
      table.extend(window, both(equals(window * s.stride, start), within(window, f.integer(0), s.windows)), s.windows,
                   1);
    }
    const Term x = f.of(node.input(0)).widened();
    const Term taps = product_of(f, block);
    const Term channels = x.size(1) / taps;
    const Term index = table.index + (f.count_to(taps) * x.size(2)).unsqueeze({1});
    const Term y = gather_or(x.reshape({x.size(0), channels, taps * x.size(2)}), 2, index, table.inside, 0).sum({2});
    return y.reshape(joined({x.size(0), channels}, image)).to(node.input(0).dtype());
  }
};

}  // namespace rules
}  // namespace opmap
