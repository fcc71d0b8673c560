#pragma once

// Ops that read or write at indices, or find them.

#include "opmap/ops/detail/infer/contents.hpp"

namespace opmap::detail::shape_rules {

inline void infer(const ops::Gather& op, Inference& node) {
  const Shape& data = node.shape(0);
  const std::size_t axis = axis_in(op.axis, data.size());
  node.output().shape = spliced(data, axis, 1, node.shape(1));
  const std::optional<Dims> indices = node.contents(1);
  std::optional<Ints> positions = indices ? static_sizes(*indices) : std::nullopt;
  if (!positions) return;
  for (std::int64_t& position : *positions) {
    const Dim needed = position < 0 ? -Dim(position) : Dim(position) + 1;
    if (needed.is_unknown() || provably_at_most(data[axis], needed - 1)) {
      throw_invalid("index ", position, " is out of range for the size ", data[axis]);
    }
    node.require_at_least(data[axis], *needed.constant(), "the size of the axis");
    if (position < 0) position += data[axis].constant().value_or(0);
  }
  if (auto view = wants_contents(node) ? ContentsView::of(node, 0) : std::nullopt) {
    view->take(axis, *positions);
    set_contents(node, view->elements());
  }
}

inline void infer(const ops::GatherElements& op, Inference& node) {
  const std::size_t rank = node.shape(node.input(0).shape ? 0 : 1).size();
  axis_in(op.axis, rank);
  node.output().shape = shape_of_rank(node, 1, rank);
}

/// How many axes of the data one index spans, if that is known.
inline std::optional<std::size_t> index_depth(const Shape& indices, std::size_t available) {
  const auto depth = indices.back().constant();
  if (!depth) return std::nullopt;
  if (static_cast<std::size_t>(*depth) > available) {
    throw_invalid("an index has ", *depth, " coordinates, but the data has ", available, " axes for it");
  }
  return static_cast<std::size_t>(*depth);
}

inline void infer(const ops::GatherND& op, Inference& node) {
  const auto batch = static_cast<std::size_t>(bounded("batch_dims", op.batch_dims, 0));
  const Shape& data = shape_of_least_rank(node, 0, batch + 1);
  const Shape& indices = shape_of_least_rank(node, 1, batch + 1);
  if (const auto depth = index_depth(indices, data.size() - batch)) {
    node.output().shape = joined(part(indices, 0, indices.size() - 1), part(data, batch + *depth));
  }
}

inline void require_scatter_reduction(std::string_view reduction) {
  require_choice("reduction", reduction, {"none", "add", "mul", "max", "min", "mean"});
}

template <OneOf<ops::Scatter, ops::ScatterElements> Op>
void infer(const Op& op, Inference& node) {
  if constexpr (requires { op.reduction; }) require_scatter_reduction(op.reduction);
  keep_shape(node, op.axis);
  const std::size_t rank = node.shape(0).size();
  require_equal_shapes(node, shape_of_rank(node, 1, rank), shape_of_rank(node, 2, rank),
                       "the shapes of the indices and the updates");
}

inline void infer(const ops::ScatterND& op, Inference& node) {
  require_scatter_reduction(op.reduction);
  keep_shape(node);
  const Shape& data = node.shape(0);
  const Shape& indices = shape_of_least_rank(node, 1, 1);
  if (const auto depth = index_depth(indices, data.size())) {
    require_equal_shapes(node, joined(part(indices, 0, indices.size() - 1), part(data, *depth)), node.shape(2),
                         "the shapes of what is indexed and of the updates");
  }
}

inline void infer(const ops::TensorScatter& op, Inference& node) {
  require_choice("mode", op.mode, {"linear", "circular"});
  keep_shape(node, op.axis);
  shape_of_rank(node, 1, node.shape(0).size());
}

inline void infer(const ops::OneHot& op, Inference& node) {
  const Shape& indices = node.shape(0);
  Dim depth = single(node, 1);
  if (const Tensor* given = node.constant(1)) depth = given->at<std::int64_t>(0);
  listed(node, 2, 2);
  node.output().shape = spliced(indices, axis_in(op.axis, indices.size() + 1), 0, as_sizes(node, {depth}));
}

inline void normalize(ops::OneHot& op, Normalization& node) { normalize_axis(op.axis, node.shape(0).size() + 1); }

inline void infer(const ops::TopK& op, Inference& node) {
  const Shape& shape = node.shape(0);
  const std::size_t axis = axis_in(op.axis, shape.size());
  const Dim count = single(node, 1);
  node.require_at_least(shape[axis] - count, 0, "the size of the axis less K");
  node.output(0).shape = node.output(1).shape =
      spliced(shape, axis, 1, as_sizes(node, {count.is_unknown() ? node.fresh() : count}));
}

/// An unknown size along `axis`; without one, an unknown number of single elements.
inline Shape selection_shape(Inference& node, std::optional<std::int64_t> axis, const Dim& count) {
  return axis ? spliced(node.shape(0), axis_in(*axis, node.shape(0).size()), 1, {count}) : Shape{count};
}

inline void infer(const ops::Compress& op, Inference& node) {
  node.output().shape = selection_shape(node, op.axis, node.fresh());
}

inline void infer(const ops::Unique& op, Inference& node) {
  const Dim count = node.fresh();
  node.output(1).shape = node.output(3).shape = Shape{count};
  node.output(2).shape = unknown_dims(1);
  node.output(0).shape = selection_shape(node, op.axis, count);
  const Shape& shape = node.shape(0);
  node.output(2).shape = Shape{op.axis ? shape[axis_in(*op.axis, shape.size())] : product(shape)};
}

template <OneOf<ops::Compress, ops::Unique> Op>
void normalize(Op& op, Normalization& node) {
  if (op.axis) normalize_axis(*op.axis, node.shape(0).size());
}

inline void infer(const ops::NonZero&, Inference& node) {
  node.output().shape = unknown_dims(2);
  // For a scalar the specification gives no rows, and ONNX Runtime one.
  if (const std::size_t rank = node.shape(0).size(); rank != 0) node.output().shape = Shape{rank, Dim::unknown()};
}

inline void infer(const ops::Trilu&, Inference& node) { node.output().shape = shape_of_least_rank(node, 0, 2); }

inline void infer(const ops::ReverseSequence& op, Inference& node) {
  require_that((op.batch_axis == 0 && op.time_axis == 1) || (op.batch_axis == 1 && op.time_axis == 0),
               "batch_axis and time_axis must be 0 and 1, in either order");
  const Shape& shape = shape_of_least_rank(node, 0, 2);
  node.require_equal(shape[axis_in(op.batch_axis, 2)], shape_of_rank(node, 1, 1)[0], "the batch sizes");
  keep_shape(node);
}

}  // namespace opmap::detail::shape_rules
