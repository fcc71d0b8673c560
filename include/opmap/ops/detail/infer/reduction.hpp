#pragma once

// Ops that reduce or accumulate along axes, and losses.

#include "opmap/ops/detail/infer/elementwise.hpp"

namespace opmap::detail::shape_rules {

template <class Op>
concept Reduction = requires { &Op::noop_with_empty_axes; };

inline Shape reduced_shape(const Shape& shape, const Axes& axes, bool keepdims) {
  Shape result;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!holds(axes, axis) || keepdims) result.push_back(holds(axes, axis) ? 1 : shape[axis]);
  }
  return result;
}

/// Only for a reduction of all elements to one.
inline void reduce_contents(Inference& node, OpId op) {
  const std::optional<Dims> elements = node.contents(0);
  if (!elements || product(*node.output().shape) != 1) return;
  Dim result = Dim::unknown();
  if (op == op_id<ops::ReduceProd>) result = product(*elements);
  if (op == op_id<ops::ReduceMin> && !elements->empty()) result = smallest(node.symbols(), *elements);
  if (op == op_id<ops::ReduceMax> && !elements->empty()) result = largest(node.symbols(), *elements);
  if (op == op_id<ops::ReduceSum>) {
    result = 0;
    for (const Dim& element : *elements) result = result + element;
  }
  set_contents(node, Dims{result});
}

inline void infer_reduction(Inference& node, OpId op, bool keepdims, bool noop_with_empty_axes) {
  const std::optional<Ints> given = node.has_input(1) ? known_ints(node, 1) : Ints();
  const bool all = given && given->empty() && !noop_with_empty_axes;
  if (all && !keepdims) node.output().shape = Shape();
  Shape shape = node.shape(0);
  if (given) {
    const Axes axes = all ? first_axes(shape.size()) : axes_in(*given, shape.size(), Repeats::dropped);
    node.output().shape = reduced_shape(shape, axes, keepdims);
    reduce_contents(node, op);
  } else if (keepdims) {
    for (Dim& size : shape) size = size == 1 ? size : Dim::unknown();
    node.output().shape = std::move(shape);
  } else if (listed(node, 1).value_or(Dims()).size() == 1) {  // several axes might repeat
    node.output().shape = unknown_dims(shape_of_least_rank(node, 0, 1).size() - 1);
  }
}

template <Reduction Op>
void infer(const Op& op, Inference& node) {
  infer_reduction(node, op_id<Op>, op.keepdims != 0, op.noop_with_empty_axes != 0);
}

template <Reduction Op>
void normalize(Op&, Normalization& node) {
  normalize_axes_input(node, 1, node.shape(0).size(), true);
}

template <OneOf<ops::ArgMax, ops::ArgMin> Op>
void infer(const Op& op, Inference& node) {
  node.output().shape = reduced_shape(node.shape(0), {axis_in(op.axis, node.shape(0).size())}, op.keepdims != 0);
}

template <OneOf<ops::CumSum, ops::CumProd> Op>
void infer(const Op&, Inference& node) {
  keep_shape(node, single(node, 1).constant().value_or(0));
}

template <OneOf<ops::CumSum, ops::CumProd> Op>
void normalize(Op&, Normalization& node) {
  normalize_axes_input(node, 1, node.shape(0).size(), false);
}

inline void infer_loss(Inference& node, std::string_view reduction) {
  require_choice("reduction", reduction, {"none", "sum", "mean"});
  if (reduction != "none") node.output().shape = Shape();
  node.output(1).shape = node.input(0).shape;
  const Shape& scores = shape_of_least_rank(node, 0, 2);
  const Shape each = require_equal_shapes(node, spliced(scores, 1, 1, {}), shape_of_rank(node, 1, scores.size() - 1),
                                          "the shapes of the scores without their classes and of the labels");
  if (node.has_input(2))
    node.require_equal(scores[1], shape_of_rank(node, 2, 1)[0], "the numbers of classes and weights");
  if (reduction == "none") node.output().shape = each;
}

template <OneOf<ops::NegativeLogLikelihoodLoss, ops::SoftmaxCrossEntropyLoss> Op>
void infer(const Op& op, Inference& node) {
  infer_loss(node, op.reduction);
}

}  // namespace opmap::detail::shape_rules
