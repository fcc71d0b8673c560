#pragma once

// Bounds on the time and memory that a small file can demand. See docs/limits.md.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "opmap/core/error.hpp"

namespace opmap {

/// A graph keeps its caps, and so do the graphs that are made from it.
struct Caps {
  /// Of subgraphs in subgraphs, and of calls in functions. Each level takes stack, so it cannot exceed 1,000.
  int max_nesting = 100;
  std::uint64_t max_inlined_nodes = 2'000'000;
  std::uint64_t max_sparse_bytes = std::uint64_t{1} << 30U;  ///< Of all sparse tensors, once they are dense.
  /// The bytes by which a folded result may exceed its inputs, and those of a shared constant that a rule may copy.
  std::uint64_t max_folding_growth = std::uint64_t{1} << 18U;
  /// The steps, of about a nanosecond, that folding may take in one conversion. Each byte of the model adds 256.
  std::uint64_t max_folding_work = 1'000'000'000;
  /// For the evaluator's results that are alive at once. Inputs and constants do not count.
  std::uint64_t max_memory = std::uint64_t{8} << 30U;
  std::uint64_t max_loop_trips = 1'000'000;  ///< For all Loop, Scan and SequenceMap nodes of a run together.
};

namespace detail {

inline Caps checked(const Caps& caps) {
  if (caps.max_nesting < 0 || caps.max_nesting > 1000)
    throw_invalid("max_nesting must be from 0 to 1000, not ", caps.max_nesting);
  return caps;
}

inline void check_nesting(int depth, const Caps& caps) {
  if (depth > caps.max_nesting)
    throw_unsupported("subgraphs or functions are nested more than ", caps.max_nesting, " deep (max_nesting)");
}

/// A cap as a size that leaves room for sums and small multiples.
inline std::size_t as_size(std::uint64_t cap) { return std::min<std::uint64_t>(cap, SIZE_MAX / 32); }

}  // namespace detail
}  // namespace opmap
