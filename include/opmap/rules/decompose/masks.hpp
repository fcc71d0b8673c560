#pragma once

// Ops whose result follows from each element's position.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/indices.hpp"

namespace opmap::rules {

using PositionMasking = JoinOps<IndexArithmetic, ops::Equal, ops::Unsqueeze>;

/// For each row of a matrix, the column in which diagonal `k` meets it, as a matrix of one column.
inline IndexTerm diagonal_columns(const IndexTerm& rows, const IndexTerm& k) {
  constexpr std::int64_t beyond_any = std::int64_t{1} << 60;  // so that the sum cannot overflow
  const auto i = as_column(rows.builder().count_to(rows));
  return i + min(max(k, -beyond_any), beyond_any);
}

/// triu(x, k)[i, j] = j < i + k ? 0 : x[i, j], and tril(x, k)[i, j] = i + k < j ? 0 : x[i, j]
struct TriluAsWhere {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = IndexArithmetic;
  static Replacement apply(Builder<emits>& b, Node<ops::Trilu> trilu) {
    const auto x = b.term(trilu.input(0));
    const auto k = trilu.input(1) ? integers_in(b, trilu.input(1), 1)[0] : b.integer(0);
    const auto edge = diagonal_columns(x.size(-2), k);
    const auto j = b.count_to(x.size(-1));
    const auto is_outside = trilu->upper != 0 ? j < edge : edge < j;
    return where(is_outside, b.term(zero_element(x.dtype())), x);
  }
};

/// eye_like<k>(x)[i, j] = (j == i + k)
struct EyeLikeAsEqual {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = PositionMasking;
  static Replacement apply(Builder<emits>& b, Node<ops::EyeLike> eye) {
    const auto x = b.term(eye.input(0));
    const auto edge = diagonal_columns(x.size(0), b.integer(eye->k));
    return equal(b.count_to(x.size(1)), edge).to(eye->dtype.value_or(x.dtype()));
  }
};

/// one_hot(i, depth, [off, on])[j] = (j == i or j == i + depth) ? on : off
struct OneHotAsWhere {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = PositionMasking;
  static Replacement apply(Builder<emits>& b, Node<ops::OneHot> node) {
    const auto indices = b.term(node.input(0));
    const auto values = b.term(node.input(2));
    const std::int64_t axis = positive_axis(node->axis, indices.rank() + 1);
    const auto depth = integers_in(b, node.input(1), 1)[0];
    const auto i = counted_from_front(indices, depth).unsqueeze({axis});
    const auto j = as_column(b.count_to(depth), indices.rank() - axis);
    const auto off = values.gather(0, 0);
    const auto on = values.gather(0, 1);
    return where(equal(i, j), on, off);
  }
};

/// range(start, limit, delta) = cast(range(...)), computed in the stash type, for 16-bit floats
struct RangeInStashType {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Cast, ops::Range>;
  static Replacement apply(Builder<emits>& b, Node<ops::Range> range) {
    const DType dtype = range.input(0).dtype();
    if ((dtype != f16 && dtype != bf16) || dtype == range->stash_type) return refuse("it computes in its own dtype");
    Values wide;
    for (const Value input : range.inputs()) wide.push_back(b.term(input).to(range->stash_type));
    return b.term(ops::Range{}, wide).to(dtype);
  }
};

}  // namespace opmap::rules
