#pragma once

// Ops that cut, join and pad.

#include <limits>

#include "opmap/ops/detail/infer/contents.hpp"

namespace opmap::detail::shape_rules {

struct SliceRange {
  Dim start = Dim::unknown();
  Dim count = Dim::unknown();
};

/// No tensor is as long, so an index beyond this is past the end of any.
inline constexpr std::int64_t far_index = std::int64_t{1} << 56;

/// An index as counted from the front. It may lie outside the axis.
inline Dim slice_position(const Symbols& symbols, const Dim& index, const Dim& size) {
  if (symbols.at_most(far_index, index)) return size;
  if (symbols.at_most(index, -far_index)) return -1;
  if (symbols.at_most(0, index)) return index;
  return index + (size * is_below(symbols, index, 0));
}

inline SliceRange slice_range(const Symbols& symbols, const Dim& size, const Dim& start, const Dim& end,
                              const Dim& step) {
  require_that(step != 0, "a step must not be 0");
  if (!step.is_constant()) return {};
  // ONNX Runtime reads these two as "to the end", even going backwards; the specification does not.
  const bool endless =
      end == std::numeric_limits<std::int32_t>::max() || end == std::numeric_limits<std::int64_t>::max();
  const Dim first = larger(symbols, slice_position(symbols, start, size), 0);
  const Dim last = endless ? size : slice_position(symbols, end, size);
  if (*step.constant() > 0) {
    return {first, ceil_div(larger(symbols, smaller(symbols, last, size) - first, 0), step)};
  }
  if (endless) return {};
  const Dim from = smaller(symbols, first, size - 1);
  return {from, ceil_div(larger(symbols, from - larger(symbols, last, -1), 0), -step)};
}

inline void infer(const ops::Slice&, Inference& node) {
  Shape shape = node.shape(0);
  node.output().shape = unknown_dims(shape.size());
  const std::optional<Dims> given = listed(node, node.has_input(3) ? 3 : 1);
  if (!given) return;
  const std::optional<Ints> numbers = node.has_input(3) ? static_sizes(*given) : as_ints(first_axes(given->size()));
  if (!numbers) return;
  const Axes axes = axes_in(*numbers, shape.size());
  const Dims starts = listed(node, 1, axes.size());
  const Dims ends = listed(node, 2, axes.size());
  const Dims steps = node.has_input(4) ? listed(node, 4, axes.size()) : Dims(axes.size(), 1);
  std::optional<ContentsView> view = ContentsView::of(node, 0);
  for (std::size_t k = 0; k < axes.size(); ++k) {
    Dim& size = shape[axes[k]];
    node.require_at_least(size, 0, "a size");
    const auto [start, count] = slice_range(node.symbols(), size, starts[k], ends[k], steps[k]);
    if (!start.is_constant() || !count.is_constant()) view.reset();
    if (view) view->take_range(axes[k], *start.constant(), *count.constant(), *steps[k].constant());
    size = count;
  }
  node.output().shape = std::move(shape);
  if (view) set_contents(node, view->elements());
}

inline void normalize(ops::Slice&, Normalization& node) { normalize_axes_input(node, 3, node.shape(0).size(), false); }

inline const Shape& first_known_shape(const InputTypes& node) {
  std::size_t index = 0;
  while (index + 1 < node.input_count() && !node.input(index).shape) ++index;
  return node.shape(index);
}

inline void concatenate_contents(Inference& node, std::size_t axis) {
  const Shape& shape = *node.output().shape;
  std::vector<Dims> pieces(node.input_count());
  for (std::size_t k = 0; k < pieces.size(); ++k) pieces[k] = listed(node, k).value_or(Dims());
  const std::size_t count = *small_count(shape);
  const std::size_t rows = count == 0 ? 0 : *small_count(part(shape, 0, axis));
  Dims all;
  all.reserve(count);
  for (std::size_t row = 0; row < rows; ++row) {
    for (const Dims& piece : pieces) {
      for (std::size_t k = row * piece.size() / rows; k < (row + 1) * piece.size() / rows; ++k) all.push_back(piece[k]);
    }
  }
  set_contents(node, std::move(all));
}

/// The sizes that a Concat's operands have on the axes that are not joined, if some of them may be empty.
inline Shape sizes_of_any(Inference& node, const std::vector<Shape>& operands) {
  Shape sizes = operands[0];
  for (const Shape& operand : operands) {
    for (std::size_t k = 0; k < sizes.size(); ++k) {
      if (!node.symbols().equal(sizes[k], operand[k])) sizes[k] = Dim::unknown();
    }
  }
  return sizes;
}

/// ONNX Runtime lets an empty operand have any other sizes, so only those that are never empty must agree.
inline void infer(const ops::Concat& op, Inference& node) {
  constexpr std::string_view what = "the sizes of the axes that are not joined";
  const std::size_t rank = first_known_shape(node).size();
  const std::size_t axis = axis_in(op.axis, rank);
  std::optional<Shape> others;
  std::vector<Shape> candidates;
  candidates.reserve(node.input_count());
  Dim total = 0;
  for (std::size_t k = 0; k < node.input_count(); ++k) {
    const Shape shape = shape_of_rank(node, k, rank);
    total = total + shape[axis];
    if (shape[axis] == 0) continue;
    const Shape& rest = candidates.emplace_back(spliced(shape, axis, 1, {}));
    for (std::size_t other = 0; other < rest.size(); ++other) {
      if (provably_differ(rest[other], candidates[0][other]))
        throw_invalid(what, " must be equal, but are ", rest[other], " and ", candidates[0][other]);
    }
    if (node.symbols().positive(shape[axis])) others = others ? require_equal_shapes(node, rest, *others, what) : rest;
  }
  if (!others && !candidates.empty()) others = sizes_of_any(node, candidates);
  node.output().shape = others ? spliced(*others, axis, 0, {total}) : first_known_shape(node);
  if (wants_contents(node)) concatenate_contents(node, axis);
}

inline void normalize(ops::Concat& op, Normalization& node) { normalize_axis(op.axis, first_known_shape(node).size()); }

inline Dims split_sizes(const ops::Split& op, Inference& node, const Dim& size) {
  const std::size_t count = node.output_count();
  if (node.has_input(1) && listed(node, 1) != Dims()) {
    Dims sizes = listed(node, 1, count);
    Dim total = 0;
    for (const Dim& piece : sizes) total = total + piece;
    node.require_equal(total, size, "the sum of 'split' and the size of the axis");
    return sizes;
  }
  if (!op.num_outputs) return Dims(count, divided(size, count, "the size of the axis"));
  node.require_equal(*op.num_outputs, count, "num_outputs and the number of outputs");
  Dims sizes(count, ceil_div(size, count));
  sizes.back() = size - (sizes[0] * (count - 1));
  return sizes;
}

inline void infer(const ops::Split& op, Inference& node) {
  const Shape& shape = node.shape(0);
  const std::size_t axis = axis_in(op.axis, shape.size());
  const Dims sizes = as_sizes(node, split_sizes(op, node, shape[axis]));
  const std::optional<ContentsView> whole = static_sizes(sizes) ? ContentsView::of(node, 0) : std::nullopt;
  Dim start = 0;
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    node.output(k).shape = spliced(shape, axis, 1, {sizes[k]});
    if (!whole || !provably_at_most(start + sizes[k], shape[axis])) continue;
    ContentsView view = *whole;
    view.take_range(axis, *start.constant(), *sizes[k].constant(), 1);
    set_contents(node, view.elements(), k);
    start = start + sizes[k];
  }
}

inline void infer(const ops::Pad& op, Inference& node) {
  require_choice("mode", op.mode, {"constant", "reflect", "edge", "wrap"});
  Shape shape = node.shape(0);
  node.output().shape = unknown_dims(shape.size());
  const std::optional<Ints> numbers = node.has_input(3) ? known_ints(node, 3) : as_ints(first_axes(shape.size()));
  if (!numbers) return;
  const Axes axes = axes_in(*numbers, shape.size());
  const Dims pads = listed(node, 1, 2 * axes.size());
  for (std::size_t k = 0; k < axes.size(); ++k) shape[axes[k]] = shape[axes[k]] + (pads[k] + pads[axes.size() + k]);
  node.output().shape = as_sizes(node, std::move(shape));
}

inline void normalize(ops::Pad&, Normalization& node) { normalize_axes_input(node, 3, node.shape(0).size(), false); }

inline Axes axes_or_all(const std::optional<Ints>& axes, std::size_t rank) {
  return axes ? axes_in(*axes, rank) : first_axes(rank);
}

inline void infer(const ops::CenterCropPad& op, Inference& node) {
  Shape shape = node.shape(0);
  const Axes axes = axes_or_all(op.axes, shape.size());
  const Dims sizes = as_sizes(node, listed(node, 1, axes.size()));
  for (std::size_t k = 0; k < axes.size(); ++k) shape[axes[k]] = sizes[k];
  node.output().shape = std::move(shape);
}

template <OneOf<ops::CenterCropPad, ops::Resize> Op>
void normalize(Op& op, Normalization& node) {
  if (op.axes) op.axes = as_ints(axes_in(*op.axes, node.shape(0).size()));
}

}  // namespace opmap::detail::shape_rules
