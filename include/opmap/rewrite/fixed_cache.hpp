#pragma once

// Gives a decoder static shapes. See docs/language_models.md.

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/graph.hpp"

namespace opmap {

/// The decoder for runs of so many `tokens`, where each cache has `length` slots and is updated from the new input
/// `cache_position` on. That input takes the place of the attention mask. Throws unless both give the same on a trial.
OPMAP_COMPILED_ONCE Graph<> with_fixed_cache(const Graph<>& decoder, std::int64_t length, std::int64_t tokens = 1);

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/rewrite/detail/fixed_cache_impl.hpp"
#endif
