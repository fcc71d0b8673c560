#pragma once

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

using ReshapingOps = JoinOps<PlannedOps, ops::Transpose, ops::Gather, ops::Concat>;

/// `list`, with `numbers` in the places that have one. SimplifySizes then takes the others from their sources.
inline Value with_numbers(Builder<ReshapingOps>& b, Value list,
                          const std::vector<std::optional<std::int64_t>>& numbers) {
  Values pieces;
  for (const std::optional<std::int64_t>& number : numbers) {
    const Ints place{std::ssize(pieces)};
    pieces.push_back(number ? b.constant(Tensor::list({*number})) : b(ops::Gather{}, list, place));
  }
  return b(ops::Concat{.axis = 0}, pieces);
}

}  // namespace opmap::rules
