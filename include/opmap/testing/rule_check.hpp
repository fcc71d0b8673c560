#pragma once

// The plain code behind the test kit.

#include <string>
#include <vector>

#include "opmap/detail/rewrite/rule_row.hpp"
#include "opmap/rewrite/rule.hpp"

namespace opmap {
namespace testing {

/// The result of a check. True if it passed.
struct Verdict {
  bool passed = true;
  std::string message{};  ///< Why it did not, with both graphs.

  explicit operator bool() const { return passed; }
};

struct CheckOptions {
  bool compare_numbers = true;        ///< Turn it off for a rule that is the only meaning of its op.
  std::optional<double> tolerance{};  ///< By default 0 for an exact rule, and otherwise default_tolerance.
  Strings assumed{};                  ///< The assumptions that the rule may make.
  bool has_exact_kernels = true;      ///< As a target states it.
};

/// A graph as equations, such as "t0 = Exp(x); y = Div(t0, ReduceSum(t0, [1]))". Only results with several uses get
/// names.
OPMAP_GATE std::string structure(const Graph<>& graph);

/// Runs both graphs on random and boundary inputs, with dynamic sizes at several values, and compares their outputs.
OPMAP_GATE Verdict same_numbers(const Graph<>& before, const Graph<>& after, std::optional<double> tolerance = {});

}  // namespace testing

namespace detail {

/// What is tested: a rule, or the routes of one op.
struct Subject {
  std::vector<RuleRow> rules{};
  std::vector<RouteRow> routes{};
  std::vector<LentMeaning> meanings{};
};

OPMAP_GATE testing::Verdict check_rewrite(const Graph<>& graph, const Subject& subject, std::string_view expected,
                                          const testing::CheckOptions& options);
OPMAP_GATE testing::Verdict check_no_rewrite(const Graph<>& graph, const Subject& subject, std::string_view reason);

}  // namespace detail
}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/detail/testing/rule_check_impl.hpp"
#endif
