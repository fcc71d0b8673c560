#pragma once

// Test cases for an engine's kernel, made from the limits that its target declares.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/lower/target.hpp"

namespace opmap {
namespace testing {

struct CaseOptions {
  std::uint64_t seed = 0;
  std::vector<Limit> limits{};       ///< They hold beside the target's, such as `limit::dtype({f32})`.
  std::optional<Graph<>> example{};  ///< Its nodes of the op are starting points. They need static shapes.
};

template <class Ops>
struct Case {
  std::string description;
  Graph<Ops> graph;              ///< Of one node, with static shapes.
  std::vector<Tensor> inputs;    ///< Of the graph. The node's other inputs are its constants.
  std::vector<Tensor> expected;  ///< Of the graph, by the reference evaluator.

  [[nodiscard]] NodeIn<Ops> node() const { return graph.nodes()[0]; }
};

template <class Ops>
struct Cases {
  std::vector<Case<Ops>> all;
  Strings missed;  ///< What the op's limits allow, but no case has.

  [[nodiscard]] auto begin() const { return all.begin(); }
  [[nodiscard]] auto end() const { return all.end(); }
  [[nodiscard]] std::size_t size() const { return all.size(); }
};

}  // namespace testing

namespace detail {
OPMAP_GATE testing::Cases<AnyOp> generate_cases(const TargetTable& target, const OpRow& row,
                                                const testing::CaseOptions& options);
}  // namespace detail

namespace testing {

/// Nodes of `Op` that the target takes, with inputs and expected outputs. Throws an Error if it finds none.
template <class Target, class Op>
Cases<typename Target::op_set> cases_for(const CaseOptions& options = {}) {
  static_assert(valid<Target>);
  static_assert(detail::is_supported<Target, Op>, "opmap: cases_for needs an op of the target's op_set");
  using Ops = typename Target::op_set;
  Cases<AnyOp> found = detail::generate_cases(detail::table_of<Target>(), detail::row_of<Op>(), options);
  Cases<Ops> typed{{}, std::move(found.missed)};
  for (auto& [description, graph, inputs, expected] : found.all) {
    typed.all.push_back(
        {std::move(description), Graph<Ops>(detail::Access::module(graph)), std::move(inputs), std::move(expected)});
  }
  return typed;
}

}  // namespace testing
}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/detail/testing/cases_impl.hpp"
#endif
