#pragma once

#include "opmap/ops/detail/infer/window.hpp"

namespace opmap::detail::shape_rules {

template <class Op>
concept Convolution = OneOf<Op, ops::Conv, ops::ConvInteger, ops::QLinearConv, ops::DeformConv>;

template <class Op>
inline constexpr std::size_t weights_at = OneOf<Op, ops::QLinearConv> ? 3 : 1;
template <class Op>
inline constexpr std::size_t bias_at = OneOf<Op, ops::QLinearConv>  ? 8
                                       : OneOf<Op, ops::DeformConv> ? 3
                                                                    : 2;

/// The shapes of a convolution's input and weights. Either tells the rank of both.
struct Filtering {
  Shape x;
  Shape w;
  Dims image;
  Dims kernel;

  Filtering(const InputTypes& node, std::size_t weights, const std::optional<Ints>& kernel_shape) {
    const std::size_t rank = shape_of_least_rank(node, node.input(0).shape ? 0 : weights, 3).size();
    x = shape_of_rank(node, 0, rank);
    w = shape_of_rank(node, weights, rank);
    image = part(x, 2);
    kernel = part(w, 2);
    for (const Dim& size : kernel) bounded("a size of the kernel", size.constant().value_or(1), 1);
    if (!kernel_shape || kernel_shape->empty()) return;
    const Ints given = per_axis("kernel_shape", kernel_shape, kernel.size(), 1);
    for (std::size_t axis = 0; axis < given.size(); ++axis) {
      if (provably_differ(kernel[axis], given[axis])) {
        throw_invalid("kernel_shape must match the weights ", w, ", but is ", given);
      }
      kernel[axis] = given[axis];
    }
  }
};

inline Dim with_bias(Inference& node, std::optional<std::size_t> bias, const Dim& channels) {
  if (!bias || !node.has_input(*bias) || !node.input(*bias).shape) return channels;
  return node.require_equal(channels, product(node.shape(*bias)), "the numbers of output channels and of biases");
}

inline void infer_convolution(Inference& node, const Filtering& f, const Window& window, std::int64_t group,
                              std::optional<std::size_t> bias) {
  node.require_equal(f.x[1], f.w[1] * bounded("group", group, 1), "the input's channels and the weights' times group");
  divided(f.w[0], group, "the number of filters");
  Shape shape{f.x[0], with_bias(node, bias, f.w[0])};
  for (std::size_t axis = 0; axis < f.image.size(); ++axis) {
    node.require_at_least(f.kernel[axis], 1, "a size of the kernel");
    shape.push_back(window.count(axis, f.image[axis], f.kernel[axis]));
    node.require_at_least(shape.back(), 1, "the number of places where the kernel fits in the padded input");
  }
  node.output().shape = std::move(shape);
}

template <Convolution Op>
void infer(const Op& op, Inference& node) {
  const Filtering f(node, weights_at<Op>, op.kernel_shape);
  const auto bias = OneOf<Op, ops::ConvInteger> ? std::nullopt : std::optional(bias_at<Op>);
  infer_convolution(node, f, window_of(op, f.image.size()), op.group, bias);
}

template <Convolution Op>
void normalize(Op& op, Normalization& node) {
  const Filtering f(node, weights_at<Op>, op.kernel_shape);
  const Window window = window_of(op, f.image.size());
  op.kernel_shape = static_sizes(f.kernel);
  spell_out(op, window, explicit_pads(window, f.image, f.kernel));
}

inline void infer(const ops::ConvTranspose& op, Inference& node) {
  const Filtering f(node, 1, op.kernel_shape);
  const std::size_t axes = f.image.size();
  const Window window = window_of(op, axes);
  const Ints growth = per_axis("output_padding", op.output_padding, axes, 0);
  node.require_equal(f.x[1], f.w[0], "the channels of the input and of the weights");
  divided(f.w[0], bounded("group", op.group, 1), "the channel count");
  Shape shape{f.x[0], with_bias(node, 2, f.w[1] * op.group)};
  const Ints wanted = op.output_shape.value_or(Ints());
  if (!wanted.empty() && wanted.size() != axes + 2) require_count("output_shape", wanted.size(), axes);
  for (std::size_t axis = 0; axis < axes; ++axis) {
    Dim size = window.covered(axis, f.image[axis], f.kernel[axis]) + growth[axis];
    if (window.pads_to_same()) {
      // Where the windows cover less, the specification grows the result and ONNX Runtime does not.
      // ONNX's inference adds output_padding on top, and so its checker rejects a file that states the true size.
      const Dim same = f.image[axis] * window.strides[axis];
      size = growth[axis] == 0 && provably_at_most(same, size) ? same : Dim::unknown();
    }
    shape.push_back(wanted.empty() ? size : wanted[wanted.size() - axes + axis]);
  }
  node.output().shape = as_sizes(node, std::move(shape));
}

/// The pads that give an `output_shape` which is smaller than the input. ONNX's inference takes such a one for a rank.
inline std::optional<Ints> pads_that_shrink(const ops::ConvTranspose& op, const Window& window, const Shape& image) {
  const std::optional<Ints> sizes = static_sizes(image);
  const std::size_t axes = image.size();
  if (!sizes || !op.kernel_shape || !op.output_shape || op.output_shape->size() != axes) return std::nullopt;
  Ints pads(2 * axes);
  bool shrinks = false;
  for (std::size_t k = 0; k < axes; ++k) {
    const Dim covered = ((image[k] - 1) * window.strides[k]) + window.extent(k, (*op.kernel_shape)[k]);
    const std::int64_t total = (covered + (*op.output_padding)[k] - (*op.output_shape)[k]).constant().value_or(-1);
    if (total < 0) return std::nullopt;
    pads[k] = op.auto_pad == "SAME_UPPER" ? total / 2 : total - (total / 2);
    pads[axes + k] = total - pads[k];
    shrinks = shrinks || (*op.output_shape)[k] < (*sizes)[k];
  }
  return shrinks ? std::optional(pads) : std::nullopt;
}

inline void normalize(ops::ConvTranspose& op, Normalization& node) {
  const Filtering f(node, 1, op.kernel_shape);
  const Window window = window_of(op, f.image.size());
  op.kernel_shape = static_sizes(f.kernel);
  op.output_padding = per_axis("output_padding", op.output_padding, f.image.size(), 0);
  if (const std::optional<Ints> pads = pads_that_shrink(op, window, f.image)) {
    op.output_shape.reset();
    return spell_out(op, window, pads);
  }
  const bool pads_are_fixed = !op.output_shape && !window.pads_to_same();
  spell_out(op, window, pads_are_fixed ? explicit_pads(window, f.image, f.kernel) : std::nullopt);
}

inline void infer(const ops::CausalConvWithState& op, Inference& node) {
  require_choice("activation", op.activation, {"none", "silu", "swish"});
  const Shape x = shape_of_rank(node, 0, 3);
  const Shape w = shape_of_rank(node, 1, 3);
  const Dim channels =
      with_bias(node, 2, node.require_equal(x[1], w[0], "the channels of the input and of the weights"));
  node.output(0).shape = Shape{x[0], channels, x[2]};
  node.output(1).shape = as_sizes(node, {x[0], channels, (w[2] - 1) * bounded("dilation", op.dilation, 1)});
}

inline void infer(const ops::Col2Im& op, Inference& node) {
  const Shape x = shape_of_rank(node, 0, 3);
  const std::optional<Dims> image = listed(node, 1);
  if (!image) return;
  window_of(op, image->size());
  const Dim block = product(as_sizes(node, listed(node, 2, image->size())));
  node.require_at_least(block, 1, "the size of a block");
  node.output().shape = joined({x[0], divided(x[1], block, "the number of rows")}, as_sizes(node, *image));
}

}  // namespace opmap::detail::shape_rules
