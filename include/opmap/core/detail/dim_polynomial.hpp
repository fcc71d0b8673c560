#pragma once

// The canonical form of a Dim: a polynomial whose variables, the atoms, are symbols, divisions, minima and so on.
// A part of dim_impl.hpp.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/detail/dim_class.hpp"
#include "opmap/core/detail/dim_memo.hpp"
#include "opmap/core/detail/overflow.hpp"
#include "opmap/core/lists.hpp"

namespace opmap::detail::dim_algebra {

/// Beyond these an expression becomes unknown. So every step takes bounded time, and coefficients stay far from
/// overflowing.
inline constexpr std::size_t max_length = 96;
inline constexpr std::size_t max_degree = 8;
inline constexpr std::int64_t max_coefficient = std::int64_t{1} << 40;

inline constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
inline constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();

struct Term {
  std::int64_t coefficient = 0;
  std::vector<Dim> atoms{};  ///< Sorted.
};

struct Expression {
  Kind kind = Kind::unknown;
  std::string name{};
  std::int64_t newest = 0;      ///< The highest number of an unnamed symbol.
  std::vector<Dim> operands{};  ///< Sorted, except for a division.
  std::vector<Term> terms{};    ///< Of a sum.
  std::size_t length = 1;
  int occurrence = 1;         ///< Tells apart the symbols of one name.
  DimBounds range{.low = 0};  ///< Of a symbol. It is no part of its identity.
  std::uint64_t hash = 0;     ///< Equal expressions have the same.
};

struct SharedExpression : Counted {
  Expression expression;
};

inline const Expression& expression_in(const Counted& counted) {
  return static_cast<const SharedExpression&>(counted).expression;
}

struct Parts {
  static const Expression* expression(const Dim& dim) {
    return dim.expression_ ? &expression_in(*dim.expression_) : nullptr;
  }
  static std::int64_t offset(const Dim& dim) { return dim.offset_; }
  static Dim with_offset(Dim dim, std::int64_t offset) {
    dim.offset_ = offset;
    return dim;
  }
  static Dim make(Expression expression) {
    Dim dim;
    dim.expression_ = Shared(new SharedExpression{{}, std::move(expression)});
    return dim;
  }
};

/// For unordered containers of sizes and of lists of them.
struct Hash {
  std::size_t operator()(const Dim& dim) const noexcept {
    return mix_bits(dim.is_constant() ? 0 : Parts::expression(dim)->hash, Parts::offset(dim));
  }
  std::size_t operator()(const std::vector<Dim>& dims) const noexcept {
    std::size_t hash = 0;
    for (const Dim& dim : dims) hash = mix_bits(hash, (*this)(dim));
    return hash;
  }
};

inline Dim make_symbol(Expression symbol) {
  symbol.hash = mix_bits(mix_bits(std::hash<std::string>()(symbol.name), symbol.occurrence), symbol.newest);
  return Parts::make(std::move(symbol));
}

inline bool has_kind(const Dim& dim, Kind kind) { return !dim.is_constant() && Parts::expression(dim)->kind == kind; }
inline bool is_atom(const Dim& dim) {
  return !dim.is_constant() && Parts::offset(dim) == 0 && !has_kind(dim, Kind::sum);
}
inline const std::vector<Dim>& operands_of(const Dim& dim) { return Parts::expression(dim)->operands; }
inline std::size_t length_of(const Dim& dim) { return dim.is_constant() ? 1 : Parts::expression(dim)->length; }
inline bool is_moderate(std::int64_t number) { return number >= -max_coefficient && number <= max_coefficient; }

/// The divisor of a division by a constant, or 0.
inline std::int64_t constant_divisor(const Dim& atom) {
  return has_kind(atom, Kind::floor_div) ? operands_of(atom)[1].constant().value_or(0) : 0;
}

/// `divisor` is positive.
inline std::int64_t divide_down(std::int64_t number, std::int64_t divisor) {
  return (number / divisor) - (number % divisor < 0 ? 1 : 0);
}

/// Nothing where it overflows or is undefined.
inline std::optional<std::int64_t> combine_numbers(Kind kind, std::int64_t a, std::int64_t b) {
  switch (kind) {
    case Kind::sum: return exact_sum(a, b);
    case Kind::difference: return exact_difference(a, b);
    case Kind::product: return exact_product(a, b);
    case Kind::min: return std::min(a, b);
    case Kind::max: return std::max(a, b);
    case Kind::broadcast:
      if (a != b && a != 1 && b != 1) return std::nullopt;
      return a == 1 ? b : a;
    default:
      if (b == 0 || (a == lowest && b == -1)) return std::nullopt;
      return (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  }
}

template <class Number>
int order(Number a, Number b) {
  return a < b ? -1 : a == b ? 0 : 1;
}

inline int compare(const Dim& a, const Dim& b);

/// Longer lists come first. For the atoms of terms, multiplication keeps this order, as long division needs.
inline int compare(const std::vector<Dim>& a, const std::vector<Dim>& b) {
  int result = order(b.size(), a.size());
  for (std::size_t k = 0; result == 0 && k < a.size(); ++k) result = compare(a[k], b[k]);
  return result;
}

inline int compare(const Expression& a, const Expression& b) {
  if (&a == &b) return 0;
  int result = order(a.kind, b.kind);
  if (result == 0) result = order(a.newest, b.newest);
  if (result == 0) result = a.name.compare(b.name);
  if (result == 0) result = order(a.occurrence, b.occurrence);
  if (result == 0) result = order(a.terms.size(), b.terms.size());
  if (result == 0) result = compare(a.operands, b.operands);
  for (std::size_t k = 0; result == 0 && k < a.terms.size(); ++k) {
    result = order(a.terms[k].coefficient, b.terms[k].coefficient);
    if (result == 0) result = compare(a.terms[k].atoms, b.terms[k].atoms);
  }
  return result;
}

/// A total order that is the same on every run. Constants come last.
inline int compare(const Dim& a, const Dim& b) {
  if (Parts::expression(a) == Parts::expression(b)) return order(Parts::offset(a), Parts::offset(b));
  const int result = a.is_constant() || b.is_constant() ? order(a.is_constant(), b.is_constant())
                                                        : compare(*Parts::expression(a), *Parts::expression(b));
  return result != 0 ? result : order(Parts::offset(a), Parts::offset(b));
}

struct Before {
  bool operator()(const Dim& a, const Dim& b) const { return compare(a, b) < 0; }
};

inline void insert_sorted(std::vector<Dim>& dims, const Dim& dim) {
  dims.insert(std::upper_bound(dims.begin(), dims.end(), dim, Before()), dim);
}

/// Whether both are the same operation on the very same parts.
inline bool is_copy(const Expression& a, const Expression& b) {
  const auto are_copies = [](const std::vector<Dim>& left, const std::vector<Dim>& right) {
    return std::equal(left.begin(), left.end(), right.begin(), right.end(), &DimMemo::is_copy);
  };
  const auto is_same_term = [&](const Term& left, const Term& right) {
    return left.coefficient == right.coefficient && are_copies(left.atoms, right.atoms);
  };
  return a.kind == b.kind && are_copies(a.operands, b.operands) &&
         std::equal(a.terms.begin(), a.terms.end(), b.terms.begin(), b.terms.end(), is_same_term);
}

/// Works out its length, newest symbol and hash. It is interned, so that what was proved of it can be recalled.
inline Dim seal(Expression expression) {
  const auto count = [&](const std::vector<Dim>& parts, std::int64_t coefficient) {
    expression.hash = mix_bits(mix_bits(expression.hash, coefficient), Hash()(parts));
    for (const Dim& part : parts) {
      expression.length += length_of(part);
      expression.newest = std::max(expression.newest, newest_unnamed(part));
    }
  };
  count(expression.operands, static_cast<std::int64_t>(expression.kind));
  for (const Term& term : expression.terms) count(term.atoms, term.coefficient);
  if (expression.length > max_length || expression.newest == highest) return Dim::unknown();
  Dim* interned = DimMemo::slot_for(expression.hash);
  if (interned == nullptr) return Parts::make(std::move(expression));
  if (interned->is_constant() || !is_copy(*Parts::expression(*interned), expression))
    *interned = Parts::make(std::move(expression));
  return *interned;
}

/// A Dim taken apart for arithmetic. The constant is the term without atoms.
class Polynomial {
 public:
  Polynomial() = default;
  explicit Polynomial(const Dim& dim) : lost_(dim.is_unknown()) {
    terms_.reserve(4);
    if (has_kind(dim, Kind::sum)) {
      terms_ = Parts::expression(dim)->terms;
    } else if (!dim.is_constant()) {
      terms_.push_back({1, {Parts::with_offset(dim, 0)}});
    }
    add({Parts::offset(dim)});
  }

  [[nodiscard]] const std::vector<Term>& terms() const { return terms_; }
  [[nodiscard]] bool lost() const { return lost_; }

  void add(Term term) {
    lost_ = lost_ || !is_moderate(term.coefficient) || term.atoms.size() > max_degree || terms_.size() > max_length;
    if (lost_ || term.coefficient == 0) return;
    auto at = terms_.begin();
    while (at != terms_.end() && compare(at->atoms, term.atoms) < 0) ++at;
    if (at == terms_.end() || at->atoms != term.atoms) {
      terms_.insert(at, std::move(term));
      return;
    }
    at->coefficient += term.coefficient;
    lost_ = !is_moderate(at->coefficient);
    if (at->coefficient == 0) terms_.erase(at);
  }

  /// Adds `factor` times `other`.
  void add_multiple(const Term& factor, const Polynomial& other) {
    lost_ = lost_ || other.lost_;
    for (Term term : other.terms_) {
      const std::optional<std::int64_t> coefficient = exact_product(term.coefficient, factor.coefficient);
      lost_ = lost_ || !coefficient;
      term.coefficient = coefficient.value_or(1);
      if (lost_) return;
      for (const Dim& atom : factor.atoms) insert_sorted(term.atoms, atom);
      add(std::move(term));
    }
  }

  [[nodiscard]] Polynomial times(const Polynomial& other) const {
    Polynomial product;
    product.lost_ = lost_ || other.lost_;
    for (const Term& term : terms_) product.add_multiple(term, other);
    return product;
  }

  [[nodiscard]] Dim dim() && {
    if (lost_) return Dim::unknown();
    std::vector<Term> varying = std::move(terms_);
    std::int64_t offset = 0;
    if (!varying.empty() && varying.back().atoms.empty()) {
      offset = varying.back().coefficient;
      varying.pop_back();
    }
    if (varying.empty()) return offset;
    const bool single = varying.size() == 1 && varying[0].coefficient == 1 && varying[0].atoms.size() == 1;
    const Dim sum = single ? varying[0].atoms[0] : seal({.kind = Kind::sum, .terms = std::move(varying)});
    return sum.is_unknown() ? sum : Parts::with_offset(sum, offset);
  }

 private:
  std::vector<Term> terms_;
  bool lost_ = false;
};

/// Whether `test(part)` holds of it or of any atom or sum in it. Parts are given without their offsets.
template <class Test>
bool has_part(const Dim& dim, const Test& test) {
  if (dim.is_constant() || dim.is_unknown()) return false;
  const auto is_in_any = [&](const std::vector<Dim>& parts) {
    return any_of(parts, [&](const Dim& part) { return has_part(part, test); });
  };
  const Expression& expression = *Parts::expression(dim);
  return test(Parts::with_offset(dim, 0)) || is_in_any(expression.operands) ||
         any_of(expression.terms, [&](const Term& term) { return is_in_any(term.atoms); });
}

/// Rebuilds an expression from its leaves up. `replace(part)` sees each atom and sum, without its offset, and may
/// give something to stand for it.
template <class Replace>
Dim rebuild(const Dim& dim, const Replace& replace) {
  if (dim.is_constant() || dim.is_unknown()) return dim;
  if (const std::optional<Dim> replaced = replace(Parts::with_offset(dim, 0))) return *replaced + Parts::offset(dim);
  const Expression& expression = *Parts::expression(dim);
  if (expression.length == 1) return dim;
  Dim result = expression.operands.empty() ? 0 : rebuild(expression.operands[0], replace);
  for (std::size_t k = 1; k < expression.operands.size(); ++k) {
    result = combine(expression.kind, result, rebuild(expression.operands[k], replace));
  }
  for (const Term& term : expression.terms) {
    Dim product = term.coefficient;
    for (const Dim& atom : term.atoms) product = product * rebuild(atom, replace);
    result = result + product;
  }
  return result + Parts::offset(dim);
}

/// Its value with each symbol as near to `sample` as its range allows. Nothing where that is undefined.
inline std::optional<std::int64_t> value_near(const Dim& dim, std::int64_t sample) {
  if (dim.is_constant() || dim.is_unknown()) return dim.constant();
  const Expression& expression = *Parts::expression(dim);
  std::optional<std::int64_t> value = 0;
  const auto include = [](std::optional<std::int64_t>& all, Kind kind, std::optional<std::int64_t> next) {
    all = all && next ? combine_numbers(kind, *all, *next) : std::nullopt;
  };
  if (expression.length == 1) value = std::min(std::max(sample, expression.range.low), expression.range.high);
  if (!expression.operands.empty()) value = value_near(expression.operands[0], sample);
  for (std::size_t k = 1; k < expression.operands.size(); ++k)
    include(value, expression.kind, value_near(expression.operands[k], sample));
  for (const Term& term : expression.terms) {
    std::optional<std::int64_t> product = term.coefficient;
    for (const Dim& atom : term.atoms) include(product, Kind::product, value_near(atom, sample));
    include(value, Kind::sum, product);
  }
  include(value, Kind::sum, Parts::offset(dim));
  return value;
}

/// The polynomial that gives `a` when multiplied by `b`, if there is one. `b` is not 0.
inline std::optional<Dim> exact_quotient(const Dim& a, const Dim& b) {
  Polynomial rest(a);
  const Polynomial divisor(b);
  if (divisor.lost()) return std::nullopt;
  const Term& leading = divisor.terms()[0];
  Polynomial quotient;
  while (!rest.lost() && !quotient.lost() && !rest.terms().empty()) {
    Term step = rest.terms()[0];
    if (step.coefficient % leading.coefficient != 0) return std::nullopt;
    step.coefficient /= leading.coefficient;
    for (const Dim& atom : leading.atoms) {
      const auto found = std::find(step.atoms.begin(), step.atoms.end(), atom);
      if (found == step.atoms.end()) return std::nullopt;
      step.atoms.erase(found);
    }
    quotient.add(step);
    step.coefficient = -step.coefficient;
    rest.add_multiple(step, divisor);
  }
  return rest.lost() ? std::nullopt : std::optional(std::move(quotient).dim());
}

}  // namespace opmap::detail::dim_algebra
