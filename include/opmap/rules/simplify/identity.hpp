#pragma once

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// Identity(x) = x
struct RemoveIdentity {
  static constexpr auto pattern = is<ops::Identity>(var<"x">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, const auto& match) { return get<"x">(match); }
};

}  // namespace opmap::rules
