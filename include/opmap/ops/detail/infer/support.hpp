#pragma once

// What the shape rules of the standard ops share. A rule is an overload of `infer`, and perhaps one of `normalize`.

#include <algorithm>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/builder.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap::detail::shape_rules {

template <class Op, class... Ops>
concept OneOf = OpSet<Ops...>::template contains<Op>;

using Dims = std::vector<Dim>;
using Axes = std::vector<std::size_t>;

/// Beyond this a rank counts as unknown, since a chain of Gathers can double it at every step.
inline constexpr std::size_t max_rank = 64;

inline Dims unknown_dims(std::size_t count) { return count == 0 ? Dims() : Dims(count, Dim::unknown()); }

/// The dims from `first` up to `last`, both clamped.
inline Dims part(const Dims& dims, std::size_t first, std::size_t last = ~std::size_t{0}) {
  last = std::min(last, dims.size());
  return {dims.data() + std::min(first, last), dims.data() + last};
}

/// `dims`, with the `count` from `at` on replaced by `middle`.
inline Dims spliced(const Dims& dims, std::size_t at, std::size_t count, const Dims& middle) {
  const std::size_t first = std::min(at, dims.size()), last = std::min(at + count, dims.size());
  Dims all;
  all.reserve(dims.size() - (last - first) + middle.size());
  for (std::size_t k = 0; k < first; ++k) all.push_back(dims[k]);
  for (const Dim& dim : middle) all.push_back(dim);
  for (std::size_t k = last; k < dims.size(); ++k) all.push_back(dims[k]);
  return all;
}

inline Dim product(const Dims& dims) {
  Dim all = 1;
  for (const Dim& dim : dims) {
    if (dim == 0) return 0;
    all = all * dim;
  }
  return all;
}

inline Dim ceil_div(const Dim& a, const Dim& positive) { return floor_div(a - 1, positive) + 1; }

/// As min and max, but using what the model demands.
inline Dim smaller(const Symbols& symbols, const Dim& a, const Dim& b) {
  return symbols.at_most(a, b) ? a : symbols.at_most(b, a) ? b : min(a, b);
}
inline Dim larger(const Symbols& symbols, const Dim& a, const Dim& b) {
  return symbols.at_most(a, b) ? b : symbols.at_most(b, a) ? a : max(a, b);
}

inline void require_that(bool holds, std::string_view rule) {
  if (!holds) throw_invalid(rule);
}

inline void require_choice(std::string_view name, std::string_view value,
                           std::initializer_list<std::string_view> choices) {
  if (is_in(choices, value)) return;
  throw_invalid(name, " must be one of ", join(choices), ", but is ", quote(value));
}

inline void require_count(std::string_view what, std::size_t count, std::size_t expected) {
  if (count != expected) throw_invalid(what, " must have ", expected, " values, but has ", count);
}

/// For an attribute that counts something. The upper limit keeps arithmetic on it from overflowing.
inline std::int64_t bounded(std::string_view name, std::int64_t value, std::int64_t least) {
  if (value < least) throw_invalid(name, " must be at least ", least, ", but is ", value);
  if (value > std::numeric_limits<std::int32_t>::max()) throw_invalid(name, " is too large: ", value);
  return value;
}

/// The exact quotient, which the op demands to be whole.
inline Dim divided(const Dim& size, const Dim& divisor, std::string_view what) {
  Dim quotient = floor_div(size, divisor);
  if (provably_differ(quotient * divisor, size)) {
    throw_invalid(what, " must be a multiple of ", divisor, ", but is ", size);
  }
  return quotient;
}

inline std::size_t axis_in(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) throw_invalid("axis ", axis, " is out of range for rank ", rank);
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

inline bool holds(const Axes& axes, std::size_t axis) { return is_in(axes, axis); }

enum class Repeats : std::uint8_t { refused, dropped };

inline Axes axes_in(const Ints& axes, std::size_t rank, Repeats repeats = Repeats::refused) {
  Axes distinct;
  distinct.reserve(axes.size());
  for (const std::int64_t axis : axes) {
    if (!holds(distinct, axis_in(axis, rank))) {
      distinct.push_back(axis_in(axis, rank));
    } else if (repeats == Repeats::refused) {
      throw_invalid("axis ", axis, " is given twice");
    }
  }
  return distinct;
}

inline Axes first_axes(std::size_t count) {
  Axes axes(count);
  for (std::size_t axis = 0; axis < count; ++axis) axes[axis] = axis;
  return axes;
}

inline Ints as_ints(const Axes& axes) { return {axes.begin(), axes.end()}; }

inline std::string input_label(const InputTypes& node, std::size_t index) {
  return "its input " + quote(port_at(node.node().schema().inputs, index)->name);
}

/// The shape of an input whose rank the op fixes.
inline Shape shape_of_rank(const InputTypes& node, std::size_t index, std::size_t rank) {
  const std::optional<Shape>& shape = node.input(index).shape;
  if (shape && shape->size() != rank) {
    throw_invalid(input_label(node, index), " must have rank ", rank, ", but is ", *shape);
  }
  return shape ? *shape : unknown_dims(rank);
}

inline const Shape& shape_of_least_rank(const InputTypes& node, std::size_t index, std::size_t rank) {
  const Shape& shape = node.shape(index);
  if (shape.size() < rank)
    throw_invalid(input_label(node, index), " must have rank ", rank, " or more, but is ", shape);
  return shape;
}

/// The elements of an integer input such as a shape, some perhaps unknown. Absent if even their number is.
inline std::optional<Dims> listed(const InputTypes& node, std::size_t index) {
  if (!node.has_input(index)) return std::nullopt;
  if (auto contents = node.contents(index)) return contents;
  if (const Tensor* tensor = node.constant(index); tensor != nullptr && tensor->dtype() == i64) {
    const Ints elements = tensor->to_vector<std::int64_t>();
    return Dims(elements.begin(), elements.end());
  }
  const std::optional<Shape>& shape = node.input(index).shape;
  const auto count = shape ? product(*shape).constant() : std::nullopt;
  if (!count || static_cast<std::size_t>(*count) > 2 * max_rank) return std::nullopt;
  return unknown_dims(static_cast<std::size_t>(*count));
}

/// As `listed`, for an input that must have `count` elements.
inline Dims listed(const InputTypes& node, std::size_t index, std::size_t count) {
  std::optional<Dims> elements = listed(node, index);
  if (!elements) return unknown_dims(count);
  if (elements->size() != count) require_count(input_label(node, index), elements->size(), count);
  return *elements;
}

inline Dim single(const InputTypes& node, std::size_t index) { return listed(node, index, 1)[0]; }

inline std::optional<Ints> known_ints(const InputTypes& node, std::size_t index) {
  const std::optional<Dims> elements = listed(node, index);
  return elements ? static_sizes(*elements) : std::nullopt;
}

/// Computed values that become sizes.
inline Shape as_sizes(Inference& node, Dims dims) {
  for (const Dim& dim : dims) node.require_at_least(dim, 0, "a size of the result");
  return dims;
}

inline Dim broadcast_sizes(Inference& node, const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  const Symbols& symbols = node.symbols();
  const bool b_is_better = vagueness(b) < vagueness(a);
  const Dim& better = b_is_better ? b : a;
  const Dim& other = b_is_better ? a : b;
  if (provably_differ(a, b) && provably_differ(a, 1) && provably_differ(b, 1)) {
    throw_invalid("sizes that broadcast must be equal or 1, but are ", a, " and ", b);
  }
  if (symbols.differ(better, 1) || symbols.equal(a, b)) return better;
  return symbols.differ(other, 1) ? other : broadcast(a, b);
}

inline Shape broadcast_shapes(Inference& node, const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (std::size_t k = 1; k <= std::min(a.size(), b.size()); ++k) {
    result[result.size() - k] = broadcast_sizes(node, a[a.size() - k], b[b.size() - k]);
  }
  return result;
}

inline Shape require_equal_shapes(Inference& node, Shape a, const Shape& b, std::string_view what) {
  if (a.size() != b.size()) throw_invalid(what, " must be equal, but are ", a, " and ", b);
  for (std::size_t k = 0; k < a.size(); ++k) a[k] = node.require_equal(a[k], b[k], what);
  return a;
}

inline void keep_shape(Inference& node) { node.output().shape = node.input(0).shape; }

/// For an op that works along an axis and keeps the shape.
inline void keep_shape(Inference& node, std::int64_t axis) {
  axis_in(axis, node.shape(0).size());
  keep_shape(node);
}

inline void normalize_axis(std::int64_t& axis, std::size_t rank) {
  axis = static_cast<std::int64_t>(axis_in(axis, rank));
}

/// Brings a constant input of axes into canonical form. Where they are a set, `sorted` sorts them and drops repeats.
inline void normalize_axes_input(Normalization& node, std::size_t index, std::size_t rank, bool sorted) {
  const Tensor* tensor = node.constant(index);
  if (tensor == nullptr) return;
  const Ints given = tensor->to_vector<std::int64_t>();
  Ints axes = as_ints(axes_in(given, rank, sorted ? Repeats::dropped : Repeats::refused));
  if (sorted) std::sort(axes.begin(), axes.end());
  if (axes == given) return;
  const Ints shape = axes.size() == given.size() ? tensor->shape() : Ints{std::ssize(axes)};
  node.canonicalize_input(index, Tensor::of(tensor->dtype(), shape, axes));
}

}  // namespace opmap::detail::shape_rules
