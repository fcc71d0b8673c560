#pragma once

#include <string>
#include <vector>

#include "opmap/core/detail/config.hpp"
#include "opmap/describe/profile.hpp"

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

}  // namespace opmap
