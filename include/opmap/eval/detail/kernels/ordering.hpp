#pragma once

// Ops that compare the elements along an axis.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/evaluator.hpp"
#include "opmap/eval/detail/kernels/indexing.hpp"

namespace opmap {
namespace detail::kernels {

/// Integers that are ordered as the elements of `x` are, in reverse if `descending`.
inline Ints order_keys(const Tensor& x, bool descending) {
  Ints keys;
  keys.reserve(x.size());
  if (x.dtype() == DType::string) {
    std::vector<std::string_view> sorted(x.strings().begin(), x.strings().end());
    std::ranges::sort(sorted);
    for (const std::string_view text : x.strings())
      keys.push_back(std::ranges::lower_bound(sorted, text) - sorted.begin());
  } else if (is_float(x.dtype())) {
    for (const double value : ElementsAs<double>(x)) {
      if (std::isnan(value)) throw_unsupported("runtimes differ on where NaN sorts");
      const auto magnitude = std::bit_cast<std::int64_t>(std::fabs(value));
      keys.push_back(value < 0 ? -magnitude : magnitude);
    }
  } else {
    const std::int64_t flip = x.dtype() == u64 ? std::numeric_limits<std::int64_t>::min() : 0;
    for (const std::int64_t value : ElementsAs<std::int64_t>(x)) keys.push_back(value ^ flip);
  }
  for (std::int64_t& key : keys) key = descending ? ~key : key;
  return keys;
}

/// The positions of the first `count` elements in order along `axis`.
inline Tensor first_in_order(const Tensor& x, std::size_t axis, std::int64_t count, bool descending,
                             bool last_wins_ties) {
  const AroundAxis around(x.shape(), axis);
  if (count < 0 || count > around.size) throw_invalid("it cannot take ", count, " of ", around.size, " elements");
  const Ints keys = order_keys(x, descending);
  Ints shape = x.shape();
  shape[axis] = count;
  const Result<std::int64_t> out(shape);
  const std::int64_t tie_sign = last_wins_ties ? -1 : 1;
  std::vector<std::pair<std::int64_t, std::int64_t>> line;
  for (std::int64_t n = 0; n * count < std::ssize(out); ++n) {
    const std::int64_t outer = n / around.inner;
    const std::int64_t lane = n % around.inner;
    const std::int64_t* first = keys.data() + (outer * around.size * around.inner) + lane;
    line.clear();
    for (std::int64_t k = 0; k < around.size; ++k) line.emplace_back(first[k * around.inner], k * tie_sign);
    std::partial_sort(line.begin(), line.begin() + count, line.end());
    for (std::int64_t k = 0; k < count; ++k) {
      out[(((outer * count) + k) * around.inner) + lane] = line[static_cast<std::size_t>(k)].second * tie_sign;
    }
  }
  return out.as(i64);
}

template <class Op>
void find_extreme(const Op& op, KernelCall& call, bool largest) {
  const Tensor& x = call.input(0);
  const std::size_t axis = checked_axis(op.axis, x.rank());
  const Tensor positions = first_in_order(x, axis, 1, largest, op.select_last_index != 0);
  Ints shape = positions.shape();
  if (op.keepdims == 0) shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
  call.set_output(0, positions.reshaped(std::move(shape)));
}

/// The positions along `axis`, grouped by equal slices. Groups are in the slices' order, their members ascending.
inline std::vector<Ints> equal_slices(const Tensor& x, std::size_t axis) {
  Ints perm = count_up(x.rank());
  std::rotate(perm.begin(), perm.begin() + perm[axis], perm.begin() + perm[axis] + 1);
  const Tensor rows = transposed(x, perm);
  const Ints keys = order_keys(rows, false);
  const std::int64_t length = product(rows.shape(), 1, rows.rank());
  const auto precedes = [&](std::int64_t a, std::int64_t b) {
    const std::int64_t* left = keys.data() + (a * length);
    const std::int64_t* right = keys.data() + (b * length);
    return std::lexicographical_compare(left, left + length, right, right + length);
  };
  Ints order = count_up(static_cast<std::size_t>(x.shape()[axis]));
  sort_by(order, precedes);
  std::vector<Ints> groups;
  for (const std::int64_t position : order) {
    if (groups.empty() || precedes(groups.back()[0], position)) groups.emplace_back();
    groups.back().push_back(position);
  }
  return groups;
}

}  // namespace detail::kernels

template <>
struct Kernel<ops::ArgMax> {
  static void apply(const ops::ArgMax& op, KernelCall& call) { detail::kernels::find_extreme(op, call, true); }
};

template <>
struct Kernel<ops::ArgMin> {
  static void apply(const ops::ArgMin& op, KernelCall& call) { detail::kernels::find_extreme(op, call, false); }
};

template <>
struct Kernel<ops::TopK> {
  static void apply(const ops::TopK& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    const std::int64_t count = scalar_of(call.input(1), "K");
    if (op.sorted == 0 && count > 1 && call.evaluator().is_folding()) throw_unsupported("runtimes differ on the order");
    call.spend(x.size(), steps_to_sort);
    const Tensor positions = first_in_order(x, checked_axis(op.axis, x.rank()), count, op.largest != 0, false);
    call.set_output(0, gathered(call, x, select_elements(x, positions, op.axis)));
    call.set_output(1, positions);
  }
};

template <>
struct Kernel<ops::Unique> {
  static void apply(const ops::Unique& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor x = op.axis ? call.input(0) : flattened(call.input(0));
    const std::size_t axis = checked_axis(op.axis.value_or(0), x.rank());
    reserve_growth(call, i64, {x.shape()[axis]});
    call.spend(x.size(), 2 * steps_to_sort);
    std::vector<Ints> groups = equal_slices(x, axis);
    if (op.sorted == 0) detail::sort_by(groups, [](const Ints& a, const Ints& b) { return a[0] < b[0]; });
    Ints firsts;
    Ints inverse(static_cast<std::size_t>(x.shape()[axis]));
    Ints counts;
    for (const Ints& group : groups) {
      for (const std::int64_t position : group) inverse[static_cast<std::size_t>(position)] = std::ssize(firsts);
      firsts.push_back(group[0]);
      counts.push_back(std::ssize(group));
    }
    call.set_output(0, taken(x, axis, firsts));
    call.set_output(1, Tensor::list(firsts));
    call.set_output(2, Tensor::list(inverse));
    call.set_output(3, Tensor::list(counts));
  }
};

}  // namespace opmap
