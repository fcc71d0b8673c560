#pragma once

// Ops that rescale their input and keep its shape, quantization included.

#include "opmap/ops/detail/infer/support.hpp"

namespace opmap::detail::shape_rules {

template <
    OneOf<ops::Softmax, ops::LogSoftmax, ops::Hardmax, ops::LogCumSumExp, ops::LpNormalization, ops::RMSNormalization>
        Op>
void infer(const Op& op, Inference& node) {
  keep_shape(node, op.axis);
}

inline void infer(const ops::LayerNormalization& op, Inference& node) {
  node.output(1).dtype = node.output(2).dtype = op.stash_type;
  const Shape& shape = node.shape(0);
  const std::size_t axis = axis_in(op.axis, shape.size());
  node.output(0).shape = shape;
  node.output(1).shape = node.output(2).shape = joined(part(shape, 0, axis), Dims(shape.size() - axis, 1));
}

/// Every input after the first has a value for each channel.
inline void infer_per_channel(Inference& node) {
  Shape shape = shape_of_least_rank(node, 0, 1);
  for (std::size_t k = 1; k < node.input_count() && shape.size() > 1; ++k) {
    const std::optional<Shape>& values = node.input(k).shape;
    if (!values || values->size() != 1) continue;
    shape[1] = node.require_equal(shape[1], (*values)[0], "the numbers of channels and of values for them");
  }
  node.output().shape = std::move(shape);
}

inline void infer(const ops::BatchNormalization&, Inference& node) {
  node.output(1).shape = node.input(3).shape;
  node.output(2).shape = node.input(4).shape;
  infer_per_channel(node);
}

inline void infer(const ops::InstanceNormalization&, Inference& node) {
  shape_of_least_rank(node, 0, 2);
  infer_per_channel(node);
}

inline void infer(const ops::GroupNormalization& op, Inference& node) {
  const std::int64_t groups = bounded("num_groups", op.num_groups, 1);
  divided(shape_of_least_rank(node, 0, 2)[1], groups, "the channel count");
  keep_shape(node);
}

inline void infer(const ops::LRN& op, Inference& node) {
  bounded("size", op.size, 1);
  node.output().shape = shape_of_least_rank(node, 0, 2);
}

inline void infer(const ops::MeanVarianceNormalization&, Inference& node) { keep_shape(node); }

inline void normalize(ops::MeanVarianceNormalization& op, Normalization& node) {
  op.axes = as_ints(axes_in(op.axes, node.shape(0).size(), Repeats::dropped));
}

/// With a single scale, the axis is ignored and may be anything.
inline bool uses_axis(const InputTypes& node) { return provably_differ(product(node.shape(1)), 1); }

inline void infer_quantization(Inference& node, std::int64_t axis, std::int64_t block_size) {
  keep_shape(node);
  bounded("block_size", block_size, 0);
  if (!uses_axis(node)) return;
  const Dim& size = node.shape(0)[axis_in(axis, node.shape(0).size())];
  if (block_size == 0)
    node.require_equal(size, product(node.shape(1)), "the size of the axis and the number of scales");
}

inline void infer(const ops::QuantizeLinear& op, Inference& node) {
  if (!node.has_input(2)) node.output().dtype = u8;
  if (op.output_dtype != DType::unknown) node.output().dtype = op.output_dtype;
  infer_quantization(node, op.axis, op.block_size);
}

inline void infer(const ops::DequantizeLinear& op, Inference& node) {
  node.output().dtype = op.output_dtype != DType::unknown ? op.output_dtype : node.input(1).dtype;
  infer_quantization(node, op.axis, op.block_size);
}

template <OneOf<ops::QuantizeLinear, ops::DequantizeLinear> Op>
void normalize(Op& op, Normalization& node) {
  if (uses_axis(node)) normalize_axis(op.axis, node.shape(0).size());
}

inline void infer(const ops::DynamicQuantizeLinear&, Inference& node) {
  node.output(1).shape = node.output(2).shape = Shape();
  keep_shape(node);
}

}  // namespace opmap::detail::shape_rules
