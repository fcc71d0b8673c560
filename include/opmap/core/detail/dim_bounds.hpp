#pragma once

// Proves inequalities between Dims. A part of dim_impl.hpp.

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>

#include "opmap/core/detail/dim_class.hpp"
#include "opmap/core/detail/dim_memo.hpp"
#include "opmap/core/detail/dim_polynomial.hpp"
#include "opmap/core/detail/overflow.hpp"

namespace opmap::detail::dim_algebra {

/// The least values of expressions without an offset, where more is known than their form says.
struct Floors {
  std::map<Dim, std::int64_t, Before> least;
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

inline DimBounds sum_bounds(const Expression& sum, const Floors* floors) {
  DimBounds total{0, 0};
  const bool mixed = sum.terms.size() > 1 && sum.terms[0].atoms.size() > 1;
  // Intervals miss that (a-1)*(b-1) is not negative where a and b are positive. Counting each atom from its least
  // value finds it.
  Polynomial shifted;
  for (const Term& term : sum.terms) {
    DimBounds product{term.coefficient, term.coefficient};
    Polynomial expanded = mixed ? Polynomial(term.coefficient) : Polynomial();
    for (const Dim& atom : term.atoms) {
      const DimBounds range = bounds(atom, floors);
      product = product_of(product, range);
      if (mixed) expanded = expanded.times(Polynomial(Parts::with_offset(atom, range.low)));
    }
    total = sum_of(total, product);
    if (mixed) shifted.add_multiple({1}, expanded);
  }
  if (!mixed || shifted.lost()) return total;
  std::int64_t least = 0;
  for (const Term& term : shifted.terms()) {
    if (term.atoms.empty()) least = term.coefficient;
    if (!term.atoms.empty() && term.coefficient < 0) return total;
  }
  return {std::max(total.low, least), total.high};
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

/// Whether it is negative with all symbols as near to `sample` as they can be. No proof can then succeed.
inline bool is_negative_at(const Dim& dim, std::int64_t sample) {
  const Dim value = rebuild(dim, [&](const Dim& part) -> std::optional<Dim> {
    const Expression& expression = *Parts::expression(part);
    if (expression.length > 1) return std::nullopt;
    return std::min(std::max(sample, expression.range.low), expression.range.high);
  });
  return value.is_constant() && Parts::offset(value) < 0;
}

inline bool at_most(const Dim& a, const Dim& b, const Floors* floors) {
  if (a.is_constant() && b.is_constant()) return Parts::offset(a) <= Parts::offset(b);
  return DimMemo::holds(DimMemo::Question::at_most, a, b, revision_of(floors), [&] {
    if (a == b || bounds(a, floors).high <= bounds(b, floors).low) return true;
    const Dim gap = b - a;
    if (floors == nullptr && (is_negative_at(gap, 0) || is_negative_at(gap, 64))) return false;
    int steps = 12;
    return never_negative(gap, floors, steps);
  });
}

/// The greatest common divisor of the coefficients, apart from the constant.
inline std::int64_t common_factor(const Polynomial& polynomial) {
  std::int64_t factor = 0;
  for (const Term& term : polynomial.terms()) {
    if (!term.atoms.empty()) factor = std::gcd(factor, term.coefficient);
  }
  return factor;
}

inline bool differ(const Dim& a, const Dim& b, const Floors* floors) {
  if (a == b) return false;
  if (a.is_constant() && b.is_constant()) return true;
  return DimMemo::holds(DimMemo::Question::differ, a, b, revision_of(floors), [&] {
    const Dim gap = a - b;
    if (gap.is_constant()) return gap != 0;
    if (gap.is_unknown()) return false;
    if (Parts::offset(gap) % common_factor(Polynomial(gap)) != 0) return true;
    return at_most(1, gap, floors) || at_most(gap, -1, floors);
  });
}

}  // namespace opmap::detail::dim_algebra
