#pragma once

// The plain code behind the test kit.

#include <string>

#include "opmap/rewrite/detail/rule_descriptor.hpp"
#include "opmap/rewrite/rule.hpp"
#include "opmap/testing/detail/subject.hpp"
#include "opmap/testing/verdict.hpp"

namespace opmap {
namespace testing {

/// A graph as equations, such as "t0 = Exp(x); y = Div(t0, ReduceSum(t0, [1]))". Only results with several uses get
/// names.
OPMAP_COMPILED_ONCE std::string structure(const Graph<>& graph);

/// Runs both graphs on random and boundary inputs, with dynamic sizes at several values, and compares their outputs.
OPMAP_COMPILED_ONCE Verdict same_numbers(const Graph<>& before, const Graph<>& after,
                                         std::optional<double> tolerance = {});

}  // namespace testing

namespace detail {

OPMAP_COMPILED_ONCE testing::Verdict check_rewrite(const Graph<>& graph, const Subject& subject,
                                                   std::optional<std::string_view> expected,
                                                   const testing::CheckOptions& options);
OPMAP_COMPILED_ONCE testing::Verdict check_no_rewrite(const Graph<>& graph, const Subject& subject,
                                                      std::string_view reason, const testing::CheckOptions& options);
OPMAP_COMPILED_ONCE Graph<> apply_subject(const Graph<>& graph, const Subject& subject,
                                          const testing::CheckOptions& options);

}  // namespace detail
}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/testing/detail/rule_check_impl.hpp"
#endif
