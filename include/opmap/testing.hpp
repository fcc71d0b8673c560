#pragma once

// Tests one rule at a time, with any test framework. opmap/testing/catch2.hpp has matchers on top.

#include <string_view>
#include <type_traits>

#include "opmap/eval/evaluate.hpp"
#include "opmap/lower/target.hpp"
#include "opmap/testing/rule_check.hpp"
#include "opmap/verify/inputs.hpp"

namespace opmap {
namespace detail {

template <class Target>
std::vector<TargetReference> references_lent_by() {
  if constexpr (std::is_void_v<Target>)
    return {};
  else
    return table_of<Target>().references;
}

template <class Op, class... Lowering>
std::vector<LoweringPattern> lowering_patterns(Routes<Lowering...>) {
  static_assert(sizeof...(Lowering) > 0, "opmap: there is no such Mapping or Decomposition to test");
  return {lowering_pattern<Op, Lowering>(Step::decomposed)...};
}

template <class Op, class Target>
Subject subject_of(std::type_identity<Mapping<Op, Target>>) {
  return {.patterns = lowering_patterns<Op>(lowerings_in<Mapping<Op, Target>>()),
          .references = references_lent_by<Target>()};
}

template <class Op, class Target>
Subject subject_of(std::type_identity<Decomposition<Op, Target>>) {
  return {.patterns = lowering_patterns<Op>(lowerings_in<Decomposition<Op, Target>>()),
          .references = references_lent_by<Target>()};
}

template <class... Rule>
Subject subject_of(std::type_identity<Rules<Rule...>>) {
  return {.rules = rule_descriptors(spliced(Rules<Rule...>()), Step::fused)};
}

template <class Rule>
Subject subject_of(std::type_identity<Rule>) {
  if constexpr (requires { Rule::pattern; })
    return {.rules = {rule_descriptor<Rule>(Step::fused)}};
  else
    return {.patterns = lowering_patterns<SourceOp<Rule>>(Routes<Rule>())};
}

}  // namespace detail

namespace testing {

/// A graph whose inputs `build(b)` declares itself. It returns the output "y", or several: "y0", "y1" and so on.
/// Name a Target if the graph or the rule has ops whose reference decomposition is one of its mappings.
template <class Target = void, class Build>
Graph<> graph(const Build& build) {
  auto module = std::make_shared<detail::Module>();
  module->context.references = detail::references_lent_by<Target>();
  module->context.folding = &detail::standard_folding();
  GraphBuilder<> b(module);
  const Replacement outputs = build(b);
  const Values& values = outputs.values();
  for (std::size_t k = 0; k < values.size(); ++k) b.output(values.size() == 1 ? "y" : detail::cat('y', k), values[k]);
  return b.finish();
}

/// `graph<f32>({2, 8}, [](auto& b, auto x) { return b(ops::Relu{}, x); })`: a graph of the input "x".
template <DType Element, class Target = void, class Build>
Graph<> graph(const Shape& x, const Build& build) {
  return graph<Target>([&](GraphBuilder<>& b) { return build(b, b.input("x", Element, x)); });
}

/// A graph of the inputs "x" and "u".
template <DType Element, class Target = void, class Build>
Graph<> graph(const Shape& x, const Shape& u, const Build& build) {
  return graph<Element, Target>(
      x, [&](GraphBuilder<>& b, Value first) { return build(b, first, b.input("u", Element, u)); });
}

/// Checks that `Rule` fires, that the result has the `expected` structure(), and that it has the same_numbers().
/// `Rule` is a rule, several as Rules<...>, a lowering pattern, a Mapping<Op, Target> or a Decomposition<Op>.
template <class Rule>
Verdict rewrites_to(const Graph<>& graph, std::string_view expected, const CheckOptions& options = {}) {
  return detail::check_rewrite(graph, detail::subject_of(std::type_identity<Rule>()), expected, options);
}

/// Checks as rewrites_to() does, except for the structure. It suits a result that is too long to write out.
template <class Rule>
Verdict keeps_numbers(const Graph<>& graph, const CheckOptions& options = {}) {
  return detail::check_rewrite(graph, detail::subject_of(std::type_identity<Rule>()), std::nullopt, options);
}

/// Checks that `Rule` does not fire, and that the nearest miss holds the words `reason`.
template <class Rule>
Verdict does_not_fire(const Graph<>& graph, std::string_view reason, const CheckOptions& options = {}) {
  return detail::check_no_rewrite(graph, detail::subject_of(std::type_identity<Rule>()), reason, options);
}

/// The graph after `Rule` alone. Throws an Error with the nearest miss if it does not fire.
template <class Rule>
Graph<> rewritten(const Graph<>& graph, const CheckOptions& options = {}) {
  return detail::apply_subject(graph, detail::subject_of(std::type_identity<Rule>()), options);
}

}  // namespace testing
}  // namespace opmap
