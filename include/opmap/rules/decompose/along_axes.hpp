#pragma once

// Brings an operand to the axis along which an op works.

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// A list, shaped so that it broadcasts along `axis` of a tensor of that rank.
template <class Ops>
Term<Ops> lined_up(const Term<Ops>& list, std::int64_t axis, std::int64_t rank) {
  return list.unsqueeze(axis_range(1, rank - axis));
}

/// The permutation that exchanges `axis` with the last one. It is its own inverse.
inline Ints swapping_with_last(std::int64_t axis, std::int64_t rank) {
  Ints perm = axis_range(0, rank);
  std::swap(nth(perm, axis), perm.back());
  return perm;
}

/// ONNX Runtime 1.26 crashes on a TopK where another axis is empty.
inline void require_rows_for_top_k(Builder<OpSet<>> b, Value x, std::int64_t axis) {
  for (std::int64_t other = 0; other < x.rank() && b.has_quirk(Quirk::top_k_needs_rows); ++other) {
    if (other != positive_axis(axis, x.rank()) && !never_zero(x, x.dim(other))) b.assume(Assumption::nonempty);
  }
}

}  // namespace opmap::rules
