#pragma once

// ONNX Runtime's fastest convolutions read images whose channels lie in blocks (NCHWc). Its optimizer keeps that layout
// through convolutions, pools, batch normalizations, sums of two images and a few activations. It reorders the image
// around any other node. These rules bring nodes into those forms. They are tuned on 1.26 and 1.32.

#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/convolutions.hpp"
#include "opmap/rules/simplify/affine_step.hpp"
#include "opmap/targets/onnx_runtime/rules.hpp"

namespace opmap::microsoft {

/// A block has 16 channels with AVX-512, and 8 with AVX2. The rules make a list of all channels, so those are bounded.
inline bool fills_blocks(std::int64_t channels) { return channels > 0 && channels <= 16384 && channels % 16 == 0; }

/// The plain kernel first copies each window. That costs more than reordering does, unless many filters share the copy.
inline bool is_faster_in_blocks(Node<ops::Conv> conv, std::int64_t added_channels = 0) {
  constexpr std::int64_t most_filters = 256, smallest_filter_bank = 64;
  const Value w = conv.input(1);
  const std::int64_t filters = static_size(w, 0), depth = static_size(w, 1) + added_channels, taps = static_size(w, 2);
  if (taps == 1) return false;
  if (conv->group != 1) return conv->group == filters && depth == 1 && fills_blocks(filters);
  if (depth == 1) return taps >= smallest_filter_bank && filters >= smallest_filter_bank;
  return fills_blocks(depth) && fills_blocks(filters) && filters <= most_filters && filters <= 2 * depth;
}

/// Whether it has the shape of a nearby convolution's result, which has pixels and lies in blocks.
inline bool follows_convolution(Value image, int steps = 4) {
  if (comes_from<ops::Conv, FusedConv>(image)) return true;
  if (steps == 0 || !comes_from<ops::Add, ops::Relu, ops::Tanh, ops::Sigmoid>(image)) return false;
  return any_of(image.producer()->inputs(),
                [&](Value x) { return same_shape(x, image) && follows_convolution(x, steps - 1); });
}

/// The blocked image of one row from which x is squeezed. It is omitted for any other x.
inline Value row_image_of(Value x) {
  if (!comes_from<ops::Squeeze>(x) || x.dtype() != f32 || x.rank() != 3) return none;
  const Value image = x.producer()->input(0);
  const bool is_row = image.rank() == 4 && has_sizes(image, {x.dim(0), x.dim(1), 1, x.dim(2)});
  return is_row && fills_blocks(x.dim(1).constant().value_or(0)) && follows_convolution(image) ? image : none;
}

inline constexpr auto squeezed_row =
    where(var<"x">, "it is squeezed from a convolution", [](Value x) { return static_cast<bool>(row_image_of(x)); });

/// The weights with which a convolution by channels changes nothing.
inline Tensor unit_filters(std::int64_t channels) {
  return Tensor::of(f32, {channels, 1, 1, 1}, std::vector<double>(static_cast<std::size_t>(channels), 1));
}

/// conv(x, w) = conv(x and w with further channels of zeros), where a few fill the last block, as for the bins of a
/// spectrum
struct FillLastBlock {
  static constexpr auto pattern = is<ops::Conv, "conv">(var<"x">, constant<"w">);
  using emits = OpSet<ops::Conv, ops::Pad, ops::Reshape, ops::Concat>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    // Blocks save a third on a short signal and nothing on a long one, so the zeros must be a small share.
    constexpr std::int64_t fewest_channels = 128;
    const Node<ops::Conv> conv = get<"conv">(match);
    const auto x = b.term(get<"x">(match)), w = b.term(get<"w">(match));
    if (w.rank() != 3 || w.dtype() != f32 || conv->group != 1 || conv->auto_pad != "NOTSET")
      return refuse("it is no dense convolution along one axis in f32");
    const std::int64_t channels = static_size(w, 1), missing = (16 - (channels % 16)) % 16;
    if (channels < fewest_channels || missing == 0 || !is_faster_in_blocks(conv, missing))
      return refuse("further channels would not make it faster");
    return b(*conv, x.pad(1, {0}, {missing}), w.pad(1, {0}, {missing}), conv.input(2));
  }
};

/// conv(x, w) = squeeze(the same convolution of an image that is one row high), where blocks make that faster
struct ConvOnRowImage {
  static constexpr auto pattern = is<ops::Conv, "conv">(var<"x">, constant<"w">);
  using emits = rules::Conv1dAs2d::emits;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Node<ops::Conv> conv = get<"conv">(match);
    if (conv.input(1).rank() != 3 || conv.input(1).dtype() != f32) return refuse("it is not along one axis in f32");
    if (conv->auto_pad != "NOTSET" || !is_faster_in_blocks(conv)) return refuse("blocks would not make it faster");
    return rules::Conv1dAs2d::apply(b, conv);
  }
};

/// activation(squeeze(image)) = squeeze(activation(image)). What only a convolution applies in blocks gets one that
/// changes nothing.
struct ActivateRowImage {
  static constexpr auto pattern = named<"y">(activation_of(squeezed_row));
  using emits = AnyOp;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode activation = *get<"y">(match).producer();
    const Value x = get<"x">(match);
    Values inputs = activation.inputs();
    inputs[0] = row_image_of(x);
    const bool ends_conv = comes_from<ops::Conv>(inputs[0]) && inputs[0].use_count() == 1 && x.use_count() == 1;
    if (!ends_conv && !is_any<ops::Relu, ops::Tanh, ops::Sigmoid>(activation))
      inputs[0] = b(ops::Conv{.group = static_size(x, 1)}, inputs[0], unit_filters(static_size(x, 1)));
    return b.term(b.like(activation, inputs)[0]).squeeze({2});
  }
};

/// squeeze(image) + z = squeeze(image + z as an image). A convolution that changes nothing brings z into blocks.
struct AddToRowImage {
  static constexpr auto pattern = is<ops::Add>(squeezed_row, var<"z">);
  using emits = OpSet<ops::Add, ops::Conv, ops::Squeeze, ops::Unsqueeze>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value x = get<"x">(match), z = get<"z">(match);
    if (z.is_constant() || !same_shape(x, z)) return refuse("it is no sum of two images of one shape");
    const std::int64_t channels = static_size(x, 1);
    Value other = row_image_of(z);
    if (!other) other = b.term(z).unsqueeze({2}).through(ops::Conv{.group = channels}, unit_filters(channels));
    return (b.term(row_image_of(x)) + other).squeeze({2});
  }
};

/// x k + c = batch_norm(x, k, c) with mean 0 and variance 1, ahead of a convolution or a global pool
struct AffineAsBatchNorm {
  static constexpr auto pattern =
      named<"y">(is<ops::Add>(either(is<ops::Mul>(var<"x">, constant<"k">), var<"x">), constant<"c">));
  using emits = OpSet<ops::BatchNormalization>;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value x = get<"x">(match), y = get<"y">(match), k = get<"k">(match);
    const auto reads_blocks = [&](const AnyNode& user) {
      return is_any<ops::Conv, ops::GlobalAveragePool>(user) && user.input(0) == y;
    };
    if (!any_of(y.users(), reads_blocks) || y.dtype() != f32 || y.rank() != 4 || !same_shape(x, y))
      return refuse("it is no image in f32 ahead of a convolution or a global pool");
    const std::int64_t channels = static_size(x, 1);
    if (!fills_blocks(channels)) return refuse("its channels do not fill blocks");
    if (k && !is_finite_constant(k)) return refuse("the factor is not finite");
    const auto count = static_cast<std::size_t>(channels);
    const auto all = [&](double number) { return Tensor::of(f32, {channels}, std::vector<double>(count, number)); };
    const auto listed = [&](Value v) { return Tensor::of(f32, {channels}, rules::algebra::per_channel(v, -3, count)); };
    return b(ops::BatchNormalization{.epsilon = 0}, x, k ? listed(k) : all(1), listed(get<"c">(match)), all(0), all(1));
  }
};

}  // namespace opmap::microsoft
