#pragma once

// Fourier transforms and their windows.

#include "opmap/ops/detail/infer/support.hpp"

namespace opmap::detail::shape_rules {

template <OneOf<ops::BlackmanWindow, ops::HammingWindow, ops::HannWindow> Op>
void infer(const Op& op, Inference& node) {
  node.output() = Type(op.output_datatype, as_sizes(node, {single(node, 0)}));
}

/// How many frequencies of a real signal differ.
inline Dim distinct_bins(const Dim& length) { return floor_div(length, 2) + 1; }

inline void infer(const ops::MelWeightMatrix& op, Inference& node) {
  node.output() = Type(op.output_datatype, as_sizes(node, {distinct_bins(single(node, 1)), single(node, 0)}));
}

inline void infer(const ops::DFT& op, Inference& node) {
  Shape shape = shape_of_least_rank(node, 0, 2);
  const bool to_real = op.onesided != 0 && op.inverse != 0;
  if (const auto given = node.has_input(2) ? single(node, 2).constant() : -2) {
    const std::size_t axis = axis_in(*given, shape.size());
    require_that(axis + 1 < shape.size(), "the last axis holds the parts of a number, and cannot be transformed");
    const Dim length = node.has_input(1) ? single(node, 1) : to_real ? 2 * (shape[axis] - 1) : shape[axis];
    shape[axis] = op.onesided != 0 && !to_real ? distinct_bins(length) : length;
  } else if (op.onesided != 0 || node.has_input(1)) {
    shape = unknown_dims(shape.size());
  }
  shape.back() = to_real ? 1 : 2;
  node.output().shape = as_sizes(node, std::move(shape));
}

inline void infer(const ops::STFT& op, Inference& node) {
  node.output().shape = joined(unknown_dims(3), {2});
  const Shape& signal = shape_of_least_rank(node, 0, 2);
  const Dim step = single(node, 1);
  node.require_at_least(step, 1, "frame_step");
  const Dim length = node.has_input(2) ? shape_of_rank(node, 2, 1)[0] : single(node, 3);
  node.output().shape = as_sizes(
      node, {signal[0], floor_div(signal[1] - length, step) + 1, op.onesided != 0 ? distinct_bins(length) : length, 2});
}

}  // namespace opmap::detail::shape_rules
