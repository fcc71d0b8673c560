#pragma once

#include "opmap/rewrite/detail/rule_descriptor.hpp"

namespace opmap::detail {

/// The subject of a test is a rule, or the lowering patterns of one op.
struct Subject {
  std::vector<RuleDescriptor> rules{};
  std::vector<LoweringPattern> patterns{};
  std::vector<TargetReference> references{};
};

}  // namespace opmap::detail
