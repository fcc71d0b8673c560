#pragma once

// TopK, for targets that lack it or limit its K.

#include <algorithm>

#include "opmap/rewrite/language.hpp"
#include "opmap/rewrite/value_range.hpp"
#include "opmap/rules/decompose/tensor_steps.hpp"

namespace opmap::rules {

/// x with more elements at the end of an axis, of which TopK takes none before it has taken all the others.
template <class Ops>
Term<Ops> padded_with_losers(const Term<Ops>& x, std::int64_t axis, const Operand& count, bool takes_largest) {
  const DType dtype = x.dtype();
  if (is_float(dtype)) return x.pad(axis, {0}, {count}, takes_largest ? -endless : endless);
  if (dtype == u64 && !takes_largest) throw_unsupported("the greatest u64 is no fill");
  const std::int64_t greatest = dtype == u64 ? axis_end : axis_end >> (63 - significant_bits(dtype));
  const std::int64_t least = is_signed_integer(dtype) ? -greatest - 1 : 0;
  return x.pad(axis, {0}, {count}, takes_largest ? least : greatest);
}

/// top_k(x, k) = top_k(pad(x), m)[:k], for a computed k that is at most m
struct TopKOfGreatestK {
  static constexpr auto accuracy = Accuracy::exact;
  static constexpr bool is_special_case = true;
  using emits =
      OpSet<ops::TopK, ops::Pad, ops::Slice, ops::Reshape, ops::Concat, ops::Equal, ops::Where, ops::GatherElements>;
  static Replacement apply(Builder<emits>& b, Node<ops::TopK> top) {
    constexpr double max_k = 1 << 16;
    auto x = b.term(top.input(0));
    const Value k = top.input(1);
    if (k.is_constant()) return refuse("K is a constant");
    const Dim size = x.dim(top->axis);
    const double bound = std::min(upper_bound(k), static_cast<double>(bounds_of(size).high));
    if (bound < 0 || bound > max_k) return refuse("K has no bound of ", max_k, " or less");
    const auto most = static_cast<std::int64_t>(bound);
    const bool needs_padding = !at_most(x, most, size);
    // ONNX Runtime sorts a NaN behind infinity, where it would lose to the padding.
    const bool hides_nans = needs_padding && top->largest == 0 && is_float(x.dtype());
    if (hides_nans) x = where(equal(x, x), x, endless);
    if (needs_padding) x = padded_with_losers(x, top->axis, most, top->largest != 0);
    Values results = b.outputs(2, ops::TopK{.axis = top->axis, .largest = top->largest}, x, Ints{most});
    for (Value& result : results) result = b(ops::Slice{}, result, Ints{0}, k, Ints{top->axis});
    if (hides_nans) results[0] = b(ops::GatherElements{.axis = top->axis}, top.input(0), results[1]);
    return results;
  }

 private:
  /// It holds for a result that is not negative.
  static double upper_bound(Value k, int depth = 6) {
    if (const auto number = single_number(k)) return *number;
    double bound = is_integer(k.dtype()) ? RangeFinder().of(k).high : endless;
    const std::optional<AnyNode> node = k.producer();
    if (!node || depth == 0) return bound;
    const auto bounded_by = [&](Value other) { bound = std::min(bound, upper_bound(other, depth - 1)); };
    // A narrower integer may wrap a negative number around.
    const bool keeps_value = node->is<ops::Cast>() && k.dtype() == i64;
    if (keeps_value || only(Work::selects, *node)) bounded_by(node->input(0));
    for (const Value operand : node->is<ops::Min>() ? node->inputs() : Values()) bounded_by(operand);
    if (node->is<ops::Clip>() && node->input(2)) bounded_by(node->input(2));
    return bound;
  }
};

/// top_k(x)[r] = the element that r others beat. A long axis is first cut into groups: the best k elements lie in the
/// k groups that have the best extremes.
struct TopKByComparison {
  static constexpr auto accuracy = Accuracy::exact;
  static constexpr bool is_special_case = true;
  using emits = JoinOps<TensorOps, ops::Or, ops::GatherElements, ops::ReduceMax, ops::ReduceMin, ops::Sqrt>;

  static Replacement apply(Builder<emits>& b, Node<ops::TopK> top) {
    const auto x = b.term(top.input(0));
    const std::int64_t axis = positive_axis(top->axis, x.rank());
    const Selection selection{top.input(1).constant().at<std::int64_t>(0), top->largest != 0};
    if (selection.k < 1 || selection.k > max_k) return refuse("K is not from 1 to ", max_k);
    if (x.dim(axis).constant().value_or(0) > max_size) return refuse("its axis has over ", max_size, " elements");
    const Ints perm = swapping_axes(x.rank(), axis, -1);
    const auto moved = x.transpose(perm);
    auto keys = moved.reshape({moved.extent(0, x.rank() - 1), x.size(axis)});
    // ONNX gives a NaN no place. Here it counts as infinity, so that the order is total and each index is valid.
    if (is_float(x.dtype())) keys = where(equal(keys, keys), keys, endless);
    const auto best = selection.positions_in(keys).to(i64);
    const auto indices = best.reshape(joined(moved.sizes(0, x.rank() - 1), {b.integer(selection.k)})).transpose(perm);
    return {x.through(ops::GatherElements{.axis = axis}, indices), indices};
  }

 private:
  using Array = Term<emits>;
  static constexpr std::int64_t max_k = 2048;
  static constexpr std::int64_t max_size = std::int64_t{1} << 30;  ///< Positions are i32.

  /// Takes the best k of each row of a matrix.
  struct Selection {
    std::int64_t k = 0;
    bool takes_largest = true;

    [[nodiscard]] Array positions_in(const Array& keys) const {
      const auto n = keys.size(1);
      // All pairs of this many elements are compared at once.
      const std::int64_t width = std::max(std::clamp<std::int64_t>(max_k / k, 2, 6) * k, std::int64_t{64});
      if (at_most(keys, keys.dim(1), width)) return by_rank(keys, every_position(n));

      // With groups of sqrt(n / k) elements, there are as many groups as candidates.
      const auto balanced = sqrt((n / k).to(f32)).to(i64) + 1;
      const auto size = n.known() ? min(max(balanced, 2), width / k) : balanced;
      const auto count = max((n + size - 1) / size, k);
      const auto padded = padded_with_losers(keys, 1, count * size - n, takes_largest);
      const auto groups = padded.reshape({keys.size(0), count, size});
      const auto extremes = takes_largest ? groups.through(ops::ReduceMax{.keepdims = 0}, Ints{2})
                                          : groups.through(ops::ReduceMin{.keepdims = 0}, Ints{2});
      const auto best_groups = n.known() ? positions_in(extremes) : by_rank(extremes, every_position(count));
      const auto candidates = (best_groups.unsqueeze({2}) * size.to(i32) + every_position(size)).merge(1, 3);
      return by_rank(padded.through(ops::GatherElements{.axis = 1}, candidates), candidates);
    }

    /// Of two equal keys, the one with the lower position wins.
    [[nodiscard]] Array by_rank(const Array& keys, const Array& positions) const {
      const auto own = keys.unsqueeze({2}), other = keys.unsqueeze({1});
      const auto own_position = positions.unsqueeze({2}), other_position = positions.unsqueeze({1});
      const auto is_better = takes_largest ? own < other : other < own;
      const auto wins_tie = equal(own, other) & (other_position < own_position);
      const auto ranks = (is_better | wins_tie).to(i32).sum({2}).unsqueeze({1});
      const auto wanted = keys.builder().count_to(k).to(i32).unsqueeze({1});
      return where(equal(ranks, wanted), other_position, 0).sum({2});
    }

    static Array every_position(const Array& n) { return n.builder().count_to(n).to(i32).unsqueeze({0}); }
  };
};

}  // namespace opmap::rules
