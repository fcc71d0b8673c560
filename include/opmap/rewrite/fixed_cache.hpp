#pragma once

// Gives a decoder static shapes. See docs/language_models.md.

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/graph.hpp"

namespace opmap {

struct FixedCache {
  std::int64_t length = 0;  ///< In tokens.
  std::int64_t tokens = 1;  ///< Of each run.
};

/// The decoder, where each cache that grew by a Concat keeps its length, and is updated from the new input
/// `cache_position` on. That input takes the place of the attention mask. Throws unless both give the same on a trial.
OPMAP_COMPILED_ONCE Graph<> with_fixed_cache(const Graph<>& decoder, const FixedCache& cache);

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/rewrite/detail/fixed_cache_impl.hpp"
#endif
