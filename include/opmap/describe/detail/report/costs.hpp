#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/work.hpp"
#include "opmap/verify/detail/slice.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap::detail::reporting {

/// The work of two graphs with the same inputs, at the same sizes.
struct Costs {
  DimBindings sizes;
  checking::Effort before;
  checking::Effort after;

  Costs(const Graph<>& source, const Graph<>& result)
      : sizes(checking::nominal_sizes(source)),
        before(checking::effort_of(checking::with_functions_inlined(source), sizes)) {
    DimBindings theirs = sizes;
    for (const auto& binding : checking::nominal_sizes(result)) {
      if (!any_of(sizes, [&](const auto& each) { return each.first == binding.first; })) theirs.push_back(binding);
    }
    after = checking::effort_of(checking::with_functions_inlined(result), theirs);
  }

  [[nodiscard]] std::optional<std::string> warning() const {
    constexpr double much = 2;
    constexpr double least_worth_telling = 1e4;
    Strings parts;
    const auto tell = [&](double old, double now, const char* verb, const char* what) {
      if (now > much * old && now > least_worth_telling && old > 0)
        parts.push_back(cat(verb, ' ', std::round(10 * now / old) / 10, " times the ", what));
    };
    tell(before.flops, after.flops, "takes", "FLOPs");
    tell(before.bytes, after.bytes, "moves", "bytes");
    return parts.empty() ? std::nullopt : std::optional(cat("the result is much costlier: it ", join(parts, " and ")));
  }
};

}  // namespace opmap::detail::reporting
