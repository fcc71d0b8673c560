#pragma once

// Ops that read, add, remove, reorder or repeat axes.

#include <algorithm>

#include "opmap/ops/detail/infer/contents.hpp"

namespace opmap::detail::shape_rules {

inline std::size_t clamped_axis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  return static_cast<std::size_t>(std::clamp<std::int64_t>(axis < 0 ? axis + count : axis, 0, count));
}

inline void infer(const ops::Shape& op, Inference& node) {
  node.output().shape = unknown_dims(1);
  const Shape& shape = node.shape(0);
  const Dims sizes =
      part(shape, clamped_axis(op.start, shape.size()), op.end ? clamped_axis(*op.end, shape.size()) : shape.size());
  node.output().shape = Shape{Dim(sizes.size())};
  set_contents(node, as_sizes(node, sizes));  // the form of (n-3)/2 does not show that it is not negative
}

inline void normalize(ops::Shape& op, Normalization& node) {
  const std::size_t rank = node.shape(0).size();
  op.start = static_cast<std::int64_t>(clamped_axis(op.start, rank));
  if (op.end) op.end = static_cast<std::int64_t>(clamped_axis(*op.end, rank));
  if (op.end == static_cast<std::int64_t>(rank)) op.end.reset();
}

inline void infer(const ops::Size&, Inference& node) {
  node.output().shape = Shape();
  set_contents(node, as_sizes(node, {product(node.shape(0))}));
}

inline std::size_t flatten_axis(std::int64_t axis, std::size_t rank) {
  return axis == static_cast<std::int64_t>(rank) ? rank : axis_in(axis, rank);
}

inline void infer(const ops::Flatten& op, Inference& node) {
  node.output().shape = Shape{op.axis == 0 ? 1 : Dim::unknown(), Dim::unknown()};
  const Shape& shape = node.shape(0);
  const std::size_t axis = flatten_axis(op.axis, shape.size());
  set_reshaped(node, {product(part(shape, 0, axis)), product(part(shape, axis))});
}

inline void normalize(ops::Flatten& op, Normalization& node) {
  op.axis = static_cast<std::int64_t>(flatten_axis(op.axis, node.shape(0).size()));
}

inline void infer(const ops::Squeeze&, Inference& node) {
  const Shape& shape = node.shape(0);
  const std::optional<Ints> given = node.has_input(1) ? known_ints(node, 1) : Ints();
  if (!given) {  // several axes might repeat
    if (listed(node, 1).value_or(Dims()).size() == 1) {
      node.output().shape = unknown_dims(shape_of_least_rank(node, 0, 1).size() - 1);
    }
    return;
  }
  const Axes axes = axes_in(*given, shape.size(), Repeats::dropped);
  Shape kept;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (holds(axes, axis)) {
      node.require_equal(shape[axis], 1, "a squeezed size and 1");
    } else if (!axes.empty() || node.symbols().differ(shape[axis], 1)) {
      kept.push_back(shape[axis]);
    } else if (shape[axis] != 1 || node.has_input(1)) {
      return;  // it goes only when it happens to be 1; and runtimes disagree on an empty list of axes
    }
  }
  set_reshaped(node, std::move(kept));
}

inline void normalize(ops::Squeeze&, Normalization& node) { normalize_axes_input(node, 1, node.shape(0).size(), true); }

inline void infer(const ops::Unsqueeze&, Inference& node) {
  const Shape& shape = node.shape(0);
  const std::optional<Dims> given = listed(node, 1);
  if (!given || given->size() > max_rank) return;
  const std::size_t rank = shape.size() + given->size();
  const std::optional<Ints> numbers = static_sizes(*given);
  if (!numbers) {
    node.output().shape = unknown_dims(rank);
    return;
  }
  const Axes axes = axes_in(*numbers, rank);
  Shape result;
  result.reserve(rank);
  auto next = shape.begin();
  for (std::size_t axis = 0; axis < rank; ++axis) result.push_back(holds(axes, axis) ? 1 : *next++);
  set_reshaped(node, std::move(result));
}

inline void normalize(ops::Unsqueeze&, Normalization& node) {
  if (const Tensor* axes = node.constant(1)) normalize_axes_input(node, 1, node.shape(0).size() + axes->size(), true);
}

inline Axes permutation(const ops::Transpose& op, std::size_t rank) {
  Axes order = first_axes(rank);
  if (!op.perm) return {order.rbegin(), order.rend()};
  const auto is_named = [&](std::size_t axis) { return is_in(*op.perm, static_cast<std::int64_t>(axis)); };
  if (op.perm->size() != rank || !all_of(order, is_named))
    throw_invalid("perm must name each of ", rank, " axes once, but is ", *op.perm);
  for (std::size_t k = 0; k < rank; ++k) order[k] = static_cast<std::size_t>((*op.perm)[k]);
  return order;
}

inline void infer(const ops::Transpose& op, Inference& node) {
  if (op.perm && op.perm->size() > max_rank && !node.input(0).shape) return;
  const Shape shape = op.perm && !node.input(0).shape ? unknown_dims(op.perm->size()) : node.shape(0);
  const Axes order = permutation(op, shape.size());
  Shape& result = node.output().shape.emplace();
  result.reserve(order.size());
  for (const std::size_t axis : order) result.push_back(shape[axis]);
  if (auto view = ContentsView::of(node, 0)) {
    view->permute(order);
    set_contents(node, view->elements());
  }
}

inline void normalize(ops::Transpose& op, Normalization& node) {
  if (!op.perm) op.perm = as_ints(permutation(op, node.shape(0).size()));
}

inline void infer(const ops::Expand&, Inference& node) {
  const std::optional<Dims> target = listed(node, 1);
  if (!target) return;
  node.output().shape = broadcast_shapes(node, node.shape(0), as_sizes(node, *target));
  set_contents(node, repeated_contents(node, 0));
}

inline void infer(const ops::Tile&, Inference& node) {
  const std::optional<Dims> given = listed(node, 1);
  Shape shape = given && !node.input(0).shape ? unknown_dims(given->size()) : node.shape(0);
  const Dims repeats = listed(node, 1, shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = product({shape[axis], repeats[axis]});
  node.output().shape = as_sizes(node, std::move(shape));
  set_contents(node, repeated_contents(node, 0));
}

inline void infer(const ops::DepthToSpace& op, Inference& node) {
  require_choice("mode", op.mode, {"DCR", "CRD"});
  const Dim block = bounded("blocksize", op.blocksize, 1);
  const Shape x = shape_of_rank(node, 0, 4);
  node.output().shape = Shape{x[0], divided(x[1], block * block, "the channel count"), x[2] * block, x[3] * block};
}

inline void infer(const ops::SpaceToDepth& op, Inference& node) {
  require_choice("mode", op.mode, {"DCR", "CRD"});
  const Dim block = bounded("blocksize", op.blocksize, 1);
  const Shape x = shape_of_rank(node, 0, 4);
  node.output().shape =
      Shape{x[0], x[1] * block * block, divided(x[2], block, "the height"), divided(x[3], block, "the width")};
}

}  // namespace opmap::detail::shape_rules
