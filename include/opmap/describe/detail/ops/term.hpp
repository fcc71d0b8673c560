#pragma once

// What an expression gives.

#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "opmap/core/attribute.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/core/type.hpp"

namespace opmap::detail::described {

/// By default, one that is not known before the model runs. True and false are the integers 1 and 0.
struct Term {
  enum class Kind : std::uint8_t { unknown, none, integer, real, text, dtype, list, tensor };

  Kind kind = Kind::unknown;
  Dim size{};
  double number = 0;
  std::string text{};
  std::vector<Term> items{};
  Type type{};  ///< Of a tensor. A dtype has its value here.
  Tensor constant{};

  static Term none() { return {.kind = Kind::none}; }
  static Term integer(Dim value) { return {.kind = Kind::integer, .size = std::move(value)}; }
  static Term real(double value) { return {.kind = Kind::real, .number = value}; }
  static Term string(std::string value) { return {.kind = Kind::text, .text = std::move(value)}; }
  static Term list(std::vector<Term> values) { return {.kind = Kind::list, .items = std::move(values)}; }
  static Term truth(std::optional<bool> value) { return value ? integer(*value ? 1 : 0) : Term(); }
  static Term dtype(DType value) {
    return value == DType::unknown ? Term() : Term{.kind = Kind::dtype, .type = Type(value)};
  }
  static Term tensor(Type of, Tensor elements) {
    return {.kind = Kind::tensor, .type = std::move(of), .constant = std::move(elements)};
  }
  static Term shape(const Shape& dims) {
    Term sizes = list({});
    for (const Dim& dim : dims) sizes.items.push_back(integer(dim));
    return sizes;
  }

  [[nodiscard]] bool is(Kind wanted) const { return kind == wanted; }
  [[nodiscard]] bool is_unknown() const { return is(Kind::unknown); }
  [[nodiscard]] bool is_number() const { return is(Kind::integer) || is(Kind::real); }

  /// Whether all of it is known before the model runs.
  [[nodiscard]] bool is_static() const {
    return !is_unknown() && size.is_constant() && (!is(Kind::tensor) || constant) &&
           all_of(items, [](const Term& item) { return item.is_static(); });
  }

  void require(bool holds, std::string_view expected) const {
    constexpr std::array names{"an unknown value", "none",    "an integer", "a fraction",
                               "a string",         "a dtype", "a list",     "a tensor"};
    if (holds) return;
    throw_invalid("expected ", expected, ", not ", names[static_cast<std::size_t>(kind)],
                  is(Kind::none)     ? "; ask has() first of what may be omitted"
                  : is(Kind::tensor) ? "; take its .shape, .dtype or .values"
                  : is(Kind::real)   ? "; // divides integers"
                                     : "");
  }

  [[nodiscard]] Dim as_size() const {
    require(is(Kind::integer) || is_unknown(), "an integer");
    return is_unknown() ? Dim::unknown() : size;
  }

  /// Absent for a dynamic size.
  [[nodiscard]] std::optional<double> as_number() const {
    require(is_number() || is_unknown(), "a number");
    if (is(Kind::real)) return number;
    return is_static() ? std::optional(static_cast<double>(*size.constant())) : std::nullopt;
  }

  [[nodiscard]] const std::vector<Term>& as_list() const {
    require(is(Kind::list), "a list");
    return items;
  }

  [[nodiscard]] Shape as_shape() const {
    Shape dims;
    for (const Term& item : as_list()) dims.push_back(item.as_size());
    return dims;
  }
};

inline Term term_of(const AttributeValue& value) {
  return std::visit(
      []<class T>(const T& held) -> Term {
        if constexpr (std::is_same_v<T, std::int64_t>) {
          return Term::integer(held);
        } else if constexpr (std::is_same_v<T, float>) {
          return Term::real(held);
        } else if constexpr (std::is_same_v<T, std::string>) {
          return Term::string(held);
        } else if constexpr (std::is_same_v<T, Tensor>) {
          return Term::tensor(Type(held), held);
        } else if constexpr (std::is_same_v<T, EncodedAttribute>) {
          return {};
        } else {
          Term all = Term::list({});
          for (const auto& item : held) all.items.push_back(term_of(AttributeValue(item)));
          return all;
        }
      },
      value);
}

/// The term must be static. Integers become floats where `wants_floats`, or where they stand beside one.
inline AttributeValue attribute_of(const Term& term, bool wants_floats) {
  using Kind = Term::Kind;
  if (term.is(Kind::text)) return term.text;
  if (term.is(Kind::dtype)) return static_cast<std::int64_t>(term.type.dtype);
  if (term.is(Kind::tensor)) return term.constant;
  if (term.is(Kind::integer) && !wants_floats) return *term.size.constant();
  if (!term.is(Kind::list)) return static_cast<float>(*term.as_number());
  const auto has = [&](Kind kind) { return any_of(term.items, [&](const Term& item) { return item.is(kind); }); };
  if (has(Kind::text)) {
    Strings texts;
    for (const Term& item : term.items) item.require(item.is(Kind::text), "a string"), texts.push_back(item.text);
    return texts;
  }
  if (!wants_floats && !has(Kind::real)) return *static_sizes(term.as_shape());
  Floats numbers;
  for (const Term& item : term.items) numbers.push_back(static_cast<float>(*item.as_number()));
  return numbers;
}

/// The numbers must be static, and fit.
inline Tensor tensor_of(DType dtype, const Ints& shape, const std::vector<Term>& numbers) {
  if (!is_computable(dtype)) throw_unsupported("a constant cannot be ", dtype);
  std::vector<double> reals;
  Ints integers;
  for (const Term& term : numbers) {
    reals.push_back(*term.as_number());
    if (term.is(Term::Kind::integer)) integers.push_back(*term.size.constant());
  }
  Tensor tensor =
      integers.size() == reals.size() ? Tensor::of(dtype, shape, integers) : Tensor::of(dtype, shape, reals);
  for (std::size_t k = 0; k < reals.size(); ++k) {
    const bool fits = is_float(dtype) ? std::isinf(tensor.at(k)) == std::isinf(reals[k]) : tensor.at(k) == reals[k];
    if (!fits) throw_unsupported(reals[k], " does not fit ", dtype);
  }
  return tensor;
}

/// A decomposition needs this, since an epsilon that vanishes changes its result.
inline Tensor constant_of(DType dtype, const Ints& shape, const std::vector<Term>& numbers) {
  Tensor tensor = tensor_of(dtype, shape, numbers);
  for (std::size_t k = 0; k < numbers.size(); ++k) {
    if (const double number = *numbers[k].as_number(); number != 0 && tensor.at(k) == 0)
      throw_unsupported(number, " rounds to 0 in ", dtype, "; Cast the values beside it to a wider dtype");
  }
  return tensor;
}

}  // namespace opmap::detail::described
