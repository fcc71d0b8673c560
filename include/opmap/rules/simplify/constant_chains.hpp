#pragma once

// Two steps by constants as one.

#include <cmath>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap::rules {
namespace algebra {

/// Throws, and so refuses, unless one of the two has the shape of the merged constant.
inline void require_no_growth(Value first, Value second) {
  if (first.constant().size() > 1 && second.constant().size() > 1 && !broadcasts_into(first, second) &&
      !broadcasts_into(second, first))
    throw_unsupported("the merged constant would be larger than both");
  if (!is_cheap_to_change(first) || !is_cheap_to_change(second)) throw_unsupported("a large constant is shared");
}

}  // namespace algebra

/// (x a) b = x (a b), for constants a and b; in floats, also with divisions
struct MergeConstantFactors {
  static constexpr auto inner =
      either(is<ops::Mul>(var<"x">, constant<"a">), is<ops::Div, "first_division">(var<"x">, constant<"a">));
  static constexpr auto pattern =
      named<"y">(either(is<ops::Mul>(inner, constant<"b">), is<ops::Div, "second_division">(inner, constant<"b">)));
  using emits = OpSet<ops::Mul, ops::Div>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value x = get<"x">(match), first = get<"a">(match), second = get<"b">(match);
    const bool first_divides = get_if<"first_division">(match).has_value();
    const bool second_divides = get_if<"second_division">(match).has_value();
    const DType dtype = first.dtype();
    algebra::require_no_growth(first, second);
    if (!is_float(dtype) && (first_divides || second_divides)) return refuse("a division of integers rounds");
    const Value factor = first_divides ? second : first;
    const Value other = first_divides ? first : second;
    const Value merged =
        first_divides == second_divides ? b.compute(ops::Mul{}, first, second) : b.compute(ops::Div{}, factor, other);
    if (is_float(dtype)) {
      if (!constant_where(merged, [&](double v) { return std::isfinite(v) && std::fabs(v) >= smallest_normal(dtype); }))
        return refuse("the merged constant is outside the normal range of ", dtype);
      if (algebra::last_digit_shows(get<"y">(match))) return refuse("the result is rounded or compared");
    }
    return first_divides && second_divides ? b(ops::Div{}, x, merged) : b(ops::Mul{}, x, merged);
  }
};

/// (x + a) + b = x + (a + b), for constants a and b, also with subtractions; in floats, only if a + b is exact
struct MergeConstantTerms {
  static constexpr auto inner =
      either(is<ops::Add>(var<"x">, constant<"a">), is<ops::Sub, "first_difference">(var<"x">, constant<"a">));
  static constexpr auto pattern =
      named<"y">(either(is<ops::Add>(inner, constant<"b">), is<ops::Sub, "second_difference">(inner, constant<"b">)));
  using emits = OpSet<ops::Add, ops::Sub>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value x = get<"x">(match), first = get<"a">(match);
    const bool subtracts = get_if<"first_difference">(match).has_value();
    algebra::require_no_growth(first, get<"b">(match));
    const bool is_opposed = subtracts != get_if<"second_difference">(match).has_value();
    const Value second = is_opposed ? b.compute(ops::Sub{}, 0, get<"b">(match)) : get<"b">(match);
    const Value merged = b.compute(ops::Add{}, first, second);
    if (is_float(first.dtype())) {
      // An epsilon must not vanish in a larger term, and (x + big) - big is a way to round.
      const auto gives_back = [&](Value taken, Value left) {
        const Value error = b.compute(ops::Sub{}, b.compute(ops::Sub{}, merged, taken), left);
        return constant_where(error, [](double v) { return v == 0; });
      };
      if (!gives_back(first, second) || !gives_back(second, first)) return refuse("the merged constant is not exact");
      if (!constant_where(b.compute(ops::Div{}, first, merged), [](double v) { return !(std::fabs(v) > 4); }))
        return refuse("the constants cancel, so the first sum may be there to round");
      const double coarse = algebra::coarse_magnitude(first.dtype());
      if (!constant_where(first, [&](double v) { return std::fabs(v) < coarse; }))
        return refuse("the first sum rounds x");
      if (algebra::last_digit_shows(get<"y">(match))) return refuse("the result is rounded or compared");
    }
    return subtracts ? b(ops::Sub{}, x, merged) : b(ops::Add{}, x, merged);
  }
};

}  // namespace opmap::rules
