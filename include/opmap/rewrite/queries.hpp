#pragma once

// What rules ask about dtypes, sizes, elements and the nodes around. What they cannot tell is a refusal.

#include <algorithm>
#include <cstring>
#include <numeric>

#include "opmap/graph/builder.hpp"
#include "opmap/graph/detail/infer_types.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/graph/shape_guards.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::query {

// Dtypes

/// The binary digits of the magnitudes that it holds without gaps.
inline std::size_t significant_bits(DType dtype) {
  if (is_float(dtype)) return dtype == bf16 ? 8 : dtype == f16 ? 11 : dtype == f32 ? 24 : 53;
  return dtype == boolean ? 1 : bit_width(dtype) - (is_signed_integer(dtype) ? 1 : 0);
}

inline bool holds_all_of(DType wide, DType narrow) {
  if (is_float(narrow)) return wide == narrow || (is_float(wide) && bit_width(wide) > bit_width(narrow));
  const bool loses_sign = is_signed_integer(narrow) && !is_signed_integer(wide) && !is_float(wide);
  return !loses_sign && significant_bits(wide) >= significant_bits(narrow);
}

inline double largest_finite(DType dtype) {
  if (!is_float(dtype)) throw_unsupported("the range of ", dtype, " is unknown");
  return dtype == f16    ? 0x1.FFCp15
         : dtype == bf16 ? 0x1.FEp127
         : dtype == f32  ? 0x1.FFFFFEp127
                         : 0x1.FFFFFFFFFFFFFp1023;
}

inline double smallest_normal(DType dtype) { return dtype == f16 ? 0x1p-14 : dtype == f64 ? 0x1p-1022 : 0x1p-126; }

inline void require_floats(Value x) {
  if (!is_float(x.dtype())) throw_unsupported("it is for floats, not ", x.dtype());
}

// Axes and sizes

/// first, first + 1, ..., up to but not including `end`
[[gnu::noinline]] inline Ints axis_range(std::int64_t first, std::int64_t end) {
  Ints axes(static_cast<std::size_t>(std::max<std::int64_t>(end - first, 0)));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

/// Throws, and so refuses, on an axis outside the rank.
inline std::int64_t positive_axis(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) throw_invalid("axis ", axis, " is outside rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

inline Ints constant_axes(Value axes, std::int64_t rank) {
  Ints list = constant_ints(axes);
  for (std::int64_t& axis : list) axis = positive_axis(axis, rank);
  std::sort(list.begin(), list.end());
  if (std::adjacent_find(list.begin(), list.end()) != list.end()) throw_unsupported("the axes ", list, " repeat");
  return list;
}

/// The permutation that takes axis `from` to the position `to`.
inline Ints moving_axis(std::int64_t rank, std::int64_t from, std::int64_t to) {
  Ints perm = axis_range(0, rank);
  perm.erase(perm.begin() + positive_axis(from, rank));
  perm.insert(perm.begin() + positive_axis(to, rank), positive_axis(from, rank));
  return perm;
}

inline Ints inverse_of(const Ints& perm) {
  Ints inverse(perm.size());
  for (std::size_t k = 0; k < perm.size(); ++k) inverse[static_cast<std::size_t>(perm[k])] = std::int64_t(k);
  return inverse;
}

inline std::int64_t static_size(Value x, std::int64_t axis) {
  const auto size = x.dim(axis).constant();
  if (!size) throw_unsupported("axis ", axis, " of ", x.type(), " has no static size");
  return *size;
}

inline std::optional<std::int64_t> static_extent(Value x, const Ints& axes) {
  Shape dims;
  for (const std::int64_t axis : axes) dims.push_back(x.dim(axis));
  const auto sizes = static_sizes(dims);
  return sizes ? std::optional(static_cast<std::int64_t>(element_count(*sizes))) : std::nullopt;
}

inline bool has_sizes(Value value, const Shape& sizes) {
  return std::equal(sizes.begin(), sizes.end(), value.shape().begin(), value.shape().end(),
                    [&](const Dim& a, const Dim& b) { return same_size(value, a, b); });
}

/// Whether a size of the model that holds `model` is never greater than another.
inline bool at_most(Value model, const Dim& a, const Dim& b) { return detail::symbols_of(model).at_most(a, b); }

/// Applies the model's equalities, so that equal sizes have one canonical form.
inline Dim resolved(Value model, const Dim& size) { return detail::symbols_of(model).resolve(size); }

inline Shape resolved_sizes(Value model, Shape sizes) {
  for (Dim& size : sizes) size = resolved(model, size);
  return sizes;
}

inline Shape resolved_shape(Value value) { return resolved_sizes(value, value.shape()); }

/// Whether the sizes that the model names tell it, as against the data of a run.
inline bool follows_from_names(const Dim& size) { return detail::newest_unnamed(size) == 0; }

// Elements

/// The elements of a short i64 list or scalar, if each is known as a number or an expression.
inline std::optional<Shape> known_elements(Value value) {
  if (!is_ranked_tensor(value) || value.dtype() != i64 || value.rank() > 1) return std::nullopt;
  const std::optional<Shape>& contents = value.type().contents;
  if (!contents) return value.is_constant() ? detail::contents_of(value.constant()) : std::nullopt;
  if (lists::any_of(*contents, [](const Dim& dim) { return dim.is_unknown(); })) return std::nullopt;
  return resolved_sizes(value, *contents);
}

inline std::optional<double> only_number_in(const Tensor& tensor) {
  if (!is_computable(tensor.dtype()) || tensor.size() == 0) return std::nullopt;
  if (tensor.size() == 1) return tensor.at(0);
  const auto ends = tensor.ends();
  const std::size_t width = tensor.byte_size() / tensor.size();
  const auto repeats_first = [&](std::span<const std::byte> bytes) {
    return std::memcmp(bytes.data(), ends.data(), width) == 0 &&
           std::memcmp(bytes.data(), bytes.data() + width, bytes.size() - width) == 0;
  };
  if (!repeats_first(std::span(ends).first(std::min(ends.size(), tensor.byte_size()))) ||
      !tensor.all_pieces(repeats_first))
    return std::nullopt;
  return Tensor(tensor.dtype(), {}, std::span(ends).first(width), nullptr).at(0);
}

/// The number that all of its elements are, even if its shape is computed.
inline std::optional<double> uniform_value(Value value) {
  constexpr int max_depth = 4;
  for (int depth = 0; value && depth < max_depth; ++depth) {
    if (value.is_constant()) return only_number_in(value.constant());
    if (const auto fill = value.produced_by<ops::ConstantOfShape>()) {
      return (*fill)->value ? only_number_in(*(*fill)->value) : 0.0;
    }
    const std::optional<AnyNode> node = value.producer();
    value = node && only(Work::selects, *node) ? node->input(0) : none;
  }
  return std::nullopt;
}

// Surroundings

/// Tells whether one of the next few nodes downstream `hits`, on a path through nodes that `pass` the value on.
/// Where the path continues beyond those, the answer is `if_further`.
inline bool flows_into(Value start, bool (*passes)(const AnyNode&), bool (*hits)(const AnyNode&, Value),
                       bool if_further = false) {
  constexpr std::size_t max_visits = 16;
  Values found{start};
  for (std::size_t k = 0; k < std::min(found.size(), max_visits); ++k) {
    for (const AnyNode& user : found[k].users()) {
      if (hits(user, found[k])) return true;
      if (user.output() && (only(Work::selects, user) || passes(user))) found.push_back(user.output());
    }
  }
  return if_further && found.size() > max_visits;
}

/// Equivalent forms count too.
inline bool has_default_attributes(const AnyNode& node) { return detail::changed_attributes(node).empty(); }

/// The reference decomposition of a node of a custom op, with an input for each of its operands. Absent if it has none.
inline std::optional<Graph<>> reference_of(const AnyNode& node) {
  return detail::has_reference(node) ? std::optional(Graph<>(detail::reference_as_module(node))) : std::nullopt;
}

/// In a subgraph, whether the node's shape rule rules out its inputs. Exporters write branches that fit only the sizes
/// for which they are taken.
inline bool misfits(const AnyNode& node) {
  bool found = false;
  // The rule that asks is rewriting the graph around it, so the store is not const.
  detail::result_types(const_cast<detail::Store&>(detail::Access::store(node)), node.id(), &found);
  return found;
}

}  // namespace opmap::query
