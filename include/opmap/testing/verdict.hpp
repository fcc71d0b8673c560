#pragma once

#include <string>

#include "opmap/rewrite/detail/rule_descriptor.hpp"
#include "opmap/rewrite/rule.hpp"

namespace opmap::testing {

/// The result of a check. True if it passed.
struct Verdict {
  bool passed = true;
  std::string message{};  ///< Why it did not, with both graphs.

  explicit operator bool() const { return passed; }
};

struct CheckOptions {
  bool compare_numbers = true;                ///< Turn it off for a rule that is its op's only definition.
  std::optional<double> tolerance{};          ///< By default 0 for an exact rule, and otherwise default_tolerance.
  Strings assumed{};                          ///< The assumptions that the rule may make.
  Quirks quirks{};                            ///< As a target states them.
  std::vector<std::vector<Tensor>> inputs{};  ///< If there are any, the numbers are compared on just these sets.
};

}  // namespace opmap::testing
