#pragma once

#include <cmath>
#include <concepts>
#include <variant>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/node.hpp"

namespace opmap::terms {

/// What stands beside a term: a value, or a number, which takes the dtype of its fellows.
class Operand {
 public:
  [[gnu::cold, gnu::noinline]] Operand(const Value& value) : value_(value) {}
  template <std::floating_point Real>
  [[gnu::cold, gnu::noinline]] Operand(Real number) : number_(static_cast<double>(number)) {}
  template <std::integral Integer>
  [[gnu::cold, gnu::noinline]] Operand(Integer number) : number_(static_cast<std::int64_t>(number)) {}

  /// Omitted for a number.
  [[nodiscard]] Value value() const { return value_; }

  /// Whether it is this number, and has no axes. -0 is not 0.
  [[nodiscard, gnu::noinline]] bool is(double number) const {
    const auto matches = [&](double own) { return own == number && std::signbit(own) == std::signbit(number); };
    if (!value_) return !std::holds_alternative<std::monostate>(number_) && matches(as_real());
    return value_.is_constant() && value_.rank() == 0 && is_computable(value_.dtype()) &&
           matches(value_.constant().at(0));
  }

  /// What is known of an integer of one element.
  [[nodiscard, gnu::noinline]] Dim as_dim() const {
    if (const auto* integer = std::get_if<std::int64_t>(&number_)) return *integer;
    if (!value_) return Dim::unknown();
    const auto& contents = value_.type().contents;
    if (contents && contents->size() == 1) return contents->front();
    const bool is_number = value_.is_constant() && value_.constant().size() == 1 && is_signed_integer(value_.dtype());
    return is_number ? Dim(value_.constant().at<std::int64_t>(0)) : Dim::unknown();
  }

  /// The number as a scalar. Throws, and so refuses, if `dtype` cannot hold it.
  [[nodiscard, gnu::noinline]] Tensor as(DType dtype) const {
    if (std::holds_alternative<std::monostate>(number_)) throw_unsupported("an omitted input was read");
    const double real = as_real();
    const auto* integer = std::get_if<std::int64_t>(&number_);
    Tensor typed = integer != nullptr ? Tensor::of(dtype, {}, Ints{*integer}) : Tensor::scalar(dtype, real);
    const bool fits = is_float(dtype) ? std::isinf(typed.at(0)) == std::isinf(real) : typed.at(0) == real;
    if (!fits) throw_unsupported(real, " does not fit ", dtype);
    return typed;
  }

 private:
  [[nodiscard]] double as_real() const {
    const auto* integer = std::get_if<std::int64_t>(&number_);
    return integer != nullptr ? static_cast<double>(*integer) : std::get<double>(number_);
  }

  Value value_;
  std::variant<std::monostate, std::int64_t, double> number_;
};

/// Sizes, each a number or an i64 scalar: `{x.size(0), 3}`, or any list of numbers or terms.
struct Operands : std::vector<Operand> {
  using vector::vector;
  template <class Element>
  Operands(const std::vector<Element>& list) : vector(list.begin(), list.end()) {}
};

[[gnu::noinline]] inline Operands joined(Operands front, const Operands& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

}  // namespace opmap::terms
