#pragma once

#include <algorithm>
#include <optional>

#include "opmap/ops/ops.hpp"
#include "opmap/rewrite/rule.hpp"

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
      merged.push_back((*p)[static_cast<std::size_t>(axis)]);
    }
    if (std::is_sorted(merged.begin(), merged.end())) return get<"x">(match);
    return b(ops::Transpose{.perm = merged}, get<"x">(match));
  }
};

/// f(transpose(x, p), transpose(y, p)) = transpose(f(x, y), p), for an elementwise f
struct SinkTranspose {
  static constexpr auto pattern = any_node<"f">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static bool applies(const AnyNode& f) { return f.schema().elementwise && f.output_count() == 1; }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode f = get<"f">(match);
    if (!applies(f)) return refuse("it is not elementwise");
    const Values operands = f.inputs();
    Values inputs = operands;
    std::optional<Ints> perm;
    bool frees_one = false;
    for (Value& input : inputs) {
      if (!input || (input.has_rank() && input.rank() == 0)) continue;
      const auto transpose = input.producer() ? input.producer()->as<ops::Transpose>() : std::nullopt;
      if (!transpose || !(*transpose)->perm || (perm && perm != (*transpose)->perm))
        return refuse("its inputs are not transposed alike");
      perm = (*transpose)->perm;
      frees_one = frees_one || std::cmp_equal(input.use_count(), std::count(operands.begin(), operands.end(), input));
      input = transpose->input(0);
    }
    if (!frees_one) return refuse("it would add a Transpose");
    return b(ops::Transpose{.perm = perm}, b.like(f, inputs)[0]);
  }
};

}  // namespace opmap::rules
