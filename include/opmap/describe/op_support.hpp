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
  Strings routes{};  ///< These lowering patterns reach the target, limits aside. The likeliest is first.
  /// If the op is unsupported, its nearest lowering pattern may need these ops, which do not reach the target.
  Strings lacks{};
};

struct SupportTable {
  std::string opset;  ///< In words.
  Strings limits;     ///< They hold for every op.
  std::vector<OpSupport> ops;
};

}  // namespace opmap
