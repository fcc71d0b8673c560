#pragma once

// Moves the elements of a tensor of any rank by nodes of a low rank.

#include <algorithm>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/lengths.hpp"

namespace opmap::rules::arrays {

/// A tensor of these sizes, whose elements `stored` holds in the same order but in any shape.
struct FlatTensor {
  Value stored;
  Lengths sizes;

  [[nodiscard]] std::int64_t rank() const { return std::ssize(sizes); }
};

/// Runs of adjacent axes that can be merged into one.
using AxisGroups = std::vector<Ints>;

/// Leaves out the axes of size 1, and joins each other one to the one before if `alike(before, axis)`.
AxisGroups grouped_axes(const Lengths& sizes, const auto& alike) {
  AxisGroups groups;
  for (const std::int64_t axis : axis_range(0, std::ssize(sizes))) {
    if (nth(sizes, axis).is(1)) continue;
    if (groups.empty() || !alike(groups.back().back(), axis)) groups.emplace_back();
    groups.back().push_back(axis);
  }
  return groups;
}

inline Lengths merged_sizes(const Lengths& sizes, const AxisGroups& groups) {
  Lengths merged;
  for (const Ints& group : groups) merged.push_back(volume_of(sizes, group.front(), group.back() + 1));
  return merged;
}

inline Lengths picked(const Lengths& sizes, const Ints& axes) {
  Lengths chosen;
  for (const std::int64_t axis : axes) chosen.push_back(nth(sizes, axis));
  return chosen;
}

inline FlatTensor with_rank(FlatTensor x, std::int64_t rank) {
  x.sizes.insert(x.sizes.begin(), static_cast<std::size_t>(rank - x.rank()), 1);
  return x;
}

class FlatMoves {
 public:
  FlatMoves(Builder<AnyOp>& builder, std::int64_t highest_rank) : b(builder), s(builder), max_rank(highest_rank) {}

  /// As [the axes before, `axis`, the axes after], without the last if that is 1.
  Value around(const FlatTensor& x, std::int64_t axis) {
    Lengths sizes{volume_of(x.sizes, 0, axis), nth(x.sizes, axis), volume_of(x.sizes, axis + 1)};
    if (sizes.back().is(1)) sizes.pop_back();
    return s.reshape(x.stored, sizes);
  }

  FlatTensor transposed(const FlatTensor& x, const Ints& perm) {
    Ints moving = perm;
    drop_if(moving, [&](std::int64_t axis) { return nth(x.sizes, axis).is(1); });
    const auto place = [&](std::int64_t axis) { return std::find(moving.begin(), moving.end(), axis); };
    const AxisGroups groups =
        grouped_axes(x.sizes, [&](std::int64_t before, std::int64_t axis) { return place(before) + 1 == place(axis); });
    Ints order = axis_range(0, std::ssize(groups));
    sort_by(order, [&](std::int64_t i, std::int64_t j) { return place(nth(groups, i)[0]) < place(nth(groups, j)[0]); });
    const FlatTensor merged{x.stored, merged_sizes(x.sizes, groups)};
    const Lengths sizes = picked(x.sizes, perm);
    if (order.size() < 2) return {x.stored, sizes};
    if (merged.rank() <= max_rank) return {permuted(b, s.reshape(x.stored, merged.sizes), order), sizes};
    if (max_rank < 3) throw_unsupported("this order of the axes takes rank 3");

    // The first axis that is out of order goes to the back, which takes rank 3. Then the rest is one step shorter.
    const std::int64_t stray = *std::is_sorted_until(order.begin(), order.end());
    const Ints step = moving_axis(merged.rank(), stray, -1);
    for (std::int64_t& axis : order) axis = axis == stray ? merged.rank() - 1 : axis > stray ? axis - 1 : axis;
    return {transposed(transposed(merged, step), order).stored, sizes};
  }

  /// Each of its sizes must be 1, or that in `sizes`.
  FlatTensor expanded(FlatTensor x, const Lengths& sizes) {
    const auto grows = [&](std::int64_t axis) { return nth(x.sizes, axis).is(1); };
    for (const Ints& run : grouped_axes(sizes, [&](std::int64_t i, std::int64_t j) { return grows(i) == grows(j); })) {
      if (!grows(run[0])) continue;
      const Value thin = around(x, run[0]);
      Lengths copies{volume_of(sizes, run.front(), run.back() + 1), 1};
      if (thin.rank() == 2) copies.pop_back();
      x.stored = b(ops::Expand{}, thin, s.list(copies));
      for (const std::int64_t axis : run) nth(x.sizes, axis) = nth(sizes, axis);
    }
    return x;
  }

  /// Gives tensors of one rank the fewest axes in which they broadcast as before, and returns their common sizes.
  /// The last `kept` axes take no part. Each result has the shape that its `stored` has.
  Lengths broadcast_together(std::vector<FlatTensor>& all, std::int64_t kept) {
    const std::int64_t rank = all[0].rank() - kept;
    Lengths common(static_cast<std::size_t>(rank), 1);
    for (const FlatTensor& x : all) {
      for (const std::int64_t axis : axis_range(0, rank)) {
        const Length& own = nth(x.sizes, axis);
        Length& size = nth(common, axis);
        if (size.is(1)) size = own;
        if (!own.is(1) && !same_size(x.stored, own.dim(), size.dim()))
          throw_unsupported("only the run tells how axis ", axis, " broadcasts");
      }
    }
    AxisGroups groups = grouped_axes(common, [&](std::int64_t i, std::int64_t j) {
      return all_of(all, [&](const FlatTensor& x) { return nth(x.sizes, i).is(1) == nth(x.sizes, j).is(1); });
    });
    const bool is_too_high = std::ssize(groups) + kept > max_rank && !groups.empty();
    if (is_too_high) groups = {axis_range(0, rank)};
    for (FlatTensor& x : all) {
      const Lengths tail = span_of(x.sizes, rank);
      const auto is_one = [](const Length& size) { return size.is(1); };
      const bool is_single = std::all_of(x.sizes.begin(), x.sizes.begin() + rank, is_one);
      if (is_too_high && !is_single) x = expanded(x, joined(common, tail));
      x.sizes = is_single ? tail : joined(merged_sizes(x.sizes, groups), tail);
      x.stored = s.reshape(x.stored, x.sizes);
    }
    return common;
  }

  Builder<AnyOp>& b;
  Sizer s;
  std::int64_t max_rank;
};

}  // namespace opmap::rules::arrays
