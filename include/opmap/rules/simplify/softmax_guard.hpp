#pragma once

#include <cmath>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/masked_rows.hpp"

namespace opmap::rules {

/// where(is_nan(softmax(scores + mask)), 0, that) = that softmax, where the mask shows a key in every row. A score that
/// is no number then gives NaN, so this runs only for a target that cannot take the guard.
struct RemoveSoftmaxGuard {
  static constexpr auto pattern = is<ops::Where>(is<ops::IsNaN>(var<"weights">), constant<"zero">, var<"weights">);
  using emits = OpSet<>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value weights = get<"weights">(match);
    const auto softmax = weights.produced_by<ops::Softmax>();
    if (!softmax || !broadcasts_into(get<"zero">(match), weights)) return refuse("it guards no softmax");
    const std::int64_t from_end = positive_axis((*softmax)->axis, weights.rank()) - weights.rank();
    if (!has_visible_keys(b, softmax->input(0), from_end)) return refuse("a mask may hide every key of a row");
    return weights;
  }

 private:
  static bool is_finite(Value x) {
    return holds_only(x, [](double element) { return std::isfinite(element); });
  }

  /// A product, perhaps scaled or with a finite bias.
  static bool is_unmasked(Value scores) {
    const std::optional<AnyNode> node = scores.producer();
    if (!node || !is_any<ops::Mul, ops::Div, ops::Add>(*node)) return comes_from<ops::MatMul, ops::Einsum>(scores);
    return is_finite(node->input(1)) ? is_unmasked(node->input(0))
                                     : is_finite(node->input(0)) && is_unmasked(node->input(1));
  }

  static bool has_visible_keys(Builder<emits>& b, Value logits, std::int64_t from_end) {
    const auto largest_in_rows = [&](Value mask) {
      return mask.rank() < -from_end ? mask : b.compute(ops::ReduceMax{}, mask, Ints{from_end});
    };
    const auto sum = logits.produced_by<ops::Add>();
    for (std::size_t k = 0; sum && k < 2; ++k) {
      if (sum->input(k).is_constant() && is_unmasked(sum->input(1 - k)))
        return is_finite(largest_in_rows(sum->input(k)));
    }
    const auto choice = logits.produced_by<ops::Where>();
    for (std::size_t k = 1; choice && choice->input(0).is_constant() && k < 3; ++k) {
      const bool hides = holds_only(choice->input(3 - k), [](double element) { return element < 0; });
      if (!hides || !is_unmasked(choice->input(k))) continue;
      const Value shows = k == 1 ? choice->input(0) : b.compute(ops::Not{}, choice->input(0));
      return constant_where(largest_in_rows(b.compute(ops::Cast{.to = f32}, shows)),
                            [](double any) { return any == 1; });
    }
    return is_unmasked(logits);
  }
};

}  // namespace opmap::rules
