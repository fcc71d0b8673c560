#pragma once

#include "opmap/eval/evaluate.hpp"
#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// f(constants) = constant
struct FoldConstants {
  static constexpr auto pattern = any_node<"node">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  static bool applies(const AnyNode& node) { return can_fold(node); }
  static Replacement apply(Builder<emits>& b, const auto& match) { return fold(b, get<"node">(match)); }
};

}  // namespace opmap::rules
