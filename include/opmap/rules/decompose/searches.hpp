#pragma once

#include <optional>
#include <vector>

#include "opmap/rewrite/queries.hpp"

namespace opmap::rules {

/// The NonZero nodes among the few that compute these indices. An update through a mask needs none of them.
inline std::vector<AnyNode> searches_behind(Value indices, int depth = 5) {
  const std::optional<AnyNode> node = indices && depth > 0 ? indices.producer() : std::nullopt;
  if (node && node->is<ops::NonZero>()) return {*node};
  std::vector<AnyNode> searches;
  for (const Value input : node&& query::only(Work::merges, *node) ? node->inputs() : Values())
    searches = lists::joined(std::move(searches), searches_behind(input, depth - 1));
  return searches;
}

}  // namespace opmap::rules
