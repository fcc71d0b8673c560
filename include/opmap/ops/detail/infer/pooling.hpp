#pragma once

#include "opmap/ops/detail/infer/window.hpp"

namespace opmap::detail::shape_rules {

template <class Op>
concept Pool = OneOf<Op, ops::MaxPool, ops::AveragePool, ops::LpPool>;

/// Follows the runtimes where they differ from the written formulas.
inline Dim pooled_size(const Symbols& symbols, const Window& window, std::size_t axis, const Dim& size,
                       const Dim& kernel) {
  Dim whole = window.count(axis, size, kernel);
  // ONNX Runtime leaves dilations out when it works out the padding, and so gives fewer windows.
  if (window.pads_to_same()) return window.dilations[axis] == 1 ? whole : Dim::unknown();
  const std::int64_t stride = window.strides[axis];
  const Dim slack = window.slack(axis, size, kernel);
  if (!window.ceil_mode) {
    // A window that overhangs the padded image by less than a stride still counts.
    if (symbols.at_most(0, slack)) return whole;
    return larger(symbols, whole, smaller(symbols, larger(symbols, slack + stride, 0), 1));
  }
  // A last window that would start in the trailing padding is dropped.
  const Dim rounded_up = ceil_div(slack, stride) + 1;
  const Dim starting_inside = smaller(symbols, rounded_up, ceil_div(size + window.before(axis), stride));
  const bool one_at_most = provably_at_most(window.after(axis), window.extent(axis, kernel));
  return one_at_most ? starting_inside : larger(symbols, starting_inside, rounded_up - 1);
}

inline Shape pooled_input(const InputTypes& node, const Ints& kernel) {
  require_that(!kernel.empty() && kernel.size() <= max_rank, "kernel_shape must have a value for each spatial axis");
  per_axis("kernel_shape", kernel, kernel.size(), 1);
  return shape_of_rank(node, 0, kernel.size() + 2);
}

inline void infer_pool(Inference& node, Shape shape, const Ints& kernel, const Window& window) {
  for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
    Dim& size = shape[axis + 2];
    // In an empty batch, ONNX Runtime lets the image be empty too.
    if (node.symbols().positive(shape[0])) node.require_at_least(size, 1, "a spatial size");
    size = pooled_size(node.symbols(), window, axis, size, kernel[axis]);
    if (size.is_unknown()) size = node.fresh();
  }
  node.output(0).shape = node.output(1).shape = as_sizes(node, std::move(shape));
}

template <Pool Op>
void infer(const Op& op, Inference& node) {
  Shape shape = pooled_input(node, op.kernel_shape);
  infer_pool(node, std::move(shape), op.kernel_shape, window_of(op, op.kernel_shape.size()));
}

inline std::optional<Ints> explicit_pool_pads(const Window& window, const Dims& image, const Ints& kernel) {
  if (window.pads_to_same() && window.dilations != Ints(image.size(), 1)) return std::nullopt;
  return explicit_pads(window, image, kernel.empty() ? unknown_dims(image.size()) : Dims(kernel.begin(), kernel.end()));
}

template <Pool Op>
void normalize(Op& op, Normalization& node) {
  const Dims image = part(op.kernel_shape.empty() ? node.shape(0) : pooled_input(node, op.kernel_shape), 2);
  const Window window = window_of(op, image.size());
  spell_out(op, window, explicit_pool_pads(window, image, op.kernel_shape));
}

template <OneOf<ops::GlobalAveragePool, ops::GlobalMaxPool, ops::GlobalLpPool> Op>
void infer(const Op&, Inference& node) {
  const Shape& shape = shape_of_least_rank(node, 0, 2);
  node.output().shape = joined(part(shape, 0, 2), Dims(shape.size() - 2, 1));
}

inline void infer(const ops::MaxUnpool& op, Inference& node) {
  Shape shape = pooled_input(node, op.kernel_shape);
  const Window window = window_of(op, op.kernel_shape.size());
  for (std::size_t axis = 0; axis < op.kernel_shape.size(); ++axis) {
    shape[axis + 2] = window.covered(axis, shape[axis + 2], op.kernel_shape[axis]);
  }
  node.output().shape = as_sizes(node, node.has_input(2) ? listed(node, 2, shape.size()) : shape);
}

inline void normalize(ops::MaxUnpool& op, Normalization& node) {
  const Window window = window_of(op, part(node.shape(0), 2).size());
  spell_out(op, window, window.pads);
}

}  // namespace opmap::detail::shape_rules
