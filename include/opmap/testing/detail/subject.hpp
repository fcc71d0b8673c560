#pragma once

#include "opmap/rewrite/detail/rule_descriptor.hpp"

namespace opmap::detail {

/// What is tested: a rule, or the routes of one op.
struct Subject {
  std::vector<RuleDescriptor> rules{};
  std::vector<LoweringPattern> routes{};
  std::vector<LentReference> references{};
};

}  // namespace opmap::detail
