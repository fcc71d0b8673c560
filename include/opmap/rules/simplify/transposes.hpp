#pragma once

#include <algorithm>
#include <optional>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// transpose(transpose(x, p), q) = transpose(x, p[q]), which may be x
struct MergeTransposes {
  static constexpr auto pattern = is<ops::Transpose, "outer">(shared(is<ops::Transpose, "inner">(var<"x">)));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Transpose>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const std::optional<Ints>& p = get<"inner">(match)->perm;
    const std::optional<Ints>& q = get<"outer">(match)->perm;
    if (!p || !q || !get<"x">(match).has_rank()) return refuse("the rank is unknown");
    Ints merged;
    for (const std::int64_t axis : *q) {
      if (p->size() != q->size() || axis < 0 || axis >= std::ssize(*p)) return refuse("the permutations do not fit");
      merged.push_back(nth(*p, axis));
    }
    if (std::is_sorted(merged.begin(), merged.end())) return get<"x">(match);
    return b(ops::Transpose{.perm = merged}, get<"x">(match));
  }
};

}  // namespace opmap::rules
