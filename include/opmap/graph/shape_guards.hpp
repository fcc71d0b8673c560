#pragma once

// Proofs about shapes, for the guards of rules. True holds whenever the model runs; false proves nothing.
// The values must be of one model.

#include "opmap/core/lists.hpp"
#include "opmap/graph/node.hpp"
#include "opmap/graph/queries.hpp"

namespace opmap {
namespace detail {
inline const Symbols& symbols_of(Value value) { return Access::store(value).context().symbols; }

}  // namespace detail

/// Whether two sizes of the model that holds `value` are equal.
[[gnu::noinline]] inline bool same_size(Value value, const Dim& a, const Dim& b) {
  return detail::symbols_of(value).equal(a, b);
}

/// Whether a size of the model that holds `value` is at least 1.
inline bool never_zero(Value value, const Dim& size) { return detail::symbols_of(value).positive(size); }

inline bool never_empty(Value value) {
  return detail::is_ranked_tensor(value) &&
         detail::all_of(value.shape(), [&](const Dim& size) { return never_zero(value, size); });
}

inline bool same_shape(Value a, Value b) {
  if (a && a == b) return true;
  if (!detail::is_ranked_tensor(a) || !detail::is_ranked_tensor(b) || a.rank() != b.rank()) return false;
  for (std::int64_t axis = 0; axis < a.rank(); ++axis) {
    if (!same_size(a, a.dim(axis), b.dim(axis))) return false;
  }
  return true;
}

/// Whether an op that broadcasts the two gives the shape of `large`.
inline bool broadcasts_into(Value small, Value large) {
  if (!detail::is_ranked_tensor(small)) return small && small == large;
  if (small.rank() == 0) return true;
  if (!detail::is_ranked_tensor(large) || small.rank() > large.rank()) return false;
  for (std::int64_t axis = -small.rank(); axis < 0; ++axis) {
    const Dim& size = large.dim(axis);
    if (!same_size(large, small.dim(axis), size) && !same_size(large, broadcast(size, small.dim(axis)), size)) {
      return false;
    }
  }
  return true;
}

}  // namespace opmap
