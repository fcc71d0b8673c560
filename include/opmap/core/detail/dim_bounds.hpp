#pragma once

// Proves inequalities between Dims. A part of dim_impl.hpp.

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <unordered_map>

#include "opmap/core/detail/dim_class.hpp"
#include "opmap/core/detail/dim_memo.hpp"
#include "opmap/core/detail/dim_polynomial.hpp"
#include "opmap/core/detail/overflow.hpp"

namespace opmap::detail::dim_algebra {

/// The least values of expressions without an offset, where more is known than their form says.
struct Floors {
  std::unordered_map<Dim, std::int64_t, Hash> least;
  std::uint64_t revision = 0;  ///< No other floors have had this one.
};

inline std::uint64_t revision_of(const Floors* floors) { return floors != nullptr ? floors->revision : 0; }

inline bool is_infinite(std::int64_t bound) { return bound == lowest || bound == highest; }

/// `open` is the infinity that absorbs everything: `lowest` for lower bounds.
inline std::int64_t add_bounds(std::int64_t a, std::int64_t b, std::int64_t open) {
  if (a == open || b == open) return open;
  return exact_sum(a, b).value_or(a < 0 ? lowest : highest);
}

inline std::int64_t multiply_bounds(std::int64_t a, std::int64_t b) {
  if (a == 0 || b == 0) return 0;
  const std::int64_t endless = (a < 0) != (b < 0) ? lowest : highest;
  return is_infinite(a) || is_infinite(b) ? endless : exact_product(a, b).value_or(endless);
}

inline DimBounds sum_of(DimBounds a, DimBounds b) {
  return {add_bounds(a.low, b.low, lowest), add_bounds(a.high, b.high, highest)};
}

inline DimBounds product_of(DimBounds a, DimBounds b) {
  const auto [low, high] = std::minmax({multiply_bounds(a.low, b.low), multiply_bounds(a.low, b.high),
                                        multiply_bounds(a.high, b.low), multiply_bounds(a.high, b.high)});
  return {low, high};
}

inline DimBounds bounds(const Dim& dim, const Floors* floors);

/// Intervals miss that (a-1)*(b-1) is not negative where a and b are positive. Counting each atom from its least value
/// finds it.
inline std::int64_t least_by_expansion(const Expression& sum, const Floors* floors) {
  Polynomial shifted;
  for (const Term& term : sum.terms) {
    Polynomial expanded(term.coefficient);
    for (const Dim& atom : term.atoms)
      expanded = expanded.times(Polynomial(Parts::with_offset(atom, bounds(atom, floors).low)));
    shifted.add_multiple({1}, expanded);
  }
  if (shifted.lost()) return lowest;
  std::int64_t least = 0;
  for (const Term& term : shifted.terms()) {
    if (term.atoms.empty()) least = term.coefficient;
    if (!term.atoms.empty() && term.coefficient < 0) return lowest;
  }
  return least;
}

inline DimBounds sum_bounds(const Expression& sum, const Floors* floors) {
  DimBounds total{0, 0};
  bool has_negative_factor = false;
  for (const Term& term : sum.terms) {
    DimBounds product{term.coefficient, term.coefficient};
    for (const Dim& atom : term.atoms) {
      const DimBounds range = bounds(atom, floors);
      product = product_of(product, range);
      has_negative_factor = has_negative_factor || term.coefficient < 0 || range.low < 0;
    }
    total = sum_of(total, product);
  }
  // No other term can make up for a leading one that is negative.
  const Term& leading = sum.terms[0];
  if (has_negative_factor && sum.terms.size() > 1 && leading.atoms.size() > 1 && leading.coefficient > 0)
    total.low = std::max(total.low, least_by_expansion(sum, floors));
  return total;
}

inline DimBounds quotient_bounds(DimBounds a, DimBounds b) {
  if (b.low == b.high && b.low > 0) {
    return {a.low == lowest ? lowest : divide_down(a.low, b.low),
            a.high == highest ? highest : divide_down(a.high, b.low)};
  }
  return a.low >= 0 && b.low >= 0 ? DimBounds{0, a.high} : DimBounds{};
}

inline DimBounds expression_bounds(const Expression& expression, const Floors* floors) {
  const Kind kind = expression.kind;
  if (kind == Kind::named || kind == Kind::unnamed) return expression.range;
  if (kind == Kind::unknown) return {};
  if (kind == Kind::sum) return sum_bounds(expression, floors);
  DimBounds all = bounds(expression.operands[0], floors);
  for (std::size_t k = 1; k < expression.operands.size(); ++k) {
    const DimBounds next = bounds(expression.operands[k], floors);
    if (kind == Kind::floor_div) return quotient_bounds(all, next);
    all.low = kind == Kind::max ? std::max(all.low, next.low) : std::min(all.low, next.low);
    all.high = kind == Kind::min ? std::min(all.high, next.high) : std::max(all.high, next.high);
  }
  return all;
}

inline DimBounds bounds(const Dim& dim, const Floors* floors) {
  const DimBounds offset{Parts::offset(dim), Parts::offset(dim)};
  if (dim.is_constant()) return offset;
  DimBounds range = expression_bounds(*Parts::expression(dim), floors);
  if (floors != nullptr && !dim.is_unknown()) {
    const auto known = floors->least.find(Parts::with_offset(dim, 0));
    if (known != floors->least.end()) range.low = std::max(range.low, known->second);
  }
  return sum_of(range, offset);
}

/// Where bounds do not settle it, splits cases and relaxes divisions, while `steps` last.
inline bool never_negative(const Dim& dim, const Floors* floors, int& steps) {
  const DimBounds range = bounds(dim, floors);
  if (range.low >= 0) return true;
  if (range.high < 0 || dim.is_unknown() || --steps < 0 || length_of(dim) == 1) return false;
  const Polynomial polynomial(dim);
  for (const Term& term : polynomial.terms()) {
    if (term.atoms.size() != 1 || operands_of(term.atoms[0]).empty()) continue;
    const Dim& atom = term.atoms[0];
    const Dim rest = dim - (term.coefficient * atom);
    if (const std::int64_t divisor = constant_divisor(atom); divisor != 0) {
      // divisor * atom lies in (dividend - divisor, dividend], and divisor * dim is a multiple of divisor.
      const Dim scaled = operands_of(atom)[0] - (term.coefficient > 0 ? divisor - 1 : 0);
      if (never_negative((divisor * rest) + (term.coefficient * scaled) + (divisor - 1), floors, steps)) return true;
    } else if (!has_kind(atom, Kind::floor_div)) {
      // The atom is one of its operands. If it is the most favourable one, any of them proves the case.
      const bool one_suffices = has_kind(atom, term.coefficient > 0 ? Kind::max : Kind::min);
      bool proved = !one_suffices;
      for (const Dim& operand : operands_of(atom)) {
        if (proved != one_suffices) proved = never_negative(rest + (term.coefficient * operand), floors, steps);
      }
      if (proved) return true;
    }
    if (steps < 0) break;
  }
  return false;
}

inline constexpr std::array<std::int64_t, 3> samples{0, 1, 64};

/// Whether `a` exceeds `b` with all symbols near `sample`. No proof can then succeed.
inline bool exceeds_near(const Dim& a, const Dim& b, std::int64_t sample) {
  const std::optional<std::int64_t> limit = value_near(b, sample);
  return limit && value_near(a, sample) > limit;
}

inline bool at_most(const Dim& a, const Dim& b, const Floors* floors) {
  if (a.is_constant() && b.is_constant()) return Parts::offset(a) <= Parts::offset(b);
  return DimMemo::holds(DimMemo::Question::at_most, a, b, revision_of(floors), [&] {
    if (floors == nullptr && any_of(samples, [&](std::int64_t sample) { return exceeds_near(a, b, sample); }))
      return false;
    if (a == b || bounds(a, floors).high <= bounds(b, floors).low) return true;
    int steps = 12;
    return never_negative(b - a, floors, steps);
  });
}

/// The greatest common divisor of the coefficients, apart from the constant.
inline std::int64_t common_factor(const Dim& dim) {
  if (!has_kind(dim, Kind::sum)) return dim.is_constant() ? 0 : 1;
  std::int64_t factor = 0;
  for (const Term& term : Parts::expression(dim)->terms) factor = std::gcd(factor, term.coefficient);
  return factor;
}

inline bool differ(const Dim& a, const Dim& b, const Floors* floors) {
  if (a == b) return false;
  if (a.is_constant() && b.is_constant()) return true;
  return DimMemo::holds(DimMemo::Question::differ, a, b, revision_of(floors), [&] {
    const auto agree_near = [&](std::int64_t sample) {
      const std::optional<std::int64_t> value = value_near(a, sample);
      return value && value == value_near(b, sample);
    };
    if (floors == nullptr && any_of(samples, agree_near)) return false;
    const Dim gap = a - b;
    if (gap.is_constant()) return gap != 0;
    if (gap.is_unknown()) return false;
    if (Parts::offset(gap) % common_factor(gap) != 0) return true;
    return at_most(1, gap, floors) || at_most(gap, -1, floors);
  });
}

}  // namespace opmap::detail::dim_algebra
