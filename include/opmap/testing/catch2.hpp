#pragma once

// CHECK_THAT(graph, RewritesTo<FuseSwish>("y = Swish(x)"));

#include <functional>
#include <string>
#include <utility>

#include "opmap/testing.hpp"
#include "opmap/testing/detail/catch2_compat.hpp"

namespace opmap {
namespace detail {

class GraphMatcher : public MatcherBase<Graph<>> {
 public:
  GraphMatcher(std::string claim, std::function<testing::Verdict(const Graph<>&)> check)
      : claim_(std::move(claim)), check_(std::move(check)) {}

  bool match(const Graph<>& graph) const override {
    verdict_ = check_(graph);
    return verdict_.passed;
  }

  std::string describe() const override { return verdict_ ? claim_ : claim_ + "\nbut " + verdict_.message; }

 private:
  std::string claim_;
  std::function<testing::Verdict(const Graph<>&)> check_;
  mutable testing::Verdict verdict_;
};

}  // namespace detail

namespace testing {

template <class Rule>
detail::GraphMatcher RewritesTo(const std::string& expected, const CheckOptions& options = {}) {
  return {"rewrites to " + expected, [=](const Graph<>& graph) { return rewrites_to<Rule>(graph, expected, options); }};
}

template <class Rule>
detail::GraphMatcher KeepsNumbers(const CheckOptions& options = {}) {
  return {"is rewritten, and keeps its numbers",
          [=](const Graph<>& graph) { return keeps_numbers<Rule>(graph, options); }};
}

template <class Rule>
detail::GraphMatcher DoesNotFire(const std::string& reason, const CheckOptions& options = {}) {
  return {"is left alone, as " + reason,
          [=](const Graph<>& graph) { return does_not_fire<Rule>(graph, reason, options); }};
}

/// For whole conversions: the graph has the same_numbers() as `original`.
inline detail::GraphMatcher ComputesTheSameAs(const Graph<>& original, std::optional<double> tolerance = {}) {
  return {"computes the same as " + structure(original),
          [=](const Graph<>& graph) { return same_numbers(original, graph, tolerance); }};
}

}  // namespace testing
}  // namespace opmap

template <class Ops>
struct Catch::StringMaker<opmap::Graph<Ops>> {
  static std::string convert(const opmap::Graph<Ops>& graph) { return opmap::testing::structure(graph); }
};
