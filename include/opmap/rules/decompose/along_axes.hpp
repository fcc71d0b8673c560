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

}  // namespace opmap::rules
