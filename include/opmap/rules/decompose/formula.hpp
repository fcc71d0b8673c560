#pragma once

// Long routes are written as formulas: `(f.count_to(n).to(f32) + 0.5) / scale`. What is known is computed at once, so
// one formula gives constant tables for static shapes, and the nodes that compute them for dynamic ones.

#include <algorithm>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/formula_builder.hpp"

namespace opmap::rules::formula {

[[gnu::cold, gnu::noinline]] inline Term binary(OpArgument op, const Amount& a, const Amount& b) {
  const Term& given = a.term ? a.term : b.term;
  Formula& f = given.algebra();
  const Term left = f.of(a, given.dtype());
  return f(op, left, f.of(b, given.dtype()));
}

inline Term operator+(const Amount& a, const Amount& b) {
  return b.is(0) && a.term ? a.term : a.is(0) && b.term ? b.term : binary(ops::Add{}, a, b);
}
inline Term operator-(const Amount& a, const Amount& b) {
  return b.is(0) && a.term ? a.term : binary(ops::Sub{}, a, b);
}
inline Term operator*(const Amount& a, const Amount& b) {
  return b.is(1) && a.term ? a.term : a.is(1) && b.term ? b.term : binary(ops::Mul{}, a, b);
}
/// Integers are rounded towards zero.
inline Term operator/(const Amount& a, const Amount& b) {
  return b.is(1) && a.term ? a.term : binary(ops::Div{}, a, b);
}
inline Term operator<(const Amount& a, const Amount& b) { return binary(ops::Less{}, a, b); }
inline Term operator>(const Amount& a, const Amount& b) { return binary(ops::Less{}, b, a); }
inline Term equals(const Amount& a, const Amount& b) { return binary(ops::Equal{}, a, b); }
inline Term at_least(const Amount& a, const Amount& b) { return binary(ops::Max{}, a, b); }
inline Term at_most(const Amount& a, const Amount& b) { return binary(ops::Min{}, a, b); }
inline Term clamped(const Term& x, const Amount& low, const Amount& high) { return at_most(at_least(x, low), high); }
inline Term both(const Term& a, const Term& b) { return binary(ops::And{}, a, b); }
inline Term negated(const Term& a) { return a.algebra()(ops::Not{}, a); }
inline Term one_of(const Term& a, const Term& b) { return negated(both(negated(a), negated(b))); }
inline Term matmul(const Term& a, const Term& b) { return binary(ops::MatMul{}, a, b); }

/// For integers: low <= x < end
inline Term within(const Term& x, const Term& low, const Term& end) { return both(low - 1 < x, x < end); }

/// One of `a` and `b` must be a term.
inline Term if_else(const Term& condition, const Amount& a, const Amount& b) {
  Formula& f = condition.algebra();
  const DType dtype = (a.term ? a.term : b.term).dtype();
  const Term chosen = f.of(a, dtype);
  return f(ops::Where{}, condition, chosen, f.of(b, dtype));
}

inline Term concat(std::int64_t axis, const Terms& parts) {
  return parts.size() == 1 ? parts[0]
                           : parts.at(0).algebra()(ops::Concat{.axis = axis}, Values(parts.begin(), parts.end()));
}

inline Term product_of(Formula& f, const Amounts& sizes) {
  Term all = f.integer(1);
  for (const Amount& size : sizes) all = all * size;
  return all;
}

/// Whether it is a constant without a zero, or without a false.
inline bool has_no_zero(const Term& x) {
  if (!x.is_constant()) return false;
  const std::vector<double> elements = x.constant().to_vector();
  return !is_in(elements, 0.0);
}

/// Lets x broadcast over `count` more axes at its end.
inline Term with_trailing_axes(const Term& x, std::int64_t count) {
  return x.rank() == 0 ? x : x.unsqueeze(axis_range(x.rank(), x.rank() + count));
}

/// Gathers x where `wanted`, and gives `fill` elsewhere, whatever the index.
inline Term gather_or(const Term& x, std::int64_t axis, const Term& indices, const Term& wanted, double fill) {
  if (has_no_zero(wanted) && same_shape(indices, wanted)) return x.gather(axis, indices);
  const Term safe = if_else(wanted, indices, x.size(axis));
  return x.pad(axis, {0}, {1}, fill).gather(axis, safe);
}

/// Makes `factor` elements of each one along an axis: `widen` does so to the middle axis of [before, 1, after].
inline Term stretch(const Term& x, std::int64_t axis, std::int64_t factor, FunctionRef<Term(Term)> widen) {
  if (factor == 1) return x;
  Formula& f = x.algebra();
  Amounts sizes = x.sizes();
  sizes[static_cast<std::size_t>(axis)] = x.size(axis) * factor;
  return widen(x.reshape({product_of(f, x.sizes(0, axis + 1)), 1, product_of(f, x.sizes(axis + 1))})).reshape(sizes);
}

inline Term repeat_each(const Term& x, std::int64_t axis, std::int64_t times) {
  return stretch(x, axis, times, [&](const Term& once) { return x.algebra()(ops::Expand{}, once, Ints{1, times, 1}); });
}

inline Term Term::size(std::int64_t axis) const { return algebra().size_of(*this, axis); }

inline Amounts Term::sizes(std::int64_t first, std::int64_t end) const {
  Amounts all;
  for (const std::int64_t axis : axis_range(first, std::min(end, rank()))) all.emplace_back(size(axis));
  return all;
}

inline Term Term::to(DType wanted) const {
  return dtype() == wanted ? *this : algebra()(ops::Cast{.to = wanted}, *this);
}

inline Term Term::reshape(const Amounts& target) const {
  Formula& f = algebra();
  Ints spelled;  // with 0 for a size that stays, and -1 for any other dynamic one
  bool changes = !has_rank() || rank() != std::ssize(target);
  bool has_zero = false;
  for (const Amount& amount : target) {
    const Term wanted = f.integer(amount);
    const std::int64_t axis = std::ssize(spelled);
    const bool stays = has_rank() && axis < rank() && dim(axis) == wanted.as_dim();
    spelled.push_back(wanted.known().value_or(stays ? 0 : -1));
    changes = changes || !stays;
    has_zero = has_zero || (wanted.known() == 0 && !stays);
  }
  if (!changes) return *this;
  const auto open = count_of(spelled, -1);
  // Beside a size that may be zero, -1 is ambiguous.
  if (!has_zero && (open == 0 || (open == 1 && count_of(spelled, 0) == 0))) return f(ops::Reshape{}, *this, spelled);
  return f(ops::Reshape{.allowzero = 1}, *this, f.list(target));
}

inline Term Term::merge(std::int64_t first, std::int64_t end) const {
  Amounts target = sizes(0, first);
  target.emplace_back(product_of(algebra(), sizes(first, end)));
  return reshape(joined(target, sizes(end)));
}

inline Term Term::unsqueeze(const Ints& axes) const {
  if (axes.empty()) return *this;
  if (!static_sizes(shape())) return algebra()(ops::Unsqueeze{}, *this, axes);
  Amounts target = sizes();
  for (const std::int64_t axis : axes) target.emplace(target.begin() + axis, 1);
  return reshape(target);
}

inline Term Term::transpose(const Ints& perm) const {
  return std::is_sorted(perm.begin(), perm.end()) ? *this : algebra()(ops::Transpose{.perm = perm}, *this);
}

inline Term Term::slice(std::int64_t axis, const Amount& from, const Amount& end, std::int64_t step) const {
  Formula& f = algebra();
  const Term last = f.integer(end);
  if (from.is(0) && step == 1 && (last.known() == axis_end || last.as_dim() == dim(axis))) return *this;
  const Term starts = f.list({from});
  const Term ends = f.list({last});
  return step == 1 ? f(ops::Slice{}, *this, starts, ends, Ints{axis})
                   : f(ops::Slice{}, *this, starts, ends, Ints{axis}, Ints{step});
}

inline Term Term::gather(std::int64_t axis, const Amount& indices) const {
  return algebra()(ops::Gather{.axis = axis}, *this, algebra().integer(indices));
}

inline Term Term::pad(std::int64_t first, const Amounts& before, const Amounts& after, double fill) const {
  Formula& f = algebra();
  Amounts pads(static_cast<std::size_t>(2 * rank()), Amount(0));
  std::copy(before.begin(), before.end(), pads.begin() + first);
  std::copy(after.begin(), after.end(), pads.begin() + rank() + first);
  if (all_of(pads, [](const Amount& amount) { return amount.is(0); })) return *this;
  const Term amounts = f.list(pads);
  return fill == 0 ? f(ops::Pad{}, *this, amounts) : f(ops::Pad{}, *this, amounts, f.of(fill, dtype()));
}

inline Term Term::sum(const Ints& axes, bool keeps_axes) const {
  return algebra()(ops::ReduceSum{.keepdims = keeps_axes ? 1 : 0}, *this, axes);
}

/// As many of the results as the node has outputs.
inline Replacement results_of(const AnyNode& node, const Terms& terms) {
  Values values(terms.begin(), terms.end());
  values.resize(node.output_count());
  return values;
}

}  // namespace opmap::rules::formula
