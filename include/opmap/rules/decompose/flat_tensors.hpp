#pragma once

// Moves the elements of a tensor of any rank by nodes of a low rank.

#include <algorithm>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/quantized_moves.hpp"

namespace opmap::rules::low_rank {

using Sizes = Terms<AnyOp>;

/// The sizes from `first` up to but not including `end`.
inline Sizes between(const Sizes& all, std::int64_t first, std::int64_t end = axis_end) {
  end = std::min<std::int64_t>(end, std::ssize(all));
  if (first < 0 || first > end) throw_invalid("axis ", first, " is outside rank ", all.size());
  return {all.begin() + first, all.begin() + end};
}

inline Sizes picked(const Sizes& sizes, const Ints& axes) {
  Sizes chosen;
  for (const std::int64_t axis : axes) chosen.push_back(nth(sizes, axis));
  return chosen;
}

/// Runs of adjacent axes that can be merged into one.
using AxisGroups = std::vector<Ints>;

/// Leaves out the axes of size 1, and joins each other one to the one before if `alike(before, axis)`.
inline AxisGroups grouped_axes(const Sizes& sizes, FunctionRef<bool(std::int64_t, std::int64_t)> alike) {
  AxisGroups groups;
  for (const std::int64_t axis : axis_range(0, std::ssize(sizes))) {
    if (nth(sizes, axis).is(1)) continue;
    if (groups.empty() || !alike(groups.back().back(), axis)) groups.emplace_back();
    groups.back().push_back(axis);
  }
  return groups;
}

/// A tensor of these sizes, whose elements `stored` holds in the same order but in any shape.
struct FlatTensor {
  Term<AnyOp> stored;
  Sizes sizes;

  [[nodiscard]] std::int64_t rank() const { return std::ssize(sizes); }
  [[nodiscard]] const Term<AnyOp>& size(std::int64_t axis) const { return nth(sizes, axis); }

  [[nodiscard]] Term<AnyOp> extent(std::int64_t first = 0, std::int64_t end = axis_end) const {
    return stored.builder().product(between(sizes, first, end));
  }

  [[nodiscard]] Term<AnyOp> as(const Sizes& shape) const { return with_pair_of(stored, stored.reshape(shape)); }

  /// The tensor in its true shape.
  [[nodiscard]] Term<AnyOp> shaped() const { return as(sizes); }

  /// The tensor as [the axes before, `axis`, the axes after], without the last if that is 1.
  [[nodiscard]] Term<AnyOp> around(std::int64_t axis) const {
    Sizes three{extent(0, axis), size(axis), extent(axis + 1)};
    if (three.back().is(1)) three.pop_back();
    return as(three);
  }

  [[nodiscard]] FlatTensor merged(const AxisGroups& groups) const {
    FlatTensor result{stored, {}};
    for (const Ints& group : groups) result.sizes.push_back(extent(group.front(), group.back() + 1));
    return result;
  }

  [[nodiscard]] FlatTensor with_rank(std::int64_t wanted) const {
    const Sizes ones(static_cast<std::size_t>(wanted - rank()), stored.beside(1, i64));
    return {stored, joined(ones, sizes)};
  }
};

inline FlatTensor transposed(const FlatTensor& x, const Ints& perm, std::int64_t max_rank) {
  Ints moving = perm;
  drop_if(moving, [&](std::int64_t axis) { return x.size(axis).is(1); });
  const auto place = [&](std::int64_t axis) { return std::find(moving.begin(), moving.end(), axis); };
  const AxisGroups groups =
      grouped_axes(x.sizes, [&](std::int64_t before, std::int64_t axis) { return place(before) + 1 == place(axis); });
  Ints order = axis_range(0, std::ssize(groups));
  sort_by(order, [&](std::int64_t i, std::int64_t j) { return place(nth(groups, i)[0]) < place(nth(groups, j)[0]); });
  const FlatTensor merged = x.merged(groups);
  const Sizes sizes = picked(x.sizes, perm);
  if (order.size() < 2) return {x.stored, sizes};
  if (merged.rank() <= max_rank) return {with_pair_of(x.stored, merged.shaped().transpose(order)), sizes};
  if (max_rank < 3) throw_unsupported("this order of the axes takes rank 3");

  // The first axis that is out of order goes to the back, which takes rank 3. Then the rest is one step shorter.
  const Ints step = moving_axis(merged.rank(), *std::is_sorted_until(order.begin(), order.end()), -1);
  const Ints new_places = inverse_of(step);
  for (std::int64_t& axis : order) axis = nth(new_places, axis);
  return {transposed(transposed(merged, step, max_rank), order, max_rank).stored, sizes};
}

/// Each size of x must be 1, or that in `sizes`.
inline FlatTensor expanded(FlatTensor x, const Sizes& sizes) {
  const auto grows = [&](std::int64_t axis) { return x.size(axis).is(1); };
  for (const Ints& run : grouped_axes(sizes, [&](std::int64_t i, std::int64_t j) { return grows(i) == grows(j); })) {
    if (!grows(run[0])) continue;
    const auto thin = x.around(run[0]);
    const auto copies = thin.builder().product(picked(sizes, run));
    x.stored = thin.rank() == 2 ? thin.expand({copies}) : thin.expand({copies, 1});
    for (const std::int64_t axis : run) nth(x.sizes, axis) = nth(sizes, axis);
  }
  return x;
}

/// Gives tensors of one rank the fewest axes in which they broadcast as before, and returns their common sizes.
/// The last `kept` axes take no part. Each result has the shape that its `stored` has.
inline Sizes broadcast_together(std::vector<FlatTensor>& all, std::int64_t kept, std::int64_t max_rank) {
  const std::int64_t rank = all[0].rank() - kept;
  Sizes common = between(all[0].sizes, 0, rank);
  for (const FlatTensor& x : all) {
    for (const std::int64_t axis : axis_range(0, rank)) {
      auto& size = nth(common, axis);
      if (size.is(1)) size = x.size(axis);
      if (!x.size(axis).is(1) && !same_size(x.stored, x.size(axis).as_dim(), size.as_dim()))
        throw_unsupported("only the run tells how axis ", axis, " broadcasts");
    }
  }
  AxisGroups groups = grouped_axes(common, [&](std::int64_t i, std::int64_t j) {
    return all_of(all, [&](const FlatTensor& x) { return x.size(i).is(1) == x.size(j).is(1); });
  });
  const bool is_too_high = std::ssize(groups) + kept > max_rank && !groups.empty();
  if (is_too_high) groups = {axis_range(0, rank)};
  for (FlatTensor& x : all) {
    const Sizes tail = between(x.sizes, rank);
    const bool is_single = all_of(between(x.sizes, 0, rank), [](const Term<AnyOp>& size) { return size.is(1); });
    if (is_too_high && !is_single) x = expanded(x, joined(common, tail));
    x.sizes = is_single ? tail : joined(x.merged(groups).sizes, tail);
    x.stored = x.shaped();
  }
  return common;
}

}  // namespace opmap::rules::low_rank
