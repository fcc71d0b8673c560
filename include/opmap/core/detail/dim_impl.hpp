#pragma once

// Builds Dims in their simplest form.

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/detail/dim_bounds.hpp"
#include "opmap/core/detail/dim_class.hpp"
#include "opmap/core/detail/dim_memo.hpp"
#include "opmap/core/detail/overflow.hpp"
#include "opmap/core/lists.hpp"

namespace opmap::detail::dim_algebra {

/// `divisor` is positive.
inline Dim divide_by_constant(const Dim& dim, std::int64_t divisor) {
  if (has_kind(dim, Kind::min) || has_kind(dim, Kind::max)) {  // dividing inside keeps a chain of them flat
    std::optional<Dim> all;
    for (const Dim& operand : operands_of(dim)) {
      const Dim divided = floor_div(operand + Parts::offset(dim), divisor);
      all = all ? combine(Parts::expression(dim)->kind, *all, divided) : divided;
    }
    return *all;
  }
  const Polynomial all(dim);
  Polynomial whole(divide_down(Parts::offset(dim), divisor));
  Polynomial rest(Parts::offset(dim) - (divide_down(Parts::offset(dim), divisor) * divisor));
  for (const Term& term : all.terms()) {
    if (term.atoms.empty()) continue;
    if (term.coefficient % divisor == 0) {
      whole.add({term.coefficient / divisor, term.atoms});
    } else {
      rest.add(term);
    }
  }
  const Dim quotient = std::move(whole).dim();
  const Dim dividend = Polynomial(rest).dim();
  const DimBounds range = quotient_bounds(bounds(dividend, nullptr), {divisor, divisor});
  if (range.low == range.high) return quotient + range.low;

  if (const std::int64_t factor = std::gcd(common_factor(dividend), divisor); factor > 1) {
    return quotient + floor_div(floor_div(dividend, factor), divisor / factor);
  }
  for (const Term& term : rest.terms()) {  // (x/e + r) / d = (x + e*r) / (e*d)
    if (term.coefficient != 1 || term.atoms.size() != 1) continue;
    const Dim& atom = term.atoms[0];
    if (const Dim inner = constant_divisor(atom); inner != 0) {
      return quotient + floor_div(operands_of(atom)[0] + (inner * (dividend - atom)), inner * divisor);
    }
  }
  return quotient + seal({.kind = Kind::floor_div, .operands = {dividend, divisor}});
}

inline Dim divide(const Dim& a, const Dim& b) {
  if (const auto divisor = b.constant()) {
    if (*divisor == 0 || !is_moderate(*divisor)) return Dim::unknown();
    return *divisor < 0 ? floor_div(-a, -b) : divide_by_constant(a, *divisor);
  }
  if (auto quotient = exact_quotient(a, b)) return *quotient;
  const Polynomial divisor(b);
  std::vector<Dim> factors = divisor.terms()[0].atoms;
  if (const std::int64_t factor = std::gcd(common_factor(b), Parts::offset(b)); factor > 1) {
    factors.push_back(exact_quotient(b, factor).value_or(Dim::unknown()));
    factors.emplace_back(factor);
  }
  for (const Dim& factor : factors) {
    const auto dividend = exact_quotient(a, factor);
    const auto smaller = exact_quotient(b, factor);
    if (dividend && smaller) return floor_div(*dividend, *smaller);
  }
  return seal({.kind = Kind::floor_div, .operands = {a, b}});
}

/// Whether combining `kept` and `other` always gives `kept`.
inline bool absorbs(Kind kind, const Dim& kept, const Dim& other) {
  if (kind == Kind::min) return at_most(kept, other, nullptr);
  if (kind == Kind::max) return at_most(other, kept, nullptr);
  if (other == 1 || kept == other || differ(kept, 1, nullptr)) return true;
  // As in broadcast(n, min(n, 512)). Leaving out nested broadcasts keeps this from recursing.
  if (kept.is_constant() || length_of(kept) >= length_of(other)) return false;
  const Dim part = Parts::with_offset(kept, 0);
  return 1 == rebuild(other, [&](const Dim& seen) -> std::optional<Dim> {
           if (seen == part) return 1 - Parts::offset(kept);
           return has_kind(seen, Kind::broadcast) ? std::optional(seen) : std::nullopt;
         });
}

/// A minimum, maximum or broadcast: a flat, sorted set of the operands that can matter.
inline Dim choose(Kind kind, const Dim& a, const Dim& b) {
  std::vector<Dim> candidates;
  for (const Dim* side : {&a, &b}) {
    if (has_kind(*side, kind) && (kind != Kind::broadcast || is_atom(*side))) {
      for (const Dim& operand : operands_of(*side)) insert_sorted(candidates, operand + Parts::offset(*side));
    } else {
      insert_sorted(candidates, *side);
    }
  }
  std::vector<Dim> kept;
  for (auto next = candidates.rbegin(); next != candidates.rend(); ++next) {  // a constant first, so that it wins ties
    if (next->is_unknown()) return *next;
    if (any_of(kept, [&](const Dim& old) { return absorbs(kind, old, *next); })) continue;
    drop_if(kept, [&](const Dim& old) { return absorbs(kind, *next, old); });
    kept.insert(kept.begin(), *next);
  }
  if (kept.size() == 1) return kept[0];
  return is_moderate(Parts::offset(kept.back())) ? seal({.kind = kind, .operands = kept}) : Dim::unknown();
}

inline Dim shifted(const Dim& dim, std::int64_t step) {
  const std::int64_t offset = Parts::offset(dim) + step;
  return is_moderate(offset) ? Parts::with_offset(dim, offset) : Dim::unknown();
}

inline Dim combine_expressions(Kind kind, const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (kind == Kind::min || kind == Kind::max || kind == Kind::broadcast) return a == b ? a : choose(kind, a, b);
  if (!is_moderate(Parts::offset(a)) || !is_moderate(Parts::offset(b))) return Dim::unknown();
  if (kind == Kind::floor_div) return b == 1 ? a : divide(a, b);
  if (kind == Kind::product) return b == 1 ? a : a == 1 ? b : Polynomial(a).times(Polynomial(b)).dim();
  const std::int64_t sign = kind == Kind::sum ? 1 : -1;
  if (b.is_constant()) return shifted(a, sign * Parts::offset(b));
  if (a.is_constant() && kind == Kind::sum) return shifted(b, Parts::offset(a));
  Polynomial result(a);
  result.add_multiple({sign}, Polynomial(b));
  return std::move(result).dim();
}

OPMAP_COMPILED_ONCE Dim combine(Kind kind, const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) {
    const std::optional<std::int64_t> number = combine_numbers(kind, Parts::offset(a), Parts::offset(b));
    return number ? *number : Dim::unknown();
  }
  const auto question = static_cast<DimMemo::Question>(kind);
  return DimMemo::recall(question, a, b, 0, [&] { return combine_expressions(kind, a, b); });
}

OPMAP_COMPILED_ONCE Dim leaf(Kind kind, std::string name, std::int64_t number) {
  return make_symbol({.kind = kind, .name = std::move(name), .newest = number});
}

OPMAP_COMPILED_ONCE Dim namesake(std::string name, int occurrence) {
  return make_symbol({.kind = Kind::named, .name = std::move(name), .occurrence = occurrence});
}

OPMAP_COMPILED_ONCE Dim within(const Dim& symbol, DimBounds range) {
  Expression bounded = *Parts::expression(symbol);
  bounded.range = range;
  return Parts::make(std::move(bounded));
}

OPMAP_COMPILED_ONCE void destroy(const Counted& expression) noexcept {
  delete static_cast<const SharedExpression*>(&expression);
}

OPMAP_COMPILED_ONCE bool same(const Counted& a, const Counted& b) {
  const Expression& left = expression_in(a);
  const Expression& right = expression_in(b);
  return left.hash == right.hash && left.kind != Kind::unknown && compare(left, right) == 0;
}

OPMAP_COMPILED_ONCE std::optional<std::string> name_of(const Counted& counted) {
  const Expression& expression = expression_in(counted);
  return expression.kind == Kind::named ? std::optional(expression.name) : std::nullopt;
}

OPMAP_COMPILED_ONCE std::int64_t newest_in(const Counted& expression) { return expression_in(expression).newest; }

inline std::string spell_factor(const Dim& dim) {
  const bool bare = dim.is_constant() || (is_atom(dim) && !has_kind(dim, Kind::floor_div));
  return bare ? spell(dim) : "(" + spell(dim) + ")";
}

inline std::string spell_atom(const Expression& atom) {
  switch (atom.kind) {
    case Kind::named:
      return atom.occurrence == 1 ? printable(atom.name) : cat(printable(atom.name), '#', atom.occurrence);
    case Kind::unnamed: return cat('?', atom.newest);
    case Kind::floor_div: return spell_factor(atom.operands[0]) + "/" + spell_factor(atom.operands[1]);
    case Kind::min: return "min(" + join(atom.operands, ",") + ")";
    case Kind::max: return "max(" + join(atom.operands, ",") + ")";
    case Kind::broadcast: return "broadcast(" + join(atom.operands, ",") + ")";
    default: return "?";
  }
}

OPMAP_COMPILED_ONCE std::string spell(const Dim& dim) {
  if (dim.is_constant()) return cat(Parts::offset(dim));
  if (is_atom(dim)) return spell_atom(*Parts::expression(dim));
  std::string text;
  const Polynomial polynomial(dim);
  for (const Term& term : polynomial.terms()) {
    const bool alone = term.atoms.size() == 1 && (term.coefficient == 1 || (term.coefficient == -1 && !text.empty()));
    std::vector<std::string> factors;
    const std::int64_t magnitude = std::max(term.coefficient, -term.coefficient);
    if (magnitude != 1 || term.atoms.empty()) factors.push_back(cat(magnitude));
    for (const Dim& atom : term.atoms) factors.push_back(alone ? spell(atom) : spell_factor(atom));
    text += term.coefficient < 0 ? "-" : text.empty() ? "" : "+";
    text += join(factors, "*");
  }
  return text;
}

}  // namespace opmap::detail::dim_algebra

namespace opmap {

OPMAP_COMPILED_ONCE Dim substitute(const Dim& dim, const DimBindings& bindings) {
  return detail::dim_algebra::rebuild(dim, [&](const Dim& part) -> std::optional<Dim> {
    for (const auto& [symbol, value] : bindings) {
      if (symbol == part) return value;
    }
    return std::nullopt;
  });
}

OPMAP_COMPILED_ONCE std::vector<Dim> symbols_in(const Dim& dim) {
  std::vector<Dim> symbols;
  detail::dim_algebra::has_part(dim, [&](const Dim& part) {
    if (detail::dim_algebra::length_of(part) == 1 && !lists::is_in(symbols, part)) symbols.push_back(part);
    return false;
  });
  return symbols;
}

OPMAP_COMPILED_ONCE DimBounds bounds_of(const Dim& dim) { return detail::dim_algebra::bounds(dim, nullptr); }
OPMAP_COMPILED_ONCE bool provably_at_most(const Dim& a, const Dim& b) {
  return detail::dim_algebra::at_most(a, b, nullptr);
}
OPMAP_COMPILED_ONCE bool provably_differ(const Dim& a, const Dim& b) {
  return detail::dim_algebra::differ(a, b, nullptr);
}

}  // namespace opmap
