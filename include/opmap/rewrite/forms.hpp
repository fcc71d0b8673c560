#pragma once

// Whether a node has a form that engines with other op sets ask for. rules/decompose/forms.hpp brings it into that
// form.

#include <algorithm>
#include <variant>

#include "opmap/rewrite/value_range.hpp"

namespace opmap::query {

/// The value behind Casts between i32 and i64.
inline Value behind_index_casts(Value value) {
  const auto is_index = [](Value x) { return x.dtype() == i32 || x.dtype() == i64; };
  while (comes_from<ops::Cast>(value) && is_index(value) && is_index(value.producer()->input(0)))
    value = value.producer()->input(0);
  return value;
}

/// For `where(x ~ number, other, x)`, in which `~` is a `Compare`: other. Otherwise it is omitted.
template <class Compare>
Value substitute_where(Value result, double number) {
  const auto choice = behind_index_casts(result).produced_by<ops::Where>();
  const auto test = choice ? choice->input(0).produced_by<Compare>() : std::nullopt;
  const bool fits = test && single_number(test->input(1)) == number &&
                    behind_index_casts(test->input(0)) == behind_index_casts(choice->input(2));
  return fits ? behind_index_casts(choice->input(1)) : Value();
}

/// Whether no 0 in a Reshape's target stands for a size of its input.
inline bool has_literal_sizes(Node<ops::Reshape> reshape) {
  if (detail::Access::data(reshape).has_proven_form) return true;
  const std::optional<Shape> target = known_elements(reshape.input(1));
  const auto is_not_zero = [&](const Dim& size) { return size == -1 || never_zero(reshape.output(), size); };
  return reshape->allowzero != 0 || (target && lists::all_of(*target, is_not_zero));
}

/// Whether a Slice has a start, an end and a step for each axis, and no list of axes.
inline bool slices_every_axis(Node<ops::Slice> slice) {
  return !slice.input(3) && slice.input(4) && slice.input(1).dim(0) == slice.input(0).rank();
}

/// Whether the target of an Expand is the shape of its result.
inline bool expands_one_way(Node<ops::Expand> expand) {
  if (detail::Access::data(expand).has_proven_form) return true;
  const Value x = expand.input(0), target = expand.input(1), y = expand.output();
  if (target.dim(0) != y.rank()) return false;
  const Value instead_of_ones = substitute_where<ops::Equal>(target, 1);
  const std::optional<Shape> sizes = known_elements(target);
  const std::optional<Shape> own_sizes = instead_of_ones ? instead_of_ones.type().contents : std::nullopt;
  const auto lists_size = [&](const std::optional<Shape>& list, std::int64_t axis, const Dim& size) {
    return list && std::ssize(*list) == y.rank() && same_size(y, lists::nth(*list, y.rank() + axis), size);
  };
  for (std::int64_t axis = -x.rank(); axis < 0; ++axis) {
    if (x.dim(axis) != 1 && !lists_size(sizes, axis, y.dim(axis)) && !lists_size(own_sizes, axis, x.dim(axis)))
      return false;
  }
  return true;
}

/// The sizes that the indices of a gather or a scatter count in: one, or for GatherND and ScatterND one for each
/// element of a tuple. They are those of these axes of its first input.
inline Ints indexed_axes(const AnyNode& node) {
  const Attributes attributes = node.attributes();
  const auto number = [&](std::string_view name) {
    return std::get_if<std::int64_t>(find_attribute(attributes, name));
  };
  if (const std::int64_t* axis = number("axis")) return {*axis};
  const std::int64_t first = number("batch_dims") != nullptr ? *number("batch_dims") : 0;
  return axis_range(first, first + static_size(node.input(1), -1));
}

/// Of indices. A sum or a product that overflows would be no valid index.
inline bool is_never_negative(Value indices, int& steps_left) {
  const Value i = behind_index_casts(indices);
  const std::optional<AnyNode> node = --steps_left > 0 ? i.producer() : std::nullopt;
  if (!node) return RangeFinder().of(i).low >= 0;
  const auto holds = [&](Value input) { return is_never_negative(input, steps_left); };
  if (const auto mod = node->as<ops::Mod>(); mod && (*mod)->fmod == 0) return holds(node->input(1));
  if (node->is<ops::Max>()) return lists::any_of(node->inputs(), holds);
  if (only(Work::selects, *node) && holds(node->input(0))) return true;
  if (node->is<ops::Where>() && holds(node->input(1)) && holds(node->input(2))) return true;
  if (is_any<ops::Min, ops::Add, ops::Mul, ops::Concat>(*node) && lists::all_of(node->inputs(), holds)) return true;
  return RangeFinder().of(i).low >= 0;
}

/// Whether no index of a gather or a scatter counts from the end.
inline bool has_nonnegative_indices(const AnyNode& node) {
  const Value indices = node.input(1);
  int steps_left = 64;
  if (detail::Access::data(node).has_proven_form || is_never_negative(indices, steps_left)) return true;
  // where(i < 0, i + sizes, i), for an i that was itself an index, and so is at least -sizes
  const auto has_moved_them = [](const std::string& rule) { return rule.starts_with("NonNegativeIndices<"); };
  if (!lists::any_of(node.rules(), has_moved_them)) return false;
  const auto sum = substitute_where<ops::Less>(indices, 0).produced_by<ops::Add>();
  const Value given = sum ? behind_index_casts(behind_index_casts(indices).producer()->input(2)) : Value();
  if (!sum || behind_index_casts(sum->input(0)) != given) return false;
  const std::optional<Shape>& added = behind_index_casts(sum->input(1)).type().contents;
  const Ints axes = indexed_axes(node);
  const auto is_size = [&](const Dim& size, std::int64_t axis) {
    return same_size(indices, size, node.input(0).dim(axis));
  };
  return added && std::equal(added->begin(), added->end(), axes.begin(), axes.end(), is_size);
}

enum class Padding : std::uint8_t { valid, same };

/// How TensorFlow would pad for a convolution or a pool that gives the same: not at all, or as SAME_UPPER with padding
/// that an average does not count. Absent if neither does.
inline std::optional<Padding> padding_of(const AnyNode& node) {
  const Attributes attributes = node.attributes();
  const auto list = [&](std::string_view name) {
    const auto* found = std::get_if<Ints>(find_attribute(attributes, name));
    return found != nullptr ? *found : Ints();
  };
  const auto is_set = [&](std::string_view name) {
    const auto* flag = std::get_if<std::int64_t>(find_attribute(attributes, name));
    return flag != nullptr && *flag != 0;
  };
  const auto* mode = std::get_if<std::string>(find_attribute(attributes, "auto_pad"));
  const Ints kernel = list("kernel_shape"), strides = list("strides"), dilations = list("dilations"),
             pads = list("pads");
  const Value x = node.input(0), y = node.output();
  const std::size_t axes = kernel.size();
  if (mode == nullptr || node.is<ops::ConvTranspose>() || axes == 0 || strides.size() != axes ||
      dilations.size() != axes)
    return std::nullopt;
  const bool is_explicit = *mode == "NOTSET";
  const bool is_pool = node.input_count() == 1;

  bool is_valid = *mode == "VALID" || (is_explicit && lists::all_equal(pads, 0));
  bool is_same = (*mode == "SAME_UPPER" || (is_explicit && pads.size() == 2 * axes)) && !is_set("count_include_pad");
  for (std::size_t k = 0; k < axes; ++k) {
    const Dim& size = x.dim(static_cast<std::int64_t>(k) + 2);
    const Dim& windows = y.dim(static_cast<std::int64_t>(k) + 2);
    const std::int64_t extent = ((kernel[k] - 1) * dilations[k]) + 1;
    if (is_set("ceil_mode")) is_valid = is_valid && same_size(x, windows, floor_div(size - extent, strides[k]) + 1);

    // Runtimes disagree on SAME for a dilated pool, and for windows that lie far apart.
    const Dim same_windows = floor_div(size + (strides[k] - 1), strides[k]);
    is_same = is_same && !(is_pool && dilations[k] != 1) && extent + 1 >= strides[k];
    if (is_set("ceil_mode")) is_same = is_same && same_size(x, windows, same_windows);
    if (!is_same || !is_explicit) continue;
    const std::optional<std::int64_t> total = (((same_windows - 1) * strides[k]) + extent - size).constant();
    is_same = total && pads[k] == std::max<std::int64_t>(*total, 0) / 2 &&
              pads[k] + pads[axes + k] == std::max<std::int64_t>(*total, 0);
  }
  if (is_valid) return Padding::valid;
  return is_same ? std::optional(Padding::same) : std::nullopt;
}

}  // namespace opmap::query

namespace opmap::detail {

/// Some forms are facts about a node's input values, which are told from the standard nodes that compute those. They
/// stay true when these are mapped, but could no longer be told.
inline void remember_forms(Store& store) {
  for (const NodeId id : store.node_ids()) {
    const AnyNode node(store, id);
    for (const BodyData& body : store.node(id).bodies) remember_forms(*body.store);
    if (!lists::all_of(node.inputs(), is_ranked_tensor) || !is_ranked_tensor(node.output())) continue;
    bool& is_proven = store.node(id).has_proven_form;
    if (const auto reshape = node.as<ops::Reshape>()) is_proven = query::has_literal_sizes(*reshape);
    if (const auto expand = node.as<ops::Expand>()) is_proven = query::expands_one_way(*expand);
    const bool has_tuples = is_any<ops::GatherND, ops::ScatterND>(node) && node.input(1).dim(-1).is_constant();
    if (has_tuples || is_any<ops::Gather, ops::GatherElements, ops::ScatterElements>(node))
      is_proven = query::has_nonnegative_indices(node);
  }
}

}  // namespace opmap::detail
