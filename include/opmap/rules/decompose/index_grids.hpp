#pragma once

// PyTorch writes `x[a:b, c:d] = y` as a ScatterND with a tuple for each combination of the indices on the axes.

#include <algorithm>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/indices.hpp"

namespace opmap::rules {

/// The indices on one axis.
struct IndexList {
  /// Index k is first + k * step.
  struct Progression {
    IndexTerm first;
    std::int64_t step = 1;
    bool may_be_negative = true;
  };

  IndexTerm indices;
  std::optional<Progression> progression;

  [[nodiscard]] bool is_slice() const { return progression && progression->step == 1 && !progression->may_be_negative; }
  [[nodiscard]] bool is_all_of(const Dim& size) const {
    return is_slice() && progression->first.is(0) && same_size(indices, indices.dim(0), size);
  }
};

/// The rising progression that the elements of an i64 tensor provably are.
inline std::optional<IndexList::Progression> progression_of(Builder<IndexArithmetic> b, Value numbers, int depth = 4) {
  using Progression = IndexList::Progression;
  const auto from = [](const IndexTerm& first, std::int64_t step) {
    return Progression{first, step, !provably_at_most(0, first.as_dim())};
  };
  const auto step_in = [](Value step) -> std::int64_t {
    const double number = step ? single_number(step).value_or(0) : 1;
    return number >= 1 && number <= 0x1p12 ? static_cast<std::int64_t>(number) : 0;
  };
  numbers = before_reshapes(numbers);
  if (!numbers.has_rank() || depth == 0) return std::nullopt;
  if (all_equal(numbers.shape(), 1)) return from(b.term(numbers).reshape({}), 1);
  if (numbers.is_constant()) {
    const Ints all = constant_ints(numbers);
    const bool starts_in_range = !all.empty() && all[0] >= 0 && all[0] <= axis_end - std::ssize(all);
    if (!starts_in_range || all != axis_range(all[0], all[0] + std::ssize(all))) return std::nullopt;
    return from(b.integer(all[0]), 1);
  }
  const std::optional<AnyNode> node = numbers.producer();
  if (!node || numbers.rank() != 1) return std::nullopt;
  if (node->is<ops::Range>() && step_in(node->input(2)) > 0)
    return from(b.term(node->input(0)).reshape({}), step_in(node->input(2)));
  if (node->is<ops::Slice>() && step_in(node->input(4)) > 0) {
    const auto whole = progression_of(b, node->input(0), depth - 1);
    if (!whole) return std::nullopt;
    const auto start = b.term(node->input(1)).reshape({});
    const auto first = provably_at_most(0, start.as_dim()) ? whole->first + start * whole->step
                                                           : concat(0, {b.term(numbers), b.list({0})}).gather(0, 0);
    return Progression{first, whole->step * step_in(node->input(4)), whole->may_be_negative};
  }
  for (std::size_t k = 0; k < 2 && node->is<ops::Add>(); ++k) {
    const Value shift = node->input(1 - k);
    const auto old = all_equal(shift.shape(), 1) ? progression_of(b, node->input(k), depth - 1) : std::nullopt;
    if (old) return from(old->first + b.term(shift).reshape({}), old->step);
  }
  return std::nullopt;
}

/// Whether all of the indices provably name a place on an axis of that size.
inline bool lies_within(Value indices, const Dim& size) {
  if (size.is_unknown()) return false;
  while (indices.producer() && only(Work::selects, *indices.producer())) indices = indices.producer()->input(0);
  const auto is_place = [&](std::int64_t index) {
    return at_most(indices, index < 0 ? -(index + 1) : index, size - 1);
  };
  if (indices.is_constant()) return all_of(constant_ints(indices), is_place);
  const auto range = indices.produced_by<ops::Range>();
  return range && single_number(range->input(0)) >= 0 && single_number(range->input(2)) > 0 &&
         at_most(indices, Operand(range->input(1)).as_dim(), size);
}

/// The axes whose sizes need not be 1.
inline Ints long_axes(Value x) {
  Ints axes = axis_range(0, x.rank());
  drop_if(axes, [&](std::int64_t axis) { return x.dim(axis) == 1; });
  return axes;
}

/// A tensor that repeats a list, which lies along `axis`. A single number has no axis.
struct RepeatedList {
  Value list;
  std::optional<std::int64_t> axis;
};

inline RepeatedList repeated_list(Value x, int depth = 6) {
  const Ints axes = long_axes(x);
  if (axes.empty()) return {x, std::nullopt};
  const std::optional<AnyNode> node = depth > 0 ? x.producer() : std::nullopt;
  if (node && node->is<ops::Expand>()) {
    RepeatedList inner = repeated_list(node->input(0), depth - 1);
    if (!inner.axis) return inner;
    const std::int64_t axis = *inner.axis + x.rank() - node->input(0).rank();
    if (same_size(x, x.dim(axis), node->input(0).dim(*inner.axis))) return {inner.list, axis};
  } else if (node && only(Work::reshapes, *node) && node->input(0).has_rank()) {
    const Value before = node->input(0);
    const Ints old_axes = long_axes(before);
    const auto are_equal = [&](std::int64_t a, std::int64_t b) { return same_size(x, x.dim(a), before.dim(b)); };
    if (std::equal(axes.begin(), axes.end(), old_axes.begin(), old_axes.end(), are_equal)) {
      RepeatedList inner = repeated_list(before, depth - 1);
      if (inner.axis)
        inner.axis = nth(axes, std::find(old_axes.begin(), old_axes.end(), *inner.axis) - old_axes.begin());
      return inner;
    }
  }
  if (axes.size() > 1) throw_unsupported("a coordinate of its indices varies along several axes");
  return {x, axes[0]};
}

/// The lists of which the tuples are all combinations, in order. It refuses other tuples.
inline std::vector<IndexList> index_grid(Builder<IndexArithmetic> b, Value tuples) {
  const std::int64_t depth = static_size(tuples, -1);
  const auto stack = tuples.produced_by<ops::Concat>();
  const Values coordinates = stack && (*stack)->axis == tuples.rank() - 1 ? stack->inputs() : Values{tuples};
  if (std::ssize(coordinates) != depth || !all_of(coordinates, [](Value each) { return each.dim(-1) == 1; }))
    throw_unsupported("its indices are not stacked from coordinates");
  std::vector<IndexList> lists;
  Ints axes;
  for (const Value coordinate : coordinates) {
    const auto [list, axis] = repeated_list(coordinate);
    if (axis) axes.push_back(*axis);
    if (axis && !same_size(tuples, coordinate.dim(*axis), tuples.dim(*axis)))
      throw_unsupported("its coordinates may differ in size");
    lists.push_back({ravel(b.term(list)), progression_of(b, list)});
  }
  Ints grid_axes = long_axes(tuples);
  if (depth > 1) grid_axes.pop_back();
  if (axes != grid_axes) throw_unsupported("its indices are not all combinations of a list for each axis");
  return lists;
}

/// scatter_nd(x, all combinations of lists, u) = x with u put in along one axis after another: between two slices of x
/// for consecutive indices, and otherwise by a Gather from concat(x, u)
struct GridScatterByAxes {
  static constexpr auto pattern = is<ops::ScatterND, "scatter">();
  static constexpr auto accuracy = Accuracy::exact;
  using emits = JoinOps<IndexArithmetic, ops::Slice, ops::Equal, ops::And, ops::ScatterND>;

  static Replacement apply(Builder<emits>& b, const auto& match) { return rewrite(b, get<"scatter">(match)); }

  static Replacement rewrite(Builder<emits>& b, Node<ops::ScatterND> scatter) {
    if (scatter->reduction != "none") return refuse("it has a reduction");
    const auto x = b.term(scatter.input(0));
    std::vector<IndexList> lists = index_grid(b, scatter.input(1));
    if (scatter.input(1).is_constant() && static_extent(x, axis_range(0, std::ssize(lists))))
      return refuse("one Gather by constants does it");
    if (lists.size() == 1 && !lists[0].progression) return refuse("its indices are no range");
    for (const std::int64_t axis : axis_range(0, std::ssize(lists))) drop_if_unused(x, lists, axis);
    Operands sizes;
    for (const IndexList& list : lists) sizes.emplace_back(list.indices.size(0));
    const auto updates = b.term(scatter.input(2)).reshape(joined(sizes, x.sizes(std::ssize(lists))));
    return assigned(x, lists, 0, updates);
  }

 private:
  using Array = Term<emits>;

  /// Beside an empty list there is no tuple, and so the indices on this axis may be out of range. Then they go.
  static void drop_if_unused(const Array& x, std::vector<IndexList>& lists, std::int64_t axis) {
    IndexList& list = nth(lists, axis);
    if (list.is_all_of(x.dim(axis)) || lies_within(list.indices, x.dim(axis))) return;
    for (const IndexList& other : lists) {
      if (&other == &list || never_zero(x, other.indices.dim(0))) continue;
      list.indices = x.beside(list.indices).slice(0, 0, list.indices.size(0) * other.indices.size(0));
    }
  }

  /// x with the updates at the indices of the lists from `axis` on.
  static Array assigned(const Array& x, const std::vector<IndexList>& lists, std::int64_t axis, const Array& updates) {
    if (axis == std::ssize(lists)) return updates;
    const IndexList& list = nth(lists, axis);
    if (list.is_all_of(x.dim(axis))) return assigned(x, lists, axis + 1, updates);
    if (!list.is_slice()) {
      const auto block = assigned(x.gather(axis, list.indices), lists, axis + 1, updates);
      return concat(axis, {x, block}).gather(axis, sources(list, x.size(axis)));
    }
    const auto first = x.beside(list.progression->first);
    const auto end = first + list.indices.size(0);
    Terms<emits> parts{assigned(x.slice(axis, first, end), lists, axis + 1, updates), x.slice(axis, end)};
    if (!first.is(0)) parts.insert(parts.begin(), x.slice(axis, 0, first));
    return concat(axis, parts);
  }

  /// For each place on an axis of that size: size + k if it is index k of the list, or else the place itself.
  static Array sources(const IndexList& list, const Array& size) {
    auto b = size.builder();
    const auto places = b.count_to(size);
    const auto count = b.term(list.indices.size(0));
    if (!list.progression) return places.through(ops::ScatterND{}, as_column(list.indices), b.count_to(count) + size);
    const auto at_index = [&](const Array& index, const Array& otherwise) {
      const auto offset = index - list.progression->first;
      const auto k = offset / list.progression->step;
      return where(equal(k * list.progression->step, offset) & (-1 < k) & (k < count), k + size, otherwise);
    };
    return at_index(places, list.progression->may_be_negative ? at_index(places - size, places) : places);
  }
};

}  // namespace opmap::rules
