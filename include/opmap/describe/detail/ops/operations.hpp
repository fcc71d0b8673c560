#pragma once

// The operators of expressions. What cannot be told before the model runs is unknown, and so is all that follows from
// it.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "opmap/core/detail/symbols.hpp"
#include "opmap/describe/detail/ops/term.hpp"
#include "opmap/describe/detail/words.hpp"

namespace opmap::detail::described {

using Truth = std::optional<bool>;

inline constexpr std::int64_t max_list_length = 4096;

inline Truth denied(Truth truth) { return truth ? Truth(!*truth) : truth; }
inline Truth all_of_two(Truth a, Truth b) { return a == false || b == false ? Truth(false) : a && b ? a : Truth(); }
inline Truth any_of_two(Truth a, Truth b) { return denied(all_of_two(denied(a), denied(b))); }

inline std::size_t checked_length(std::int64_t length) {
  if (length > max_list_length) throw_invalid("a list may have at most ", max_list_length, " items");
  return static_cast<std::size_t>(std::max<std::int64_t>(length, 0));
}

/// A negative index counts from the end.
inline std::size_t index_in(std::int64_t index, std::size_t length) {
  const auto count = static_cast<std::int64_t>(length);
  if (index < -count || index >= count) throw_invalid("the index ", index, " is outside a list of ", length);
  return static_cast<std::size_t>(index < 0 ? index + count : index);
}

inline Truth sizes_equal(const Symbols& symbols, const Dim& a, const Dim& b) {
  return symbols.equal(a, b) ? Truth(true) : symbols.differ(a, b) ? Truth(false) : Truth();
}

inline Truth truth_of(const Symbols& symbols, const Term& term) {
  term.require(term.is(Term::Kind::integer) || term.is_unknown(), "true or false");
  return term.is_unknown() ? Truth() : denied(sizes_equal(symbols, term.size, 0));
}

/// Fractions compare as f32, which is what attributes hold.
inline Truth terms_at_most(const Symbols& symbols, const Term& a, const Term& b) {
  const auto x = a.as_number();
  const auto y = b.as_number();
  if (a.is(Term::Kind::integer) && b.is(Term::Kind::integer)) {
    if (x && y) return *a.size.constant() <= *b.size.constant();
    return symbols.at_most(a.size, b.size) ? Truth(true) : symbols.at_most(b.size + 1, a.size) ? Truth(false) : Truth();
  }
  return x && y ? Truth(static_cast<float>(*x) <= static_cast<float>(*y)) : Truth();
}

inline Truth terms_equal(const Symbols& symbols, const Term& a, const Term& b) {
  using Kind = Term::Kind;
  if (a.is_unknown() || b.is_unknown()) return {};
  if (a.is(Kind::none) || b.is(Kind::none)) return a.kind == b.kind;
  if (a.is(Kind::integer) && b.is(Kind::integer)) return sizes_equal(symbols, a.size, b.size);
  if (a.is_number()) return all_of_two(terms_at_most(symbols, a, b), terms_at_most(symbols, b, a));
  if (a.is(Kind::dtype) && b.is(Kind::text)) return a.type.dtype == parse_dtype(b.text);
  a.require(!a.is(Kind::tensor), "something to compare");
  b.require(a.kind == b.kind, "the same kind of value on both sides");
  if (!a.is(Kind::list)) return a.text == b.text && a.type.dtype == b.type.dtype;
  Truth all = a.items.size() == b.items.size();
  for (std::size_t k = 0; k < a.items.size() && all != false; ++k)
    all = all_of_two(all, terms_equal(symbols, a.items[k], b.items[k]));
  return all;
}

/// What two terms have in common.
inline Term common_term(const Term& a, const Term& b) {
  if (a.kind != b.kind || a.is(Term::Kind::tensor) || a.items.size() != b.items.size()) return {};
  if (a.size != b.size || a.number != b.number || a.text != b.text || a.type != b.type) return {};
  Term common = a;
  for (std::size_t k = 0; k < a.items.size(); ++k) common.items[k] = common_term(a.items[k], b.items[k]);
  return common;
}

inline Dim quotient_of(const Dim& a, const Dim& b) {
  if (b == 0) throw_invalid("it divides by zero");
  return floor_div(a, b);
}

inline Term list_arithmetic(std::string_view sign, const Term& list, const Term& other) {
  list.require(sign == "+" || sign == "*", "a number");
  std::vector<Term> items = list.items;
  if (sign == "+") {
    checked_length(std::ssize(items) + std::ssize(other.as_list()));
    items.insert(items.end(), other.items.begin(), other.items.end());
    return Term::list(std::move(items));
  }
  const auto times = other.as_size().constant();
  if (!times) return {};
  for (const Term& item : items) item.require(!item.is(Term::Kind::list), "numbers to repeat");
  items.resize(checked_length(std::ssize(items) * static_cast<std::int64_t>(checked_length(*times))));
  for (std::size_t k = list.items.size(); k < items.size(); ++k) items[k] = items[k - list.items.size()];
  return Term::list(std::move(items));
}

inline Term arithmetic_on(std::string_view sign, const Term& a, const Term& b) {
  if (a.is_unknown() || b.is_unknown()) return {};
  if (a.is(Term::Kind::list)) return list_arithmetic(sign, a, b);
  if (sign == "//") return Term::integer(quotient_of(a.as_size(), b.as_size()));
  if (sign == "%") return Term::integer(a.size - (quotient_of(a.as_size(), b.as_size()) * b.size));
  if (a.is(Term::Kind::integer) && b.is(Term::Kind::integer) && sign != "/" && sign != "**")
    return Term::integer(sign == "+" ? a.size + b.size : sign == "-" ? a.size - b.size : a.size * b.size);
  const auto x = a.as_number();
  const auto y = b.as_number();
  if (!x || !y) return {};
  if (sign == "/" || sign == "**") return Term::real(sign == "/" ? *x / *y : std::pow(*x, *y));
  return Term::real(sign == "+" ? *x + *y : sign == "-" ? *x - *y : *x * *y);
}

inline Term operate(const Symbols& symbols, std::string_view sign, const Term& a, const Term& b) {
  if (sign == "==") return Term::truth(terms_equal(symbols, a, b));
  if (sign == "!=") return Term::truth(denied(terms_equal(symbols, a, b)));
  if (sign == "<=") return Term::truth(terms_at_most(symbols, a, b));
  if (sign == ">=") return Term::truth(terms_at_most(symbols, b, a));
  if (sign == "<") return Term::truth(denied(terms_at_most(symbols, b, a)));
  if (sign == ">") return Term::truth(denied(terms_at_most(symbols, a, b)));
  if (sign != "in") return arithmetic_on(sign, a, b);
  if (b.is_unknown()) return {};
  Truth any = false;
  for (const Term& item : b.as_list()) any = any_of_two(any, terms_equal(symbols, a, item));
  return Term::truth(any);
}

inline Term element_of(const Term& list, const Term& index) {
  const auto position = index.as_size().constant();
  return list.is_unknown() || !position ? Term() : list.items[index_in(*position, list.as_list().size())];
}

inline Term slice_of(const Term& list, const Term& first, const Term& last) {
  const auto from = first.as_size().constant();
  const auto to = last.as_size().constant();
  if (list.is_unknown() || !from || !to) return {};
  const std::int64_t count = std::ssize(list.as_list());
  const auto clamped = [&](std::int64_t at) { return std::clamp<std::int64_t>(at < 0 ? at + count : at, 0, count); };
  const auto start = list.items.begin();
  return Term::list({start + clamped(*from), start + std::max(clamped(*from), clamped(*to))});
}

/// A number for a scalar, or else a flat list.
inline Term elements_of(const Term& tensor) {
  const Tensor& constant = tensor.constant;
  Term all = tensor.type.contents ? Term::shape(*tensor.type.contents) : Term();
  if (constant && is_computable(constant.dtype()) && std::cmp_less_equal(constant.size(), max_list_length)) {
    all = Term::list({});
    for (std::size_t k = 0; k < constant.size(); ++k) {
      all.items.push_back(is_float(constant.dtype()) ? Term::real(constant.at(k))
                                                     : Term::integer(constant.at<std::int64_t>(k)));
    }
  }
  if (tensor.type.shape == Shape() && all.items.size() == 1) return all.items[0];
  return all;
}

inline Term member_of(const Term& tensor, std::string_view member) {
  if (tensor.is_unknown()) return {};
  tensor.require(tensor.is(Term::Kind::tensor), "a tensor");
  if (member == "dtype") return Term::dtype(tensor.type.dtype);
  if (member == "values") return elements_of(tensor);
  if (!tensor.type.shape) return {};
  if (member == "shape") return Term::shape(*tensor.type.shape);
  if (member == "rank") return Term::integer(tensor.type.shape->size());
  Dim count = 1;
  for (const Dim& dim : *tensor.type.shape) count = count * dim;
  return Term::integer(count);
}

}  // namespace opmap::detail::described
