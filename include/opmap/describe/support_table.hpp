#pragma once

// What a target does with each op, from the same data that decides conversions.

#include <string>
#include <vector>

#include "opmap/describe/profile.hpp"
#include "opmap/detail/core/config.hpp"

namespace opmap {

struct OpSupport {
  std::string op;
  std::string support;  ///< "direct", "plugin", "mapped", "decomposed" or "unsupported".
  Strings limits{};
  Cost cost{};
  Strings routes{};  ///< Those all of whose ops reach the target, the likeliest first. Limits play no part.
  /// If it is unsupported: the ops that its nearest route may need, and that do not reach the target.
  Strings lacks{};
};

struct SupportTable {
  std::string opset;  ///< In words.
  Strings limits;     ///< They hold for every op.
  std::vector<OpSupport> ops;
};

/// A row for each standard op, and for each custom one that the target knows, by name.
OPMAP_GATE SupportTable support_table(const Profile& target);

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/detail/describe/support_table_impl.hpp"
#endif
