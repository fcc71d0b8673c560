#pragma once

// Test cases for an engine's kernel, made from the limits that its target declares.

#include <cstdint>
#include <utility>

#include "opmap/lower/target.hpp"
#include "opmap/testing/case.hpp"

namespace opmap {
namespace testing {}  // namespace testing

namespace detail {
OPMAP_COMPILED_ONCE testing::Cases<AnyOp> generate_cases(const TargetTable& target, const OpDescriptor& descriptor,
                                                         const testing::CaseOptions& options);
}  // namespace detail

namespace testing {

/// Nodes of `Op` that the target takes, with inputs and expected outputs. Throws an Error if it finds none.
template <class Target, class Op>
Cases<typename Target::op_set> cases_for(const CaseOptions& options = {}) {
  static_assert(valid<Target>);
  static_assert(detail::is_supported<Target, Op>, "opmap: cases_for needs an op of the target's op_set");
  using Ops = typename Target::op_set;
  Cases<AnyOp> found = detail::generate_cases(detail::table_of<Target>(), detail::descriptor_of<Op>(), options);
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
#include "opmap/testing/detail/cases_impl.hpp"
#endif
